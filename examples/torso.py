"""A residual MLP with layer normalisation, as a network of your own.

mrl train --plugin=mrl.examples.torso --env=gymnasium:CartPole-v1 --agent=ppo \\
    --agent_config=network=residual:blocks=2 --num_steps=50000
"""

import sonnet as snt
import tensorflow as tf

from mrl import networks


@networks.register("residual")
class Residual(snt.Module):
    """Turns observations into features. The agent adds its own heads."""

    def __init__(self, width=64, blocks=1):
        super().__init__()
        self.first = snt.Sequential([networks.flatten, snt.Linear(width)])
        self.blocks = [
            snt.Sequential([snt.LayerNorm(-1, True, True), snt.nets.MLP([2 * width, width])])
            for _ in range(blocks)
        ]

    def __call__(self, observations):
        features = self.first(observations)
        for block in self.blocks:
            features += block(features)
        return tf.nn.relu(features)
