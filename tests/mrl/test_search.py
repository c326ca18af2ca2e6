import functools

import numpy as np
import pytest
from bsuite.environments import catch

import mrl
from mrl import environments, models, search
from tests import toys


class CheckpointsOnly:
    """A model with Acme's methods and no snapshots."""

    def __init__(self, environment):
        simulator = models.Simulator(environment)
        self.reset, self.step = simulator.reset, simulator.step
        self.save_checkpoint = simulator.save_checkpoint
        self.load_checkpoint = simulator.load_checkpoint


def flat(num_actions, value=0.0):
    return lambda observation: (np.full(num_actions, 1 / num_actions), value)


def plan(environment, policy=search.puct, simulations=100, kind=models.Simulator, **options):
    model, num_actions = kind(environment), environment.action_spec().num_values
    evaluation = options.pop("evaluation", flat(num_actions))
    options.setdefault("seed", 0)
    observation = model.reset().observation
    return search.mcts(observation, model, policy, evaluation, simulations, num_actions, **options)


def own_bfs(node):
    legal = {action: child for action, child in node.children.items() if child.legal}
    return min(legal, key=lambda action: legal[action].visit_count)


POLICIES = [search.puct, search.bfs, own_bfs]


@pytest.mark.parametrize("kind", [models.Simulator, CheckpointsOnly])
@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("leaf_batch", [1, 8])
def test_it_catches_the_ball(kind, policy, leaf_batch):
    for seed in range(10):
        root = plan(catch.Catch(rows=2, seed=seed), policy, kind=kind, leaf_batch=leaf_batch)
        ball = catch.Catch(rows=2, seed=seed).reset().observation[0].argmax()
        values = [root.children[action].value for action in range(3)]
        assert values == [1 if action + 1 == ball else -1 for action in range(3)]
        assert root.visit_count == root.children_visits.sum() == 100


def reference_visits(environment, simulations, evaluation, discount):
    """PUCT by the book, on dicts. It meets no ties, so it needs no randomness."""
    visits, totals = {(): 0}, {}
    priors = {(): evaluation(environment.reset().observation)[0]}
    for _ in range(simulations):
        environment.reset()
        path, rewards, gain = (), [], 0.0
        while path in priors:
            counts = np.array([visits.get((*path, a), 0) for a in range(3)])
            means = np.array([totals.get((*path, a), 0) for a in range(3)]) / np.maximum(counts, 1)
            bonus = priors[path] * np.sqrt(max(visits[path], 1)) / (1 + counts)
            path = (*path, int(np.argmax(means + bonus)))
            timestep = environment.step(path[-1])
            rewards.append(timestep.reward)
        if not timestep.last():
            priors[path], gain = evaluation(timestep.observation)
        for depth in range(len(path), 0, -1):
            gain = rewards[depth - 1] + discount * gain
            visits[path[:depth]] = visits.get(path[:depth], 0) + 1
            totals[path[:depth]] = totals.get(path[:depth], 0) + gain
        visits[()] += 1
    return [(visits.get((a,), 0), pytest.approx(totals.get((a,), 0))) for a in range(3)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", [models.Simulator, CheckpointsOnly])
@pytest.mark.parametrize("policy", [search.puct, lambda node: search.puct(node)])
def test_the_tree_equals_a_plain_python_one(seed, kind, policy):
    rng = np.random.default_rng(seed)
    priors, values = rng.dirichlet(np.ones(3), 5), rng.normal(0, 0.3, 5)
    environment = toys.Chain(4, tuple(rng.normal(0, 0.2, 3)))

    def evaluation(observation):
        return priors[observation.argmax()], values[observation.argmax()]

    root = plan(
        environment, policy, 200, kind, evaluation=evaluation, discount=0.9, normalise_values=False
    )
    found = [(child.visit_count, child.total_value) for child in root.children.values()]
    assert found == reference_visits(environment, 200, evaluation, 0.9)


@pytest.mark.parametrize(("truncates", "expected"), [(False, 1.0), (True, 1 + 0.5 * 4)])
def test_a_truncation_bootstraps_and_a_termination_does_not(truncates, expected):
    root = plan(toys.Chain(1, truncates=truncates), evaluation=flat(2, 4.0), discount=0.5)
    assert root.children[1].value == expected and root.children[1].terminal


@pytest.mark.parametrize("policy", POLICIES)
def test_masks_hold_at_every_depth_despite_noise(policy):
    environment = toys.Chain(4, (0.0, 9.0, 0.1), legal=(1, 0, 1))
    root = plan(environment, policy, exploration_fraction=0.5, leaf_batch=4)
    assert root.children_visits[1] == root.children[1].prior == 0
    assert search.visit_count_policy(root)[1] == 0
    assert root.children_priors.sum() == pytest.approx(1)


def test_a_policy_that_breaks_the_mask_is_told():
    with pytest.raises(mrl.IllegalMoveError, match="chose 1"):
        plan(toys.Chain(legal=(1, 0)), lambda node: 1)


def test_noise_has_the_dirichlet_moments():
    options = {"exploration_fraction": 0.5, "dirichlet_alpha": 2.0, "simulations": 0}
    priors = [plan(toys.Chain(), seed=seed, **options).children[0].prior for seed in range(600)]
    assert np.mean(priors) == pytest.approx(0.5, abs=0.02)
    assert np.var(priors) == pytest.approx(0.5**2 / 20, rel=0.2)  # Beta(2, 2) has variance 1/20.


def test_a_seed_fixes_the_ties_of_any_policy():
    for policy in (search.puct, lambda node: search.bfs(node)):
        roots = [plan(toys.Chain(5, (0.0,) * 9), policy, 4, seed=seed) for seed in (1, 1, 2)]
        first, again, other = (root.children_visits.tolist() for root in roots)
        assert first == again != other


def test_leaves_are_evaluated_in_batches():
    sizes = []

    def evaluation(observations):
        sizes.append(len(observations))
        return np.full((len(observations), 3), 1 / 3), np.zeros(len(observations))

    root = plan(
        toys.Chain(50, (0.0,) * 3),
        simulations=1000,
        evaluation=evaluation,
        batched=True,
        leaf_batch=16,
    )
    assert root.visit_count == sum(sizes) - 1 == 1000
    assert max(sizes) == 16 and len(sizes) < 150


def test_snapshots_cost_one_step_a_simulation_and_the_model_is_put_back():
    class Counting(models.Simulator):
        steps = 0

        def step(self, action):
            self.steps += 1
            return super().step(action)

    model = Counting(toys.Chain(50))
    search.mcts(model.reset().observation, model, search.puct, flat(2), 40, 2)
    assert model.steps == 40
    assert model.step(0).observation.argmax() == 1


def test_planning_cannot_see_what_redraw_hides():
    class Hidden(toys.Cue):
        def redraw(self, seed):
            self.bit = seed % 2

    model = models.Simulator(Hidden(lambda bit: 0.0))
    model.reset()
    roots = [search.mcts(0.0, model, search.bfs, flat(2), 2, 2, seed=seed) for seed in range(200)]
    assert not model.oracle
    assert np.mean([root.children[0].value for root in roots]) == pytest.approx(0.5, abs=0.12)


def test_a_stochastic_model_without_snapshots_is_averaged_over():
    rng = np.random.default_rng(0)

    class Coin(CheckpointsOnly):
        def __init__(self, environment):
            super().__init__(environment)
            step = self.step
            self.step = lambda action: step(action)._replace(reward=float(rng.random() < 0.3))

    assert plan(toys.Chain(2), search.bfs, 1500, Coin).value == pytest.approx(0.6, abs=0.06)


@pytest.mark.parametrize("as_model", [lambda env: env.game, models.Simulator])
def test_each_seat_seeks_its_own_value_in_a_game(as_model):
    environment = environments.make("tictactoe", opponents=lambda obs: 4 if obs.step == 1 else 1)
    environment.reset()
    environment.step(0)
    observation = environment.step(8).observation  # O holds 1 and 4, so X must take 7.
    root = search.mcts(observation, as_model(environment), search.puct, flat(9), 2000, 9, seed=0)
    assert root.children_visits.argmax() == 7
    assert root.children[2].children[7].value == 1
    np.testing.assert_array_equal(root.children[2].children[7].values, [-1, 1])
    assert root.values.sum() == 0


def test_puct_takes_its_scaling_from_a_partial():
    greedy, curious = (
        plan(toys.Chain(1), functools.partial(search.puct, ucb_scaling=c)) for c in (0.1, 100)
    )
    assert greedy.children_visits[0] <= 1 and curious.children_visits[0] > 40


@pytest.mark.parametrize("policy", [search.puct, lambda node: search.puct(node)])
def test_the_scale_of_rewards_changes_no_visit(policy):
    pays = np.array([1, 1, 1, 1, 1, 9, 1, 1])
    visits = [
        plan(toys.Chain(2, tuple(scale * pays)), policy, 60).children_visits.tolist()
        for scale in (2.0**-14, 1.0, 2.0**14)  # Powers of two round alike.
    ]
    assert visits[0] == visits[1] == visits[2] and np.argmax(visits[0]) == 5


def test_visit_count_policy():
    root = plan(toys.Chain(1), simulations=50)
    visits = root.children_visits
    np.testing.assert_allclose(search.visit_count_policy(root, 0.5), visits**2 / (visits**2).sum())
    assert search.visit_count_policy(root, 0).tolist() == [0, 1]
    assert search.visit_count_policy(root, 1e-4).tolist() == [0, 1]


@pytest.mark.parametrize("evaluation", [flat(2, np.nan), lambda _: ([np.nan, 1], 0)])
def test_a_nan_is_reported(evaluation):
    with pytest.raises(mrl.NumericsError):
        plan(toys.Chain(), evaluation=evaluation)


@pytest.mark.parametrize(
    "options", [{"evaluation": flat(3)}, {"simulations": 10**9}, {"discount": 2}]
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(mrl.UsageError):
        plan(toys.Chain(), **options)
