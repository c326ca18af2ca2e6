"""The configuration keys that all of Kaggle's games have."""

import dataclasses

from mrl import settings


@dataclasses.dataclass(frozen=True)
class KaggleConfig(settings.Settings):
    """`episodeSteps` counts positions, so a game has at most one move fewer."""

    episodeSteps: int = settings.bounded(1000, 2, 1_000_000)
    actTimeout: float = settings.bounded(2, 0)
    runTimeout: float = settings.bounded(1200, 0)
    agentTimeout: float = settings.bounded(60, 0)  # Kaggle accepts and ignores it.
