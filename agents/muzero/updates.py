"""Stores MuZero's steps, reanalyses old ones, and makes the updates that new ones have earned."""

from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.agents.muzero import acting, networks, replay, units
from mrl.agents.muzero import config as config_lib
from mrl.fighters import actors
from mrl.inference import frozen
from mrl.learning import averaging, bound, schedules, sgd, variables

_SAMPLES_PER_CALL = 2048
_NUMBERS_PER_CALL = 1 << 24  # With large observations or very many actions, a call has fewer.


class Updater:
    """Trains MuZero's networks on its replay.

    Args:
        module: the networks.
        loss: the function to minimise.
        inputs: the layout of a flat observation.
        spec: the environment's specs.
        config: the agent's settings.
        rng: for sampling and for reanalysis. Its owner saves it.
    """

    def __init__(
        self,
        module: networks.Network,
        loss: sgd.Loss,
        inputs: actors.Inputs,
        spec: Any,
        config: config_lib.MuZeroConfig,
        rng: np.random.Generator,
    ):
        self._module, self._spec, self._config, self._rng = module, spec, config, rng
        layout = module.layout
        moves = layout.latent_size + layout.num_choices
        self.network = bound.BoundNetwork(module, inputs.size, dict.fromkeys(layout.outputs), moves)
        self.network.graph()  # The search runs the frozen graph, so one must exist.
        adam, named = snt.optimizers.Adam(config.learning_rate), self.network.variables
        optimizer = sgd.Optimizer(adam, named, config.max_gradient_norm)
        decay = sgd.weight_decay(named, config.learning_rate * config.weight_decay)
        step, state = sgd.SGDStep(loss, optimizer, after_update=decay), optimizer.state
        self._fused = sgd.FusedSteps(self.network, step, state, int(rng.integers(2**31)))
        numbers = (config.unroll_steps + 1) * (inputs.size + layout.num_actions)
        samples = min(_SAMPLES_PER_CALL, _NUMBERS_PER_CALL // numbers)
        self._counter = schedules.UpdateCounter(max(1, samples // config.batch_size))
        self._average = averaging.WeightAverage(self.network, config.averaging)
        self._replay = replay.Replay(inputs, layout, config)
        self._unit = units.ValueUnit(layout.num_seats, config.target_kl)
        self._normaliser = getattr(module.representation.module, "normaliser", None)
        self.metrics: dict[str, float] = {}

    def graph(self) -> frozen.SavedGraph:
        """Returns the frozen graph of the averaged weights, with what a search needs to know."""
        # A run that starts from these weights needs the `scaling` under which they were learned.
        inputs = self._normaliser and self._normaliser.moments.copy()
        return self._average.graph() | {
            "layout": self._module.layout._asdict(),
            "value_unit": self._unit.get(self._value_limit()),
            "scaling": {"unit": self._unit.save(), "inputs": inputs},
        }

    def learn(self, record: acting.Record) -> None:
        """Stores a segment, and does the reanalysis and the updates that it has earned."""
        config, counter, store = self._config, self._counter, self._replay
        store.add(record)
        self._observe(record.steps)
        if store.added < config.min_replay_size:
            return
        if counter.updates and (count := round(config.reanalysis_ratio * record.is_first.size)):
            store.reanalyse(config.training(self.graph()), self._spec, count, self._rng)
        for _ in counter.calls_until(config.samples_per_insert * store.added / config.batch_size):
            self._fused.learn(store.sample(self._rng, counter.per_call))
            self._average.add(counter.updates // counter.per_call)
            self.metrics = dict(self._fused.metrics)
        self.metrics = self.metrics | {"search_kl": float(record.steps["divergences"].mean())}

    def save(self) -> dict[str, Any]:
        """Returns everything that further training needs, beside the `graph`."""
        return {
            "weights": variables.read(self.network.variables),
            "averaged_weights": self._average.save(),
            "adam": variables.read(self._fused.state),
            "steps": self._replay.save(),
            "updates": self._counter.updates,
            "metrics": self.metrics,
        }

    def restore(self, state: dict[str, Any], graph: frozen.SavedGraph) -> None:
        """Restores what `save` and `graph` returned."""
        self._restore_scaling(graph["scaling"])
        variables.assign(self.network.variables, state["weights"])
        variables.assign(self._fused.state, state["adam"])
        self._average.restore(state["averaged_weights"])
        self._replay.restore(state["steps"])
        self._counter.updates, self.metrics = state["updates"], state["metrics"]

    def load_graph(self, graph: frozen.SavedGraph) -> None:
        """Starts from the weights of another run's frozen graph."""
        self.network.load_graph(graph)
        self._average.restart()
        self._restore_scaling(graph["scaling"])

    def _restore_scaling(self, scaling: dict[str, Any]) -> None:
        self._unit.restore(scaling["unit"])
        if self._normaliser:
            self._normaliser.moments = scaling["inputs"].copy()

    def _value_limit(self) -> float:
        return float(self._module.value.limit.numpy()[0])

    def _observe(self, steps: acting.Steps) -> None:
        """Adapts the range of the bins, the unit of value and the inputs' scale to new steps."""
        module, (values, rewards) = self._module, self._replay.limits
        heads = [(module.value, values), (module.reward, rewards)]
        heads += [(module.afterstate_value, values)] if module.layout.num_outcomes else []
        for head, limit in heads:
            if np.float32(limit) > head.limit.numpy()[0]:
                head.limit.assign([limit])
        if values and self._counter.updates:
            self._unit.add(steps, self._value_limit())
        if self._normaliser:
            flat = steps["observations"].reshape(-1, steps["observations"].shape[-1])
            self._normaliser.add(module.representation.module.expanded(tf.constant(flat)).numpy())
