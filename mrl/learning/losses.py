"""The terms from which the agents' losses are made. A is the number of actions."""

import math
from collections.abc import Callable

import tensorflow as tf

_HALF_LOG_2_PI = 0.5 * math.log(2 * math.pi)


def take(values: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """Returns each action's entry of `values`, [...].

    Args:
        values: one number for each action, such as Q-values or log probabilities, [..., A].
        actions: the actions' indices, [...].
    """
    return tf.reduce_sum(values * tf.one_hot(actions, values.shape[-1]), -1)


def greedy_actions(q_values: tf.Tensor, legal: tf.Tensor | None = None) -> tf.Tensor:
    """Returns the index of the legal action with the highest value, [...].

    Args:
        q_values: [..., A].
        legal: bool [..., A], or `None` if every action is legal.
    """
    return tf.argmax(
        q_values if legal is None else tf.where(legal, q_values, q_values.dtype.min), -1
    )


def double_q_values(
    target_q_values: tf.Tensor, selector_q_values: tf.Tensor, legal: tf.Tensor | None = None
) -> tf.Tensor:
    """Returns Q_target(s, argmax_a Q_selector(s, a)), [...] (van Hasselt et al. 2016).

    Args:
        target_q_values: the values to bootstrap from, [..., A].
        selector_q_values: the values that choose the action, [..., A]. Pass the target's for plain
            Q-learning.
        legal: bool [..., A], or `None` if every action is legal.
    """
    return take(target_q_values, greedy_actions(selector_q_values, legal))


def lambda_returns(
    rewards: tf.Tensor, discounts: tf.Tensor, next_values: tf.Tensor, lambdas: tf.Tensor
) -> tf.Tensor:
    """Returns G_t = r_t + d_t ((1 - λ_t) v_t+1 + λ_t G_t+1). All arrays are [T, B]."""
    return tf.scan(
        lambda later, x: x[0] + x[1] * (x[2] + x[3] * (later - x[2])),
        (rewards, discounts, next_values, lambdas),
        tf.zeros_like(rewards[0]),
        reverse=True,
    )


def huber(errors: tf.Tensor) -> tf.Tensor:
    """Returns Huber's loss of each error x: x² / 2 where |x| < 1, and otherwise |x| - 1/2.

    Args:
        errors: a tensor of any shape.
    """
    sizes = tf.abs(errors)
    return tf.where(sizes < 1, 0.5 * tf.square(sizes), sizes - 0.5)


def log_softmax(logits: tf.Tensor, legal: tf.Tensor | None = None) -> tf.Tensor:
    """Returns log probabilities [..., A]. An illegal action gets a large, finite negative number.

    Args:
        logits: [..., A].
        legal: bool [..., A], or `None` if every action is legal.
    """
    return tf.nn.log_softmax(logits if legal is None else tf.where(legal, logits, -1e9))


def log_policy(logits: tf.Tensor, legal: tf.Tensor | None) -> tf.Tensor:
    """Returns `log_softmax` of logits [B, A], or by part if `legal` is [B, P, A]."""
    has_parts = legal is not None and len(legal.shape) == 3
    return log_softmax(tf.reshape(logits, (-1, *legal.shape[1:])) if has_parts else logits, legal)  # type: ignore[union-attr]


def over_parts(values: tf.Tensor, legal: tf.Tensor | None) -> tf.Tensor:
    """Sums values [B, P] over the parts that have a `legal` choice. Values [B] pass unchanged."""
    if len(values.shape) == 1:
        return values
    return tf.reduce_sum(tf.where(tf.reduce_any(legal, -1), values, 0.0), 1)


def cross_entropy(targets: tf.Tensor, log_probabilities: tf.Tensor) -> tf.Tensor:
    """Returns -Σ_a p(a) log q(a), [...].

    Args:
        targets: the probabilities p, [..., A].
        log_probabilities: log q, [..., A].
    """
    return -tf.reduce_sum(targets * log_probabilities, -1)


def entropy(log_probabilities: tf.Tensor) -> tf.Tensor:
    """Returns -Σ_a p(a) log p(a), [...].

    Args:
        log_probabilities: log p, [..., A].
    """
    return cross_entropy(tf.exp(log_probabilities), log_probabilities)


def kl_divergence(log_p: tf.Tensor, log_q: tf.Tensor) -> tf.Tensor:
    """Returns KL(p ‖ q) = Σ_a p(a) (log p(a) - log q(a)), [...].

    Args:
        log_p: log probabilities, [..., A].
        log_q: log probabilities, [..., A].
    """
    return tf.reduce_sum(tf.exp(log_p) * (log_p - log_q), -1)


def gaussian_log_density(noise: tf.Tensor, log_deviations: tf.Tensor) -> tf.Tensor:
    """Returns a diagonal Gaussian's log density [B] at mean + deviation × `noise` [B, K]."""
    return (
        -tf.reduce_sum(log_deviations + _HALF_LOG_2_PI, 1) - tf.reduce_sum(tf.square(noise), 1) / 2
    )


def through_actions(q_function: Callable[[tf.Tensor], tf.Tensor], actions: tf.Tensor) -> tf.Tensor:
    """Returns Q(actions), [B], with a gradient that reaches the actions but not the critic.

    This is the deterministic policy gradient (Silver et al. 2014). It lets a policy's loss be added
    to its critic's.

    Args:
        q_function: the critic, as a function from actions [B, K] to values [B].
        actions: the policy's actions, [B, K].
    """
    fixed = tf.stop_gradient(actions)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(fixed)
        values = q_function(fixed)
    slopes = tf.stop_gradient(tape.gradient(values, fixed))
    return tf.stop_gradient(values) + tf.reduce_sum(slopes * (actions - fixed), 1)
