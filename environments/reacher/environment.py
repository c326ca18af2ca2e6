"""The reacher environment, in which arms must keep their hands inside moving targets."""

import dataclasses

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
    """The settings of the reacher.

    Attributes:
        arms: The number of independent arms, each of which is one body.
        steps: The number of steps in an episode.
        record: Whether to keep the actions, so that `episode()` can return the episode.
    """

    arms: int = settings.bounded(20, 1, 1000)
    steps: int = settings.bounded(1000, 1, 100_000)
    record: bool = False


class Reacher(plural.SpecEnvironment):
    """Independent arms, each of which is rewarded while its hand is inside its target.

    Every arm starts hanging at rest. Episodes end only by truncation, so the discounts are always
    1. Actions are torques of shape [arms, 4], which are clipped to [-1, 1].

    Attributes:
        arms: A record for each arm, with its `joints` and `velocities`, and the `angle` and angular
            `speed` of its target.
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
        """Starts the episode that `seed` determines, without advancing the episode counter."""
        rng, count = np.random.default_rng(seed), len(self.arms)
        self.arms["joints"], self.arms["velocities"] = [[0, -1, 0], [0, -2, 0]], 0
        self.arms["angle"] = rng.uniform(0, 2 * np.pi, count)
        self.arms["speed"] = rng.uniform(-physics.MAX_TARGET_SPEED, physics.MAX_TARGET_SPEED, count)
        self._steps, self._actions, self._episode_seed = 0, [], seed
        return dm_env.restart(self._observe())

    def step(self, action: np.ndarray) -> dm_env.TimeStep:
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
        distances = np.linalg.norm(self._observe().observation[:, -3:], axis=1)
        marks = (f"{d:4.2f}{'*' if d <= physics.TARGET_RADIUS else ' '}" for d in distances)
        return f"step {self._steps}, distances to the targets: {' '.join(marks)}"

    def _observe(self) -> bodies.Bodies:
        count = len(self.arms)
        observations = np.empty((count, physics.OBSERVATION_SIZE), np.float32)
        physics.observe(self.arms, observations)
        return bodies.Bodies(observations, np.zeros((count, 0), np.float32), np.ones(count, bool))
