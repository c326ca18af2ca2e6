import numpy as np
import pytest
from scipy import optimize

import mrl
from mrl import environments, search
from mrl.search import guide, planning
from mrl.search.kernels import gumbel
from tests import matrix_game

CONNECTX = environments.game("connectx")


def blind(rows, actions=7):
    return np.zeros((len(rows), actions), np.float32), np.zeros(len(rows))


def random_network(game, seed=0):
    w = np.random.default_rng(seed).normal(0, 0.1, (game.features.size, game.num_actions + 1))

    def network(rows):
        out = (rows[:, :, None] * w).sum(1)  # Unlike a matrix product, exact row by row.
        return out[:, :-1], np.tanh(out[:, -1])

    return network


def after(*moves):
    state = CONNECTX.start(0)
    for move in moves:
        CONNECTX.step(state, [[move, move]])
    return state


@pytest.mark.parametrize("leaf_batch", [1, 16])
def test_rock_paying_double_gives_the_equilibrium(leaf_batch):
    game = matrix_game.make()
    plans = search.plan(
        game, game.start(range(20)), num_simulations=10_000, leaf_batch=leaf_batch, seed=0
    )
    assert np.abs(plans.policies - [0.25, 0.5, 0.25]).max() < 0.05
    assert np.abs(plans.values).max() < 0.05 and (plans.simulations == 10_000).all()


@pytest.mark.parametrize("seat", range(2))
def test_a_search_for_one_seat_answers_the_prior_of_another_that_cannot_adapt(seat):
    def mostly_rock(rows):
        return np.tile(np.log([0.6, 0.2, 0.2], dtype="f"), (len(rows), 1)), np.zeros(len(rows))

    game = matrix_game.make()
    config = search.PlanConfig(num_simulations=5000, hedge_rate=2, others_rate=0)
    guiding = guide.NetworkEvaluator(game.features, mostly_rock)
    arguments = game, game.start(range(8)), np.arange(8), config, guiding
    found = planning.search(*arguments, seats=np.full(8, seat)).policies
    np.testing.assert_allclose(found[:, 1 - seat], [[0.6, 0.2, 0.2]] * 8, atol=1e-6)
    assert found[:, seat, 1].mean() > 0.8  # Paper earns 0.4, and rock 0.2.
    assert planning.search(*arguments).policies[:, 1 - seat, 0].mean() < 0.4  # For all, it adapts.


def test_the_move_is_drawn_from_the_mixed_strategy():
    game = matrix_game.make()
    plans = search.plan(game, game.start(range(1000)), num_simulations=500, seed=0, threshold=0)
    shares = np.bincount(plans.moves.ravel()) / plans.moves.size
    np.testing.assert_allclose(shares, plans.policies.mean((0, 1)), atol=0.035)


@pytest.mark.parametrize("seed", range(8))
def test_any_matrix_with_chance_is_solved_as_a_linear_program_solves_it(seed):
    rng = np.random.default_rng(seed)
    payoffs, odds = rng.uniform(-1, 1, (3, 3)), rng.choice([0.5, 1], 3)
    game = matrix_game.make(payoffs=payoffs.ravel(), odds=odds)
    plans = search.plan(game, game.start(0), num_simulations=30_000, seed=seed)
    means = payoffs * odds[:, None]
    solved = optimize.linprog(
        [0, 0, 0, -1],
        np.c_[-means.T, np.ones(3)],
        np.zeros(3),
        [[1, 1, 1, 0]],
        [1],
        [(0, 1)] * 3 + [(None, None)],
    )
    assert (plans.policies[0, 0] @ means).min() > -solved.fun - 0.06
    assert (means @ plans.policies[0, 1]).max() < -solved.fun + 0.06


@pytest.mark.parametrize("root", ["puct", "gumbel"])
@pytest.mark.parametrize(("odds", "best"), [(0.3, 1), (0.7, 0)])
def test_a_lottery_is_valued_by_its_mean_and_not_by_the_state_s_luck(root, odds, best):
    game = matrix_game.make(payoffs=[1, 0, 0, 0.5, 0, 0, 0, 0, 0], odds=[odds, 1, 1], alone=True)
    plans = search.plan(
        game, game.start(range(40)), num_simulations=5000, ucb_scaling=4, root=root, seed=0
    )
    assert np.mean(plans.moves[:, 0] == best) >= 0.9
    assert plans.values[:, 0].mean() == pytest.approx(max(odds, 0.5), abs=0.05)


def test_sequential_halving_follows_the_paper():
    levels = [gumbel.level(8, 48, spent) for spent in range(48)]
    assert levels == [
        *np.repeat([0, 1], 8),
        *np.repeat(range(2, 6), 4),
        *np.repeat(range(6, 14), 2),
    ]


def test_gumbel_with_nothing_to_learn_samples_its_prior():
    prior = np.array([0.05, 0.1, 0.15, 0.4, 0.2, 0.05, 0.05])

    def network(rows):
        return np.tile(np.log(prior), (len(rows), 1)), np.zeros(len(rows))

    options = {
        "root": "gumbel",
        "num_simulations": 8,
        "max_num_considered_actions": 4,
        "explore": True,
    }
    plans = search.plan(CONNECTX, CONNECTX.start(range(3000)), network, seed=0, **options)
    np.testing.assert_allclose(plans.policies[:, 0], np.tile(prior, (3000, 1)), atol=1e-5)
    np.testing.assert_allclose(np.bincount(plans.moves[:, 0]) / 3000, prior, atol=0.03)


@pytest.mark.parametrize("root", ["puct", "gumbel"])
def test_a_proof_has_its_distance(root):
    options = {"root": root, "discount": 0.9, "seed": 0}
    open_three = search.plan(CONNECTX, after(2, 2, 3, 3), blind, **options)
    assert open_three.moves[0, 0] in (1, 4) and open_three.proven[0]
    np.testing.assert_allclose(open_three.values[0], [0.9**2, -(0.9**2)])
    at_once = search.plan(CONNECTX, after(2, 2, 3, 3, 4, 4), blind, **options)
    assert at_once.values[0, 0] == 1 and at_once.simulations[0] == 0


def test_foresight_blocks_without_a_single_simulation():
    plans = search.plan(CONNECTX, after(0, 6, 0, 6, 0), blind, num_simulations=0)
    assert plans.moves[0, 1] == 0 and plans.policies[0, 1, 0] == 1


def test_the_cache_changes_nothing_but_the_work():
    states, network, sizes = CONNECTX.start(range(8)), random_network(CONNECTX), []

    def counting(rows):
        sizes[-1] += len(rows)
        return network(rows)

    found = []
    for cache_size in (0, 7, 4096):
        sizes.append(0)
        found.append(
            search.plan(CONNECTX, states, counting, cache_size=cache_size, explore=True, seed=0)
        )
    np.testing.assert_equal(found[0], found[1])
    np.testing.assert_equal(found[0], found[2])
    assert sizes[2] < 0.6 * sizes[0]


def test_rows_that_differ_in_one_number_do_not_share_a_cache_entry():
    rows = np.eye(CONNECTX.features.size, dtype=np.float32)
    network = random_network(CONNECTX)
    cached = guide.NetworkEvaluator(CONNECTX.features, network, 1 << 16)
    for batch in (rows, 2 * rows, rows + np.roll(rows, 1, 1), rows):
        np.testing.assert_allclose(cached._answers(batch)[:, :-1], network(batch)[0], atol=1e-6)


@pytest.mark.parametrize(
    ("game", "states", "options", "message"),
    [
        (environments.game("halite"), None, {}, "an array of choices"),
        (CONNECTX, after(0, 1, 0, 1, 0, 1, 0), {}, "none that is over"),
        (CONNECTX, after(), {"simulation": 3}, "did you mean 'num_simulations'"),
        (CONNECTX, after(), {"network": lambda rows: blind(rows, 6)}, "must return 7 logits"),
    ],
)
def test_bad_arguments_are_refused(game, states, options, message):
    with pytest.raises(mrl.UsageError, match=message):
        search.plan(game, states, **options)
