"""Measures DQN's peak memory as it fills and saves a replay buffer of 100,000 84×84×3 images.

Updates are rare here, since they would cost time without using more memory.
"""

import resource
import tempfile

import acme
import numpy as np
from dm_env import specs

from benchmarks import harness
from mrl import environments, testing
from mrl.experiments import lib


class Camera(testing.Environment):
    def __init__(self):
        number = specs.BoundedArray((), np.float32, 0, 1)
        seen = specs.BoundedArray((84, 84, 3), np.uint8, 0, 255)
        super().__init__(
            acme.specs.EnvironmentSpec(seen, specs.DiscreteArray(3), number, number), 500
        )

    def _observe(self):
        self._legal, picture = None, np.ones((84, 84, 3), np.uint8)
        picture[self._step % 84] = 255
        return picture


def main():
    environments.register("camera")(Camera)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"samples_per_insert": 0.02}
        lib.train(
            folder, "camera", "dqn", agent_config=settings, num_steps=101_000, eval_episodes=1
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    harness.check("gigabytes at the peak", peak / 1e9, ceiling=4)
    harness.finish()


if __name__ == "__main__":
    main()
