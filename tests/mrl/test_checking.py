"""`mrl check` finds each kind of fault, and none in a sound game."""

import json
import random
import sys

import numpy as np
import pyspiel
import pytest

import mrl
from mrl import environments, interfaces, search, testing
from mrl.experiments import lib
from mrl.rules import checking, symmetries
from tests import rules


class Listed(rules.Nim):
    def start(self, rng):
        return [self.stones, 0]


class InPlace(Listed):
    def step(self, state, action, rng):
        state[:] = super().step(state, action, rng)
        return state


class SharedDeck(rules.Nim):
    def start(self, rng):
        return self.stones, 0, list(range(99))

    def step(self, state, action, rng):
        return *super().step(state, action, rng), state[2], state[2].pop()


class GlobalChance(rules.Nim):
    def step(self, state, action, rng):
        return state[0] - action - 1, random.randrange(2)


class GlobalStart(rules.Nim):
    def start(self, rng):
        return int(np.random.default_rng().integers(1, 11)), 0


class CountsMoves(rules.Nim):
    moves = 0

    def mover(self, state):
        return super().mover(state) if self.moves != 100_000 else None

    def step(self, state, action, rng):
        self.moves += 1
        return super().step(state, action, rng)


class SharesHistory(rules.Nim):
    history = []  # noqa: RUF012

    def step(self, state, action, rng):
        self.history.append(action)
        return super().step(state, action, rng)


class KeepsPrize(rules.Nim):
    def start(self, rng):
        self.prize = rng.random()
        return super().start(rng)

    def scores(self, state):
        return [self.prize, 0]


class KeepsLastMove(rules.Nim):
    last = 0

    def step(self, state, action, rng):
        self.last = action
        return super().step(state, action, rng)

    def observe(self, state, seat):
        return [state[0], self.last]


class TwoFlags(rules.Secret):
    def legal(self, state):
        return [1, 1]


def changed(name, method):
    return type("Changed", (rules.Nim,), {name: method})


FAULTS = {
    "in place": InPlace,
    "step changed its state": SharedDeck,
    "bypasses rng.*step": GlobalChance,
    "bypasses rng.*start": GlobalStart,
    "state of their own in self.moves": CountsMoves,
    "state of their own in self.history": SharesHistory,
    "state of their own.*asked again": KeepsPrize,
    "state of their own in self.last": KeepsLastMove,
    r"not a mask.*\[1, 1\]": TwoFlags,
    "declares hides = False": type("Liar", (rules.Secret,), {"hides": False}),
    "redraw changes nothing": type(
        "Idle", (rules.Secret,), {"redraw": lambda _, state, *__: state}
    ),
    "hides must be True or False": changed("hides", "no"),
    "must not exit.*test_checking.py": changed("step", lambda *_: sys.exit()),
    "must not exit.*at the start": changed("observe", lambda *_: sys.exit(0)),
    "cannot make faulty .SystemExit": changed("__init__", lambda self: sys.exit()),
    "no legal move": changed("legal", lambda self, state: range(min(3, state[0] - 1))),
    "not a mask": changed("legal", lambda self, state: [True, state[0] > 1, state[0] > 2]),
    "from 0 to 2": changed("legal", lambda self, state: [-1]),
    "the mover is -1": changed("mover", lambda self, state: state[1] if state[0] else -1),
    "changed its shape": changed("observe", lambda self, state, seat: np.ones(state[0])),
    "NaN": changed("observe", lambda self, state, seat: [1 if state[0] else np.nan]),
    "array of numbers": changed("observe", lambda self, state, seat: {"stones": 1}),
    "2 finite numbers": changed("scores", lambda self, state: [0]),
    "never ends": changed("step", lambda self, state, action, rng: state),
    "false symmetry": changed("symmetries", lambda self, seen, policy: [(seen, policy[::-1])]),
    "only rearrange": changed("symmetries", lambda self, seen, policy: [(-seen, policy)]),
    "redraw changes what": changed("redraw", lambda self, state, seat, rng: (1, state[1])),
    "ZeroDivisionError.*test_checking.py, line": changed("render", lambda self, state: 1 / 0),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(fault):
    environments.register("faulty")(FAULTS[fault])
    with pytest.raises(AssertionError, match=fault):
        assert not (found := lib.check("faulty", num_episodes=5)), found[0]
    assert len(found) == 1


@pytest.mark.parametrize("kind", [InPlace, GlobalChance])
def test_a_search_refuses_rules_that_it_would_misread(kind):
    game = rules.game(kind())
    with pytest.raises(mrl.RulesError, match=r"in place|bypasses"):
        search.plan(game, game.start(0))


@pytest.mark.parametrize("kind", [InPlace, CountsMoves, KeepsPrize, TwoFlags])
def test_no_work_starts_on_faulty_rules(kind, tmp_path):
    environments.register("faulty")(kind)
    for work in (
        lambda: environments.make("faulty"),
        lambda: lib.battle("faulty", ["random"] * 2, 1, out_dir=tmp_path / "battle"),
        lambda: lib.train(tmp_path / "run", "faulty", "dqn", num_steps=10),
    ):
        with pytest.raises(mrl.RulesError):
            work()
    assert not list(tmp_path.iterdir())


def test_rules_may_keep_a_cache_and_scratch_space():
    class Thrifty(rules.Nim):
        def __init__(self):
            super().__init__()
            self.known, self.scratch = {}, np.zeros(2)

        def legal(self, state):
            return self.known.setdefault(state, super().legal(state))

        def observe(self, state, seat):
            self.scratch[:] = state
            return self.scratch

    assert checking.faults(rules.game(Thrifty())) == []


def test_a_state_may_fill_a_cache_of_its_own():
    class Cached(rules.Nim):
        def start(self, rng):
            return self.stones, 0, {}

        def legal(self, state):
            return state[2].setdefault("legal", super().legal(state))

        def step(self, state, action, rng):
            return *state[2].setdefault(action, super().step(state, action, rng)), {}

    assert checking.faults(rules.game(Cached())) == []


@pytest.mark.parametrize("name", ["othello", "pig", "kuhn", "othello_compiled"])
def test_the_examples_are_sound(example, name):
    example(name)
    assert lib.check(name, num_episodes=10) == []


@pytest.mark.parametrize("name", [*environments.games.KAGGLE_GAMES, "bsuite:catch/0"])
def test_the_built_in_ones_are_sound(name):
    config = {"episodeSteps": 30} if name in ("halite", "rps", "mab") else {}
    assert lib.check(name, env_config=config, num_episodes=5) == []


def test_the_example_is_openspiels_othello(example):
    example("othello")
    game, rng = environments.game("othello", size=8), np.random.default_rng(0)
    for _ in range(5):
        ours, theirs = game.start(0), pyspiel.load_game("othello").new_initial_state()
        while not theirs.is_terminal():
            move = int(rng.choice(theirs.legal_actions()))
            if move < 64:  # Otherwise it is a pass.
                legal = game.legal(ours, theirs.current_player())
                assert np.flatnonzero(legal).tolist() == theirs.legal_actions()
                game.step(ours, [[move, move]])
            theirs.apply_action(move)
        assert ours["over"][0] and ours["scores"][0].tolist() == theirs.returns()


def test_kernels_that_disagree_with_their_twin_are_found(example, monkeypatch):
    example("othello_compiled")
    twin = sys.modules["othello"].Othello
    monkeypatch.setattr(twin, "scores", lambda self, state, old=twin.scores: old(self, state)[::-1])
    (fault,) = lib.check("othello_compiled", num_episodes=5)
    assert "disagree with their Python twin on the scores, after the moves [" in fault


@pytest.mark.parametrize(
    ("name", "count"),
    [("tic_tac_toe", 8), ("connect_four", 2), ("othello", 4), ("hex(board_size=4)", 2), ("pig", 1)],
)
def test_the_symmetries_of_a_board_are_found(name, count):
    assert len(symmetries.of(environments.game(f"openspiel:{name}")).columns) == count


@pytest.mark.parametrize("steps", [5, 12, 30, 60])
def test_a_true_symmetry_passes_where_the_board_alone_leaves_the_legal_actions_open(steps):
    """A goose of one cell may not reverse, and only the features beside the board show its way."""
    test = symmetries.SymmetryTest(game := environments.game("hungry_geese", episodeSteps=steps))
    assert [test.counterexample(*each) for each in zip(*game.features.symmetries())] == [None] * 4


def test_a_false_symmetry_is_found_in_a_game_of_chance():
    @environments.register("one_card")
    class Hand(interfaces.Rules):
        """A seat plays the one card of three that it was dealt."""

        num_seats, num_actions, hides = 1, 3, False

        def start(self, rng):
            return int(rng.integers(3))

        def mover(self, state):
            return None if state < 0 else 0

        def legal(self, state):
            return [state]

        def step(self, state, action, rng):
            return -1

        def scores(self, state):
            return [0]

        def observe(self, state, seat):
            return np.arange(3.0) == state

        def symmetries(self, observation, policy):
            yield observation[::-1], policy

    assert "other legal actions" in checking.faults(environments.game("one_card"))[0]


class TestNim(testing.GameTestMixin):
    def make_game(self):
        return rules.Nim()


def test_the_mixin_and_the_command_fail_with_the_fault(mrl, tmp_path):
    with pytest.raises(AssertionError, match="in place"):
        type(
            "Test", (TestNim,), {"make_game": lambda self: InPlace()}
        )().test_random_games_show_no_fault()
    (tmp_path / "mine.py").write_text(
        "from mrl import environments\nfrom tests import rules\n"
        "@environments.register('mine')\nclass Mine(rules.Nim):\n"
        "    def step(self, state, action, rng):\n"
        "        return super().step(state, action, rng) if state[0] > 4 else {}[state]\n"
    )
    done = mrl("check", "--env=mine", "--plugin=mine.py", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["ok"]) == (1, False)
    assert "KeyError" in result["faults"][0] and "mine.py, line 6" in result["faults"][0]
    done = mrl("check", "--env=mine", "--plugin=mine.py", "--env_config=stones=0", "--json")
    assert json.loads(done.stdout) == {"ok": True, "faults": []}
