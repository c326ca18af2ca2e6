"""Traces functions that may call a user's network or loss."""

import contextvars
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from mrl.base import errors

_CONVERTS = contextvars.ContextVar("converts", default=False)


def trace(function: Callable[..., Any], *specs: Any) -> tf.types.experimental.ConcreteFunction:
    """Traces a function that may call a user's code, and refuses one that creates variables.

    If that code branches or loops on a tensor, the trace starts again with AutoGraph, which is
    otherwise avoided: it is slow, and prints warnings about code that it cannot read.
    """

    def refuse(_: Any, name: str | None = None, **__: Any) -> None:
        raise errors.UsageError(
            f"the variable {tf.get_current_name_scope()}/{name} is created during a call, so it "
            "would be neither trained nor saved; create its layer in the network's __init__"
        )

    def guarded(*inputs: Any) -> Any:
        with tf.variable_creator_scope(refuse):
            return function(*inputs)

    def attempt(converts: bool) -> tf.types.experimental.ConcreteFunction:
        context = contextvars.copy_context()
        context.run(_CONVERTS.set, converts)
        return context.run(tf.function(guarded, autograph=False).get_concrete_function, *specs)

    try:
        return attempt(converts=False)
    except tf.errors.OperatorNotAllowedInGraphError:
        return attempt(converts=True)


def call_user_code(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Calls a function, through AutoGraph if the surrounding `trace` needs that."""
    apply = tf.autograph.to_graph(_apply) if _CONVERTS.get() else _apply
    return apply(function, arguments, keywords)


def needs_autograph(error: Exception) -> bool:
    """Whether the surrounding `trace` will answer this error by starting again."""
    return isinstance(error, tf.errors.OperatorNotAllowedInGraphError) and not _CONVERTS.get()


def _apply(function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    return function(*arguments, **keywords)
