"""Steps of a copied environment whose chance is not that of the real one."""

from collections.abc import Callable
from typing import Any, TypeVar

import dm_env

from mrl.base import seeding
from mrl.models import generators

T = TypeVar("T")


def _never() -> bool:
    return False


class Sampler:
    """Seeds a copy's generators anew for each step of a search that draws on them.

    Seeding costs more than a step of a small environment, and most steps of most environments draw
    nothing. So a step is first tried as it is. If it did draw, its result is thrown away and it is
    taken again with new seeds, as is every later step.
    """

    def __init__(self, environment: dm_env.Environment | None, original: dm_env.Environment | None):
        self._own: generators.Own | None = None
        self._common = generators.Common(environment, original)
        self._seeds_own = self._seeds_common = False
        self._before_search: Any = None  # The common generators' states, as the search left them.
        self._is_unused: Callable[[], bool] = _never
        self._reseeded: dict[int, tuple[Any, Any]] = {}  # Generators, with their former states.

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, (None, None)  # In another process it shares only the global generators.

    def __deepcopy__(self, memo: dict[int, Any]) -> "Sampler":
        twin = Sampler(None, None)
        twin._common = self._common
        return twin

    def begin(self) -> None:
        """Starts a search. Since the last one the environment may have made other generators."""
        self._own, self._reseeded = None, {}

    def undo(self) -> None:
        """Takes back the new seeds. An environment's own snapshots may leave out a generator."""
        while self._reseeded:
            generators.set_state(*self._reseeded.popitem()[1])

    def reseed(self, environment: dm_env.Environment, seed: int) -> None:
        """Seeds all the generators that are the environment's own."""
        self._reseed(self._generators_of(environment), seed)

    def watch(self, environment: dm_env.Environment) -> bool:
        """Prepares for `has_not_drawn`. Returns `False` if the steps are known to draw."""
        if self._seeds_own or self._seeds_common:
            return False
        if self._own is not None and self._is_unused():  # Nothing has changed since the last call.
            return True
        own = self._generators_of(environment)
        if not own.is_opaque:
            self._before_search = self._common.save()
            self._is_unused = generators.watch(own, self._common)
        return not own.is_opaque

    def has_not_drawn(self, environment: dm_env.Environment) -> bool:
        """Whether no step has drawn since `watch`. If one has, the common generators are reset."""
        if self._is_unused() and self._own is not None and self._own.is_current(environment):
            return True
        self._common.load(self._before_search)
        return False

    def sample(
        self,
        rewind: Callable[[Any], dm_env.Environment],
        token: Any,
        step: Callable[[Any], T],
        action: Any,
        seed: int,
    ) -> tuple[T, bool]:
        """Returns the result of a step, and whether it depended on chance.

        Args:
            rewind, token: `rewind(token)` returns the environment, in its state before the step.
            step, action: `step(action)` takes the step.
            seed: for the step's chance.
        """
        common = self._common
        saved = self._before_search = common.save()
        while True:
            own, common_before = self._generators_of(environment := rewind(token)), saved[0]
            seeds_own = self._seeds_own or own.is_opaque
            if seeds_own:
                self._reseed(own, seed)
            if self._seeds_common:
                common.reseed(seeding.derive(seed, "common"))
                common_before = common.fingerprint()
            own_before = own.fingerprint()
            try:
                timestep = step(action)
            finally:
                drew_common = common.fingerprint() != common_before
                if drew_common or self._seeds_common:
                    common.load(saved)
            # A step may also draw on a copy of a generator, and keep that in its place.
            drew_own = own.fingerprint() != own_before or not own.is_current(environment)
            if drew_own <= seeds_own and drew_common <= self._seeds_common:
                break
            self._seeds_own |= drew_own
            self._seeds_common |= drew_common
        return timestep, drew_own or drew_common or own.is_opaque

    def follow(self, step: Callable[[], dm_env.TimeStep]) -> dm_env.TimeStep:
        """Takes the step that the real environment has just taken, after a search.

        If the two draw on a common generator, the copy gets the numbers that the real one got.
        """
        earlier, self._before_search = self._before_search, None
        if earlier is None or not self._seeds_common:
            return step()
        present = self._common.save()
        self._common.load(earlier)
        try:
            return step()
        finally:
            self._common.load(present)

    def _reseed(self, own: generators.Own, seed: int) -> None:
        for generator in own.generators:
            if id(generator) not in self._reseeded:
                self._reseeded[id(generator)] = generator, generators.get_state(generator)
        own.reseed(seed)

    def _generators_of(self, environment: dm_env.Environment) -> generators.Own:
        if self._own is None or not self._own.is_current(environment):
            self._own, self._is_unused = generators.Own(environment, self._common.shared), _never
        return self._own
