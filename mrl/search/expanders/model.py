"""The expander of any `Model`."""

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import tree

from mrl.base import protocols, seeding
from mrl.interfaces import observation as observation_lib
from mrl.search.expanders import base
from mrl.search.kernels import records

#: Takes observations, as a list or one stacked `OLT`; returns priors [K, A] and values [K].
Network = Callable[[Any], tuple[np.ndarray, np.ndarray]]

_LAST = dm_env.StepType.LAST


class ModelExpander(base.Expander):
    """Steps a `Model` whose checkpoint is the root of one tree.

    With snapshots it keeps a token a node and steps once a leaf. If the model can `redraw`, it does
    so before each step, and every move is sampled as one that draws on chance. Without snapshots it
    replays the path from the root and takes each reward on it anew, which averages as well.
    """

    def __init__(
        self,
        model: Any,
        observation: Any,
        mask: np.ndarray,
        seed: int,
        to_action: Callable[[int], Any] = int,
    ):
        """`to_action` turns a move's number into the model's own action."""
        self._model, self._mask, self._seed, self._to_action = model, mask, seed, to_action
        self.num_actions = len(mask)
        self.replays = not protocols.offers_snapshots(type(model))
        self._redraws = protocols.can_redraw(model)
        self._observations, self._is_masked = [observation], observation_lib.is_masked(observation)
        self._tokens: dict[int, Any] = {}

    def open(self, forest: base.Arrays, roots: np.ndarray) -> base.Leaves:
        nodes = forest.nodes
        self._parents, self._moves = nodes["parent"], nodes["moves"][:, 0]
        self._rewards, self._discounts = nodes["reward"][:, 0], nodes["discount"]
        self._movers, self._lucky = nodes["mover"], nodes["lucky"]
        if not self.replays:
            self._tokens[0] = self._model.snapshot()
        leaves = self._blank(roots)
        self._movers[0], leaves.masks[0], leaves.asks[0] = 0, self._mask, True
        return leaves

    def expand(self, forest: base.Arrays, nodes: np.ndarray) -> base.Leaves:
        leaves, self._actions, self._observations = self._blank(nodes), forest.edges["action"], []
        leaves.masks.fill(True)
        for k, node in enumerate(nodes.tolist()):
            action = self._to_action(self._actions.item(self._moves.item(node)))
            kind, reward, discount, observation = self._play(node, action)
            discount = 1.0 if discount is None else discount
            self._rewards[node], self._discounts[node] = reward or 0.0, discount
            self._movers[node] = records.NOBODY if kind == _LAST else 0
            if self._is_masked and kind != _LAST:
                leaves.masks[k] = observation.legal_actions
            if discount > 0:
                leaves.asks[k, 0] = True
                self._observations.append(_own_copy(observation))
        return leaves

    def evaluate(self, network: Network, leaves: base.Leaves) -> tuple[np.ndarray, np.ndarray]:
        """Shows a network the observations of the latest leaves."""
        priors, values = np.zeros(leaves.masks.shape, np.float32), np.zeros(leaves.asks.shape)
        if self._observations:
            live = slice(None) if len(self._observations) == len(values) else leaves.asks[:, 0]
            priors[live], values[live, 0] = network(self._observations)
        return priors, values

    def _play(self, node: int, action: Any) -> dm_env.TimeStep:
        if self.replays:
            return self._replay(self._parents[node], action)
        self._model.restore(self._tokens[self._parents.item(node)])
        if self._redraws:
            self._lucky[node] = True
            self._redraw()
        timestep = self._model.step(action)
        if timestep.step_type != _LAST:
            self._tokens[node] = self._model.snapshot()
        return timestep

    def _replay(self, parent: int, action: Any) -> dm_env.TimeStep:
        path = []
        while parent > 0:
            path.append(parent)
            parent = self._parents[parent]
        self._model.load_checkpoint()
        if self._redraws:
            self._redraw()
        ended = False
        for node in reversed(path):
            move = self._to_action(self._actions[self._moves[node]])
            timestep = dm_env.termination(0.0, None) if ended else self._model.step(move)
            self._rewards[node] = timestep.reward or 0.0
            ended = timestep.last()
        return dm_env.termination(0.0, None) if ended else self._model.step(action)

    def _redraw(self) -> None:
        self._seed = seeding.derive(self._seed, "redraw")
        self._model.redraw(self._seed)


def _own_copy(observation: Any) -> Any:
    """Some environments write every observation into the same buffer."""
    if isinstance(observation, np.ndarray):
        return observation.copy()
    return (
        tree.map_structure(_own_copy, observation) if tree.is_nested(observation) else observation
    )
