"""Arms that must keep their hands in moving targets: Unity's task, in physics of our own."""

import dataclasses
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from mrl.base import errors, seeding, settings
from mrl.environments import plural
from mrl.environments.reacher import physics
from mrl.interfaces import bodies

_ARM = np.dtype(
    (
        np.record,
        [("joints", "f8", (2, 3)), ("velocities", "f8", (2, 3)), ("angle", "f8"), ("speed", "f8")],
    )
)


@dataclasses.dataclass(frozen=True)
class ReacherConfig(settings.Settings):
    arms: int = settings.bounded(20, 1, 1000)
    steps: int = settings.bounded(1000, 1, 100_000)
    record: bool = False


class Reacher(plural.Plural):
    """Every arm starts hanging still. An episode is cut short, so its discounts stay 1.

    Attributes:
        arms: records with the fields that `physics` uses.
    """

    name = "reacher"
    hides_nothing = True
    always_ends = True

    def __init__(self, config: ReacherConfig, seed: int, first_episode: int = 0):
        self.spec = bodies.spec_of(
            config.arms,
            specs.Array((physics.OBSERVATION_SIZE,), np.float32, "observation"),
            specs.BoundedArray((4,), np.float32, -1, 1, "torques"),
        )
        self.config, self._seed, self._episode = config, seed, first_episode
        self.arms = np.zeros(config.arms, _ARM)
        self._steps = config.steps
        self._actions: list[np.ndarray] = []

    def reset(self) -> dm_env.TimeStep:
        self._episode += 1
        return self.start(seeding.derive(self._seed, self._episode - 1))

    def start(self, seed: int) -> dm_env.TimeStep:
        """Starts the episode of a seed."""
        rng, count = np.random.default_rng(seed), len(self.arms)
        self.arms["joints"], self.arms["velocities"] = [[0, -1, 0], [0, -2, 0]], 0
        self.arms["angle"] = rng.uniform(0, 2 * np.pi, count)
        self.arms["speed"] = rng.uniform(-physics.FASTEST, physics.FASTEST, count)
        self._steps, self._actions, self._started_from = 0, [], seed
        return dm_env.restart(self._observe())

    def step(self, action: Any) -> dm_env.TimeStep:
        if self._steps == self.config.steps:
            return self.reset()
        actions, rewards = np.asarray(action, np.float32), np.empty(len(self.arms), np.float32)
        if actions.shape != self.spec.actions.shape or np.isnan(actions).any():
            raise errors.IllegalMoveError(
                f"reacher takes numbers of shape {self.spec.actions.shape}"
            )
        actions = np.ascontiguousarray(np.minimum(np.maximum(actions, -1), 1))
        physics.step(self.arms, actions, rewards)
        self._steps += 1
        if self.config.record:
            self._actions.append(actions)
        kind = dm_env.StepType.LAST if self._steps == self.config.steps else dm_env.StepType.MID
        return dm_env.TimeStep(kind, rewards, np.ones_like(rewards), self._observe())

    def render(self) -> str:
        gaps = np.linalg.norm(self._observe().observation[:, -3:], axis=1)
        marks = (f"{gap:4.2f}{'*' if gap <= physics.TARGET_RADIUS else ' '}" for gap in gaps)
        return f"step {self._steps}, distances to the targets: {' '.join(marks)}"

    def _observe(self) -> bodies.Bodies:
        count = len(self.arms)
        seen = np.empty((count, physics.OBSERVATION_SIZE), np.float32)
        physics.observe(self.arms, seen)
        return bodies.Bodies(seen, np.zeros((count, 0), np.float32), np.ones(count, bool))
