"""OpenSpiel's games, beside the bare library."""

import json
import pickle
import zlib

import numpy as np
import pyspiel
import pytest

import mrl
from mrl import environments, runs
from mrl.experiments import lib

GAMES = [
    "othello",
    "chess",
    "backgammon",
    "2048",
    "leduc_poker(players=3)",
    "goofspiel",
    "markov_soccer",
    "dots_and_boxes",
]


@pytest.mark.parametrize("name", GAMES)
def test_every_step_is_the_librarys(name):
    environment, rng = environments.make(f"openspiel:{name}", seed=0), np.random.default_rng(0)
    game, timestep = pyspiel.load_game(name), environment.reset()
    state, total, chosen = game.new_initial_state(), 0, []
    recalls = "poker" in name
    for _ in range(60):
        history = environment.table.states["position"][0].state.history()
        assert history[len(state.history()) :][: len(chosen)] == chosen
        while len(state.history()) < len(history):
            count = game.num_players() if state.is_simultaneous_node() else 1
            actions = history[len(state.history()) :][:count]
            state.apply_actions(actions) if state.is_simultaneous_node() else state.apply_action(
                *actions
            )
        for seat, (seen, legal, _) in enumerate(zip(*timestep.observation)):
            tensor = state.information_state_tensor if recalls else state.observation_tensor
            assert seen.ravel().tolist() == tensor(seat)
            assert np.flatnonzero(legal).tolist() == state.legal_actions(seat)
        assert timestep.last() == state.is_terminal() and np.allclose(total, state.returns())
        if timestep.last():
            break
        masks = timestep.observation.legal_actions
        joint = (masks * rng.random(masks.shape)).argmax(1)
        chosen, timestep = joint[masks.any(1)].tolist(), environment.step(joint)
        total = total + timestep.reward


def test_chance_has_the_librarys_odds():
    game = environments.game("openspiel:2048")
    tiles = game.observe(game.start(range(3000)), 0)
    assert (tiles == 4).sum() / 6000 == pytest.approx(0.1, abs=0.012)
    np.testing.assert_allclose((tiles > 0).mean(0), 2 / 16, atol=0.025)


def test_hidden_cards_are_redrawn_where_the_game_can_and_refused_elsewhere():
    game = environments.game("openspiel:kuhn_poker")
    guesses = game.redraw(game.start([0] * 40), 0, range(40))
    assert len(np.unique(game.observe(guesses, 0), axis=0)) == 1 and not game.leak()
    assert len(np.unique(game.observe(guesses, 1), axis=0)) == 2
    assert not environments.game("openspiel:matrix_rps").leak()
    for name in "phantom_ttt", "turn_based_simultaneous_game(game=matrix_rps())":
        with pytest.raises(mrl.UsageError, match="oracle=True"):
            lib.battle(f"openspiel:{name}", ["mcts:simulations=5", "random"], 1)


def test_a_seats_view_does_not_change_with_the_other_seats_card():
    game = environments.game("openspiel:leduc_poker")
    guesses = game.redraw(game.start([0] * 20), 0, range(20))
    assert len({game.view(each, 0) for each in guesses}) == 1
    assert len({game.view(each, 1) for each in guesses}) > 1


@pytest.mark.parametrize(
    "name",
    [
        "chess(chess960=True)",
        "liars_dice_ir",
        "misere(game=tic_tac_toe())",
        "zerosum(game=kuhn_poker())",
        "turn_based_simultaneous_game(game=goofspiel(num_cards=3))",
        "repeated_game(stage_game=matrix_rps(),num_repetitions=3)",
        "start_at(game=tic_tac_toe(),history=0;1)",
        "normal_form_extensive_game(game=kuhn_poker())",
        "restricted_nash_response(game=kuhn_poker())",
    ],
)
def test_wrappers_and_variants_play_and_are_made_again_from_a_pickle_or_their_keys(name):
    game = environments.game(f"openspiel:{name}")
    copies = pickle.loads(pickle.dumps(game)), environments.game(game.name, **game.config.plain())
    ends = []
    for each in game, *copies:
        states, rng = each.start(range(3)), np.random.default_rng(0)
        assert each.acting(states).any(1).all()
        for _ in range(12):
            each.step(states, each.random_moves(states, rng))
        ends.append([position.state.history() for position in states["position"]])
    assert ends[0] == ends[1] == ends[2]
    assert game.num_actions == pyspiel.load_game(name).num_distinct_actions()


def test_chess960_draws_its_start():
    game = environments.game("openspiel:chess", chess960=True)
    assert len({game.render(each) for each in game.start(range(10))}) > 5


def test_a_wrapped_game_may_be_given_as_a_key():
    game = environments.game("openspiel:misere", game="hex(board_size=3)")
    assert game.num_actions == 9


def test_parameters_are_keys():
    for name, config in ("hex", {"board_size": 5}), ("hex(board_size=5)", {}):
        assert environments.game(f"openspiel:{name}", **config).num_actions == 25
    three = lib.battle("openspiel:pig", ["random"] * 3, 6, env_config={"players": 3, "winscore": 9})
    assert sum(each.wins for each in three.fighters) == 6


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("otello", {}, "did you mean 'othello'"),
        ("hex", {"boardsize": 5}, "did you mean 'board_size'"),
        ("hex", {"board_size": "big"}, "cannot make openspiel:hex"),
        ("mfg_garnet", {}, "mean-field"),
        ("misere(game=negotiation())", {}, "its own chance"),
        ("misere", {}, "cannot make openspiel:misere"),
        ("negotiation", {}, "its own chance"),
    ],
)
def test_what_cannot_be_played_is_refused(name, config, message, capfd):
    with pytest.raises(mrl.UsageError, match=message):
        environments.make(f"openspiel:{name}", **config)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["cribbage", "liars_dice_ir", "coin_game"])
def test_a_game_of_texts_has_sparse_observations_that_tell_its_texts_apart(name):
    game, rng, texts = environments.game(f"openspiel:{name}"), np.random.default_rng(0), {}
    states = game.start(range(8))
    for _ in range(60):
        for position, seen in zip(states["position"], game.observe(states, 0)):
            read = "information_state_string" if name == "liars_dice_ir" else "observation_string"
            words = getattr(position.state, read)(0).split()
            assert texts.setdefault(seen.tobytes(), words) == words and (seen > 0).mean() < 0.25
        game.step(states, game.random_moves(states, rng))
    assert len(texts) > 20


def test_a_stored_run_keeps_the_flags_with_which_it_saw_a_text(tmp_path):
    stored = {"format_version": 1, "env": "openspiel:liars_dice_ir", "env_config": {}}
    stored["trained_on"] = {"observation shapes": [[512], [13], [1]]}
    (tmp_path / "config.json").write_text(json.dumps(stored))
    config = runs.RunFolder(tmp_path).read_config()
    game = pickle.loads(pickle.dumps(environments.game(config["env"], **config["env_config"])))
    text = (states := game.start(0))["position"][0].state.information_state_string(0)
    places = {zlib.crc32(f"{at}{x}".encode()) % 512 for at, x in enumerate(text)}
    assert set(np.flatnonzero(game.observe(states, 0))) == places
