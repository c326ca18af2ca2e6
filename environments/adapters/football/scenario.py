"""`football:SCENARIO`: the left team against the engine's own AI."""

import dataclasses
from typing import Any, Literal

import dm_env
import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, seeding, settings
from mrl.environments import plural
from mrl.environments.adapters.football import engine, observations
from mrl.interfaces import bodies, moves
from mrl.interfaces import observation as observation_lib

# A tenth is paid at each of these distances from the goal, as in the engine's own wrapper.
_CHECKPOINTS = np.linspace(0.99, 0.19, 10)
_NEAREST = 0.1  # The distance from the goal at which `progress` is paid in full.
_PROGRESS_SHARES = (0.7, 0.3)  # For nearing it with the ball, and for the ball's nearing it at all.


@dataclasses.dataclass(frozen=True)
class FootballConfig(engine.Recording):
    """A scenario's settings.

    Attributes:
        players: how many are controlled. One is a plain environment, and more are `Bodies`.
        rewards: `scoring` pays 1 for a goal and -1 against. `checkpoints` adds up to 1 for each
            player, for bringing the ball nearer, and pays what is left of that at a goal.
            `progress` does that for the whole team, measured from where the ball starts, and in
            part while it is in flight. Checkpoints pay for passing the ball round, and not for a
            shot that is saved.
    """

    players: int = settings.bounded(1, 1)
    observation: Literal["vector", "minimap"] = "vector"
    rewards: Literal["scoring", "checkpoints", "progress"] = "progress"


class Football(plural.Plural):
    """An action outside the mask does nothing.

    Attributes:
        outcome: 1, 0 or -1 by the goals, once the episode has ended.
    """

    may_crash = True  # It is C++, so it plays for a learner in other processes only.
    always_ends = True

    def __init__(self, scenario: str, config: FootballConfig, seed: int, first_episode: int = 0):
        self.name, self._scenario, self._config = f"football:{scenario}", scenario, config
        self._match = engine.Match(scenario, config.players, 0, config)
        size = (observations.vector_size(self._match.sizes),)
        shape = observations.MINIMAP if config.observation == "minimap" else size
        one = (
            specs.Array(shape, np.float32, "observation"),
            specs.DiscreteArray(engine.ACTIONS, name="action"),
        )
        self.spec = bodies.spec_of(config.players, *one)
        if config.players == 1:
            self.spec = observation_lib.seat_spec(*one, (engine.ACTIONS,))
        self._moves = moves.Moves(self.spec.actions)
        self._seed, self._episode = seed, first_episode
        self._paid = np.zeros(config.players if config.rewards == "checkpoints" else 2)
        self.outcome: int | None = None

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(("goals", "conceded"), self._match.field["score"]))

    def reseed(self, seed: int) -> None:
        self._seed, self._episode = seed, 0

    def reset(self) -> dm_env.TimeStep:
        self._match.start(seeding.derive(self._seed, self._episode))
        self._episode += 1
        self._paid, self.outcome = np.zeros_like(self._paid), None
        self._farthest = max(self._distance(), 2 * _NEAREST)
        return dm_env.restart(self._observe())

    def step(self, action: Any) -> dm_env.TimeStep:
        match = self._match
        if match.is_over:
            return self.reset()
        move = np.ravel(self._moves.read(action))
        if not (move >= 0).all():
            raise errors.IllegalMoveError(
                f"{self.name} takes an action from 0 to 18 for each player"
            )
        before = np.subtract(*match.field["score"])
        match.step(move.tolist())
        lead = np.subtract(*match.field["score"])
        rewards = np.full(len(move), lead - before, np.float32)
        if self._config.rewards != "scoring":
            rewards += self._progress(has_scored=lead > before)
        self.outcome = int(np.sign(lead)) if match.is_over else None
        parts = rewards, np.full_like(rewards, not match.is_over)
        kind = dm_env.StepType.LAST if match.is_over else dm_env.StepType.MID
        return dm_env.TimeStep(kind, *(x if len(x) > 1 else x[0] for x in parts), self._observe())

    def snapshot(self) -> Any:
        """The engine's state holds only within its episode."""
        state = None if self._match.is_over else self._match.snapshot()
        return state, self._episode, self._paid, self.outcome

    def restore(self, token: Any) -> None:
        state, episode, self._paid, self.outcome = token
        if state is not None and episode != self._episode:
            raise errors.UsageError("a football checkpoint cannot be loaded after a reset")
        self._episode, self._match.is_over = episode, True
        if state is not None:
            self._match.restore(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Football":
        """The copy records nothing."""
        config = dataclasses.replace(self._config, video=None, dumps=None)
        twin = Football(self._scenario, config, self._seed, self._episode)
        if not self._match.is_over:
            twin._episode -= 1
            twin.reset()
            twin.restore(self.snapshot())
        return twin

    def render(self) -> str:
        return observations.text(self._match.field)

    def close(self) -> None:
        self._match.close()

    def _distance(self) -> float:
        return float(np.hypot(*(self._match.field["ball"][:2] - [1, 0])))

    def _progress(self, has_scored: bool) -> np.ndarray:
        field, before, distance = self._match.field, self._paid, self._distance()
        owner = field["ball_owned_team"]
        if self._config.rewards == "checkpoints":
            has_ball = np.equal(field["left_agent_controlled_player"], field["ball_owned_player"])
            earned = np.mean(distance <= _CHECKPOINTS) * has_ball * (owner == 0)
            self._paid = np.maximum(before, 1.0 if has_scored else earned)
            return self._paid - before
        earned = min((self._farthest - distance) / (self._farthest - _NEAREST), 1)
        counted = earned * np.array([owner == 0, owner != 1])
        self._paid = np.maximum(before, 1.0 if has_scored else counted)
        return (self._paid - before) @ _PROGRESS_SHARES

    def _observe(self) -> Any:
        field, match = self._match.field, self._match
        active, sticky = field["left_agent_controlled_player"], field["left_agent_sticky_actions"]
        if self._config.observation == "minimap":
            seen = observations.minimaps(field, active)
        else:
            seen = observations.vectors(field, active, sticky, match.duration)
        masks = observations.masks(sticky)
        if len(seen) == 1:
            return interfaces.OLT(seen[0], masks[0], np.array([match.is_over], np.float32))
        return bodies.Bodies(seen, masks, np.full(len(seen), not match.is_over))


def load(scenario: str, seed: int, first_episode: int, config: dict[str, Any]) -> Football:
    settings.refuse_unknown("football", config, FootballConfig)
    return Football(scenario, FootballConfig(**config), seed, first_episode)
