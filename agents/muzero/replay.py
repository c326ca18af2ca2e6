"""MuZero's replay: it stores steps, searches them again, and cuts them into unrolled sequences.

Shapes: K unrolled steps, B sequences, D numbers in a flat observation, A actions, S seats.
"""

from typing import Any, NamedTuple

import numpy as np

from mrl.agents.muzero import acting, model, playing
from mrl.agents.muzero import config as config_lib
from mrl.fighters import actors
from mrl.learning import returns
from mrl.replay import trajectories

_MARGIN = 1.1  # The largest bin is this many times the largest target that has been seen.


class MuZeroBatch(NamedTuple):
    """B sequences of K moves and K + 1 states, as `MuZero.loss` receives them.

    Values and rewards list the seats in order, beginning with the seat that is to act.

    Attributes:
        observations: flat observations, float32 [K + 1, B, D].
        policies: the search's policies, [K + 1, B, A]. They are 0 for an illegal action.
        values: the value targets, [K + 1, B, S].
        has_state: 1 for a stored state in which the episode goes on, and otherwise 0; [K + 1, B].
        actions: the moves' indices, [K, B].
        rewards: their rewards, [K, B, S].
        discounts: the environment's discounts, which are 0 where an episode ends; [K, B].
        passes: how many seats after its mover the next mover sits, from 0 to S - 1; [K, B].
        action_values: the returns from each move on, its reward included, [K, B, S].
        has_move: 1 for a move whose result is stored, and otherwise 0; [K, B].
        noise: Gumbel noise with which the loss samples outcomes of chance, [K, B, outcomes].
    """

    observations: np.ndarray
    policies: np.ndarray
    values: np.ndarray
    has_state: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    passes: np.ndarray
    action_values: np.ndarray
    has_move: np.ndarray
    noise: np.ndarray


def columns(inputs: actors.Inputs, num_seats: int) -> dict[str, tuple[tuple[int, ...], Any]]:
    """Returns the shape and the type of each field of a step."""
    kind = np.result_type(np.bool_, *(leaf.dtype for leaf, _ in inputs.encoding.seen_leaves))
    return {
        "observations": ((inputs.size,), kind if kind.itemsize == 1 else np.float32),
        "movers": ((), np.int8),
        "rewards": ((num_seats,), np.float32),
        "discounts": ((), np.float32),
        "actions": ((), np.int32),
        "chances": ((), np.float32),  # The action's probability μ when it was chosen.
        "policies": ((inputs.num_actions,), np.float16),  # From the latest search.
        "values": ((num_seats,), np.float32),
        "weights": ((), np.float32),  # min(1, π / μ).
    }


class Replay:
    """Keeps the latest steps, and the size of the rewards and returns so far."""

    def __init__(
        self, inputs: actors.Inputs, layout: model.Layout, config: config_lib.MuZeroConfig
    ):
        self._config, self._layout = config, layout
        fields = columns(inputs, layout.num_seats)
        self._steps = trajectories.Trajectories(config.max_replay_size, fields, ["policies"])
        self._sums: dict[str, np.ndarray] = {}  # Each environment's discounted rewards so far.
        self._extremes = np.zeros(3)  # The lowest and the highest such sum, and the largest reward.
        self._cursor = 0  # The next step to reanalyse.

    @property
    def added(self) -> int:
        """The number of steps so far."""
        return self._steps.added

    @property
    def limits(self) -> tuple[float, float]:
        """Bounds on the size of a value and of a reward.

        A return is about the difference of two discounted sums of the rewards so far. The bound
        therefore uses no predicted value: wider bins raise the predictions, which would in turn
        widen the bins.
        """
        low, high, reward = _MARGIN * self._extremes
        return high - low, reward

    def add(self, record: acting.Record) -> None:
        """Stores a segment."""
        self._steps.extend(*record)
        rewards, discounts = record.steps["rewards"], record.steps["discounts"]
        sums = self._sums.get(record.source, np.zeros(0))
        sums = sums if sums.shape == rewards.shape[1:] else np.zeros(rewards.shape[1:])
        low, high, largest = self._extremes
        for reward, discount in zip(rewards, discounts):  # A truncated episode's sum goes on.
            sums = self._config.discount * sums + reward
            low, high = min(low, sums.min()), max(high, sums.max())
            sums = sums * discount[:, None]
        self._sums[record.source] = sums
        self._extremes[:] = low, high, max(largest, np.abs(rewards).max())

    def reanalyse(
        self, fighter: playing.MuZeroFighter, spec: Any, count: int, rng: np.random.Generator
    ) -> None:
        """Replaces the search results of the `count` steps that have waited longest."""
        window, steps = self._window(), self._steps
        oldest = steps.added - window
        offsets = max(self._cursor - oldest, 0) + np.arange(min(count, window))
        if not len(numbers := oldest + offsets % window):
            return
        self._cursor = int(numbers[-1]) + 1
        seen = {name: steps.read(numbers, name) for name in ("observations", "movers")}
        _, found = acting.analyse(fighter, spec, seen, rng)
        searched = found["policies"][np.arange(len(numbers)), steps.read(numbers, "actions")]
        weights = acting.importance_weights(searched, steps.read(numbers, "chances"))
        steps.write(numbers, {x: found[x] for x in ("policies", "values")} | {"weights": weights})

    def sample(self, rng: np.random.Generator, count: int) -> MuZeroBatch:
        """Returns `count` batches, stacked on a leading axis."""
        config, steps, depth = self._config, self._steps, self._config.unroll_steps
        first = steps.draw(rng, count * config.batch_size, self._window())
        numbers = steps.follow(first, depth + config.n_step)
        has_move = numbers[1:] != numbers[:-1]
        rewards, discounts = steps.read(numbers[1:], "rewards"), steps.read(numbers, "discounts")
        # V-trace (Espeholt et al. 2018): a move counts as far as the search would still play it.
        lambdas = config.td_lambda * steps.read(numbers[:-1], "weights") * has_move
        factors = config.discount * discounts[1:]
        values = returns.value_targets(
            steps.read(numbers[:-1], "values"), rewards, factors, lambdas
        )
        action_values = rewards[:depth] + factors[:depth, :, None] * values[1 : depth + 1]

        def by_batch(field: np.ndarray) -> np.ndarray:
            return field.reshape(len(field), count, -1, *field.shape[2:]).swapaxes(0, 1)

        numbers, goes_on = numbers[: depth + 1], discounts[: depth + 1] > 0
        movers, has_move = steps.read(numbers, "movers"), has_move[:depth]
        passes = np.diff(movers, axis=0) % self._layout.num_seats * goes_on[1:]
        shape = count, depth, config.batch_size, self._layout.num_outcomes
        others = {
            "values": model.from_seat(values[: depth + 1], movers),
            "has_state": np.insert(has_move, 0, True, 0) & goes_on,
            "rewards": model.from_seat(rewards[:depth], movers[:-1]),
            "discounts": discounts[1 : depth + 1],
            "action_values": model.from_seat(action_values, movers[:-1]),
            "has_move": has_move,
        }
        return MuZeroBatch(
            observations=steps.read(by_batch(numbers), "observations").astype("f", copy=False),
            policies=steps.read(by_batch(numbers), "policies").astype(np.float32),
            actions=steps.read(by_batch(numbers[:-1]), "actions"),
            passes=by_batch(passes).astype(np.int32),
            noise=-np.log(rng.standard_exponential(shape, np.float32) + np.float32(1e-20)),
            **{name: by_batch(field).astype(np.float32) for name, field in others.items()},
        )

    def save(self) -> dict[str, Any]:
        sizes = {"sums": dict(self._sums), "extremes": self._extremes.copy()}
        return {"steps": self._steps.save(), "cursor": self._cursor, **sizes}

    def restore(self, state: dict[str, Any]) -> None:
        self._steps.restore(state["steps"])
        self._cursor, self._sums = state["cursor"], dict(state["sums"])
        self._extremes[:] = state["extremes"]

    def _window(self) -> int:
        """Returns the number of the latest steps that are learned from."""
        return min(int(np.ceil(self._config.replay_window * self.added)), self._steps.capacity)
