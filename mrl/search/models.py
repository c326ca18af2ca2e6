"""Any `Model` as the model of a search."""

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import tree

from mrl import snapshots
from mrl.interfaces import observation as observation_lib
from mrl.search import forest as forest_lib
from mrl.search import games
from mrl.search.kernels import records


class ModelExpander:
    """Steps a `Model` whose checkpoint is the root.

    With snapshots it keeps a token a node and steps once a leaf. Without, it replays the path from
    the root and takes each reward on it anew, so a stochastic model is averaged over.
    """

    def __init__(
        self,
        model: Any,
        forest: forest_lib.Forest,
        redraw: Callable[[], None],
        to_action: Callable[[int], Any] = int,
    ):
        self._model = model
        self._to_action = to_action
        self._forest = forest
        self._redraw = redraw
        nodes = forest.nodes
        self._parents, self._actions = nodes["parent"], nodes["actions"][:, 0]
        self._rewards, self._discounts = nodes["reward"][:, 0], nodes["discount"]
        self._movers = nodes["mover"]
        self._observations: list[Any] = []
        self._tokens = None
        if snapshots.offers_snapshots(type(model)):
            redraw()
            self._tokens = {0: model.snapshot()}

    def root(self) -> forest_lib.Leaves:
        self._forest.nodes[0]["mover"] = 0
        return self._blank(self._forest.roots)

    def expand(self, nodes: np.ndarray) -> forest_lib.Leaves:
        """Plays the move that leads to each node."""
        leaves = self._blank(nodes)
        moves = zip(nodes.tolist(), self._parents[nodes].tolist(), self._actions[nodes].tolist())
        self._observations = []
        for k, (node, parent, action) in enumerate(moves):
            timestep = self._play(node, parent, self._to_action(action))
            discount = 1.0 if timestep.discount is None else timestep.discount
            self._rewards[node], self._discounts[node] = timestep.reward or 0.0, discount
            self._movers[node] = records.NOBODY if timestep.last() else 0
            if not timestep.last() and observation_lib.is_masked(timestep.observation):
                leaves.masks[k] = timestep.observation.legal_actions
            if discount > 0:
                leaves.asks[k] = True
                self._observations.append(_own_copy(timestep.observation))
        return leaves

    def _blank(self, nodes: np.ndarray) -> forest_lib.Leaves:
        shape = len(nodes), self._forest.edges.shape[1]
        results = np.full(shape, records.UNPROVEN, np.int8)
        return forest_lib.Leaves(
            nodes, np.ones(shape, bool), results, np.zeros((len(nodes), 1), bool)
        )

    def _play(self, node: int, parent: int, action: Any) -> dm_env.TimeStep:
        if self._tokens is None:
            return self._replay(parent, action)
        self._model.restore(self._tokens[parent])
        timestep = self._model.step(action)
        if not timestep.last():
            self._tokens[node] = self._model.snapshot()
        return timestep

    def _replay(self, parent: int, action: Any) -> dm_env.TimeStep:
        path = []
        while parent > 0:
            path.append(parent)
            parent = self._parents[parent]
        self._model.load_checkpoint()
        self._redraw()
        ended = False
        for node in reversed(path):
            move = self._to_action(self._actions[node])
            timestep = dm_env.termination(0.0, None) if ended else self._model.step(move)
            self._rewards[node] = timestep.reward or 0.0
            ended = timestep.last()
        return dm_env.termination(0.0, None) if ended else self._model.step(action)

    def evaluate(
        self, network: games.Network, leaves: forest_lib.Leaves
    ) -> tuple[np.ndarray, np.ndarray]:
        priors = np.zeros(leaves.masks.shape, np.float32)
        values = np.zeros(leaves.asks.shape)
        if self._observations:
            live = leaves.asks[:, 0]
            priors[live], values[live, 0] = network(self._observations)
        return priors, values


def _own_copy(observation: Any) -> Any:
    """Some environments write every observation into the same buffer."""
    if isinstance(observation, np.ndarray):
        return observation.copy()
    return (
        tree.map_structure(_own_copy, observation) if tree.is_nested(observation) else observation
    )
