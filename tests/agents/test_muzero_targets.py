"""What MuZero stores of its play, and the targets that it makes of that."""

import functools

import numpy as np
import pytest
import tensorflow as tf

from mrl import agents, environments, interfaces
from mrl.agents.muzero import acting, config, model, replay
from mrl.fighters import actors
from mrl.learning import categorical
from mrl.replay import trajectories


@pytest.mark.parametrize("seed", range(5))
def test_a_step_s_successors_are_those_of_its_own_episode(seed):
    """Two sources add segments of any length to a store that is overwritten many times."""
    rng, store = np.random.default_rng(seed), trajectories.Trajectories(50, {"id": ((), np.int64)})
    latest, played = {"a": np.zeros(3, int), "b": np.zeros(2, int)}, set()
    for _ in range(40):
        source, rows = rng.choice(["a", "b"]), []
        for _ in range(rng.integers(1, 6)):
            ids = latest[source]
            fresh = 1000 * rng.integers(1, 10**9, len(ids))
            latest[source] = np.where((ids == 0) | (rng.random(len(ids)) < 0.2), fresh, ids + 1)
            rows.append(latest[source])
        store.extend(str(source), {"id": np.array(rows)}, np.array(rows) % 1000 == 0)
        played |= set(np.ravel(rows))
        ids = store.read(store.follow(store.draw(rng, 30, 50), 4), "id")
        expected = [[x + (x + 1 in played) for x in row] for row in ids[:-1]]
        np.testing.assert_array_equal(ids[1:], expected)


def test_a_categorical_head_learns_the_mean_of_a_skewed_target():
    head, targets = categorical.CategoricalHead(2, 7), tf.constant([[-3.0, 40]] * 9 + [[90, 0.5]])
    head.limit.assign([100])
    logits = tf.Variable(tf.zeros((1, 14)))

    @tf.function
    def fit():
        for _ in tf.range(2000):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(head.loss(tf.tile(logits, (10, 1)), targets))
            logits.assign_sub(6 * tape.gradient(loss, logits))

    fit()
    np.testing.assert_allclose(head.mean(logits)[0], np.mean(targets, 0), atol=0.1)


def test_targets_by_hand():
    """Seat 0 moves twice, and then seat 1 ends the game. The second move is off-policy by half."""
    spec = interfaces.Seating.of(environments.make("bsuite:bandit/0")).spec
    settings = {"discount": 0.5, "td_lambda": 0.8, "unroll_steps": 3, "batch_size": 64}
    layout = model.Layout(1, 11, 2, 0, 0, False)
    store = replay.Replay(actors.Inputs(spec), layout, config.MuZeroConfig(**settings))
    steps = {
        "observations": [[0], [1], [2], [3]],
        "movers": [0, 0, 1, 0],
        "rewards": [[0, 0], [1, 0], [0, 0], [-4, 8]],
        "discounts": [1, 1, 1, 0],
        "actions": [5, 6, 7, 0],
        "chances": [1] * 4,
        "policies": np.eye(4, 11),
        "values": [[10, 0], [0, 10], [6, 3], [99, 99]],
        "weights": [1, 0.5, 1, 1],
    }
    steps = {name: np.array(x)[:, None] for name, x in steps.items()}
    store.add(acting.Record("a", steps, np.arange(4)[:, None] == 0))
    batch = store.sample(np.random.default_rng(0), 1)
    first, late = (np.flatnonzero(batch.observations[0, 0, :, 0] == x)[0] for x in (0, 2))
    third = 0.2 * np.array([6, 3]) + 0.8 * np.array([-4, 8])
    second = 0.6 * np.array([0, 10]) + 0.4 * 0.5 * third
    returned = np.array([1, 0]) + 0.5 * second
    expected = [0.2 * np.array([10, 0]) + 0.8 * returned, second, third[::-1]]
    np.testing.assert_allclose(batch.values[0, :3, first], expected, rtol=1e-6)
    np.testing.assert_allclose(
        batch.action_values[0, :, first], [returned, third / 2, [8, -4]], 1e-6
    )
    assert batch.rewards[0, :, first].tolist() == [[1, 0], [0, 0], [8, -4]]
    assert batch.passes[0, :, first].tolist() == [0, 1, 0]
    assert batch.has_state[0, :, first].tolist() == [1, 1, 1, 0]
    assert batch.has_move[0, :, late].tolist() == [1, 0, 0]
    assert store.limits[0] >= 12 and store.limits[1] >= 8


class Toll(interfaces.Rules):
    """Three seats move in the order 0, 0, 1, 2, 1. Move k pays seat s the sum 10 k + s."""

    num_seats, num_actions, hides = 3, 2, False

    def start(self, rng):
        return 0

    def mover(self, state):
        return (0, 0, 1, 2, 1, None)[state]

    def legal(self, state):
        return 0, 1

    def step(self, state, action, rng):
        return state + 1

    def scores(self, state):
        return [sum(10 * k + seat for k in range(state)) for seat in range(3)]

    def observe(self, state, seat):
        return [state]


@pytest.mark.long
def test_each_seat_s_reward_belongs_to_the_move_that_earned_it():
    make = functools.partial(
        environments.make, Toll, opponents=agents.fighter("self"), switch_seats=0.6
    )
    agent = agents.MuZero(make(seed=0), seed=0, environments=5, steps_per_batch=60)
    request = agent._request()
    record, moves = agent._lane_factory(make)(request.graph, 0).collect(request)
    rewards = [[0, 0, 0], *([10 * k + seat for seat in range(3)] for k in range(5))]
    assert moves == 50 and record.is_first.T.tolist() == [[True, *[False] * 5] * 2] * 5
    assert record.steps["rewards"].swapaxes(0, 1).tolist() == [rewards * 2] * 5
    assert record.steps["movers"][:5].T.tolist() == [[0, 0, 1, 2, 1]] * 5
    assert record.steps["discounts"][:6].T.tolist() == [[1, 1, 1, 1, 1, 0]] * 5
