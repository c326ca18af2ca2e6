"""No search and no human is shown what its seat cannot know."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from pettingzoo.classic.rps import rps

import mrl
from mrl import agents, environments, models, search
from mrl.experiments import lib
from tests import matrix_game, rules


class Dealt(rules.Secret):
    """Chance hides the coin, by means of `deal`."""

    deal = staticmethod(lambda rng: int(rng.integers(2)))

    def start(self, rng):
        return (self.deal(rng),)


class Thrown(rules.Secret):
    def step(self, state, action, rng):
        return *state, action if state else int(rng.integers(2))


class Redrawn(rules.Secret):
    def redraw(self, state, seat, rng):
        return (int(rng.integers(2)),) if seat == len(state) == 1 else state


class HiddenAtOnce(rules.Duel):
    """Each seat throws twice, and is not told of the other's first throw."""

    def start(self, rng):
        return ()

    def movers(self, state):
        return (0, 1) if len(state) < 2 else ()

    def step(self, state, actions, rng):
        return *state, (actions[0], actions[1])

    def scores(self, state):
        return [len(state) == 2 and state[1][seat] == state[0][1 - seat] for seat in (0, 1)]


def variant(base, **members):
    return type(base.__name__, (base,), members)


def dealt_by(deal):
    return variant(Dealt, deal=staticmethod(deal))


@pytest.mark.parametrize(
    "kind",
    [
        rules.Secret,
        Dealt,
        Thrown,
        HiddenAtOnce,
        dealt_by(lambda rng: int(rng.permutation(52)[0] % 2)),
        dealt_by(lambda rng: int(rng.integers(2**60) == 7)),
        dealt_by(lambda rng: int(rng.integers(2, size=99).sum() % 2)),
        dealt_by(lambda rng: int(np.random.default_rng(rng).integers(2))),
    ],
)
def test_a_game_that_might_hide_something_is_refused_by_every_search(kind, tmp_path):
    environments.register("mine")(kind)
    game = environments.game("mine")
    attempts = [
        lambda: lib.battle("mine", ["random", "mcts:simulations=5"], 1),
        lambda: lib.train(tmp_path, "mine", "alphazero", num_steps=1),
        lambda: search.plan(game, game.start(0)),
    ]
    attempts += [lambda: lib.train(tmp_path, "mine", "mcts", num_steps=1)] * game.takes_turns
    for attempt in attempts:
        with pytest.raises(mrl.UsageError, match=r"`hides = False`.*redraw\(.*oracle=True"):
            attempt()
    assert not list(tmp_path.iterdir())
    assert lib.battle("mine", ["random"] * 2, 2).games == 2 and lib.check("mine") == []


def test_a_state_that_cannot_be_read_is_played_but_not_taken_for_open():
    class Sealed:
        def __init__(self, moves):
            self.moves = moves

        def __reduce_ex__(self, protocol):
            raise TypeError("like an engine in C")

    class Boxed(rules.Secret):
        def start(self, rng):
            return Sealed(())

        def mover(self, state):
            return super().mover(state.moves)

        def step(self, state, action, rng):
            return Sealed((*state.moves, action))

        def scores(self, state):
            return super().scores(state.moves)

        def observe(self, state, seat):
            return super().observe(state.moves, seat)

    assert "the same observation" in environments.make(Boxed).table.game.leak()


def test_a_secret_that_random_games_never_reach_is_refused_when_it_is_made():
    class Deep(rules.Secret):
        """Only after 30 moves of 1 in a row does a move go unseen."""

        def mover(self, state):
            return None if 0 in state[:30] or len(state) > 31 else len(state) % 2

    game = rules.game(Deep())
    states = game.start(0)
    for _ in range(30):
        game.step(states, [[1, 1]])
    assert game.leak() is None
    search.plan(game, states, num_simulations=5)
    game.step(states, [[0, 0]])
    for each in states, pickle.loads(pickle.dumps(states)), game.unpack(game.pack(states)):
        with pytest.raises(mrl.UsageError, match="the same observation"):
            search.plan(game, each, num_simulations=5)


@pytest.mark.parametrize(("name", "config"), [("othello", {"size": 4}), ("pig", {"goal": 12})])
def test_an_open_game_needs_no_declaration_and_is_searched_alike(example, name, config):
    example(name)
    environments.register("silent")(variant(environments.games.GAMES[name], hides=None))
    declared, silent = (
        lib.battle(each, ["mcts:simulations=10", "random"], 6, env_config=config)
        for each in (name, "silent")
    )
    assert (declared.steps, declared.fighters) == (silent.steps, silent.fighters)


def guesses_right(game, **options):
    states = game.start(range(200))
    hands = np.arange(200) % 2
    game.step(states, np.c_[hands, hands])
    moves = search.plan(game, states, num_simulations=20, seed=0, **options).moves[:, 1]
    return np.mean(moves == hands)


def test_only_an_oracle_finds_the_coin():
    assert guesses_right(rules.game(Redrawn())) == pytest.approx(0.5, abs=0.12)
    for kind in rules.Secret, Redrawn:
        assert guesses_right(rules.game(kind()), oracle=True) == 1


def test_an_oracle_is_labelled():
    environments.register("dealt")(Dealt)
    record = lib.battle("dealt", ["random", "mcts:simulations=9,oracle=True"], 20).fighters[1]
    assert record.name.endswith("(oracle)") and record.wins >= 10
    environments.register("wager")(rules.Wager)
    environments.register("solitaire")(variant(rules.Wager, hides=None))
    for name, label in ("wager", False), ("solitaire", True):
        assert (
            agents.as_actor(agents.fighter("mcts"), environments.make(name, opponents=[])).oracle
            == label
        )


def test_plan_does_not_read_the_arms_of_a_compiled_bandit():
    game = environments.game("mab", banditCount=2, episodeSteps=3)
    states = game.start(range(200))
    best = np.arange(200) % 2
    states["thresholds"][:, :2] = 100 * np.eye(2)[best]
    fair, oracle = (
        np.mean(search.plan(game, states, num_simulations=60, seed=0, oracle=x).moves[:, 0] == best)
        for x in (False, True)
    )
    assert fair == pytest.approx(0.5, abs=0.12) and oracle > 0.7


def test_a_compiled_game_with_an_empty_redraw_must_say_that_it_hides_nothing():
    game = variant(matrix_game.Matrix, hides=None)(matrix_game.MatrixConfig())
    with pytest.raises(mrl.UsageError, match="add `hides = False` to Matrix"):
        search.plan(game, game.start(0))


@pytest.mark.parametrize("hides", [None, False])
def test_a_copy_of_a_pettingzoo_game_is_searched_only_if_it_says_that_it_hides_nothing(hides):
    def make():
        environment = rps.env(max_cycles=1)
        environment.unwrapped.hides = hides
        return environment

    model = models.Simulator(environments.make(make, opponents=agents.fighter("random")))
    arguments = model.reset().observation, model, search.puct, lambda _: (np.ones(3), 0.0), 5, 3
    assert model.oracle and search.mcts(*arguments, oracle=True).visit_count == 5
    if hides is None:
        with pytest.raises(mrl.UsageError, match=r"`hides = False`.*oracle=True"):
            search.mcts(*arguments)
    else:
        assert search.mcts(*arguments).visit_count == 5


def test_a_view_is_the_whole_render_only_where_nothing_is_hidden():
    def views(kind, moves):
        game = rules.game(kind())
        states = game.start([0, 0])
        game.step(states, moves)
        return [game.view(state, 1) for state in states]

    moves = [[0, 0], [1, 1]]
    assert views(rules.Nim, moves) == ["(9, 1)", "(8, 1)"]
    assert views(rules.Secret, moves) == views(Redrawn, moves) == ["You see [1.]"] * 2
    own = variant(rules.Secret, view=lambda self, state, seat: f"seat {seat}")
    assert views(own, moves) == ["seat 1"] * 2


PLUGIN = """
from mrl import environments
from tests import rules

@environments.register("dealt")
class Dealt(rules.Secret):
    num_actions = 1000
    def start(self, rng): return (int(rng.integers(10**9)), "ace of spades")
    def mover(self, state): return {2: 1, 3: 0}.get(len(state))
    def legal(self, state): return [777] if len(state) == 2 else [0, 1]
    def scores(self, state): return 0, 0
    def view(self, state, seat): return f"card {state[0]} of seat {seat}"
"""


def test_play_shows_a_human_only_its_view_and_deals_anew(tmp_path):
    (tmp_path / "dealt.py").write_text(PLUGIN)

    def play(*flags):
        command = [sys.executable, "-m", "mrl.experiments", "play", "--env=dealt", *flags]
        command += [f"--plugin={tmp_path / 'dealt.py'}", "--fighter=human", "--fighter=random"]
        done = subprocess.run(command, input="0\n", text=True, capture_output=True, check=True)
        shown = done.stdout + done.stderr
        assert not re.search(r"ace of spades|\b777\b|of seat 1", shown)
        return re.findall(r"card (\d+) of seat 0", shown), re.findall(r"--seed=\d+", shown)

    (cards, seed), (others, _) = play(), play()
    assert len(cards) == 1 and cards != others
    assert play(*seed) == (cards, [])
