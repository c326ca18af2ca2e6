"""Choosing moves by search."""

from collections.abc import Callable
from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.agents.mcts import config
from mrl.base import protocols
from mrl.interfaces import actions
from mrl.interfaces import seating as seating_lib
from mrl.kernels.jit import njit
from mrl.learning import bound
from mrl.search import analysis, node, policies, single
from mrl.search import forest as forest_lib


@njit
def softmax(logits: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` [K, A] with probabilities over the legal actions."""
    for k in range(len(logits)):
        top, total = -np.inf, 0.0
        for action in range(logits.shape[1]):
            if masks[k, action]:
                top = max(top, logits[k, action])
        for action in range(logits.shape[1]):
            out[k, action] = np.exp(logits[k, action] - top) if masks[k, action] else 0.0
            total += out[k, action]
        for action in range(logits.shape[1]):
            out[k, action] /= max(total, 1.0)


class SearchActor(acme.Actor):
    """Searches before every move, and keeps its model in step with the environment.

    Args:
        network: gives the search its priors and values.
        value_unit: returns the reward that a network's value of 1 stands for.
        model: a `Model`, or a game's rules.
        action_spec: the environment's.
        settings: the search's.
        seed: for the search.
        updates_model: if false, the model is reset to each observation, and learns nothing.

    Attributes:
        policy: the visit shares of the latest search, [A].
        value: that search's value of the position.
        oracle: whether its search may see what its seat could not.
    """

    def __init__(
        self,
        network: bound.BoundNetwork,
        value_unit: Callable[[], float],
        model: Any,
        action_spec: Any,
        settings: config.MCTSConfig,
        seed: int,
        *,
        updates_model: bool = True,
    ):
        single.check_fair(model, settings.oracle)
        is_learned = protocols.offers(model, protocols.Learned)  # It has no true state to read.
        self.oracle = single.is_oracle(model, settings.oracle and not is_learned)
        self.rng = np.random.default_rng(seed)
        self._network, self._value_unit = network, value_unit
        self._game = seating_lib.game_of(model)
        self._model = model
        # Where an observation does not tell a game's state, a simulator must keep up with it.
        tracks = self._game is None or (
            isinstance(model, interfaces.Model) and not self._game.can_locate
        )
        self._follows = updates_model and tracks
        self.choices = actions.Choices(action_spec)
        self._num_actions = self.choices.count
        self._all_legal = np.ones((settings.leaf_batch, self._num_actions), np.float32)
        self._settings = settings
        self._search = settings.search()
        self.policy = np.full(self._num_actions, 1 / self._num_actions)
        self.value = 0.0

    def select_action(self, observation: Any) -> Any:
        settings = self._settings
        forest = self._grow(observation, self._search, int(self.rng.integers(2**63)))
        root, plans = node.Node(forest, 0), forest.conclude()
        action = plans.moves[0, root.seat]
        self.policy, self.value = plans.policies[0, root.seat], root.children_values[action]
        if plans.proven[0]:  # It stopped early, so visits mean little.
            self.value = plans.values[0, root.seat]
        elif settings.temperature:
            shares = policies.visit_count_policy(root, settings.temperature)
            action = self.rng.choice(self._num_actions, p=shares)
        return self.choices.action(action)

    def analyse(self, views: interfaces.Views) -> interfaces.Analysis:
        """Returns what the search finds in the position to which this actor has followed."""
        observation, seed = views.observation(0), int(views.seeds[0])
        found = analysis.of_search(
            lambda config, _: self._grow(observation, config, seed),
            self._search,
            views.legal[0],
            priors=self._evaluate([observation])[0][0],
        )
        return found._replace(oracle=self.oracle)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._timestep = timestep
        if self._follows:
            self._model.reset(timestep.observation)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        if self._follows:
            self._model.update(self._timestep, action, next_timestep)
        self._timestep = next_timestep

    def update(self, wait: bool = False) -> None:
        pass

    def _grow(self, observation: Any, config: Any, seed: int) -> forest_lib.Forest:
        if self._game is None and (self._model.needs_reset or not self._follows):
            self._model.reset(observation)
        return single.search(
            observation,
            self._model,
            self._evaluate,
            config,
            num_actions=self._num_actions,
            to_action=self.choices.action,
            seed=seed,
        )

    def _evaluate(self, observations: Any) -> tuple[np.ndarray, np.ndarray]:
        encoding = self._network.encoding
        flat = encoding.encode_batch(observations)
        logits, values = self._network.predict(flat).values()
        masks = np.ascontiguousarray(flat[:, encoding.mask]) if encoding.mask else self._all_legal
        priors = np.empty(logits.shape, np.float32)
        softmax(logits, masks, priors)
        unit = self._value_unit()
        return priors, values[:, 0] if unit == 1 else values[:, 0] * unit
