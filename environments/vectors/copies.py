"""A batch made of separate `dm_env` environments, which are stepped one after another."""

from collections.abc import Sequence
from typing import Any

import acme
import dm_env
import numpy as np
import tree

from mrl.base import protocols
from mrl.environments import batch
from mrl.interfaces import bodies
from mrl.runs import limits, scores


class Copies(batch.Batch):
    """Steps any environments with the same specs, and stacks their timesteps."""

    def __init__(self, environments: Sequence[dm_env.Environment], cuts_endless: bool):
        """Takes the environments. With `cuts_endless`, an `EpisodeGuard` ends their episodes."""
        super().__init__(
            len(environments), acme.make_environment_spec(environments[0]), environments
        )
        is_guarded = cuts_endless and not protocols.declared(environments[0]).always_ends
        self._played = [limits.EpisodeGuard(x) if is_guarded else x for x in environments]
        spec, team = self.spec, bodies.MultiAgentSpec(self.spec)
        if team.is_plural:  # Its rewards and discounts are by body, even if their specs are scalar.
            self.spec = spec._replace(
                rewards=spec.rewards.replace(shape=team.batch_shape),
                discounts=spec.discounts.replace(shape=team.batch_shape),
            )
        self._returns = np.zeros((self.size, *self.spec.rewards.shape))
        self._lengths = np.zeros(self.size, np.int64)

    def advance(
        self, starting: np.ndarray, copies: np.ndarray, seats: np.ndarray, actions: Any
    ) -> batch.Turns:
        played, spec = self._played, self.spec
        if not isinstance(actions, np.ndarray):
            actions = [batch.rows_of(actions, row) for row in range(len(copies))]
        steps = {copy: played[copy].step(action) for copy, action in zip(copies.tolist(), actions)}
        if len(starting):
            steps |= {copy: played[copy].reset() for copy in starting.tolist()}
            steps = dict(sorted(steps.items()))
            copies = np.fromiter(steps, np.int64)
            self._returns[starting], self._lengths[starting] = 0, -1
        kinds, rewards, discounts, observations = zip(*steps.values())
        timestep = dm_env.TimeStep(
            np.fromiter(kinds, np.int64),
            _stacked_numbers(spec.rewards, rewards, 0),
            _stacked_numbers(spec.discounts, discounts, 1),
            _stacked(spec.observations, observations),
        )
        self._returns[copies] += timestep.reward
        self._lengths[copies] += 1
        if batch.LAST in kinds:
            for copy in copies[timestep.step_type == batch.LAST].tolist():
                self._record(copy)
        return batch.Turns(copies, self.main_seats[: len(copies)], timestep)

    def player_indices(self, turns: batch.Turns) -> np.ndarray:
        return np.array([getattr(self.environments[copy], "seat", 0) for copy in turns.copies])

    def _record(self, copy: int) -> None:
        environment, results = self.environments[copy], self.results
        result = {"episode_return": self._returns[copy]}
        results.episodes.append(scores.score_episode(result, environment))
        results.lengths.append(int(self._lengths[copy]))
        if protocols.offers(environment, protocols.InLeague):
            results.meetings += environment.meetings


def _stacked(spec: Any, values: Sequence[Any]) -> Any:
    if isinstance(spec, dm_env.specs.Array):
        return np.array(values).reshape(len(values), *spec.shape)
    leaves = zip(*(tree.flatten_up_to(spec, value, check_types=False) for value in values))
    return tree.unflatten_as(spec, list(map(_stacked, tree.flatten(spec), leaves)))


def _stacked_numbers(spec: dm_env.specs.Array, values: Sequence[Any], default: int) -> np.ndarray:
    """Stacks rewards or discounts. Each may be `None`, or one number for all bodies."""
    out = np.empty((len(values), *spec.shape), np.result_type(spec.dtype, np.float32))
    for row, value in enumerate(values):
        out[row] = default if value is None else value
    return out
