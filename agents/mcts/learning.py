"""The loss of the MCTS agent: the policy imitates the search, and the value learns by TD.

    L = mean(-Σ_a π_search(a | s) log π(a | s) + (R + d V(s') - V(s))²)

π_search is the search's share of visits. R is the discounted sum of the next n rewards, s' the
observation after them, and d the discount that is left. In a game of several seats, R is the
search's own value of s and d is 0.
"""

import tensorflow as tf

from mrl import replay
from mrl.agents import base
from mrl.learning import losses, sgd


class SearchImitation(base.ReplayAgent):
    """The loss of `MCTS`."""

    def loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the loss to minimise, and metrics whose means are logged. Override it freely.

        Args:
            batch: B transitions with flat observations. `batch.extras` is π_search, [B, A]. With
                `scale_rewards`, `batch.returns` are in the unit of the network's values.
        """
        outputs = self.network(batch.observations)
        values = outputs["values"][:, 0]
        next_values = self.network(batch.next_observations, is_training=False)["values"][:, 0]
        targets = tf.stop_gradient(batch.returns + batch.discounts * next_values)
        log_policy = losses.log_softmax(outputs["logits"], self.legal_actions(batch.observations))
        loss = tf.square(targets - values) + losses.cross_entropy(batch.extras, log_policy)
        return tf.reduce_mean(loss), {"value": values, "entropy": losses.entropy(log_policy)}
