"""A recorded episode of the reacher. The seed and the actions determine every position."""

import dataclasses
import json
import pathlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from mrl.base import errors, settings
from mrl.environments.episodes import viewer
from mrl.environments.reacher import environment as reacher
from mrl.environments.reacher import physics
from mrl.runs import files

VERSION = 1
_ARMS_SHOWN = 20


@dataclasses.dataclass(frozen=True, repr=False)
class Recording(viewer.Viewable):
    """A reacher episode that can be saved, replayed and viewed.

    Attributes:
        seed: The seed that determines the targets' starting angles and speeds.
        actions: The torques, float32 [steps, arms, 4].
        hits: Whether each hand was inside its target after each step, bool [steps, arms].
    """

    seed: int
    actions: np.ndarray
    hits: np.ndarray

    @classmethod
    def of(cls, seed: int, actions: np.ndarray) -> "Recording":
        """Builds a recording by replaying `actions` [steps, arms, 4] from `seed`."""
        return cls(seed, actions, np.array([hits for _, hits in _replay(seed, actions)][1:]))

    @classmethod
    def read(cls, path: files.PathLike, content: dict[str, Any]) -> "Recording":
        """Builds a recording from a saved file's parsed JSON. `path` is for error messages."""
        files.check_version(path, content, VERSION)
        try:
            actions = np.array(content["actions"], np.float32)
            hits = np.array(content["hits"], bool)
            fits = hits.ndim == 2 and actions.shape == (*hits.shape, 4)
            if not fits or not np.isfinite(actions).all():
                raise ValueError("actions must be [steps, arms, 4] numbers, and hits [steps, arms]")
            reacher.ReacherConfig(hits.shape[1], len(hits))  # Checks the bounds of both sizes.
            return cls(settings.checked("seed", content["seed"], int, 0), actions, hits)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            cause = errors.summary(error)
            raise errors.UsageError(f"{path} is not an episode of reacher ({cause})") from None

    @property
    def rewards(self) -> list[float]:
        """The return of each arm."""
        return (self.hits.sum(0) * physics.REWARD).round(2).tolist()

    def save(self, path: files.PathLike) -> None:
        """Writes the recording as JSON, which `mrl replay` reads."""
        content = {"format_version": VERSION, "name": "reacher", "seed": self.seed}
        content |= {"actions": self.actions.tolist(), "hits": self.hits.astype(int).tolist()}
        files.write_text(path, json.dumps(content, separators=(",", ":")))

    def positions(self) -> Iterator[reacher.Reacher]:
        """Yields the same environment object, at the start and after each replayed step."""
        return (environment for environment, _ in _replay(self.seed, self.actions))

    def mismatches(self) -> dict[int, list[str]]:
        """Returns, by step, the arms whose replayed reward differs from the recorded one."""
        differs = Recording.of(self.seed, self.actions).hits != self.hits
        return {
            step + 1: [f"arm {arm}'s reward" for arm in np.flatnonzero(differs[step])]
            for step in np.flatnonzero(differs.any(1)).tolist()
        }

    def html(self) -> str:
        frames, count = [], min(self.hits.shape[1], _ARMS_SHOWN)
        returns = np.vstack([np.zeros(self.hits.shape[1]), self.hits.cumsum(0) * physics.REWARD])
        for step, environment in enumerate(self.positions()):
            arms = environment.arms[:count]
            points = [[*arm["joints"].ravel(), *physics.target(arm["angle"])] for arm in arms]
            scores = returns[step].max(), returns[step].mean(), returns[step].min()
            frames.append(
                {
                    "arms": np.rint(100 * np.array(points)).astype(int).tolist(),
                    "returns": returns[step, :count].round(2).tolist(),
                    "rewards": np.round(scores, 2).tolist(),
                    "statuses": ["DONE" if step == len(self.hits) else "ACTIVE"] * 3,
                    "actions": [""] * 3,
                }
            )
        sizes = {"orbit": physics.ORBIT, "depth": physics.DEPTH, "radius": physics.TARGET_RADIUS}
        names = ["the best arm", "the mean", "the worst arm"]
        script = pathlib.Path(__file__).with_name("picture.js")
        return viewer.Page("Reacher", names, frames, script, sizes).html()

    def __repr__(self) -> str:
        return f"<Recording of reacher: {len(self.hits)} steps, mean {np.mean(self.rewards):.2f}>"


def _replay(seed: int, actions: np.ndarray) -> Iterator[tuple[reacher.Reacher, np.ndarray | None]]:
    """Yields (environment, None) at the start, and (environment, hits [arms]) after each step."""
    environment = reacher.Reacher(reacher.ReacherConfig(actions.shape[1], len(actions)), 0)
    environment.start(seed)
    yield environment, None
    for action in actions:
        yield environment, environment.step(action).reward > 0
