"""The registry of batched models, which the setting `model=NAME` chooses from."""

from collections.abc import Callable
from typing import TypeVar

import acme

from mrl.base import errors, registry
from mrl.networks import catalogue as networks
from mrl.search import batched

T = TypeVar("T")
LEARNED = "learned"
MODELS = registry.Registry("model", is_inherited=True)
MODELS.add(LEARNED, lambda learned: learned, "the model that muzero learns")


def register_model(name: str, *, summary: str | None = None) -> Callable[[T], T]:
    """A decorator that registers a function which returns a `BatchedModel`.

    `--agent_config=model=NAME` makes `muzero` plan in that model, as it acts, reanalyses and plays.
    The model's root function gets flat observations, float32 [B, D]: the arrays of an observation
    end to end, followed by the seat one-hot if `observe_seat` is set. Seats are counted from the
    one that acts at the root, which is 0.

    The function's argument `spec` gets the environment's `EnvironmentSpec`. An argument `learned`
    gets the agent's learned model with its present weights, whose `root` gives the logits and
    values of any flat observations. Other arguments are set by `model=NAME:key=value`.

    Args:
        name: letters, digits, `_` and `-`. Registering a name of yours again replaces it.
        summary: the line that `mrl describe` prints; by default the docstring's first line.
    """
    registry.check_name(name)

    def add(target: T) -> T:
        MODELS.register(name, target, summary, "a model of yours")
        return target

    return add


def make(
    description: str, spec: acme.specs.EnvironmentSpec, learned: batched.BatchedModel
) -> batched.BatchedModel:
    """Returns the model `name` or `name:key=value`, with the actions and seats of `learned`."""
    name, options = networks.split(description)
    wanted = networks.parameters(MODELS[name])
    known = {key: x for key, x in (("spec", spec), ("learned", learned)) if key in wanted}
    try:
        model = MODELS[name](**known | options)
    except errors.Error:
        raise
    except Exception as error:
        cause = errors.located(error)
        raise errors.UsageError(f"cannot make the model {name} ({cause})") from error
    if not isinstance(model, batched.BatchedModel):
        raise errors.UsageError(
            f"the model {name} must return a search.BatchedModel, not {type(model).__name__}"
        )
    for key in "num_actions", "num_seats":
        if (own := getattr(model, key)) != (needed := getattr(learned, key)):
            raise errors.UsageError(
                f"the model {name} has {key}={own}, and this run needs {needed}"
            )
    return model
