"""The search in a batched model, against backward induction on small random trees."""

import dataclasses
import functools

import gymnasium
import numpy as np
import pytest

import mrl
from mrl import interfaces, search
from mrl.examples import cartpole_model

ACTIONS, OUTCOMES, DEPTH, DISCOUNT = 2, 3, 4, 0.8


class RandomTree:
    """A complete tree whose nodes have random movers, rewards and probabilities."""

    def __init__(self, seed, seats, has_chance):
        rng, size = np.random.default_rng(seed), OUTCOMES ** (DEPTH + 1) // 2
        self.seats, self.first_leaf = seats, OUTCOMES**DEPTH // 2
        self.movers = rng.choice([*range(seats), *[search.CHANCE] * has_chance], size)
        self.movers[0] = seats - 1
        self.rewards, self.chances = rng.normal(size=(size, seats)), rng.dirichlet([2] * 3, size)

    def root(self, nodes):
        values = np.zeros((len(nodes), self.seats))
        return search.RootOutput(np.zeros((len(nodes), ACTIONS)), values, nodes, self.movers[nodes])

    def recurrent(self, nodes, actions):
        nodes = OUTCOMES * nodes + 1 + actions
        movers, rewards = self.movers[nodes], self.rewards[nodes]
        logits = np.log(self.chances[nodes]) * (movers == search.CHANCE)[:, None]
        goes_on = nodes < self.first_leaf
        return search.RecurrentOutput(logits, 0 * rewards, nodes, rewards, goes_on, movers)

    def model(self):
        return search.BatchedModel(self.root, self.recurrent, ACTIONS, self.seats, OUTCOMES)

    def returns(self, node):
        """Returns each seat's return for each choice at a node, if all play their best later."""
        children = OUTCOMES * node + 1 + np.arange(OUTCOMES)
        return np.array([self.rewards[child] + self.worth(child) for child in children])

    def least_gap(self):
        """Returns the least difference that a seat's choice makes to that seat."""
        nodes = [x for x in range(self.first_leaf) if self.movers[x] != search.CHANCE]
        return min(np.ptp(self.returns(x)[:ACTIONS, self.movers[x]]) for x in nodes)

    def worth(self, node):
        if node >= self.first_leaf:
            return 0
        if self.movers[node] == search.CHANCE:
            return self.chances[node] @ self.returns(node)
        options = self.returns(node)[:ACTIONS]
        return DISCOUNT * options[options[:, self.movers[node]].argmax()]


@pytest.mark.parametrize("root", ["puct", "gumbel"])
@pytest.mark.parametrize(("seats", "has_chance"), [(1, False), (1, True), (2, False), (3, True)])
def test_the_search_approaches_backward_induction(root, seats, has_chance):
    losses, errors = [], []
    for seed in range(8):
        tree, options = RandomTree(seed, seats, has_chance), {"discount": DISCOUNT, "root": root}
        options |= {"num_simulations": 100_000, "fpu_reduction": -1, "ucb_scaling": 2, "seed": 0}
        if tree.least_gap() < 0.02:  # One seat's near tie can decide what the others get.
            continue
        plans, exact = search.plan(tree.model(), np.zeros(1, int), **options), tree.returns(0)[:2]
        losses.append(exact[:, -1].max() - exact[plans.moves[0, -1], -1])
        errors.append(abs(plans.values[0, -1] - exact[:, -1].max()))
        assert plans.policies.shape == (1, seats, ACTIONS) and not plans.policies[0, :-1].any()
    assert len(losses) > 2 and max(losses) < 0.05 and np.median(errors) < 0.05


def gamble(nodes, actions):
    """An afterstate worth 5 by its own estimate, whose outcomes pay 10 (70%) or 0 (30%)."""
    is_outcome, count = nodes == 1, len(nodes)
    return search.RecurrentOutput(
        logits=np.log(np.tile([0.7, 0.3], (count, 1))),
        values=np.full(count, 5.0),
        embedding=nodes + 1,
        rewards=10.0 * (is_outcome & (actions == 0)),
        discounts=~is_outcome,
        movers=np.full(count, search.CHANCE),
    )


@pytest.mark.parametrize(("simulations", "value"), [(1, 5), (2, 7 + 0.3 * 5), (4, 7), (9, 7)])
def test_outcomes_count_by_their_probability_and_not_by_their_visits(simulations, value):
    def root(nodes):
        return search.RootOutput(np.zeros((1, 1)), np.zeros(1), nodes)

    model = search.BatchedModel(root, gamble, 1, num_outcomes=2)
    plans = search.plan(model, np.zeros(1, int), num_simulations=simulations, discount=0.5)
    assert plans.values[0, 0] == pytest.approx(value)


def counting_root(starts):
    count = len(starts["at"])
    return search.RootOutput(np.zeros((count, 3)), np.zeros(count), starts)


def counting_step(state, actions):
    """Each action pays its index, for three moves. After the first, action 2 is ruled out."""
    logits = np.tile([0, 0, -np.inf], (len(actions), 1))
    after = {"at": state["at"] + 1, "seen": state["seen"]}
    return search.RecurrentOutput(logits, 0.0 * actions, after, actions, after["at"] < 3)


COUNTING = search.BatchedModel(counting_root, counting_step, 3)
STARTS = {"at": np.zeros(4, int), "seen": np.zeros((4, 5))}


def test_masks_apply_at_the_root_and_infinite_logits_below_it():
    legal = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 0], [1, 0, 1]])
    plans = search.plan(COUNTING, STARTS, legal_actions=legal, num_simulations=3000, seed=0)
    assert plans.moves[:, 0].tolist() == [2, 1, 0, 2]
    assert ((plans.policies[:, 0] > 0) <= legal).all()
    np.testing.assert_allclose(plans.values[:, 0], [4, 3, 2, 4], atol=0.1)


def test_an_olt_brings_its_own_mask():
    model = dataclasses.replace(COUNTING, root=lambda seen: counting_root(seen.observation))
    seen = interfaces.OLT(STARTS, np.eye(4, 3) + np.eye(4, 3, -3), np.zeros((4, 1)))
    assert search.plan(model, seen, num_simulations=9).moves[:, 0].tolist() == [0, 1, 2, 0]


@pytest.mark.parametrize("leaf_batch", [1, 4])
def test_a_search_does_not_depend_on_the_rest_of_its_batch(leaf_batch):
    options = {"num_simulations": 40, "explore": True, "seed": 3, "leaf_batch": leaf_batch}
    plan = functools.partial(search.plan, RandomTree(0, 2, True).model(), **options)
    alone, together = plan(np.zeros(1, int)), plan(np.zeros(5, int))
    for one, many in zip(alone, together):
        np.testing.assert_array_equal(one, many[:1])


def nan_in(array):
    array = np.array(array, float)
    array.flat[-1] = np.nan
    return array


@pytest.mark.parametrize(
    ("field", "spoil", "message"),
    [
        ("logits", lambda x: x[:, :2], r"float64 \[4, 2\] as its logits.* \[4, 3\]"),
        ("logits", nan_in, r"logits of shape \[4, 3\] with a NaN"),
        ("logits", lambda x: x - np.inf, "only -inf"),
        ("values", lambda x: x[:3], r"\[3\] as its values.* \[4, 1\] or \[4\]"),
        ("values", nan_in, r"values of shape \[4\] with a NaN"),
        ("embedding", lambda x: x | {"seen": nan_in(x["seen"])}, r"embedding of shape \[4, 5\]"),
        ("embedding", lambda x: x | {"seen": x["seen"].T}, r"\[5, 4\] as its embedding"),
        ("movers", lambda x: np.ones(4, int), "no seat"),
        ("movers", lambda x: np.full(4, search.CHANCE), "num_outcomes"),
        ("movers", lambda x: np.zeros(4), r"float64 \[4\] as its movers"),
        ("rewards", lambda x: x + np.inf, r"rewards of shape \[4\] with a NaN or an infinity"),
        ("rewards", lambda x: 1.0, r"\[\] as its rewards"),
        ("discounts", lambda x: x - 2.0, "outside 0 to 1"),
        ("discounts", nan_in, "discounts of shape"),
    ],
)
def test_a_wrong_output_is_named_with_its_function_and_shapes(field, spoil, message):
    for name in ["root"] * (field in search.RootOutput._fields) + ["recurrent"]:

        def faulty(*arguments, name=name):
            output = getattr(COUNTING, name)(*arguments)
            return output._replace(**{field: spoil(getattr(output, field))})

        with pytest.raises(mrl.Error, match=rf"model's {name} function \(.*faulty\).*{message}"):
            search.plan(dataclasses.replace(COUNTING, **{name: faulty}), STARTS, num_simulations=4)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"recurrent": lambda state, actions: (1, 2)}, {}, "RecurrentOutput, not tuple"),
        ({}, {"legal_actions": np.ones((4, 2))}, r"shape \[4, 3\], not \[4, 2\]"),
        ({}, {"legal_actions": np.zeros((4, 3))}, "no legal action"),
        ({}, {"network": print}, "its own leaves"),
        ({}, {"num_simulations": 10**9}, "too many"),
    ],
)
def test_a_wrong_call_is_refused(changes, options, message):
    with pytest.raises(mrl.UsageError, match=message):
        search.plan(dataclasses.replace(COUNTING, **changes), STARTS, **options)


def test_the_example_has_gymnasium_s_physics_and_balances_the_pole():
    environment, model = gymnasium.make("CartPole-v1"), cartpole_model.cartpole()
    seen, _ = environment.reset(seed=0)
    options = {"num_simulations": 8, "root": "gumbel", "discount": 0.99, "seed": 0}
    leaning = np.array([[0, 0, 0.1, 0], [0, 0, -0.1, 0]])
    assert search.plan(model, leaning, **options).moves[:, 0].tolist() == [1, 0]
    for _ in range(150):
        moves = search.plan(model, seen[None], **options).moves[0]
        expected = cartpole_model.step(seen[None], moves)[0]
        seen, _, has_fallen, *_ = environment.step(moves[0])
        assert not has_fallen
        np.testing.assert_allclose(seen, expected, atol=1e-5)
