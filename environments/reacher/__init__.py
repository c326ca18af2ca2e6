"""Arms that follow moving targets: the task of Unity's Reacher, on physics of our own."""

from typing import Any

import numpy as np

from mrl.base import errors, settings
from mrl.environments.reacher import environment, recording
from mrl.environments.reacher.environment import ReacherConfig


class Reacher(environment.Reacher):
    """The environment, with its record."""

    def episode(self) -> recording.Recording:
        """Returns the episode so far."""
        if not self._actions:
            raise errors.UsageError("there is no recorded step; make it with record=True")
        return recording.Recording.of(self._started_from, np.array(self._actions))


def load(seed: int, first_episode: int, config: dict[str, Any]) -> Reacher:
    settings.refuse_unknown("reacher", config, ReacherConfig)
    return Reacher(ReacherConfig(**config), seed, first_episode)
