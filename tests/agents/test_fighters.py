import functools

import numpy as np
import pyspiel
import pytest

import mrl
from mrl import agents, environments, runs, search
from mrl.environments import native

TICTACTOE = environments.game("tictactoe")


def views(game, states, seeds=None):
    seeds = np.arange(len(states), dtype=np.uint64) if seeds is None else seeds
    return native.GameViews(native.seating(game), states, game.acting(states).argmax(1), seeds)


def positions(game, peer, plies, count):
    """Returns random unfinished positions, and OpenSpiel's twin of each."""
    rng, states, twins = np.random.default_rng(plies), [], []
    while len(twins) < count:
        state, twin = game.start(0), pyspiel.load_game(peer).new_initial_state()
        while twin.move_number() < plies and not twin.is_terminal():
            move = int(rng.choice(twin.legal_actions()))
            twin.apply_action(move)
            game.step(state, [[move, move]])
        if not twin.is_terminal():
            states.append(state[0])
            twins.append(twin)
    return np.array(states, game.dtype), twins


def minimax(twin, move, depth):
    """The value of a move for the seat that makes it, with sooner wins worth more."""
    child = twin.child(move)
    if child.is_terminal() or depth == 1:
        return child.returns()[twin.current_player()] * depth
    return -max(minimax(child, reply, depth - 1) for reply in child.legal_actions())


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_negamax_agrees_with_plain_minimax(depth):
    game = environments.game("connectx")
    states, twins = positions(game, "connect_four", 17, 40)
    for twin, move in zip(twins, agents.fighter("negamax", depth=depth).act(views(game, states))):
        value = functools.partial(minimax, twin, depth=depth)
        assert value(move) == max(map(value, twin.legal_actions()))


@pytest.mark.parametrize("plies", [3, 4, 5])
@pytest.mark.parametrize("foresight", [False, True])
def test_search_proves_the_true_result_and_plays_it(plies, foresight):
    states, twins = positions(TICTACTOE, "tic_tac_toe", plies, 25)
    plans = search.plan(
        TICTACTOE, states, num_simulations=50_000, ucb_scaling=6, foresight=foresight, seed=0
    )
    assert plans.proven.all()
    for twin, move, value in zip(twins, plans.moves[:, plies % 2], plans.values[:, plies % 2]):
        values = {each: np.sign(minimax(twin, each, 9)) for each in twin.legal_actions()}
        assert value == values[move] == max(values.values())


def test_random_is_uniform_over_the_legal_moves():
    states = TICTACTOE.from_board([1, 2, 0, 0, 1, 2, 0, 0, 0]).repeat(10_000)
    counts = np.bincount(agents.fighter("random").act(views(TICTACTOE, states)))
    np.testing.assert_allclose(counts / 10_000, [0, 0, 0.2, 0.2, 0, 0, 0.2, 0.2, 0.2], atol=0.015)


def test_rollouts_are_uniformly_random_games():
    states, values = TICTACTOE.start(range(40_000)), np.empty((40_000, 2))
    TICTACTOE.lookahead.rollouts(states, np.arange(40_000), 9, True, False, values)
    shares = [np.mean(values[:, 0] == result) for result in (1, 0, -1)]
    np.testing.assert_allclose(shares, [737 / 1260, 160 / 1260, 363 / 1260], atol=0.01)


@pytest.mark.parametrize("name", ["random", "negamax", "mcts:simulations=60,leaf_batch=4"])
def test_a_move_does_not_depend_on_the_rest_of_the_batch(name):
    game, fighter = environments.game("connectx"), agents.fighter(name)
    batch = views(game, positions(game, "connect_four", 6, 20)[0])
    alone = [
        fighter.act(views(game, batch.states[i : i + 1], batch.seeds[i : i + 1]))[0]
        for i in range(20)
    ]
    assert fighter.act(batch).tolist() == alone


def test_search_beats_a_shallow_look_ahead():
    opponent = agents.fighter("negamax:depth=2")
    environment = environments.make("connectx", seed=0, opponents=opponent, switch_seats=0.5)
    actor = agents.as_actor(agents.fighter("mcts"), environment, seed=0)
    assert runs.evaluate(environment, actor, 40).win_rate >= 0.85


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("negmax", "did you mean 'negamax'"),
        ("mcts:simulation=5", "did you mean 'simulations'"),
        ("negamax:depth=deep", "depth must be a whole number"),
        ("negamax:3", "expected key=value"),
        ("runs/none", "no run folder"),
    ],
)
def test_a_bad_name_is_explained(name, message):
    with pytest.raises(mrl.UsageError, match=message):
        agents.fighter(name)


def test_a_fighter_says_where_it_cannot_play():
    with pytest.raises(mrl.UsageError, match="negamax cannot play bsuite:catch/0"):
        agents.as_actor(agents.fighter("negamax"), environments.make("bsuite:catch/0"))
