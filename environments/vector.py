"""Several copies of a one-seat environment that are stepped together."""

from collections.abc import Callable, Sequence
from typing import Any

import dm_env

from mrl.base import protocols, seeding
from mrl.runs import limits


class Vector:
    """Holds copies of an environment, so that one network call can choose actions for all.

    Attributes:
        sources: The open copies, as `make` returned them.
        environments: The same copies as they are played: wrapped by `view`, and with a limit on the
            length of an episode.
    """

    def __init__(
        self,
        make: Callable[..., dm_env.Environment],
        view: Callable[[dm_env.Environment], dm_env.Environment] = lambda environment: environment,
    ):
        """Creates an empty vector, which `open` fills.

        Args:
            make: Makes one copy when called with the keywords `seed` and `first_episode`.
            view: Wraps a copy before it is played.
        """
        self._make, self._view = make, view
        self.sources: list[Any] = []
        self.environments: list[Any] = []

    def open(self, seed: int, count: int) -> None:
        """Replaces the copies with `count` new ones, whose seeds are derived from `seed`.

        An environment that offers `reseed` is slow to start. It gets only one copy, which later
        calls reseed and keep.
        """
        if self.sources and protocols.declared(self.sources[0]).reseed:
            self.sources[0].reseed(seed)
        else:
            self.close()
            self.sources = [self._make(seed=seed, first_episode=0)]
            for number in range(1, count):
                if not protocols.declared(self.sources[0]).reseed:
                    copy_seed = seeding.derive(seed, "copy", number)
                    self.sources.append(self._make(seed=copy_seed, first_episode=0))
        self.environments = [limits.EpisodeGuard(self._view(source)) for source in self.sources]

    def reset(self, copy: int) -> dm_env.TimeStep:
        return self.environments[copy].reset()

    def step(self, copies: Sequence[int], actions: Sequence[Any]) -> list[dm_env.TimeStep]:
        """Steps the copies with the given indices, each with its action."""
        return [self.environments[copy].step(action) for copy, action in zip(copies, actions)]

    def close(self) -> None:
        while self.sources:
            self.sources.pop().close()
