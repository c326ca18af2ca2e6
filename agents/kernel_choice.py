"""Decides whether a Numba kernel may make an agent's updates in place of TensorFlow.

A kernel computes the stock loss on the stock network, so it serves only an agent that overrides
nothing.
"""

import inspect
import itertools
from typing import Any

from mrl.agents import base
from mrl.base import errors
from mrl.learning.mlp_kernel import perceptrons
from mrl.networks import encoding


def is_allowed(
    agent: base.BuiltInAgent, stock: type[base.BuiltInAgent], inputs: encoding.Encoding, width: int
) -> bool:
    """Whether an agent's settings and class let the kernel make its updates.

    Args:
        agent: the agent, whose `config` is set.
        stock: the built-in class that the agent is, or extends.
        inputs: the encoding of its observations.
        width: the number of outputs of its network's last layer.
    """
    config = agent.config
    added = itertools.takewhile(lambda each: each is not stock, type(agent).__mro__)
    members = [value for each in added for value in vars(each).values()]
    return (
        config.allow_kernel
        and config.network == "mlp"
        and config.names() == stock.Config.names()
        and not any(map(inspect.isroutine, members))
        and _has_stock_loss(agent)
        and perceptrons.can_hold(inputs, (*config.hidden_sizes, width))
    )


def check_loss(agent: base.BuiltInAgent) -> None:
    """Raises `UsageError` if an agent that learns in a kernel has since got another loss."""
    if not _has_stock_loss(agent):
        raise errors.UsageError(
            "the agent's loss was replaced after it had chosen the kernel, which would ignore "
            "the new loss; override it in a subclass, or pass allow_kernel=False"
        )


def _has_stock_loss(agent: Any) -> bool:
    code = getattr(agent.loss, "__globals__", {})  # `functools.wraps` would copy `__module__`.
    return code.get("__name__", "").startswith("mrl.agents.")
