"""Compares DQN's speed on `catch/0` with bsuite's baseline, and measures its bsuite score.

Both use a 50×50 MLP, batches of 32 and one update per step. mrl's DQN acts on weights that are at
most 16 steps old, and also computes double Q-learning, a duelling head and prioritised replay.
"""

import tempfile

import bsuite
import tensorflow as tf
from acme.utils import counting

from benchmarks import harness
from mrl import agents, environments, interfaces
from mrl.agents.dqn import config
from mrl.experiments import lib
from mrl.process import workers


class Penalised(agents.DQN):
    """DQN with a penalty on the size of its Q-values. It learns in TensorFlow."""

    def loss(self, batch):
        loss, metrics = super().loss(batch)
        size = tf.reduce_mean(tf.square(self.network(batch.observations)["q_values"]))
        return loss + 1e-3 * size, metrics | {"size": size}


def main():
    from bsuite.baselines import experiment
    from bsuite.baselines.tf import dqn

    environment = environments.make("bsuite:catch/0", seed=0)
    settings = config.DQNConfig()
    assert (settings.hidden_sizes, settings.batch_size, settings.samples_per_insert) == (
        (50, 50),
        32,
        32,
    )
    peer_environment = bsuite.load_from_id("catch/0")
    peer = dqn.default_agent(peer_environment.observation_spec(), peer_environment.action_spec())

    def ours(kind, episodes):
        agent = kind.from_config(settings, interfaces.Seating.of(environment), environment, seed=0)
        loop = agent.loop(environment, counting.Counter(), workers.Workers(), None)
        return lambda: sum(loop.run_episode()["episode_length"] for _ in range(episodes))

    def theirs():
        experiment.run(peer, peer_environment, 200)
        return 200 * 9

    harness.race("steps", ours(agents.DQN, 2000), theirs, floor=35)
    harness.race("steps with an overridden loss", ours(Penalised, 1000), theirs, floor=8)
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            result = lib.run_bsuite("dqn", "catch/0", folder, seed=seed)
        harness.check(f"seed {seed}: bsuite score", result["scores"]["catch"], 0.95)
    harness.finish()


if __name__ == "__main__":
    main()
