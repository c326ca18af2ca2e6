"""The fighter that plays any legal move."""

import dataclasses

import numpy as np
from dm_env import specs

from mrl import interfaces, settings
from mrl.kernels import chance
from mrl.kernels.jit import njit


@njit
def pick_each(masks: np.ndarray, seeds: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(masks)):
        for unit in range(masks.shape[1]):
            out[i, unit] = chance.pick(masks[i, unit], chance.mix(seeds[i], unit))


@dataclasses.dataclass(frozen=True)
class Random(settings.Settings, interfaces.Fighter):
    name = "random"
    stateless = True

    def refusal(self, seating: interfaces.Seating) -> str | None:
        spec = seating.spec.actions
        is_bounded = (
            isinstance(spec, specs.BoundedArray) and np.isfinite(spec.maximum - spec.minimum).all()
        )
        return None if is_bounded else "it needs an array of bounded actions"

    def act(self, views: interfaces.Views) -> np.ndarray:
        spec = views.seating.spec.actions
        has_masks = hasattr(views.seating.spec.observations, "alive") and spec.dtype.kind != "f"
        if views.seating.game is None and not (has_masks or isinstance(spec, specs.DiscreteArray)):
            return np.array([_within(spec, np.random.default_rng(seed)) for seed in views.seeds])
        actions = np.empty((len(views), *spec.shape), np.int64)
        masks = views.legal.reshape(len(views), -1, views.legal.shape[-1])
        pick_each(masks, views.seeds, actions.reshape(len(views), -1))
        return actions


def _within(spec: specs.BoundedArray, rng: np.random.Generator) -> np.ndarray:
    if spec.dtype.kind == "f":
        return rng.uniform(spec.minimum, spec.maximum, spec.shape).astype(spec.dtype)
    return rng.integers(spec.minimum, spec.maximum, spec.shape, spec.dtype, endpoint=True)
