"""A model that is a private copy of the real environment."""

import copy
from typing import Any

import dm_env
import numpy as np
import tree

from mrl import interfaces
from mrl.base import errors, protocols
from mrl.interfaces import wrapper
from mrl.rewinding import copying, snapshots


def _agree(ours: Any, theirs: Any) -> bool:
    """Whether two nests are equal, allowing for a cast to single precision."""
    mine, real = tree.flatten(ours), tree.flatten(theirs)
    return len(mine) == len(real) and all(map(_leaves_agree, mine, real))


def _leaves_agree(ours: Any, theirs: Any) -> bool:
    if np.array_equal(ours, theirs):
        return True
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    inexact = ours.dtype.kind == theirs.dtype.kind == "f" and ours.shape == theirs.shape
    return inexact and np.allclose(ours, theirs, rtol=1e-6, atol=1e-12, equal_nan=True)


class Simulator(interfaces.Model):
    """Mirrors any copyable environment step for step, random generator included.

    Make it while the environment is between episodes. From then on it must get the same resets and
    actions; `reset(observation)` and `update` raise `DriftError` when the two disagree.
    """

    def __init__(self, env: dm_env.Environment):
        self._mirror(env)

    def mirroring(self, env: dm_env.Environment) -> "Simulator":
        """Returns a simulator like this one, subclass and all, of another environment."""
        twin = copy.copy(self)
        twin._mirror(env)
        return twin

    def _mirror(self, env: dm_env.Environment) -> None:
        try:
            self._env = copying.clone(env)
        except (TypeError, ValueError, RuntimeError) as error:
            raise errors.UsageError(
                f"Simulator cannot copy {type(env).__name__} ({errors.summary(error)}); "
                "give it a __deepcopy__, or plan with MLPModel"
            ) from error
        #: The rules, if the environment is one seat of a game. Search then plans with them.
        self.game = interfaces.Seating.of(self._env).game
        if self.game:
            self.game.vet()
        self._redraws = protocols.can_redraw(self._env)
        #: Whether `redraw` does anything.
        self.redraws = self._redraws or type(self).redraw is not Simulator.redraw
        is_open = protocols.offers(self._env, protocols.Disclosing) and self._env.hides_nothing
        self.oracle = self.game.oracle if self.game else not (self._redraws or is_open)
        self._camera: snapshots.Camera | None = snapshots.Camera()
        self._needs_reset = True
        self.save_checkpoint()

    @property
    def needs_reset(self) -> bool:
        return self._needs_reset

    def reset(self, initial_state: Any = None) -> dm_env.TimeStep:
        timestep = self._env.reset()
        self._needs_reset = False
        if initial_state is not None and not _agree(timestep.observation, initial_state):
            raise self._drift("first observations")
        return timestep

    def step(self, action: Any) -> dm_env.TimeStep:
        if self._needs_reset:
            raise errors.UsageError("the simulator is between episodes: call reset() first")
        timestep = self._env.step(action)
        self._needs_reset = timestep.last()
        return timestep

    def update(
        self, timestep: dm_env.TimeStep, action: Any, next_timestep: dm_env.TimeStep
    ) -> dm_env.TimeStep:
        ours = self.step(action)
        if isinstance(next_timestep, wrapper.Cut):
            self._needs_reset = True
            return ours
        if ours.step_type != next_timestep.step_type:
            raise self._drift("episode ends")
        for field in ("observation", "reward", "discount"):
            if not _agree(getattr(ours, field), getattr(next_timestep, field)):
                raise self._drift(f"{field}s")
        return ours

    def snapshot(self) -> Any:
        """Returns a token for the current state."""
        if self._camera is not None:
            try:
                return self._needs_reset, self._env, self._camera.take(self._env)
            except snapshots.OpaqueError:
                self._camera = None
        return self._needs_reset, copying.clone(self._env), None

    def restore(self, token: Any) -> None:
        """Returns to the state of a token, which stays valid."""
        self._needs_reset, environment, snapshot = token
        if snapshot is None:
            self._env = copying.clone(environment)
        else:
            self._env = environment
            snapshots.restore(snapshot)

    def save_checkpoint(self) -> None:
        self._checkpoint = self.snapshot()

    def load_checkpoint(self) -> None:
        self.restore(self._checkpoint)

    def redraw(self, seed: int) -> None:
        """Guesses anew what the agent cannot know, if the environment offers that."""
        if self._redraws:
            self._env.redraw(seed)

    def view(self, seed: int) -> interfaces.Views:
        """Returns its seat as a fighter would see it, if the environment is one seat of a game."""
        return self._env.view(seed)

    def observation_spec(self) -> Any:
        return self._env.observation_spec()

    def action_spec(self) -> Any:
        return self._env.action_spec()

    def reward_spec(self) -> Any:
        return self._env.reward_spec()

    def discount_spec(self) -> Any:
        return self._env.discount_spec()

    def _drift(self, what: str) -> errors.DriftError:
        return errors.DriftError(
            f"the simulator has drifted from its environment: their {what} differ. Either one was "
            "reset or stepped without the other, or the environment draws on something that a "
            "copy lacks, such as a global random generator"
        )
