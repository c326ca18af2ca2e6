"""The generalist's greedy play, whose recurrent state is its history features."""

import dataclasses
from collections.abc import Callable

import acme
import numpy as np

from mrl.agents.generalist import history
from mrl.fighters import actors, networks
from mrl.inference import frozen


class HistoryActor(actors.NetworkActor):
    """Plays greedily by a Q-network on history features.

    Args:
        q_values: turns history features [B, size] into Q-values [B, A].
        inputs: makes the flat observations.
        gauges: those of the agent's `HistoryFeatures`.
    """

    def __init__(
        self,
        q_values: Callable[[np.ndarray], np.ndarray],
        inputs: actors.Inputs,
        gauges: np.ndarray,
    ):
        self._q_values = q_values
        self._history = history.HistoryFeatures(inputs.size, inputs.num_actions, gauges)
        super().__init__(self._outputs, inputs, self._history.state_size)

    def _outputs(self, flat: np.ndarray, state: np.ndarray) -> frozen.Outputs:
        state = self._history.advanced(flat, state)
        outputs = {
            "q_values": self._q_values(state[:, : self._history.size].copy()),
            "state": state,
        }
        state[:, -1] = 1 + self.best_actions(outputs, flat)
        return outputs


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class HistoryFighter(networks.RecurrentFighter):
    """Plays a checkpoint's best member, which reads the first `columns` of the history features."""

    gauges: np.ndarray
    columns: int

    def follow(self, spec: acme.specs.EnvironmentSpec) -> HistoryActor:
        def q_values(features: np.ndarray) -> np.ndarray:
            return self._networks[0](features[:, : self.columns])["q_values"]

        return HistoryActor(q_values, super().follow(spec).inputs, self.gauges)
