"""AlphaZero's replay of positions, its updates, and the average of its weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sonnet as snt

from mrl import interfaces
from mrl.agents.alphazero import config as config_lib
from mrl.agents.alphazero import examples as stored
from mrl.base import errors
from mrl.inference import frozen
from mrl.kernels.jit import njit
from mrl.learning import averaging, bound, cloning, kl_penalty, schedules, sgd, variables
from mrl.replay import examples as examples_lib
from mrl.rules import survey, symmetries

_POSITIONS_PER_CALL = 4096
_LOGITS_PER_CALL = 1 << 25  # With very many actions, a call has fewer positions.
_UNSCALED = {"shift": 0.0, "scale": 1.0, "unit": 1.0}
_UNIT_RATE = 0.05  # How fast the unit of value follows each batch of targets.
_UNIT_DEVIATIONS = 1.5  # The unit, in deviations of the targets. A win is then worth about 1.


class AlphaZeroBatch(NamedTuple):
    """B positions, as `AlphaZero.loss` receives them. Each is under one of the game's symmetries.

    Attributes:
        observations: the game's features, for one seat, [B, D].
        policies: the search's policy, [B, A]. It is -1 for a move that is illegal or ruled out.
        values: the value targets, in the network's scale: the seat's own [B, 1], or every seat's
            from its own on, [B, seats].
        weights: the weight of each position's squared value error, [B].
    """

    observations: np.ndarray
    policies: np.ndarray
    values: np.ndarray
    weights: np.ndarray


@njit
def permute_columns(
    rows: np.ndarray, orders: np.ndarray, chosen: np.ndarray, out: np.ndarray
) -> None:
    """Sets `out[k] = rows[k, orders[chosen[k]]]` for each k."""
    for k in range(len(rows)):
        for i in range(rows.shape[1]):
            out[k, i] = rows[k, np.uint64(orders[chosen[k], i])]


class Updater:
    """Keeps examples, learns from them in proportion, and averages the weights over time.

    Where the scale of a game's returns is unknown, the network's values are standardised by the
    returns of random play. Their errors are measured in a unit that follows the deviation of the
    targets as play improves.

    Args:
        game: the rules.
        module: the network.
        loss: the function to minimise.
        config: the agent's settings.
        seed: for sampling.
        is_users: whether the module is the user's, and so gives values in the game's own scale.
    """

    def __init__(
        self,
        game: interfaces.Game,
        module: snt.Module,
        loss: sgd.Loss,
        config: config_lib.AlphaZeroConfig,
        seed: int,
        is_users: bool = False,
    ):
        self._game, self._config = game, config
        self._rng = np.random.default_rng(seed)
        self._features = config.feature_set(game)
        self._is_default = config.features == "default"
        self._symmetries = symmetries.of(game) if self._is_default else self._features.symmetries()
        columns = stored.columns(game)
        self._examples = examples_lib.Examples(config.max_replay_size, columns, stored.BY_ACTION)
        outputs = {"logits": game.num_actions, "values": None}
        self.network = bound.BoundNetwork(module, self._features.size, outputs)
        self._num_values = self.network.sizes["values"]
        if self._num_values not in (1, game.num_seats):
            raise errors.UsageError(
                f"the network must give one value, or one for each seat, not {self._num_values}"
            )
        self._scale: dict[str, float] = {}
        if survey.is_needed(game):
            mean, deviation = survey.of(game).mean, survey.of(game).deviation
            shift, scale = (0.0, 1.0) if is_users else (mean, deviation)
            self._scale = {"shift": shift, "scale": scale, "unit": deviation}
        self.network.graph()  # Workers play the frozen graph, so a network without one is refused.
        self.kl_penalty = kl_penalty.KLPenalty(self.network, config.kl_weight)
        adam = snt.optimizers.Adam(config.learning_rate)
        optimizer = sgd.Optimizer(adam, variables.grouped(network=self.network.variables))
        state = variables.grouped(optimizer=optimizer.state, reference=self.kl_penalty.variables)
        decay = sgd.weight_decay(self.network.variables, config.learning_rate * config.weight_decay)
        step = sgd.SGDStep(loss, optimizer, after_update=decay)
        self._fused = sgd.FusedSteps(self.network, step, state, seed)
        positions = min(_POSITIONS_PER_CALL, _LOGITS_PER_CALL // game.num_actions)
        self._counter = schedules.UpdateCounter(max(1, positions // config.batch_size))
        self._average = averaging.WeightAverage(self.network, config.averaging)
        self._earned = 0.0  # The samples that all examples so far entitle it to learn from.
        self.metrics: dict[str, float] = {}

    def graph(self) -> frozen.SavedGraph:
        """Returns the frozen graph of the averaged weights, with values in the game's own scale."""
        graph = self._average.graph()
        if not self._scale:
            return graph
        # Between rivals a small tree's range is mostly noise, and this unit is the better guide. A
        # lone seat's returns vary far more along a game than between its moves.
        unit = self._scale["unit"] if self._game.num_seats > 1 else None
        scaling = {"scaling": dict(self._scale), "value_unit": unit}
        return (
            frozen.rescaled(graph, "values", self._scale["scale"], self._scale["shift"]) | scaling
        )

    def learn(self, examples: dict[str, np.ndarray]) -> None:
        """Stores self-play's new examples, and makes the updates that they have earned."""
        config = self._config
        self._examples.add(examples)
        if self._scale and len(examples["values"]):
            unit = _UNIT_DEVIATIONS * float(examples["values"].std())
            unit = self._scale["unit"] + _UNIT_RATE * (unit - self._scale["unit"])
            self._scale["unit"] = max(unit, 0.01 * survey.of(self._game).deviation)
        self._earned += config.samples_per_insert * int(examples["seats"].sum())
        counter, scaling = self._counter, _UNSCALED | self._scale
        for _ in counter.calls_until(self._earned / config.batch_size):
            self._fused.learn(self._sample())
            self.metrics = dict(self._fused.metrics)
            if "value" in self.metrics:
                self.metrics["value"] = scaling["shift"] + scaling["scale"] * self.metrics["value"]
            self._average.add(counter.updates // counter.per_call)

    def save(self) -> dict[str, Any]:
        """Returns everything that further training needs."""
        return {
            "network": variables.read(self.network.variables),
            "average": self._average.save(),
            "optimizer": variables.read(self._fused.state),
            "examples": self._examples.save(),
            "rng": self._rng.bit_generator.state,
            "owed": self._earned - self._counter.updates * self._config.batch_size,
            "updates": self._counter.updates,
            "scaling": dict(self._scale),
            "notes": self.metrics,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Restores what `save` returned."""
        variables.assign(self.network.variables, state["network"])
        variables.assign(self._fused.state, state["optimizer"])
        self._examples.restore(state["examples"])
        self._average.restore(state["average"])
        self._rng.bit_generator.state, self._counter.updates = state["rng"], state["updates"]
        self._earned = state["owed"] + state["updates"] * self._config.batch_size
        self._scale, self.metrics = dict(state["scaling"]), state["notes"]

    def load_graph(self, graph: frozen.SavedGraph) -> None:
        """Starts from the weights of another run's frozen graph."""
        self.network.load_graph(graph)
        self._scale = dict(graph.get("scaling", {}))
        self._restart_from_weights()

    def cloning_target(self, after_update: Callable[[], None]) -> cloning.CloningTarget:
        """Returns the network for imitation. `after_update` brings the agent up to date."""

        def scale_returns(returns: np.ndarray) -> np.ndarray:
            scaling = _UNSCALED | self._scale
            return (returns[:, : self._num_values] - scaling["shift"]) / scaling["scale"]

        def synchronise() -> None:
            self._restart_from_weights()
            after_update()

        return cloning.CloningTarget(
            self.network, lambda x, _: x["values"], scale_returns, synchronise
        )

    def _restart_from_weights(self) -> None:
        self._average.restart()
        self.kl_penalty.set_reference()

    def _sample(self) -> AlphaZeroBatch:
        """Returns one call's batches. A sample is one seat of a position, under a symmetry."""
        shape, rng = (self._counter.per_call, self._config.batch_size), self._rng
        count = shape[0] * shape[1]
        drawn = self._examples.sample(rng, count, latest=-(-self._examples.added // 2))
        if not self._is_default and not self._game.takes_turns:  # Seats share features' work.
            places, seats = (np.array(each[:count]) for each in np.nonzero(drawn["seats"]))
        else:
            places = np.arange(count)
            seats = (rng.random(drawn["seats"].shape) + drawn["seats"]).argmax(1)
        chosen = rng.integers(len(self._symmetries.columns), size=count)
        plain = stored.rows(self._features, drawn["states"], places, seats)
        permute_columns(plain, self._symmetries.columns, chosen, rows := np.empty_like(plain))
        policies = drawn["policies"][places, seats].astype(np.float32)
        policies = np.take_along_axis(policies, self._symmetries.actions[chosen], 1)
        later = (seats[:, None] + np.arange(self._num_values)) % self._game.num_seats
        shift, scale, unit = (self._scale.get(name, usual) for name, usual in _UNSCALED.items())
        values = (drawn["values"][places[:, None], later] - shift) / scale
        weights = np.full(count, self._config.value_weight * (scale / unit) ** 2, np.float32)
        parts = rows, policies, values, weights
        return AlphaZeroBatch(*(part.reshape(*shape, *part.shape[1:]) for part in parts))
