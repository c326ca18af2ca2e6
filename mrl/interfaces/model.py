"""What a search needs in order to plan in a one-seat environment."""

import abc
from typing import Any

import dm_env


class Model(dm_env.Environment):
    """An environment that can be rewound. The methods are those of Acme's MCTS models.

    Others are optional, and are used where they exist:

    - `snapshot() -> token` and `restore(token)`: with them a simulation costs one step, not a
      replay from the root. A token can be restored any number of times.
    - `redraw(seed)`: replaces whatever the agent cannot know (future chance, hidden values) by a
      fresh guess. The search calls it after `save_checkpoint`.
    - `watch`, `has_not_drawn`, `sample` and `sample_path`, as `Simulator` has them: with these the
      search gives new chance to a model whose generators would repeat the real world's draws.
    - `get_learned() -> state` and `set_learned(state)`: what a learned model adds to its agent's
      checkpoints. Such a model can `reset` to any observation.
    """

    #: Whether planning in this model can see what the agent could not.
    oracle = False
    #: Why a search in it is refused without `oracle=True`, if it is.
    leak: str | None = None

    @abc.abstractmethod
    def reset(self, initial_state: Any = None) -> dm_env.TimeStep:
        """Starts an episode, whose first observation in the real world was `initial_state`."""

    @abc.abstractmethod
    def save_checkpoint(self) -> None:
        """Remembers the current state."""

    @abc.abstractmethod
    def load_checkpoint(self) -> None:
        """Returns to the remembered state, as often as asked."""

    @abc.abstractmethod
    def update(
        self, timestep: dm_env.TimeStep, action: Any, next_timestep: dm_env.TimeStep
    ) -> dm_env.TimeStep:
        """Follows one real transition, and returns what the model made of it."""

    @property
    @abc.abstractmethod
    def needs_reset(self) -> bool:
        """Whether `reset` must come before the next `step`."""
