"""One recorded episode of the reacher: its seed and actions, from which all else follows."""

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
    """Actions are [steps, arms, 4], and `hits` [steps, arms] says which steps were paid."""

    seed: int
    actions: np.ndarray
    hits: np.ndarray

    @classmethod
    def of(cls, seed: int, actions: np.ndarray) -> "Recording":
        return cls(seed, actions, np.array([paid for _, paid in _replay(seed, actions)][1:]))

    @classmethod
    def read(cls, path: files.PathLike, content: dict[str, Any]) -> "Recording":
        files.check_version(path, content, VERSION)
        try:
            actions, hits = (
                np.array(content["actions"], np.float32),
                np.array(content["hits"], bool),
            )
            if (
                actions.shape != (*hits.shape, 4)
                or hits.ndim != 2
                or not np.isfinite(actions).all()
            ):
                raise ValueError("actions must be [steps, arms, 4] numbers, and hits [steps, arms]")
            reacher.ReacherConfig(hits.shape[1], len(hits))
            return cls(settings.checked("seed", content["seed"], int, 0), actions, hits)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            cause = errors.summary(error)
            raise errors.UsageError(f"{path} is not an episode of reacher ({cause})") from None

    @property
    def rewards(self) -> list[float]:
        """Each arm's return."""
        return (self.hits.sum(0) * physics.REWARD).round(2).tolist()

    def save(self, path: files.PathLike) -> None:
        content = {"format_version": VERSION, "name": "reacher", "seed": self.seed}
        content |= {"actions": self.actions.tolist(), "hits": self.hits.astype(int).tolist()}
        files.write_text(path, json.dumps(content, separators=(",", ":")))

    def positions(self) -> Iterator[reacher.Reacher]:
        """Yields the one environment, at the start and after each step."""
        return (environment for environment, _ in _replay(self.seed, self.actions))

    def mismatches(self) -> dict[int, list[str]]:
        """Returns the steps at which the physics pays other arms than the record."""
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
        picture = pathlib.Path(__file__).with_name("picture.js")
        return viewer.fill("Reacher", picture, names, sizes, frames)

    def __repr__(self) -> str:
        return f"<Recording of reacher: {len(self.hits)} steps, mean {np.mean(self.rewards):.2f}>"


def _replay(seed: int, actions: np.ndarray) -> Iterator[tuple[reacher.Reacher, Any]]:
    environment = reacher.Reacher(reacher.ReacherConfig(actions.shape[1], len(actions)), 0)
    environment.start(seed)
    yield environment, None
    for action in actions:
        yield environment, environment.step(action).reward > 0
