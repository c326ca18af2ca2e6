"""Seeds, checks, saves and tests an actor that knows nothing of mrl."""

import copy
import functools
import random
from collections.abc import Callable, Mapping
from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import errors, protocols, seeding
from mrl.interfaces import actions
from mrl.runs import states


def _called(name: str, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Calls the user's code, or says where in it that fails."""
    try:
        return function(*arguments, **keywords)
    except (errors.Error, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise errors.Error(f"the agent {name} failed ({errors.located(error)})") from error


def made(name: str, make: Callable[[int], Any], spec: Any, seed: int) -> interfaces.Agent:
    """Returns the agent of `make(seed)`. Some libraries take seeds only below 2³¹."""
    remake = functools.partial(_called, name, make)
    actor = seeding.with_libraries_seeded(remake, seed % 2**31)
    if not protocols.offers(actor, acme.Actor):
        raise errors.UsageError(
            f"the agent {name} must be an acme.Actor, not {type(actor).__name__}"
        )
    if isinstance(actor, interfaces.Agent):  # A variant of one of mrl's needs no help.
        check, select = actions.Check(name, spec.actions), actor.select_action
        actor.select_action = lambda observation: check(select(observation))
        return actor
    return OwnAgent(name, actor, remake, spec, seed % 2**31)


class _Checked(acme.Actor):
    """Seeds Python's and NumPy's global generators anew for each episode."""

    def __init__(self, name: str, actor: Any, spec: Any, seed: int):
        self._name, self._actor, self._spec, self._seed = name, actor, spec, seed
        self._check, self._episodes = actions.Check(name, spec.actions), 0

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._episodes += 1
        seeding.seed_globals(seeding.derive(self._seed, self._episodes))
        _called(self._name, self._actor.observe_first, timestep)

    def select_action(self, observation: Any) -> Any:
        return self._check(_called(self._name, self._actor.select_action, observation))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        _called(self._name, self._actor.observe, action, next_timestep)

    def update(self, wait: bool = False) -> None:
        pass


class _Copy(_Checked):
    """Plays each episode from the same state, so that what it learns in `observe` is lost."""

    def __init__(self, name: str, renewed: Callable[[], Any], spec: Any, seed: int):
        super().__init__(name, None, spec, seed)
        self._renewed = renewed

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._actor = self._renewed()
        for number, value in enumerate(getattr(self._actor, "__dict__", {}).values()):
            seed = seeding.derive(self._seed, self._episodes, number)
            if isinstance(value, np.random.Generator):  # Or all episodes would have one's chance.
                value.bit_generator.state = type(value.bit_generator)(seed).state
            elif isinstance(value, np.random.RandomState | random.Random):
                value.seed(seed % 2**32)
        super().observe_first(timestep)


class OwnAgent(_Checked, interfaces.Agent):
    """Tests use the actor's own `evaluator(environment, seed)`, or else a copy of the actor."""

    resumes_exactly = False

    def __init__(self, name: str, actor: Any, remake: Callable[[int], Any], spec: Any, seed: int):
        super().__init__(name, actor, spec, seed)
        self._remake, self._twin = remake, None
        self.has_checkpoints = protocols.offers(actor, acme.Saveable)

    def update(self, wait: bool = False) -> None:
        _called(self._name, self._actor.update)

    def diagnostics(self) -> dict[str, float]:
        if not hasattr(self._actor, "diagnostics"):
            return {}
        columns = _called(self._name, self._actor.diagnostics)
        if not isinstance(columns, Mapping):
            raise errors.UsageError(
                f"the diagnostics of {self._name} must be a dict of numbers, not {columns!r:.80}"
            )
        return dict(columns)

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        if hasattr(self._actor, "evaluator"):
            own = _called(self._name, self._actor.evaluator, environment, seed % 2**31)
            if not protocols.offers(own, acme.Actor):
                raise errors.UsageError(
                    f"the evaluator of {self._name} must return an acme.Actor, not {own!r:.80}"
                )
            return _Checked(self._name, own, self._spec, seed)
        if not self.has_checkpoints:
            return _Copy(self._name, self._copied, self._spec, seed)
        state = self.save()["actor"]
        if self._twin is None or environment is None:  # In the arena each seat needs its own.
            self._twin = self._remake(self._seed)
        restored = functools.partial(self._restored, self._twin, state)
        return _Copy(self._name, restored, self._spec, seed)

    def save(self) -> dict[str, Any]:
        if not self.has_checkpoints:
            return {}
        state = states.packed(_called(self._name, self._actor.save), f"{self._name}'s state")
        return {"actor": state, "training": {"episodes": self._episodes}}

    def restore(self, state: dict[str, Any]) -> None:
        self._restored(self._actor, state["actor"])
        self._episodes = state.get("training", {}).get("episodes", 0)

    def _restored(self, actor: Any, state: Any) -> Any:
        like = _called(self._name, actor.save)
        _called(self._name, actor.restore, states.unpacked(state, like))
        return actor

    def _copied(self) -> Any:
        try:
            return copy.deepcopy(self._actor)
        except Exception as error:
            raise errors.UsageError(
                f"the agent {self._name} cannot be copied ({errors.summary(error)}) for a test; "
                "give it save and restore, or an evaluator"
            ) from error
