"""Several copies of a one-seat environment, whose episodes are played side by side."""

from collections.abc import Callable, Sequence
from typing import Any

import dm_env

from mrl.base import protocols, seeding
from mrl.runs import limits


class Vector:
    """One call of a network then chooses the actions for all copies.

    Attributes:
        sources: the copies in use, as they were made.
        environments: the same, as they are played: in a view, and with a limit on an episode.
    """

    def __init__(
        self,
        make: Callable[..., dm_env.Environment],
        view: Callable[[Any], dm_env.Environment] = lambda environment: environment,
    ):
        """`make` is called with the keywords `seed` and `first_episode`."""
        self._make, self._view = make, view
        self.sources: list[Any] = []
        self.environments: list[Any] = []

    def open(self, seed: int, count: int) -> None:
        """Replaces the copies by new ones. An engine that is slow to start stays, alone."""
        if self.sources and protocols.offers(self.sources[0], protocols.Reseeding):
            self.sources[0].reseed(seed)
        else:
            self.close()
            self.sources = [self._make(seed=seed, first_episode=0)]
            for number in range(1, count):
                if not protocols.offers(self.sources[0], protocols.Reseeding):
                    own = seeding.derive(seed, "copy", number)
                    self.sources.append(self._make(seed=own, first_episode=0))
        self.environments = [limits.Limited(self._view(source)) for source in self.sources]

    def reset(self, copy: int) -> dm_env.TimeStep:
        return self.environments[copy].reset()

    def step(self, copies: Sequence[int], actions: Sequence[Any]) -> list[dm_env.TimeStep]:
        """Takes a step in each of some copies."""
        return [self.environments[copy].step(action) for copy, action in zip(copies, actions)]

    def close(self) -> None:
        while self.sources:
            self.sources.pop().close()
