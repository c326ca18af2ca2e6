"""The loss of AlphaZero (Silver et al. 2018): the network imitates its own search.

    L = mean(-Σ_a π_search(a | s) log π(a | s) + c (z - v(s))²)

π_search is the search's improved policy, z a λ-return on the search's values, and c the setting
`value_weight`. Weight decay is applied after each step, apart from the gradient, as in AdamW.
"""

import tensorflow as tf

from mrl.agents import base
from mrl.agents.alphazero import updates
from mrl.agents.rollouts import pipeline
from mrl.learning import bound, losses, sgd


class SelfPlayLearning(pipeline.PipelinedAgent, base.BuiltInAgent):
    """The loss of `AlphaZero`."""

    _updater: updates.Updater

    def loss(self, batch: updates.AlphaZeroBatch) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the loss to minimise, and metrics whose means are logged. Override it freely.

        Args:
            batch: B positions, each from one seat's point of view.
        """
        outputs, legal = self.network(batch.observations), batch.policies >= 0
        log_policy = losses.log_softmax(outputs["logits"], legal)
        policy_loss = losses.cross_entropy(tf.nn.relu(batch.policies), log_policy)
        value_loss = tf.reduce_mean(tf.square(batch.values - outputs["values"]), 1)
        penalty, penalty_metrics = self._updater.kl_penalty(batch.observations, outputs, legal)
        return tf.reduce_mean(policy_loss + batch.weights * value_loss) + penalty, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "value": outputs["values"][:, 0],
            "entropy": losses.entropy(log_policy),
            **penalty_metrics,
        }

    @property
    def network(self) -> bound.BoundNetwork:
        """The network. Its outputs are `logits` [B, A], and `values` [B, 1] or [B, seats]."""
        return self._updater.network
