"""Steps of a copied environment whose random draws are independent of the original's."""

from collections.abc import Callable
from typing import Any, TypeVar

import dm_env

from mrl.base import seeding
from mrl.models import generators

T = TypeVar("T")


def _never() -> bool:
    return False


class Sampler:
    """Reseeds a copied environment's generators for each search step that draws from them.

    Seeding costs more than a step of a small environment, and most steps of most environments draw
    nothing. A step is therefore first tried without reseeding. If the step draws a random number,
    its result is discarded and it is repeated with new seeds. Every later step is reseeded too.
    """

    def __init__(self, environment: dm_env.Environment | None, original: dm_env.Environment | None):
        self._private: generators.PrivateGenerators | None = None
        self._shared = generators.SharedGenerators(environment, original)
        self._reseeds_private = self._reseeds_shared = False
        self._before_search: Any = None  # The shared generators' states, as the search left them.
        self._is_unused: Callable[[], bool] = _never
        self._reseeded: dict[int, tuple[Any, Any]] = {}  # Generators, with their former states.

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, (None, None)  # In another process it shares only the global generators.

    def __deepcopy__(self, memo: dict[int, Any]) -> "Sampler":
        sampler = Sampler(None, None)
        sampler._shared = self._shared
        return sampler

    def begin_search(self) -> None:
        """Forgets the cached generators, since the environment may have made new ones."""
        self._private, self._reseeded = None, {}

    def undo_reseeding(self) -> None:
        """Restores the reseeded generators, which an environment's own snapshots may leave out."""
        while self._reseeded:
            generators.set_state(*self._reseeded.popitem()[1])

    def reseed(self, environment: dm_env.Environment, seed: int) -> None:
        """Reseeds all generators that the copy does not share with the original environment."""
        self._reseed(self._generators_of(environment), seed)

    def watch(self, environment: dm_env.Environment) -> bool:
        """Prepares for `has_not_drawn`. Returns `False` if steps draw, or may draw undetected."""
        if self._reseeds_private or self._reseeds_shared:
            return False
        if self._private is not None and self._is_unused():  # Unchanged since the last call.
            return True
        private = self._generators_of(environment)
        if not private.is_opaque:
            self._before_search = self._shared.save()
            self._is_unused = generators.watch(private, self._shared)
        return not private.is_opaque

    def has_not_drawn(self, environment: dm_env.Environment) -> bool:
        """Returns whether no step has drawn since `watch`; if one has, resets shared generators."""
        if self._is_unused() and self._private and self._private.is_current(environment):
            return True
        self._shared.load(self._before_search)
        return False

    def sample(
        self,
        rewind: Callable[[Any], dm_env.Environment],
        token: Any,
        step: Callable[[Any], T],
        action: Any,
        seed: int,
    ) -> tuple[T, bool]:
        """Takes a step with new seeds, and returns its result and whether it depended on chance.

        Args:
            rewind: Restores the state before the step from `token`, and returns the environment.
            token: The argument of `rewind`.
            step: Takes the step, given `action`.
            action: The argument of `step`.
            seed: The seed for the step's random draws.
        """
        shared = self._shared
        saved = self._before_search = shared.save()
        while True:
            private, shared_before = self._generators_of(environment := rewind(token)), saved[0]
            reseeds_private = self._reseeds_private or private.is_opaque
            if reseeds_private:
                self._reseed(private, seed)
            if self._reseeds_shared:
                shared.reseed(seeding.derive(seed, "common"))
                shared_before = shared.fingerprint()
            private_before = private.fingerprint()
            try:
                timestep = step(action)
            finally:
                drew_shared = shared.fingerprint() != shared_before
                if drew_shared or self._reseeds_shared:
                    shared.load(saved)
            # A step may also draw on a copy of a generator, and keep that in its place.
            drew_private = private.fingerprint() != private_before
            drew_private = drew_private or not private.is_current(environment)
            if drew_private <= reseeds_private and drew_shared <= self._reseeds_shared:
                break
            self._reseeds_private |= drew_private
            self._reseeds_shared |= drew_shared
        return timestep, drew_private or drew_shared or private.is_opaque

    def repeat_real_step(self, step: Callable[[], dm_env.TimeStep]) -> dm_env.TimeStep:
        """Calls `step` to repeat the step that the real environment took after a search.

        If the two environments share a generator, the copy gets the same draws as the original.
        """
        earlier, self._before_search = self._before_search, None
        if earlier is None or not self._reseeds_shared:
            return step()
        present = self._shared.save()
        self._shared.load(earlier)
        try:
            return step()
        finally:
            self._shared.load(present)

    def _reseed(self, private: generators.PrivateGenerators, seed: int) -> None:
        for generator in private.generators:
            if id(generator) not in self._reseeded:
                self._reseeded[id(generator)] = generator, generators.get_state(generator)
        private.reseed(seed)

    def _generators_of(self, environment: dm_env.Environment) -> generators.PrivateGenerators:
        if self._private is None or not self._private.is_current(environment):
            self._private = generators.PrivateGenerators(environment, self._shared.objects)
            self._is_unused = _never
        return self._private
