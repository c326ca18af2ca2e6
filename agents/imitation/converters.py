"""Converts one seat's game into the fields of `cloning.Demonstrations`, plus each move's role."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.agents.alphazero import config as alphazero
from mrl.agents.dqn import config as dqn
from mrl.agents.ppo import advantages
from mrl.agents.ppo import config as ppo
from mrl.agents.rollouts import entries as entries_lib
from mrl.base import errors
from mrl.environments import batch
from mrl.environments import units as units_lib
from mrl.fighters import actors
from mrl.interfaces import observation as observation_lib
from mrl.runs import scores

Demonstrations = dict[str, np.ndarray]


class SeatTrajectory(NamedTuple):
    """The T turns of one seat. Observations and states have the end of the game too."""

    seating: interfaces.Seating
    seat: int
    observations: Sequence[Any]
    states: np.ndarray | None  # In a game with rules.
    labels: Sequence[Any]  # The teacher's actions.
    played: Sequence[Any]
    rewards: Any
    discounts: Any


class WorkerResult(NamedTuple):
    """A worker's demonstrations from some games, and those games' results."""

    demonstrations: Demonstrations  # Empty if none was of use.
    episodes: list[scores.Episode]
    steps: int
    causes: dict[int, str]  # For each file that it read, why that was skipped; or "".


Converter = Callable[[SeatTrajectory], Demonstrations]


def of(config: Any) -> Converter:
    """Returns the converter for an agent with these settings."""
    if isinstance(config, alphazero.AlphaZeroConfig):
        return functools.partial(_positions, config)
    if isinstance(config, ppo.PPOConfig | dqn.DQNConfig):
        return _Steps(config)
    raise errors.UsageError(f"{config.name} cannot imitate; alphazero, ppo, mappo and dqn can")


def joined(parts: Sequence[Demonstrations]) -> Demonstrations:
    """Concatenates demonstrations."""
    parts = [part for part in parts if part]
    names = parts[0] if parts else ()
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _checked(demonstrations: Demonstrations) -> Demonstrations:
    """Replaces by -1 the moves that the agent would not be allowed to make."""
    if (actions := demonstrations["actions"]).dtype.kind != "f":
        masks = demonstrations["masks"]
        flags = np.take_along_axis(masks, actions[..., None] % masks.shape[-1], -1)
        is_allowed = flags[..., 0] & (actions >= 0)
        demonstrations["actions"] = np.where(is_allowed, actions, -1).astype(np.int32)
    return demonstrations


def _positions(config: alphazero.AlphaZeroConfig, shown: SeatTrajectory) -> Demonstrations:
    """Converts a game for AlphaZero, whose network sees features and values each seat."""
    game: Any = shown.seating.game
    states: Any = shown.states
    count, discount = len(shown.labels), config.discount
    seats, gaps = np.full(count, shown.seat), np.diff(states["step"])
    returns = np.diff(game.worths(states), axis=0) * discount ** (gaps[:, None] - 1.0)
    for turn in reversed(range(count - 1)):
        returns[turn] += discount ** gaps[turn] * returns[turn + 1]
    demonstrations = {
        "observations": config.feature_set(game).rows(states, np.arange(count), seats),
        "masks": game.legal(states[:-1], seats),
        "actions": np.array(shown.labels, np.int64),
        "returns": np.roll(returns, -shown.seat, 1).astype(np.float32),
        "rewards": np.array(shown.rewards, np.float32),
        "roles": np.zeros(count, np.int8),
    }
    return _checked(demonstrations)


@dataclasses.dataclass
class _Steps:
    """Converts a game for PPO or DQN, in which each body or unit has its own return."""

    config: Any
    _inputs: actors.Inputs | None = None

    def __call__(self, shown: SeatTrajectory) -> Demonstrations:
        config, is_team = self.config, isinstance(self.config, ppo.PPOConfig)
        units = shown.seating.units_with_features(config.features if is_team else "default")
        if self._inputs is None:
            spec = units_lib.spec_of(units) if units else shown.seating.spec
            self._inputs = actors.Inputs(spec, is_team and config.identities, expands=is_team)
        inputs = self._inputs
        entries = _entries_of_units(inputs, units, shown) if units else _entries(inputs, shown)
        credit = advantages.CreditAssignment(config.discount, inputs.count)
        credit = advantages.CreditAssignment.of(config, inputs.count, units) if is_team else credit
        returns, _ = credit.advantages(entries, np.zeros(len(entries.observations)), 1.0)
        demonstrations = {
            "observations": credit.critic_inputs(entries),
            "masks": inputs.by_part(inputs.masks(entries.observations)),
            "actions": entries.actions,
            "returns": returns[:, None].astype(np.float32),
            "rewards": entries.rewards,
            "roles": (units.roles[entries.slots] if units else 0 * entries.slots).astype(np.int8),
        }
        return _checked({name: column[entries.acts] for name, column in demonstrations.items()})


def _entries(inputs: actors.Inputs, shown: SeatTrajectory) -> entries_lib.Entries:
    labels = np.array([_numbers(inputs, label) for label in shown.labels])
    seen = inputs.stack(shown.observations)
    return entries_lib.of_episode(inputs, seen, labels, shown.rewards, shown.discounts)


def _entries_of_units(
    inputs: actors.Inputs, units: Any, shown: SeatTrajectory
) -> entries_lib.Entries:
    survey = units.survey(observation_lib.stacked(shown.observations))
    before, after = (batch.rows_of(survey, rows) for rows in (slice(-1), slice(1, None)))
    labels, played = (units.orders(before, np.array(x)) for x in (shown.labels, shown.played))
    is_last = np.arange(len(labels)) == len(labels) - 1
    parents, rewards = units.credit(before, played, after, is_last, np.array(shown.rewards))
    return entries_lib.of_episode(inputs, survey.bodies, labels, rewards, shown.discounts, parents)


def _numbers(inputs: actors.Inputs, action: Any) -> np.ndarray:
    if inputs.scale:
        return inputs.scale.to_agent(action).astype(np.float32)
    if inputs.choice_shape:
        return np.reshape(action, (inputs.count, inputs.num_parts))
    is_plain = isinstance(inputs.team_spec.body_spec.actions, specs.DiscreteArray)
    return np.reshape(action if is_plain else inputs.team_spec.to_indices(action), inputs.count)
