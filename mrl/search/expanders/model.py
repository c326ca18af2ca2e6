"""The expander of any `Model`."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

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


class _Sampling(Protocol):
    """A model that can take a step with reseeded generators, like `Simulator.sample`."""

    def watch(self) -> bool: ...

    def has_not_drawn(self) -> bool: ...

    def sample(self, token: Any, action: Any, seed: int, redraw: bool) -> Any: ...

    def sample_path(self, token: Any, actions: Sequence[Any], seed: int) -> Any: ...


class ModelExpander(base.Expander):
    """Expands one tree by stepping a `Model` whose checkpoint is the root.

    If the model has snapshots, the expander keeps a token for each node and steps once for each
    leaf. Otherwise it replays the path from the root and samples every reward on the path again,
    which averages over chance.

    A move is treated as stochastic if the model can `redraw`, or if the move draws from a
    simulator's generators. However, some environments, such as Gymnasium's Taxi, draw numbers that
    have no effect, and sampling the same outcome several times would only make the tree shallow.
    Moves that draw therefore get one outcome each, until replaying the path to some leaf with
    another seed gives a different result.
    """

    def __init__(
        self,
        model: Any,
        observation: Any,
        mask: np.ndarray,
        seed: int,
        to_action: Callable[[int], Any] = int,
        oracle: bool = False,
    ):
        """Creates the expander.

        Args:
            model: The model, with its checkpoint saved at the root.
            observation: The observation at the root.
            mask: The legal actions at the root, bool [A].
            seed: The seed for the model's chance and redraws.
            to_action: Converts an action index to the action that the model's `step` takes.
            oracle: Whether to keep the true hidden values instead of redrawing them.
        """
        self._model, self._mask, self._to_action = model, mask, to_action
        self._seed = seeding.derive(seed, "model")
        self.num_actions = len(mask)
        self.replays = not protocols.offers_snapshots(type(model))
        self._redraws = protocols.can_redraw(model) and not oracle
        self._samples = protocols.offers(type(model), _Sampling)
        self._reseeds = hasattr(model, "reseed_chance")  # A wrapped simulator.
        self._observations, self._is_masked = [observation], observation_lib.is_masked(observation)
        self._tokens: dict[int, Any] = {}
        self._scalar_actions: dict[int, np.generic] = {}  # Making one takes a microsecond.
        self._chance_matters = self._redraws
        self._watches = self._samples and not self._redraws  # Until some step draws.
        self._nodes_that_drew: list[int] = []  # Filled until `_chance_matters` is set.

    def open(self, forest: base.Arrays, roots: np.ndarray) -> base.Leaves:
        nodes = forest.nodes
        self._parents, self._moves = nodes["parent"], nodes["moves"][:, 0]
        self._rewards, self._discounts = nodes["reward"][:, 0], nodes["discount"]
        self._movers, self._is_stochastic = nodes["mover"], nodes["lucky"]
        if not self.replays:
            self._tokens[0] = self._model.snapshot()
        leaves = self._empty_leaves(roots)
        self._movers[0], leaves.masks[0], leaves.asks[0] = 0, self._mask, True
        return leaves

    def expand(self, forest: base.Arrays, nodes: np.ndarray) -> base.Leaves:
        leaves = self._empty_leaves(nodes)
        self._actions, self._observations = forest.edges["action"], []
        leaves.masks.fill(True)
        leaves.asks.fill(True)
        # Watch again in each round, since an evaluation may draw on the global generators.
        self._watches = self._watches and self._model.watch()
        for k, node in enumerate(nodes.tolist()):
            kind, reward, discount, observation = self._play(node, self._action_to(node))
            discount = 1.0 if discount is None else discount
            self._rewards[node], self._discounts[node] = reward or 0.0, discount
            self._movers[node] = records.NOBODY if kind == _LAST else 0
            if self._is_masked and kind != _LAST:
                leaves.masks[k] = observation.legal_actions
            if discount > 0:
                self._observations.append(_copy_observation(observation))
            else:
                leaves.asks[k, 0] = False
        return leaves

    def evaluate(self, network: Network, leaves: base.Leaves) -> tuple[np.ndarray, np.ndarray]:
        """Returns the network's priors [K, A] and values [K, 1] for the latest leaves."""
        priors, values = np.zeros(leaves.masks.shape, np.float32), np.zeros(leaves.asks.shape)
        if self._observations:
            live = slice(None) if len(self._observations) == len(values) else leaves.asks[:, 0]
            priors[live], values[live, 0] = network(self._observations)
        return priors, values

    def _play(self, node: int, action: Any) -> dm_env.TimeStep:
        if self.replays:
            return self._replay(self._parents.item(node), action)
        token = self._tokens[self._parents.item(node)]
        if self._watches:
            self._model.restore(token)
            timestep = self._model.step(action)
            if self._model.has_not_drawn():
                if timestep.step_type != _LAST:
                    self._tokens[node] = self._model.snapshot()
                return timestep
            self._watches = False
        return self._sample(node, token, action)

    def _sample(self, node: int, token: Any, action: Any) -> dm_env.TimeStep:
        """Takes the step to a node with a new seed, and marks the node if it is stochastic."""
        if self._samples:
            seed = self._seed + node  # Seeds are mixed before their use.
            timestep, drew = self._model.sample(token, action, seed, self._redraws)
        else:
            self._model.restore(token)
            drew = self._redraw()
            timestep = self._model.step(action)
        if timestep.step_type != _LAST:
            self._tokens[node] = self._model.snapshot()
        if self._chance_matters or not self._samples:
            self._is_stochastic[node] = drew
        elif drew or self._nodes_that_drew:
            timestep = timestep._replace(observation=_copy_observation(timestep.observation))
            self._nodes_that_drew += [node] * drew
            # A terminal node has no subtree to split, and each new sample tests for chance again.
            self._is_stochastic[node] = timestep.step_type == _LAST
            if not self._is_reproducible(node, timestep):
                self._chance_matters, self._is_stochastic[self._nodes_that_drew] = True, True
        return timestep

    def _is_reproducible(self, node: int, timestep: dm_env.TimeStep) -> bool:
        """Returns whether a new seed gives the path to a leaf the same rewards and `timestep`."""
        path, seed = self._path(node), seeding.derive(self._seed, "again", node)
        again = self._model.sample_path(self._tokens[0], list(map(self._action_to, path)), seed)
        rewards = [each.reward or 0.0 for each in again[:-1]]
        if rewards != self._rewards[path[:-1]].tolist():
            return False
        first, second = tree.flatten(tuple(timestep)), tree.flatten(tuple(again[-1]))
        return len(first) == len(second) and all(map(np.array_equal, first, second))

    def _path(self, node: int) -> list[int]:
        """Returns the nodes from a child of the root down to `node`."""
        path = []
        while node > 0:
            path.append(node)
            node = self._parents.item(node)
        return path[::-1]

    def _action_to(self, node: int) -> Any:
        number = self._actions.item(self._moves.item(node))
        if (action := self._scalar_actions.get(number)) is None:
            action = self._to_action(number)
            if isinstance(action, np.generic):  # A model could change an array in place.
                self._scalar_actions[number] = action
        return action

    def _replay(self, parent: int, action: Any) -> dm_env.TimeStep:
        self._model.load_checkpoint()
        self._redraw()
        ended = False
        for node in self._path(parent):
            move = self._action_to(node)
            timestep = dm_env.termination(0.0, None) if ended else self._model.step(move)
            self._rewards[node] = timestep.reward or 0.0
            ended = timestep.last()
        return dm_env.termination(0.0, None) if ended else self._model.step(action)

    def _redraw(self) -> bool:
        """Reseeds and redraws the model where possible, and returns whether it did either."""
        if self._reseeds or self._redraws:
            self._seed = seeding.derive(self._seed, "redraw")
        if self._reseeds:
            self._model.reseed_chance(self._seed)
        if self._redraws:
            self._model.redraw(self._seed)
        return self._reseeds or self._redraws


def _copy_observation(observation: Any) -> Any:
    """Copies an observation, since some environments write every observation into one buffer."""
    if isinstance(observation, np.ndarray):
        return observation.copy()
    if tree.is_nested(observation):
        return tree.map_structure(_copy_observation, observation)
    return observation
