"""The fighter that plays uniformly random legal moves."""

import dataclasses
import functools
from typing import Any

import numpy as np
import tree
from dm_env import specs

from mrl import interfaces
from mrl.base import settings
from mrl.interfaces import actions as actions_lib
from mrl.interfaces import bodies
from mrl.interfaces import observation as observation_lib
from mrl.kernels import chance
from mrl.kernels.jit import njit


@njit
def pick_each(masks: np.ndarray, seeds: np.ndarray, out: np.ndarray) -> None:
    """Writes a random legal action to `out` [B, N] for each row of `masks` [B, N, A]."""
    for i in range(len(masks)):
        for unit in range(masks.shape[1]):
            out[i, unit] = chance.pick(masks[i, unit], chance.mix(seeds[i], unit))


@dataclasses.dataclass(frozen=True)
class Random(settings.Settings, interfaces.Fighter):
    """Samples uniformly from the legal actions or, without a mask, within the action's bounds."""

    name = "random"
    stateless = True
    reads_masks = True

    def refusal(self, seating: interfaces.Seating) -> str | None:
        if seating.game:
            return None
        if any(spec.dtype == object for spec in tree.flatten(seating.spec.actions)):
            return "its actions are JSON, which only the game's own agents know; try kaggle:random"
        layout = actions_lib.Layout(seating.spec.actions)
        with np.errstate(all="ignore"):
            is_bounded = np.isfinite(np.subtract(layout.high, layout.low, dtype=float)).all()
        return None if is_bounded else "it needs bounded actions"

    def probabilities(self, views: interfaces.Views) -> np.ndarray:
        return views.legal / views.legal.sum(1, keepdims=True)

    def act(self, views: interfaces.Views) -> Any:
        spec = views.seating.spec
        if views.seating.game:
            return _sample_legal(views).reshape(len(views), *spec.actions.shape)
        if _is_numbered(team_spec := views.seating.team_spec):
            return [team_spec.from_indices(numbers) for numbers in _sample_legal(views)]
        if _has_mask_rows(views.seating):
            numbers = _sample_legal(views).reshape(len(views), *spec.actions.shape)
            return (numbers + spec.actions.minimum).astype(spec.actions.dtype)
        return [
            tree.map_structure(functools.partial(_sample_uniform, rng), spec.actions)
            for rng in map(np.random.default_rng, views.seeds)
        ]


def _sample_legal(views: interfaces.Views) -> np.ndarray:
    """Returns the index of a random legal action for each view and each body or unit, [B, N]."""
    masks = views.legal.reshape(len(views), -1, views.legal.shape[-1])
    numbers = np.empty(masks.shape[:2], np.int64)
    pick_each(masks, views.seeds, numbers)
    return numbers


def _is_numbered(team_spec: bodies.MultiAgentSpec) -> bool:
    """Returns whether the actions can be enumerated, and a mask or `DiscreteArray` indexes them."""
    observations, choices = team_spec.body_spec.observations, team_spec.numbered
    if choices and observation_lib.is_masked(observations):
        return observations.legal_actions.shape == (choices.count,)
    return bool(choices) and isinstance(team_spec.body_spec.actions, specs.DiscreteArray)


def _has_mask_rows(seating: interfaces.Seating) -> bool:
    """Returns whether an action is an array of choices, each with its own row of the mask."""
    spec = seating.spec
    if not (observation_lib.is_masked(spec.observations) and isinstance(spec.actions, specs.Array)):
        return False
    shape = spec.actions.shape
    is_choices = spec.actions.dtype.kind in "iu" and bool(shape)
    return is_choices and spec.observations.legal_actions.shape[:-1] == shape


def _sample_uniform(rng: np.random.Generator, spec: specs.BoundedArray) -> np.ndarray:
    if spec.dtype.kind == "f":
        return rng.uniform(spec.minimum, spec.maximum, spec.shape).astype(spec.dtype)
    return rng.integers(spec.minimum, spec.maximum, spec.shape, spec.dtype, endpoint=True)
