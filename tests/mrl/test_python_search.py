"""The search in Python rules, against solved games and against mctx."""

import functools

import acme
import dm_env
import numpy as np
import pytest
import sonnet as snt

from mrl import agents, environments, interfaces, models, networks, search
from mrl.rules import dice
from mrl.search import forest, games, guide, planning
from tests import rules, toys


def blind(game, values=1):
    return lambda rows: (np.zeros((len(rows), game.num_actions)), np.zeros((len(rows), values)))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("movers", [(0, 0, 0), (0, 1, 1, 0), (1, 2, 2, 0), (2, 0, 1)])
def test_every_seat_seeks_its_own_value_in_any_order_of_turns(movers, seed):
    tree = rules.Tree(movers, seed=seed)
    game, (best, values) = rules.game(tree), tree.solve()
    plans = search.plan(game, game.start(0), num_simulations=100_000, ucb_scaling=4, seed=0)
    assert plans.moves[0, movers[0]] == best
    np.testing.assert_allclose(plans.values[0], values, atol=0.1 * tree.pay.max())


@pytest.mark.parametrize("root", ["puct", "gumbel"])
@pytest.mark.parametrize("make", [rules.Tree, rules.Wager, rules.Duel])
def test_the_scale_of_rewards_changes_no_choice(make, root):
    found = []
    for scale in 2.0**-12, 1.0, 2.0**20:  # Powers of two round alike.
        game = rules.game(make(scale=scale))
        plans = search.plan(game, game.start(range(8)), num_simulations=60, root=root, seed=0)
        found.append((plans.policies, plans.moves, plans.values / scale))
    np.testing.assert_equal(found[0], found[1])
    np.testing.assert_equal(found[2], found[1])


@pytest.mark.parametrize("root", ["puct", "gumbel"])
def test_a_die_is_valued_at_its_mean(root):
    game = rules.game(rules.Wager())
    states = game.start(range(60))
    stakes = game.observe(states, 0)[:, 0]
    plans = search.plan(game, states, num_simulations=400, root=root, ucb_scaling=4, seed=0)
    assert (plans.moves[:, 0] == (stakes < 3.5)).all()
    np.testing.assert_allclose(plans.values[:, 0], np.maximum(stakes, 3.5), atol=0.3)


def test_seats_that_move_at_once_find_the_equilibrium():
    game = rules.game(rules.Duel(scale=1000))
    plans = search.plan(game, game.start(range(4)), num_simulations=10_000, leaf_batch=16, seed=0)
    assert np.abs(plans.policies - [0.25, 0.5, 0.25]).max() < 0.06


def test_the_generator_is_numpys_and_six_samples_show_every_face():
    made, plain = dice.Dice(), np.random.Generator(np.random.SFC64())
    words, firsts = np.empty(dice.WORDS, np.uint64), []
    for seed in range(300):
        draws = []
        for outcome in range(6):
            dice.fill(np.uint64(seed), outcome, words)
            made.memory.raw = words.tobytes()
            state = {
                "state": {"state": words[:4]},
                "has_uint32": 1,
                "uinteger": int(words[4]) >> 32,
            }
            plain.bit_generator.state = {"bit_generator": "SFC64", **state}
            ours, theirs = (
                [x.integers(6), int(6 * x.random()), x.integers(6)] for x in (made.rng, plain)
            )
            assert ours == theirs
            draws.append(ours)
        assert (range(6) == np.sort(draws, 0)[:, :2].T).all()
        firsts += draws
    counts = np.bincount(np.ravel_multi_index(np.transpose(firsts)[[0, 2]], (6, 6)))
    assert len(counts) == 36 and counts.min() > 25 and counts.max() < 80  # 50 are expected.


def test_a_search_does_not_see_a_hidden_card(example):
    example("kuhn")
    game = environments.game("kuhn")
    states = game.start(range(60))
    game.step(states, np.ones((60, 2), int))
    queens = states[game.observe(states, 1)[:, 1] == 1]
    plans = search.plan(game, queens, num_simulations=300, root="gumbel", seed=0)
    assert {position.state[0][0] for position in queens["position"]} == {0, 2}
    assert (plans.moves[:, 1] == 1).all()  # Calling is worth 0 on average, and folding -1.
    np.testing.assert_allclose(plans.values[:, 1], 0, atol=0.2)
    assert not game.oracle


@pytest.mark.parametrize(
    "make", [lambda: environments.game("connectx"), lambda: rules.game(rules.Wager())]
)
@pytest.mark.parametrize("root", ["puct", "gumbel"])
def test_a_position_s_noise_and_luck_do_not_depend_on_its_batch(make, root):
    game, seeds = make(), np.arange(5, dtype=np.uint64)
    config = search.PlanConfig(num_simulations=30, root=root, explore=True)
    states, guiding = game.start(seeds), guide.NetworkEvaluator(game.features, blind(game))
    together = planning.search(game, states, seeds, config, guiding)
    alone = planning.search(game, states[3:4], seeds[3:4], config, guiding)
    np.testing.assert_equal([part[3:4] for part in together], list(alone))
    assert (
        len({(*row.ravel(), move) for row, move in zip(together.priors, together.moves[:, 0])}) > 1
    )


@pytest.mark.parametrize("alpha", [0.03, 1.0, 4.0])
def test_root_noise_is_dirichlet(alpha):
    game = rules.game(rules.Nim())
    options = {"explore": True, "exploration_fraction": 1, "dirichlet_alpha": alpha}
    plans = search.plan(
        game, game.start(range(4000)), blind(game), num_simulations=0, seed=0, **options
    )
    assert plans.priors[:, 0].var(0) == pytest.approx([2 / 9 / (3 * alpha + 1)] * 3, rel=0.1)


@pytest.mark.parametrize("choices", [2, 150])
def test_only_legal_moves_take_memory(choices):
    class Wide(rules.Tree):
        def legal(self, state):
            return range(0, 50_000, 50_000 // choices)[:choices]

        def scores(self, state):
            return [sum(state) % 7]

    wide = Wide((0,) * 3, 1)
    wide.num_actions = 50_000
    game, config = rules.game(wide), search.PlanConfig(num_simulations=40)
    expander = games.expander(game, game.start(0), config)
    grown = forest.Forest(expander, [0], config, False).grow(expander.roll_out)
    assert len(grown.arrays.edges) <= 41 * max(64, 2 * choices)
    assert search.Node(grown, 0).legal_actions.sum() == choices
    assert search.Node(grown, 0).children_visits.sum() == 40


@pytest.mark.long
@pytest.mark.parametrize(
    ("actions", "considered", "simulations"), [(8, 8, 48), (12, 4, 16), (20, 16, 50), (7, 5, 9)]
)
def test_gumbel_is_that_of_mctx(actions, considered, simulations):
    import jax
    import mctx

    rng, count = np.random.default_rng(actions), 20
    logits, pay = rng.normal(size=(2, count, actions)).astype(np.float32)
    values = rng.normal(size=count).astype(np.float32)

    class Arms(rules.Tree):
        def scores(self, state):
            return [pay[state] if len(state) == 2 else 0]

    game = rules.game(Arms((0, 0), actions))
    states = game.start(range(count))
    for row, position in enumerate(states["position"]):
        position.state = (row,)
    ours = search.plan(
        game,
        states,
        lambda rows: (logits[rows[:, 0].astype(int)], values[rows[:, 0].astype(int)]),
        root="gumbel",
        max_num_considered_actions=considered,
        num_simulations=simulations,
        value_scale=0.03,
        value_unit=1,
    )

    def step(_, key, action, depth):
        reward = jax.numpy.asarray(pay)[np.arange(count), action] * (depth == 0)
        output = mctx.RecurrentFnOutput(
            reward=reward, discount=0 * reward, prior_logits=0 * logits, value=0 * reward
        )
        return output, depth + 1

    theirs = mctx.gumbel_muzero_policy(
        None,
        jax.random.PRNGKey(0),
        mctx.RootFnOutput(prior_logits=logits, value=values, embedding=np.zeros(count, np.int32)),
        step,
        simulations,
        qtransform=functools.partial(
            mctx.qtransform_completed_by_mix_value, value_scale=0.03, rescale_values=False
        ),
        max_num_considered_actions=considered,
        gumbel_scale=0.0,
    )
    np.testing.assert_array_equal(ours.moves[:, 0], theirs.action)
    np.testing.assert_allclose(ours.policies[:, 0], theirs.action_weights, atol=1e-4)


def test_self_play_searches_for_each_seat_in_a_state_redrawn_for_that_seat():
    game, rng = environments.game("mab", banditCount=5, episodeSteps=40), np.random.default_rng(0)
    states = game.start(range(6))
    for _ in range(20):
        game.step(states, game.random_moves(states, rng))

    def network(rows):  # Its policy spells out what the seat has won on each arm.
        return 8 * rows.reshape(len(rows), 5, -1)[..., 1], np.zeros(len(rows))

    config, seeds = search.PlanConfig(num_simulations=0), np.arange(6, dtype=np.uint64)
    plans = planning.search_fairly(
        game, states, seeds, config, guide.NetworkEvaluator(game.features, network)
    )
    weights = np.exp(8 * game.observe(states)[..., 1])
    np.testing.assert_allclose(plans.policies, weights / weights.sum(2, keepdims=True), rtol=1e-4)


class Gamble(toys.Chain):
    """Action 0 pays 0.3 for sure. Action 1 pays 1 or -1 on a coin."""

    def redraw(self, seed):
        self.rewards = self.scale * 0.3, self.scale * (1.0 if seed % 2 else -1.0)


@pytest.mark.parametrize("length", [1, 2])
@pytest.mark.parametrize("scale", [0.001, 1000])
def test_a_model_that_redraws_is_averaged_over(scale, length):
    gamble = Gamble(length)
    gamble.scale = scale
    model = models.Simulator(gamble)
    arguments = model.reset().observation, model, search.puct, lambda _: ([0.5, 0.5], 0.0), 400, 2
    roots = [search.mcts(*arguments, seed=seed) for seed in range(30)]
    assert np.mean([root.children_visits.argmax() for root in roots]) < 0.2


@pytest.mark.parametrize("leaf_batch", [1, 8])
def test_an_ending_does_not_draw_the_simulations_of_moves_that_are_pending(leaf_batch):
    class Ledge(rules.Tree):
        """Action 0 ends the game at once. Each action 1 pays."""

        def mover(self, state):
            return None if 0 in state or len(state) == 20 else 0

        def scores(self, state):
            return [sum(state)]

        def observe(self, state, seat):
            return [len(state)]

    game = rules.game(Ledge((0,)))
    plans = search.plan(game, game.start(range(9)), blind(game), leaf_batch=leaf_batch, seed=0)
    assert (plans.policies[:, 0, 1] > 0.8).all()


def test_a_test_plans_in_the_user_s_own_model():
    class Mistaken(interfaces.Model):
        """It believes that action 0 pays, where in truth action 1 does."""

        needs_reset = False
        save_checkpoint = load_checkpoint = observation_spec = action_spec = lambda self: None

        def reset(self, initial_state=None):
            return dm_env.restart(initial_state)

        def step(self, action):
            return dm_env.termination(float(action == 0), np.zeros(2, np.float32))

        def update(self, timestep, action, next_timestep):
            return self.step(action)

    class Contrary(models.Simulator):
        def step(self, action):
            return super().step(1 - action)

    for model in Mistaken(), Contrary(toys.Chain(1)):
        network = snt.Sequential([snt.Flatten(), networks.PolicyValueHead(2)])
        spec = acme.make_environment_spec(chain := toys.Chain(1))
        agent = agents.MCTS(network, model, snt.optimizers.Adam(), 1, 1.0, 100, 30, spec, 8, seed=0)
        actor, first = agent.evaluator(chain, 0), chain.reset()
        actor.observe_first(first)
        assert actor.select_action(first.observation) == 0
