"""Adapts a Gymnasium vector environment to a `Batch`."""

from typing import Any

import acme
import dm_env
import numpy as np
from dm_env import specs

from mrl.base import errors, lazy, seeding, settings
from mrl.environments import batch
from mrl.environments.adapters.gymnasium import reading
from mrl.interfaces import observation as observation_lib
from mrl.runs import scores

gymnasium = lazy.require("gymnasium", "gymnasium")


class GymnasiumBatch(batch.Batch):
    """Steps a vector environment that resets a finished copy at the next step, as by default."""

    can_idle = False

    def __init__(self, name: str, vector: Any, seed: int, first_episode: int, masks: bool | None):
        _check(name, vector)
        self._name, self._vector, self._seed, self._resets = name, vector, seed, first_episode
        self._reader = reader = reading.Reader(
            name, vector.single_observation_space, vector.single_action_space
        )
        self._call = getattr(vector.unwrapped, "call", None)  # Asks each copy.
        if self._call and not any(self._call("has_wrapper_attr", "action_masks")):
            self._call = None
        if masks is None:
            masks = not reader.is_continuous and self._raw_masks(*vector.reset(seed=0)) is not None
        seen, self._has_masks = reader.observation_spec, masks
        if masks:
            shape = (reader.choices.count if reader.choices else 1,)
            plain = observation_lib.without_mask(seen)
            seen = observation_lib.seat_spec(plain, reader.action_spec, shape).observations
        discounts = specs.BoundedArray((), np.float64, 0, 1, "discount")
        spec = acme.specs.EnvironmentSpec(
            seen, reader.action_spec, specs.Array((), np.float64, "reward"), discounts
        )
        super().__init__(vector.num_envs, spec, [vector])
        self._all = np.arange(self.size)
        self._returns, self._lengths = np.zeros(self.size), np.zeros(self.size, np.int64)

    def advance(
        self, starting: np.ndarray, copies: np.ndarray, seats: np.ndarray, actions: Any
    ) -> batch.Turns:
        if len(copies):
            if len(starting):  # A copy that resets ignores its action, so any will do.
                rows = np.zeros(self.size, np.int64)
                rows[copies] = self._all[: len(copies)]
                actions = batch.rows_of(actions, rows)
            seen, rewards, terminated, truncated, info = self._vector.step(actions)
        else:
            seen, info = self._vector.reset(seed=seeding.derive(self._seed, self._resets) >> 34)
            rewards, (terminated, truncated) = np.zeros(self.size), np.zeros((2, self.size), bool)
            self._resets += 1
        is_last = np.logical_or(terminated, truncated)
        kinds, rewards = batch.MID + is_last.astype(np.int64), np.array(rewards, np.float64)
        kinds[starting], rewards[starting] = batch.FIRST, 0
        self._returns[starting], self._lengths[starting] = 0, -1
        self._returns += rewards
        self._lengths += 1
        for copy in np.flatnonzero(is_last).tolist():
            result = {"episode_return": self._returns[copy]}
            self.results.episodes.append(scores.score_episode(result, self))
            self.results.lengths.append(int(self._lengths[copy]))
        discounts, seen = 1.0 - np.asarray(terminated), self._observation(seen, info, is_last)
        return batch.Turns(
            self._all, self.main_seats, dm_env.TimeStep(kinds, rewards, discounts, seen)
        )

    def _raw_masks(self, seen: Any, info: Any) -> Any:
        raw = self._reader.raw_mask(seen, info)
        return np.array(self._call("action_masks")) if raw is None and self._call else raw

    def _observation(self, seen: Any, info: Any, is_last: np.ndarray) -> Any:
        """Returns a copy of the observations in the specs' types, with their masks if any."""
        spec = self._reader.observation_spec
        copied = batch.map_leaves(lambda leaf, x: np.array(x, leaf.dtype), spec, seen)
        if not self._has_masks:
            return copied
        raw = self._raw_masks(seen, info)
        masks = [
            self._reader.mask(raw if raw is None else batch.rows_of(raw, i)) for i in self._all
        ]
        terminal = is_last[:, None].astype(np.float32)
        return observation_lib.OLT(observation_lib.without_mask(copied), np.array(masks), terminal)


class CartPoles(GymnasiumBatch):
    """Gymnasium's own vector form of CartPole, which steps all copies in NumPy."""

    _FIELDS = "state", "steps", "prev_done"  # With its generator, these are its whole state.

    def __init__(self, name: str, keywords: dict[str, Any], size: int, seed: int):
        vector = gymnasium.make_vec(name, size, "vector_entry_point", **keywords)
        super().__init__(name, vector, seed, 0, masks=False)

    def save(self) -> dict[str, Any]:
        vector, counts = self._vector, {"returns": self._returns, "lengths": self._lengths}
        arrays = counts | {name: getattr(vector, name) for name in self._FIELDS}
        return {name: x.copy() for name, x in arrays.items()} | {
            "rng": vector.np_random.bit_generator.state,
            "resets": self._resets,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._vector.reset(seed=0)
        vars(self._vector).update({name: state[name].copy() for name in self._FIELDS})
        self._vector.np_random.bit_generator.state, self._resets = state["rng"], state["resets"]
        self._returns[:], self._lengths[:] = state["returns"], state["lengths"]


def _check(name: str, vector: Any) -> None:
    mode = vector.metadata.get("autoreset_mode")
    if getattr(mode, "name", "NEXT_STEP") != "NEXT_STEP":
        raise errors.UsageError(f"{name} must have autoreset_mode=NEXT_STEP, and not {mode.name}")
    layer = vector
    while layer is not None:
        if isinstance(layer, gymnasium.wrappers.vector.NormalizeObservation):
            raise errors.UsageError(
                f"a run could not save the statistics of {name}'s NormalizeObservation; drop that "
                "wrapper, since PPO normalises observations itself"
            )
        layer = vars(layer).get("env")


def wrap(
    name: str, vector: Any, seed: int, first_episode: int, config: dict[str, Any]
) -> batch.FirstCopy:
    """Adapts a vector environment. `config` may have the key `masks`, as for a single one."""
    masks = settings.checked("masks", config.get("masks"), bool | None)
    return batch.FirstCopy(name, GymnasiumBatch(name, vector, seed, first_episode, masks))
