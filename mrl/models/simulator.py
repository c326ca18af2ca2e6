"""A model that is a private copy of the real environment."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import dm_env
import numpy as np
import tree

from mrl import interfaces
from mrl.base import copying, errors, protocols, seeding
from mrl.interfaces import wrapper
from mrl.models import generators, sampling, snapshots

_LAST = dm_env.StepType.LAST  # Looking it up, as `timestep.last()` does, is slow in a search.


def _agree(ours: Any, theirs: Any) -> bool:
    """Returns whether two nests are equal, up to a cast to single precision."""
    if type(ours) is type(theirs) is float and ours == theirs:  # Most rewards and discounts.
        return True
    mine, real = tree.flatten(ours), tree.flatten(theirs)
    return len(mine) == len(real) and all(map(_leaves_agree, mine, real))


def _leaves_agree(ours: Any, theirs: Any) -> bool:
    if np.array_equal(ours, theirs):
        return True
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    inexact = ours.dtype.kind == theirs.dtype.kind == "f" and ours.shape == theirs.shape
    return inexact and np.allclose(ours, theirs, rtol=1e-6, atol=1e-12, equal_nan=True)


def _leak_reason(environment: dm_env.Environment) -> str | None:
    """Returns why a search in a copy might read another seat's hidden information, or `None`."""
    for table, _ in generators.walk(environment).values():
        is_shared = isinstance(table, interfaces.Table) and table.num_seats > 1
        if is_shared and not table.seating.hides_nothing:
            return (
                f"a search in a copy of {table.seating.name} might read what its seat cannot know; "
                "add `hides = False` to the environment's class if it hides nothing, write the "
                "game as Rules with `redraw`, or set oracle=True to let the search see everything"
            )
    return None


class Simulator(interfaces.Model):
    """A perfect model: a copy of the environment, including its random generators.

    Create the simulator while the environment is between episodes. From then on both must get the
    same resets and actions. `reset(observation)` and `update` raise `DriftError` if the two
    disagree.

    A search steps the simulator through `sample`, which reseeds the generators, so the search never
    foresees the real environment's random draws. The search does start from the true state, hidden
    values included, unless the environment has a method `redraw(seed)`.

    Attributes:
        game: The rules, if the environment is one seat of a `Game`, and otherwise `None`. A search
            plans with these rules if they exist.
        redraws: Whether `redraw` has any effect.
        oracle: Whether a search in the simulator may see information that the agent could not.
        leak: The reason why a search is refused without `oracle=True`, or `None`. A search is
            refused if the environment is a game of several seats that might have hidden
            information.
    """

    def __init__(self, env: dm_env.Environment):
        """Copies an environment.

        Args:
            env: The real environment, between episodes.

        Raises:
            UsageError: If the environment cannot be copied.
        """
        self._mirror(env)

    def mirroring(self, env: dm_env.Environment) -> "Simulator":
        """Returns a simulator of another environment, with this one's class and attributes.

        Args:
            env: The environment to copy, between episodes.
        """
        simulator = copy.copy(self)
        simulator._mirror(env)
        return simulator

    def _mirror(self, env: dm_env.Environment) -> None:
        try:
            self._env = copying.clone(env)
        except (TypeError, ValueError, RuntimeError) as error:
            raise errors.UsageError(
                f"Simulator cannot copy {type(env).__name__} ({errors.summary(error)}); "
                "give it a __deepcopy__, or plan with MLPModel"
            ) from error
        self.game = interfaces.Seating.of(self._env).game
        self._redraws = protocols.can_redraw(self._env)
        self.redraws = self._redraws or type(self).redraw is not Simulator.redraw
        is_visible = protocols.declared(self._env).hides_nothing
        self.oracle = self.game.oracle if self.game else not (self._redraws or is_visible)
        self.leak = None if self.game or self.redraws else _leak_reason(self._env)
        self._sampler = sampling.Sampler(self._env, env)
        self._snapshotter: snapshots.Snapshotter | None = snapshots.Snapshotter()
        self._needs_reset = True
        self.save_checkpoint()

    @property
    def needs_reset(self) -> bool:
        return self._needs_reset

    def reset(self, initial_state: Any = None) -> dm_env.TimeStep:
        timestep = self._env.reset()
        self._needs_reset = False
        if initial_state is not None and not _agree(timestep.observation, initial_state):
            raise self._drift_error("first observations")
        return timestep

    def step(self, action: Any) -> dm_env.TimeStep:
        if self._needs_reset:
            raise errors.UsageError("the simulator is between episodes: call reset() first")
        timestep = self._env.step(action)
        self._needs_reset = timestep.step_type == _LAST
        return timestep

    def update(
        self, timestep: dm_env.TimeStep, action: Any, next_timestep: dm_env.TimeStep
    ) -> dm_env.TimeStep:
        ours = self._sampler.repeat_real_step(lambda: self.step(action))
        if isinstance(next_timestep, wrapper.TruncatedTimeStep):
            self._needs_reset = True
            return ours
        if ours.step_type != next_timestep.step_type:
            raise self._drift_error("episode ends")
        for field in ("observation", "reward", "discount"):
            if not _agree(getattr(ours, field), getattr(next_timestep, field)):
                raise self._drift_error(f"{field}s")
        return ours

    def snapshot(self) -> Any:
        """Returns a token for the current state, which `restore` and `sample` take."""
        if self._snapshotter is not None:
            try:
                return self._needs_reset, self._env, self._snapshotter.take(self._env)
            except snapshots.OpaqueError:
                self._snapshotter = None
        return self._needs_reset, copying.clone(self._env), None

    def restore(self, token: Any) -> None:
        """Restores an earlier state.

        Args:
            token: A result of `snapshot`. It stays valid and can be restored again.
        """
        self._needs_reset, environment, snapshot = token
        if snapshot is None:
            self._env = copying.clone(environment)
        else:
            self._env = environment
            snapshots.restore(snapshot)

    def save_checkpoint(self) -> None:
        self._sampler.begin_search()
        self._checkpoint = self.snapshot()

    def load_checkpoint(self) -> None:
        self._sampler.undo_reseeding()
        self.restore(self._checkpoint)

    def watch(self) -> bool:
        """Starts watching the random generators for `has_not_drawn`.

        Returns:
            `False` if steps are already known to draw random numbers or their draws cannot be
            detected, and `True` otherwise.
        """
        return self._sampler.watch(self._env)

    def has_not_drawn(self) -> bool:
        """Returns whether no step since `watch` drew a random number, so none needed `sample`."""
        return self._sampler.has_not_drawn(self._env)

    def sample(
        self, token: Any, action: Any, seed: int, redraw: bool = False
    ) -> tuple[dm_env.TimeStep, bool]:
        """Restores a state and takes one step whose random draws come from `seed`.

        Args:
            token: A result of `snapshot`.
            action: The action to take, as for `step`.
            seed: The seed for every generator that the step uses, including the global ones.
            redraw: Whether to call `redraw` before the step.

        Returns:
            The timestep, and whether a different seed might have given a different timestep.
        """
        step = functools.partial(self._redraw_and_step, seed) if redraw else self.step
        timestep, drew = self._sampler.sample(self._restored_environment, token, step, action, seed)
        return timestep, drew or redraw

    def sample_path(self, token: Any, actions: Sequence[Any], seed: int) -> list[dm_env.TimeStep]:
        """Restores a state and takes several steps whose random draws come from `seed`.

        Args:
            token: A result of `snapshot`.
            actions: The actions to take in order. Any after the end of the episode are skipped.
            seed: The seed for every generator that the steps use, including the global ones.

        Returns:
            One timestep for each action that was taken.
        """

        def play(actions: Sequence[Any]) -> list[dm_env.TimeStep]:
            return [self.step(action) for action in actions if not self._needs_reset]

        return self._sampler.sample(self._restored_environment, token, play, actions, seed)[0]

    def _restored_environment(self, token: Any) -> dm_env.Environment:
        self.restore(token)
        return self._env

    def _redraw_and_step(self, seed: int, action: Any) -> dm_env.TimeStep:
        self.redraw(seeding.derive(seed, "redraw"))
        return self.step(action)

    def reseed_chance(self, seed: int) -> None:
        """Reseeds the generators that belong to the copy alone, until the next `load_checkpoint`.

        Args:
            seed: The seed from which each generator's seed is derived.
        """
        self._sampler.reseed(self._env, seed)

    def redraw(self, seed: int) -> None:
        """Resamples what the agent cannot know, if the environment has a method `redraw`.

        Args:
            seed: The seed for the new hidden values and future chance.
        """
        if self._redraws:
            self._env.redraw(seed)

    def view(self, seed: int) -> interfaces.Views:
        """Returns the seat's `Views` for a fighter. The environment must be one seat of a game.

        Args:
            seed: The seed for the fighter's move.
        """
        return self._env.view(seed)

    def observation_spec(self) -> Any:
        return self._env.observation_spec()

    def action_spec(self) -> Any:
        return self._env.action_spec()

    def reward_spec(self) -> Any:
        return self._env.reward_spec()

    def discount_spec(self) -> Any:
        return self._env.discount_spec()

    def _drift_error(self, what: str) -> errors.DriftError:
        return errors.DriftError(
            f"the simulator has drifted from its environment: their {what} differ. Either one was "
            "reset or stepped without the other, or the environment draws on something that a "
            "copy lacks, such as a global random generator in its reset"
        )
