"""Starting a new run from the weights of another."""

import warnings
from typing import Any

import numpy as np
import tree

from mrl import interfaces
from mrl.agents import catalogue, trained
from mrl.base import errors

#: The settings that shape a network, or say what its outputs mean.
_INHERITED = (
    *("network", "hidden_sizes", "filters", "blocks", "activation", "dueling", "identities"),
    *("normalise_observations", "normalise_values", "scale_rewards", "features"),
    *("memory", "memory_size", "sequence_length", "shared_torso", "clip_rewards"),
    *("observe_seat", "history", "history_actions"),
    *("latent_size", "dynamics_sizes", "prediction_sizes", "latent_network", "num_bins"),
    *("chance_codes",),
)


def source(description: str) -> trained.RunFighter:
    """Opens the run that `--init_from` names: a folder, with `checkpoint` as an option."""
    run = None if catalogue.names_a_file(description) else catalogue.fighter(description)
    if not isinstance(run, trained.RunFighter):
        raise errors.UsageError(f"--init_from takes the folder of a run, not {description}")
    return run


def settings(run: trained.RunFighter, kind: Any) -> dict[str, Any]:
    """Returns the settings that a new run of `kind` inherits, without random warm-up."""
    inherited = set(_INHERITED)
    if subclass := getattr(run.config, "subclass", None):  # Its own settings may shape its head.
        base = next(x for x in subclass.Config.__mro__ if x.__module__.startswith("mrl.agents."))
        inherited |= set(run.config.names()) - set(base.names())
    values = {k: v for k, v in run.config.as_dict().items() if k in inherited}
    values |= {"epsilon_decay_steps": 0}
    return {key: value for key, value in values.items() if key in kind.names()}


def _shapes(state: dict[str, Any]) -> list[tuple[int, ...]]:
    arrays = tree.flatten(state.get("graph") or state.get("network") or state)
    return [each.shape for each in arrays if isinstance(each, np.ndarray) and each.ndim > 1]


def _text(name: str, state: dict[str, Any]) -> str:
    return f"{name} with layers of {', '.join('×'.join(map(str, x)) for x in _shapes(state))}"


def agent(
    run: trained.RunFighter, config: Any, seating: interfaces.Seating, environment: Any, seed: int
) -> interfaces.Agent:
    """Returns a new agent with a run's weights, and nothing else of it."""
    made = config.build(seating, environment, seed)
    own, reason = made.save(), trained.mismatch(run.trained_on, seating)
    if run.config.builder != config.builder or sorted(_shapes(own)) != sorted(_shapes(run.state)):
        raise errors.UsageError(
            f"cannot start from {run.name}: it is {_text(run.config.name, run.state)}, "
            f"and this run {_text(config.name, own)}{f'; {reason}' if reason else ''}"
        )
    if reason:
        warnings.warn(f"starting from {run.name}, although {reason}", stacklevel=1)
    made.restore(run.state)
    return made
