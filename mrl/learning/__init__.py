"""The parts that learners share: losses, target networks, normalisers and the SGD step.

The names below are for use in an agent's `loss`. Importing this package loads no TensorFlow.
"""

from typing import TYPE_CHECKING

from mrl.base import lazy

if TYPE_CHECKING:
    from mrl.learning.bound import BoundNetwork
    from mrl.learning.losses import (
        cross_entropy,
        double_q_values,
        entropy,
        greedy_actions,
        huber,
        kl_divergence,
        log_softmax,
        take,
        through_actions,
    )

__all__ = [
    "BoundNetwork",
    "cross_entropy",
    "double_q_values",
    "entropy",
    "greedy_actions",
    "huber",
    "kl_divergence",
    "log_softmax",
    "take",
    "through_actions",
]
__getattr__ = lazy.attributes(
    __name__, {**dict.fromkeys(__all__, "losses"), "BoundNetwork": "bound"}
)
