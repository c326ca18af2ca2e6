"""The reacher: arms that follow moving targets, as in Unity's Reacher but with mrl's physics."""

from typing import Any

import numpy as np

from mrl.base import errors, settings
from mrl.environments.reacher import environment, recording
from mrl.environments.reacher.environment import ReacherConfig


class Reacher(environment.Reacher):
    """The reacher environment, with a method that returns the recorded episode."""

    def episode(self) -> recording.Recording:
        """Returns the current episode up to the latest step. It needs the setting `record=True`."""
        if not self._actions:
            raise errors.UsageError("there is no recorded step; make it with record=True")
        return recording.Recording.of(self._episode_seed, np.array(self._actions))


def load(seed: int, first_episode: int, config: dict[str, Any]) -> Reacher:
    """Returns the environment `reacher`. `config` holds fields of `ReacherConfig`."""
    settings.refuse_unknown("reacher", config, ReacherConfig)
    return Reacher(ReacherConfig(**config), seed, first_episode)
