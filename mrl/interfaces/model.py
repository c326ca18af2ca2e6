"""The interface of a model in which a search plans for a single agent."""

import abc
from typing import Any

import dm_env


class Model(dm_env.Environment):
    """An environment that can be rewound, with the methods of Acme's MCTS models.

    A search also uses these optional methods if the model has them:

    - `snapshot() -> token` and `restore(token)` save and restore any state, so that a simulation
      costs one step instead of a replay from the root. A token can be restored any number of times.
    - `redraw(seed)` resamples whatever the agent cannot know, both future chance and hidden values.
      The search calls it after `save_checkpoint`.
    - `watch`, `has_not_drawn`, `sample` and `sample_path` (see `Simulator`) let the search reseed a
      model whose generators would otherwise repeat the real environment's random draws.
    - `get_learned() -> state` and `set_learned(state)` save and restore the parameters of a learned
      model in its agent's checkpoints. Such a model must be able to `reset` to any observation.
    - `diagnostics() -> dict` gives a learned model's errors, which its agent adds to `train.csv`.

    Attributes:
        oracle: Whether planning in this model can see information that the agent could not.
        leak: The reason why a search in this model is refused without `oracle=True`, or `None` if a
            search is allowed.
    """

    oracle = False
    leak: str | None = None

    @abc.abstractmethod
    def reset(self, initial_state: Any = None) -> dm_env.TimeStep:
        """Starts an episode and returns its first timestep.

        Args:
            initial_state: The first observation of the real episode, if it is known.
        """

    @abc.abstractmethod
    def save_checkpoint(self) -> None:
        """Saves the current state as the checkpoint."""

    @abc.abstractmethod
    def load_checkpoint(self) -> None:
        """Restores the checkpoint, which stays valid and can be loaded again."""

    @abc.abstractmethod
    def update(
        self, timestep: dm_env.TimeStep, action: Any, next_timestep: dm_env.TimeStep
    ) -> dm_env.TimeStep:
        """Advances the model by one real transition, and returns the model's own timestep.

        Args:
            timestep: The real timestep before the action.
            action: The action that the agent took.
            next_timestep: The real timestep after the action.
        """

    @property
    @abc.abstractmethod
    def needs_reset(self) -> bool:
        """Whether `reset` must be called before the next `step`."""
