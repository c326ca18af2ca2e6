"""Segments from a vector of environments hold every move once, with its own outcome."""

import functools

import gymnasium
import numpy as np
import pandas as pd
import pytest
from dm_env import specs

import mrl
from mrl import agents, environments, interfaces, runs
from mrl.agents.ppo import batches
from mrl.environments.vectors import making
from mrl.experiments import lib
from tests import toys


def segments(agent, make, count, worker=None, request=None):
    worker, request, found = worker or agent._worker(make)(), request or agent._request(), []
    for _ in range(count):
        found.append(worker(request))
        request = request._replace(position=found[-1].position, seed=request.seed + 1)
    return found, request


def test_episodes_go_on_across_segments_and_no_move_is_lost():
    made = []

    def make(seed, first_episode):
        made.append(toys.Chain(7, (1.0, 2.0), truncates=len(made) % 2))
        return made[-1]

    agent = agents.PPO(toys.Chain(7), seed=0, steps_per_batch=64, environments=4)
    played, _ = segments(agent, make, 30)
    assert len(made) == 4
    positions = np.zeros(8, int)
    for segment in played:
        entries = segment.entries
        assert 64 <= segment.steps == entries.acts.sum() < 68
        places, children = entries.observations.argmax(1), np.flatnonzero(entries.parents >= 0)
        parents = entries.parents[children]
        assert sorted(parents) == np.flatnonzero(entries.acts).tolist()
        np.testing.assert_array_equal(places[children], places[parents] + 1)
        np.testing.assert_array_equal(entries.streams[children], entries.streams[parents])
        np.testing.assert_array_equal(entries.rewards[parents], 1 + entries.actions[parents])
        ends = (places[parents] == 6) & (entries.streams[parents] % 2 == 0)
        np.testing.assert_array_equal(entries.discounts[parents], ~ends)
        np.testing.assert_allclose(entries.log_probabilities[parents], np.log(0.5), atol=0.05)
        positions += np.bincount(places[parents], minlength=8)
    episodes = sum(len(segment.results.episodes) for segment in played)
    assert positions[6] == episodes and positions[0] - episodes == sum(
        0 < x.position < 7 for x in made
    )
    assert {*played[-1].entries.streams} == {0, 1, 2, 3} and {*played[-1].results.lengths} == {7}


@pytest.mark.parametrize(("past_share", "learned"), [(0.0, 1.0), (1.0, 0.5)])
def test_self_play_learns_from_both_seats_unless_a_past_version_has_one(past_share, learned):
    make = functools.partial(environments.make, "tictactoe", opponents=[agents.fighter("self")])
    agent = agents.PPO(make(), seed=0, past_share=past_share, steps_per_batch=2000, environments=8)
    (segment,), _ = segments(agent, make, 1)
    entries = segment.entries
    assert entries.acts.sum() == segment.steps
    assert segment.steps / np.count_nonzero(entries.parents >= 0) == pytest.approx(
        learned, abs=0.06
    )
    by_seat = np.bincount(entries.streams % 2, entries.rewards)
    assert by_seat[0] == -by_seat[1] == sum(x.score for x in segment.results.episodes) > 20


@pytest.mark.parametrize(
    ("name", "opponents", "config", "settings"),
    [
        ("connectx", ["self", "negamax:depth=1"], {"prefer_losses": True, "switch_seats": 0.5}, {}),
        ("rps", ["ensemble"], {"episodeSteps": 50}, {}),
        ("gymnasium:Pendulum-v1", None, {}, {}),
        ("gymnasium:CartPole-v1", None, {}, {}),
        pytest.param("gymnasium:Taxi-v3", None, {}, {"memory": "gru"}, marks=pytest.mark.long),
        pytest.param("halite", ["self"], {"size": 9, "players": 2}, {}, marks=pytest.mark.long),
    ],
)
def test_another_worker_continues_a_lane_exactly(name, opponents, config, settings):
    pool = opponents and list(map(agents.fighter, opponents))
    make = functools.partial(environments.make, name, opponents=pool, **config)
    agent = agents.PPO(make(), seed=0, steps_per_batch=300, environments=6, **settings)
    worker = agent._worker(make)()
    _, request = segments(agent, make, 3, worker)
    request = request._replace(standings=[0.9, 0.1] * ("prefer_losses" in config))
    kept, fresh = (segments(agent, make, 2, x, request)[0] for x in (worker, None))
    for one, other in zip(kept, fresh):
        toys.assert_same(one.entries, other.entries)
        assert one.results == other.results


def test_a_lane_whose_environments_do_not_repeat_starts_new_episodes():
    lengths = iter([50, 3, 4])
    agent = agents.PPO(toys.Chain(50), seed=0, steps_per_batch=20)

    def make(seed, first_episode):
        chain, length = toys.Chain(50), next(lengths)
        return environments.StepLimit(chain, length)

    _, request = segments(agent, make, 1)
    (segment,), _ = segments(agent, make, 1, None, request)
    assert segment.results.lengths == [4] * 5


def test_a_learner_plays_few_games_at_once_against_a_bot_that_needs_a_process(tmp_path):
    (bot := tmp_path / "bot.py").write_text("def agent(observation):\n    return 0\n")
    for opponent, size in (str(bot), 4), ("random", 256):
        make = functools.partial(environments.make, "connectx", opponents=[opponent])
        assert making.make_batch(make, 0, np.zeros(256, int), for_learning=True).size == size


def test_a_lane_whose_observations_do_not_repeat_starts_new_episodes():
    class Drifting(toys.Chain):
        def observe(self):
            return super().observe() + np.random.default_rng().random(1, "f") / 10

    agent = agents.PPO(toys.Chain(50), seed=0, steps_per_batch=20)
    for kind, first in (toys.Chain, 20), (Drifting, 0):
        _, request = segments(agent, make := lambda kind=kind, **_: kind(50), 1)
        (segment,), _ = segments(agent, make, 1, None, request)
        assert segment.entries.observations[0].argmax() == first


@pytest.mark.parametrize("shared", [toys.Chain(), gymnasium.make("FrozenLake-v1")])
def test_copies_that_are_one_object_are_refused(shared):
    with pytest.raises(mrl.UsageError, match="one object"):
        making.make_batch(functools.partial(environments.make, shared), 0, np.zeros(2, int))


def test_a_cut_in_self_play_bootstraps_only_from_a_seat_that_is_to_move():
    options = {"opponents": ["self"], "max_episode_steps": 2, "switch_seats": 0.5}
    batch = making.make_batch(
        functools.partial(environments.make, "connectx", **options), 0, np.zeros(4, int), bool
    )
    turns = batch.advance(np.arange(4), *np.zeros((3, 0), int))
    while len(turns.copies):
        assert turns.timestep.observation.legal_actions.any(1).all()
        copies, seats = (x[~turns.timestep.last()] for x in turns[:2])
        turns = batch.advance(copies[:0], copies, seats, seats)
    assert batch.results.lengths == [2] * 4


def test_self_plays_in_every_copy_behind_a_wrapper():
    make = functools.partial(environments.make, "tictactoe", opponents=["self"], illegal="penalty")
    agent = agents.PPO(make(), seed=0, steps_per_batch=400, environments=4)
    assert {*segments(agent, make, 1)[0][0].entries.streams} == {0, 1, 2}


def test_a_team_may_leave_its_specs_of_rewards_and_discounts_scalar():
    class Pair(toys.Chain):
        def observe(self):
            return interfaces.Bodies(np.eye(2, dtype="f"), np.ones((2, 2), "f"), np.ones(2, bool))

        def step(self, action):
            return super().step(action[0])

        def action_spec(self):
            return specs.BoundedArray((2,), np.int32, 0, 1)

    agent = agents.MAPPO(Pair(), seed=0, steps_per_batch=30)
    entries = segments(agent, lambda **_: Pair(), 1)[0][0].entries
    leads = entries.acts & (entries.slots == 0)
    np.testing.assert_array_equal(entries.rewards[np.roll(leads, 1)], entries.actions[leads])


def test_an_observation_may_be_a_list():
    environment = toys.Cue(lambda bit: [float(bit), 1.0])
    environment.observation_spec = lambda: specs.Array((2,), np.float32)
    toys.loop(environment, agent := agents.PPO(environment, seed=0, steps_per_batch=8)).run(9)
    assert agent.diagnostics()["entropy"] == pytest.approx(np.log(2), abs=0.1)


def test_sequences_follow_each_body_and_every_epoch_has_each_move_once():
    parents = np.array([-1, -1, 0, 1, 2, 2, -1, 3, 4])
    order, follows = batches.in_sequences(parents, np.arange(9) != 7)
    assert order.tolist() == [0, 2, 4, 5, 8, 1, 3, 6]
    assert follows.tolist() == [0, 1, 1, 0, 0, 0, 1, 0]
    chosen = batches.minibatches(np.random.default_rng(0), 24, (3, 2, 12), 4)
    assert (np.sort(chosen.reshape(3, 24)) == np.arange(24)).all()
    assert (np.diff(chosen.reshape(-1, 4)) % 24 == 1).all()


class Wide(interfaces.Rules):
    num_seats, num_actions, hides = 2, 46_656, False
    start = lambda self, rng: 0  # noqa: E731
    mover = lambda self, state: state % 2 if state < 4 else None  # noqa: E731
    legal = lambda self, state: [0, 46_655]  # noqa: E731
    step = lambda self, state, action, rng: state + 1  # noqa: E731
    scores = lambda self, state: [0, 0]  # noqa: E731
    observe = lambda self, state, seat: [state]  # noqa: E731


def test_a_huge_checkpoint_or_batch_is_refused_before_training(tmp_path):
    environments.register("wide")(Wide)
    with pytest.raises(mrl.UsageError, match="46,656 actions the weights of ppo take"):
        lib.train(tmp_path, "wide", "ppo")
    with pytest.raises(mrl.UsageError, match="lower steps_per_batch"):
        lib.train(tmp_path, "connectx", "ppo", agent_config={"steps_per_batch": 10**10})
    assert not list(tmp_path.iterdir())


@pytest.mark.long
def test_ppo_learns_from_a_gymnasium_vector(tmp_path):
    environments.register("carts")(lambda: gymnasium.make_vec("CartPole-v1", 16))
    summary = lib.train(tmp_path, "carts", "ppo", num_steps=30_000, eval_episodes=2, jobs=1)
    assert summary.best_test.mean_return > 200
    assert pd.read_csv(runs.RunFolder(tmp_path).train_log).episode_length.iloc[0] < 30
