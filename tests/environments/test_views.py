import collections
import re

import acme
import numpy as np
import pytest

import mrl
from mrl import agents, environments
from tests import toys


def column(number):
    return lambda observation: number


def connectx(opponent=None, **config):
    return environments.make("connectx", seed=0, opponents=opponent or column(6), **config)


def rewards(environment, moves):
    environment.reset()
    return [float(environment.step(move).reward) for move in moves]


def test_all_seats_shows_who_acts_and_pays_everyone():
    environment = environments.make("connectx", seed=0)
    timestep = environment.reset()
    for turn in range(7):
        assert timestep.observation.legal_actions.any(1).tolist() == [turn % 2 == 0, turn % 2 == 1]
        timestep = environment.step([0, 1])
    assert timestep.last() and timestep.discount == 0
    assert timestep.reward.tolist() == [1, -1]
    assert timestep.observation.terminal.all()


def test_a_loss_arrives_with_the_opponents_move():
    environment = connectx()
    assert rewards(environment, [0, 1, 0, 1]) == [0, 0, 0, -1]
    assert environment.outcome == -1


def test_shaping():
    shaping = {"step_reward": -0.25, "win_reward": 5, "draw_reward": 2, "loss_reward": -7}
    assert rewards(connectx(**shaping), [0, 0, 0, 0]) == [-0.25, -0.25, -0.25, 5]
    assert rewards(connectx(**shaping), [0, 1, 0, 1])[-1] == -7
    assert rewards(connectx(column(1), rows=1, columns=2, **shaping), [0]) == [2]


@pytest.mark.parametrize("bad", [6, 7, -1, 1.5, None, [1]])
def test_illegal_moves(bad):
    assert rewards(connectx(rows=1), [0, bad]) == [0, -1]

    environment = connectx(rows=1, illegal="penalty", illegal_reward=-3)
    assert rewards(environment, [0, bad, bad]) == [0, -3, -3]
    assert (environment.render(), environment.illegal_moves) == ("X . . . . . O", 2)
    assert rewards(environment, [0] + [bad] * 11)[-2:] == [-3, -1]

    environment = connectx(rows=1, illegal="raise")
    rewards(environment, [0])
    with pytest.raises(mrl.IllegalMoveError, match=r"are \[1, 2, 3, 4, 5\] \(b, c, d, e, f\)"):
        environment.step(bad)
    assert environment.render() == "X . . . . . O"


def test_an_opponent_that_moves_illegally_loses():
    assert rewards(connectx(column(9)), [0]) == [1]
    with pytest.raises(mrl.IllegalMoveError, match="opponent"):
        rewards(connectx(column(9), illegal="raise"), [0])


def test_seats_and_opponents_are_drawn_as_often_as_asked():
    environment = connectx([column(0), column(6)], opponent_weights=[3, 1], switch_seats=0.4)
    counts = collections.Counter()
    for _ in range(3000):
        environment.reset()
        board = environment.step(3).observation.observation
        counts[environment.seat, int(board[5, 6, 1])] += 1
    expected = {(0, 0): 0.45, (0, 1): 0.15, (1, 0): 0.3, (1, 1): 0.1}
    assert {key: count / 3000 for key, count in counts.items()} == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("name", ["connectx", "bsuite:catch_noise/0", "bsuite:cartpole/0"])
def test_an_episode_depends_only_on_the_seed_and_its_number(name):
    def episodes(count, **arguments):
        opponents = None if ":" in name else agents.fighter("random")
        environment = environments.make(name, opponents=opponents, **arguments)
        return [
            repr([environment.reset(), *map(environment.step, [0, 1, 2])]) for _ in range(count)
        ]

    five = episodes(5, seed=1)
    assert len(set(five)) == 5
    assert episodes(2, seed=1, first_episode=3) == five[3:]
    assert episodes(5, seed=2) != five


def test_a_function_gets_kaggles_arguments():
    calls = []
    rewards(connectx(lambda obs, config: calls.append((obs, config)) or 1, inarow=3), [2])
    ((observation, configuration),) = calls
    assert (observation.mark, observation["step"], configuration.inarow) == (2, 1, 3)
    assert observation.board == [0] * 37 + [1] + [0] * 4


def test_an_actor_as_opponent_sees_its_own_episode():
    class Recorder(acme.Actor):
        def __init__(self):
            self.seen = []

        def select_action(self, observation):
            return 6

        def observe_first(self, timestep):
            self.seen.append("first")

        def observe(self, action, next_timestep):
            self.seen.append((action, next_timestep.reward, next_timestep.last()))

        def update(self, wait=False):
            raise AssertionError("opponents do not learn")

    actor = Recorder()
    environment = connectx(actor)
    for _ in range(2):
        rewards(environment, [0, 0, 0, 0])
    assert actor.seen == ["first", (6, 0, False), (6, 0, False), (6, -1, True)] * 2


def test_a_step_limit_truncates():
    environment = environments.StepLimit(toys.Chain(length=5), 2)
    timesteps = [environment.reset(), *map(environment.step, [0, 0, 0])]
    assert [timestep.step_type.name for timestep in timesteps] == ["FIRST", "MID", "LAST", "FIRST"]
    assert timesteps[2].discount == 1


def test_single_precision():
    wide = toys.Cue(lambda bit: {"x": np.float64([0.1]), "n": np.int64(bit), "b": np.uint8(1)})
    environment = environments.SinglePrecision(wide)
    environment.reset()
    timestep = environment.step(0)
    expected = {"x": np.float32, "n": np.int32, "b": np.uint8}
    assert {key: value.dtype for key, value in timestep.observation.items()} == expected
    assert {key: spec.dtype for key, spec in environment.observation_spec().items()} == expected
    assert timestep.reward.dtype == timestep.discount.dtype == np.float32


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("conectx", {}, "did you mean 'connectx'"),
        ("catch/0", {}, "did you mean 'bsuite:catch/0'"),
        ("bsuite:cach/0", {}, "did you mean 'catch/0'"),
        ("connectx", {"colums": 7}, "did you mean 'columns'"),
        ("connectx", {"rows": 0}, "rows must be between 1 and 256"),
        ("connectx", {"rows": True}, "rows must be a whole number"),
        ("connectx", {"seed": -1}, "seed must be"),
        ("connectx", {"step_reward": 1}, "step_reward does not apply"),
        ("connectx", {"opponents": "randon"}, "did you mean 'random'"),
        ("connectx", {"opponents": []}, "empty"),
        ("connectx", {"opponents": len, "illegal": "penality"}, "did you mean 'penalty'"),
        ("connectx", {"opponents": len, "opponent_weights": [1, 2]}, "one an opponent"),
        ("bsuite:catch/0", {"opponents": len}, "has one player"),
        ("bsuite:catch/0", {"rows": 3}, "unknown bsuite setting 'rows'"),
    ],
)
def test_mistakes_are_named(name, config, message):
    with pytest.raises(mrl.UsageError, match=re.escape(message)):
        environments.make(name, **config)


GEESE = {"step": 5, "geese": [[0, 1], [22, 23], [44], [66]], "food": [10, 5]}


def test_a_game_starts_from_a_kaggle_position():
    environment = environments.make("hungry_geese", position=GEESE)
    for _ in range(2):
        environment.reset()
        assert environment.step([3, 3, 3, 3]).reward.tolist() == [101, 100, 100, 100]


def test_rank_pays_once_by_place():
    environment = environments.make("hungry_geese", position=GEESE, reward="rank")
    environment.reset()
    assert not environment.step([3, 3, 3, 9]).reward.any()  # The last seat forfeits.
    timestep = environment.step([3, 1, 1, 0])  # Two turn back, with lengths 2 and 1.
    np.testing.assert_allclose(timestep.reward, [1, 1 / 3, -1 / 3, -1], rtol=1e-6)


def test_a_reward_function_sees_the_state_before_and_after():
    def growth(before, after, seat):
        return after.lengths[seat] - before.lengths[seat]

    environment = environments.make(
        "hungry_geese", position=GEESE, reward=growth, opponents=lambda _: "WEST"
    )
    assert rewards(environment, [3]) == [1]
    assert environment.step(1).reward == -3 and environment.outcome == -1


def test_frames_are_stacked_oldest_first_and_the_mask_is_the_latest():
    environment = environments.FrameStack(toys.Chain(2, legal=(1, 0)), 2)
    seen = [environment.step(0).observation for _ in range(4)]
    assert [each.observation.T.argmax(1).tolist() for each in seen[1:3]] == [[0, 1], [1, 2]]
    assert seen[3].observation.T.tolist() == [[0, 0, 0], [1, 0, 0]]
    assert seen[2].legal_actions.tolist() == [1, 0]


@pytest.mark.parametrize("bad", [0, np.zeros((2, 5, 5)), np.full((2, 5, 5), 6), [[0], [0, 0]]])
def test_a_malformed_grid_of_orders_is_illegal(bad):
    environment = environments.make("halite", size=5, opponents=lambda _: {}, illegal="raise")
    environment.reset()
    with pytest.raises(mrl.IllegalMoveError, match=r"arrays of shape \(2, 5, 5\)"):
        environment.step(bad)


def test_a_solo_game_has_a_one_seat_view():
    environment = environments.make("halite", size=5, players=1, episodeSteps=4, opponents=[])
    assert rewards(environment, np.zeros((3, 2, 5, 5), int)) == [5000, 0, 0]
