"""How each kind of model turns the chosen moves into new leaves.

Shapes: K leaves, S seats, A actions.
"""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import dm_env
import numpy as np
import tree

from mrl import errors, interfaces, snapshots
from mrl.interfaces import observation as observation_lib
from mrl.search import forest as forest_lib


class Leaves(NamedTuple):
    """New positions, before their evaluation."""

    nodes: np.ndarray  # [K]
    rewards: np.ndarray  # [K, S]
    discounts: np.ndarray  # [K]; 0 where nothing follows, so that no value is needed.
    movers: np.ndarray  # [K]; -1 where the episode has ended.
    masks: np.ndarray  # bool [K, A]


#: Returns priors, float32 [K, A], and values, float64 [K, S].
Evaluate = Callable[[Leaves], tuple[np.ndarray, np.ndarray]]
#: Takes observations, as a list or one stacked `OLT`; returns priors [K, A] and values [K].
Network = Callable[[Any], tuple[np.ndarray, np.ndarray]]


class Expander(abc.ABC):
    """Keeps what each node stands for in a model."""

    @abc.abstractmethod
    def expand(self, nodes: np.ndarray, parents: np.ndarray, actions: np.ndarray) -> Leaves:
        """Plays one action from each parent."""

    @abc.abstractmethod
    def evaluate(self, network: Network, leaves: Leaves) -> tuple[np.ndarray, np.ndarray]:
        """Shows the latest leaves to a network."""


class GameExpander(Expander):
    """Keeps a native state for each node, and expands a whole round in one kernel call."""

    def __init__(self, game: interfaces.Game, forest: forest_lib.Forest, roots: np.ndarray):
        if not game.takes_turns:
            raise errors.UsageError(
                f"search needs seats that take turns; in {game.name} they don't"
            )
        self._game = game
        self._states = np.empty(len(forest.nodes), game.dtype)
        self._states[forest.roots] = roots
        self.root_movers = game.acting(roots).argmax(axis=1)
        self.root_masks = game.legal(roots, self.root_movers)

    def expand(self, nodes: np.ndarray, parents: np.ndarray, actions: np.ndarray) -> Leaves:
        game, count = self._game, len(nodes)
        rewards = np.empty((count, game.num_seats))
        movers = np.empty(count, np.int64)
        masks = np.empty((count, game.num_actions), bool)
        game.lookahead.expand(self._states, nodes, parents, actions, rewards, movers, masks)
        return Leaves(nodes, rewards, (movers >= 0).astype(np.float64), movers, masks)

    def roll_out(self, leaves: Leaves) -> tuple[np.ndarray, np.ndarray]:
        """Evaluates each leaf by one random game, with a uniform prior."""
        values = np.empty(leaves.rewards.shape)
        self._game.lookahead.rollouts(self._states, leaves.nodes, self._game.num_actions, values)
        return np.ones(leaves.masks.shape, np.float32), values

    def evaluate(self, network: Network, leaves: Leaves) -> tuple[np.ndarray, np.ndarray]:
        """The network gives the mover's value. The other seats share its opposite."""
        priors = np.zeros(leaves.masks.shape, np.float32)
        values = np.zeros(leaves.rewards.shape)
        live = np.flatnonzero(leaves.movers >= 0)
        if len(live):
            movers = leaves.movers[live]
            seen = self._game.observe(self._states.take(leaves.nodes[live]), movers)
            masks = leaves.masks[live].astype(np.float32)
            priors[live], value = network(
                interfaces.OLT(seen, masks, np.zeros((len(live), 1), np.float32))
            )
            values[live] = -value[:, None] / max(self._game.num_seats - 1, 1)
            values[live, movers] = value
        return priors, values


class ModelExpander(Expander):
    """Steps a `Model` whose checkpoint is the root.

    With snapshots it keeps a token a node and steps once a leaf. Without, it replays the path from
    the root and takes each reward on it anew, so a stochastic model is averaged over.
    """

    def __init__(self, model: Any, forest: forest_lib.Forest, redraw: Callable[[], None]):
        self._model = model
        self._forest = forest
        self._redraw = redraw
        self._observations: list[Any] = []
        self._tokens = None
        if snapshots.offers_snapshots(type(model)):
            redraw()
            self._tokens = {0: model.snapshot()}

    def expand(self, nodes: np.ndarray, parents: np.ndarray, actions: np.ndarray) -> Leaves:
        count = len(nodes)
        rewards, discounts = np.zeros((count, 1)), np.zeros(count)
        movers = np.zeros(count, np.int64)
        masks = np.ones((count, self._forest.edges.shape[1]), bool)
        self._observations = []
        for k, move in enumerate(zip(nodes.tolist(), parents.tolist(), actions.tolist())):
            timestep = self._play(*move)
            rewards[k] = timestep.reward or 0.0
            discounts[k] = 1.0 if timestep.discount is None else timestep.discount
            if timestep.last():
                movers[k] = -1
            elif observation_lib.is_masked(timestep.observation):
                masks[k] = timestep.observation.legal_actions
            if discounts[k] > 0:
                self._observations.append(_own_copy(timestep.observation))
        return Leaves(nodes, rewards, discounts, movers, masks)

    def _play(self, node: int, parent: int, action: int) -> dm_env.TimeStep:
        if self._tokens is None:
            return self._replay(parent, action)
        self._model.restore(self._tokens[parent])
        timestep = self._model.step(action)
        if not timestep.last():
            self._tokens[node] = self._model.snapshot()
        return timestep

    def _replay(self, parent: int, action: int) -> dm_env.TimeStep:
        path = []
        while parent > 0:
            path.append(self._forest.nodes[parent])
            parent = path[-1]["parent"]
        self._model.load_checkpoint()
        self._redraw()
        ended = False
        for node in reversed(path):
            timestep = dm_env.termination(0.0, None) if ended else self._model.step(node["action"])
            node["reward"] = timestep.reward or 0.0
            ended = timestep.last()
        return dm_env.termination(0.0, None) if ended else self._model.step(action)

    def evaluate(self, network: Network, leaves: Leaves) -> tuple[np.ndarray, np.ndarray]:
        priors = np.zeros(leaves.masks.shape, np.float32)
        values = np.zeros(leaves.rewards.shape)
        if self._observations:
            live = leaves.discounts > 0
            priors[live], values[live, 0] = network(self._observations)
        return priors, values


def _own_copy(observation: Any) -> Any:
    """Some environments write every observation into the same buffer."""
    if isinstance(observation, np.ndarray):
        return observation.copy()
    return (
        tree.map_structure(_own_copy, observation) if tree.is_nested(observation) else observation
    )
