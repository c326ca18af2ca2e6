"""The loss of a policy and value network."""

import tensorflow as tf

from mrl import replay
from mrl.learning import bound, sgd
from mrl.models import units


def loss(
    network: bound.BoundNetwork, unit: units.RewardUnit, batch: replay.Transitions
) -> tuple[tf.Tensor, tf.Tensor]:
    """Fits the policy to the search's visit shares (the extras) and the value to n-step targets."""
    logits, values = network(batch.observations)
    _, next_values = network(batch.next_observations)
    targets = tf.stop_gradient(unit.measure(batch.returns) + batch.discounts * next_values[:, 0])
    if network.encoding.mask:
        logits = tf.where(batch.observations[:, network.encoding.mask] > 0, logits, -1e9)
    logs = tf.nn.log_softmax(logits)
    cross_entropy = -tf.reduce_sum(batch.extras * logs, 1)
    sgd.note(value=values * unit.variable, entropy=-tf.reduce_sum(tf.exp(logs) * logs, 1))
    losses = tf.square(targets - values[:, 0]) + cross_entropy
    return tf.reduce_mean(losses), losses
