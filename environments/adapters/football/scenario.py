"""The environment `football:SCENARIO`, in which the left team plays the engine's built-in AI."""

import dataclasses
from typing import Any, Literal

import dm_env
import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, seeding, settings
from mrl.environments import plural
from mrl.environments.adapters.football import engine, observations, tactics
from mrl.interfaces import bodies, moves
from mrl.interfaces import observation as observation_lib

# Each of these distances from the goal earns a reward of 0.1, as in the engine's own wrapper.
_CHECKPOINTS = np.linspace(0.99, 0.19, 10)
_GOAL_DISTANCE = 0.1  # The `progress` reward reaches its maximum at this distance from the goal.
# The weights of progress while the team has the ball, and while no opponent has it.
_PROGRESS_WEIGHTS = (0.7, 0.3)


@dataclasses.dataclass(frozen=True)
class FootballConfig(engine.Recording):
    """The settings of a football scenario.

    Attributes:
        players: The number of controlled players. With more than one, observations are `Bodies`.
        observation: The form of a player's observation: a feature `vector`, or a `minimap` of shape
            [72, 96, 4]. `tactical` is the vector followed by the kicks that players have ordered,
            with a mask that leaves out the actions that do not suit a player's situation.
        rewards: The reward function. `scoring` gives 1 for a goal and -1 for a conceded goal.
            `checkpoints` adds up to 1 for each player for bringing the ball nearer to the goal, and
            gives the remainder when the team scores. `progress` adds such a bonus for the whole
            team, measured from the ball's starting point, and gives part of it while the ball is in
            flight. Unlike `progress`, `checkpoints` rewards passing the ball round, and does not
            reward a saved shot.
    """

    players: int = settings.bounded(1, 1)
    observation: Literal["tactical", "vector", "minimap"] = "tactical"
    rewards: Literal["scoring", "checkpoints", "progress"] = "progress"


class Football(plural.SpecEnvironment):
    """A football scenario as a `dm_env` environment. An action outside the mask is played too.

    Attributes:
        outcome: 1 for a win, 0 for a draw and -1 for a loss, or `None` until the episode ends.
    """

    may_crash = True  # The engine is C++, so learners run it only in other processes.
    always_ends = is_slow_to_start = True

    def __init__(self, scenario: str, config: FootballConfig, seed: int, first_episode: int = 0):
        self.name, self._scenario, self._config = f"football:{scenario}", scenario, config
        self._match = engine.Match(scenario, config.players, 0, config)
        size = observations.vector_size(self._match.team_sizes)
        size += tactics.SIZE * (config.observation == "tactical")
        shape = observations.MINIMAP if config.observation == "minimap" else (size,)
        seen = specs.Array(shape, np.float32, "observation")
        action = specs.DiscreteArray(engine.ACTIONS, name="action")
        self.spec = bodies.spec_of(config.players, seen, action)
        if config.players == 1:
            self.spec = observation_lib.seat_spec(seen, action, (engine.ACTIONS,))
        self._moves = moves.Moves(self.spec.actions)
        self._seed, self._episode = seed, first_episode
        self._bonus_given = np.zeros(config.players if config.rewards == "checkpoints" else 2)
        self._pending = tactics.no_kicks(config.players)
        self.outcome: int | None = None

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of goals scored and conceded in this episode."""
        return dict(zip(("goals", "conceded"), self._match.field["score"]))

    def reset(self) -> dm_env.TimeStep:
        self._match.start(seeding.derive(self._seed, self._episode))
        self._episode += 1
        self._bonus_given, self.outcome = np.zeros_like(self._bonus_given), None
        self._pending = tactics.no_kicks(self._config.players)
        self._start_distance = max(self._ball_distance(), 2 * _GOAL_DISTANCE)
        return dm_env.restart(self._observe(tactics.can_kick(self._match.field)))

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
        able = tactics.can_kick(match.field)
        self._pending = tactics.pending_kicks(self._pending, move, able)
        lead = np.subtract(*match.field["score"])
        rewards = np.full(len(move), lead - before, np.float32)
        if self._config.rewards != "scoring":
            rewards += self._shaping_reward(has_scored=lead > before)
        self.outcome = int(np.sign(lead)) if match.is_over else None
        parts = rewards, np.full_like(rewards, not match.is_over)
        kind = dm_env.StepType.LAST if match.is_over else dm_env.StepType.MID
        seen = self._observe(able)
        return dm_env.TimeStep(kind, *(x if len(x) > 1 else x[0] for x in parts), seen)

    def snapshot(self) -> Any:
        """Returns a token for the position, which is valid only within the current episode."""
        state = None if self._match.is_over else self._match.snapshot()
        return state, self._episode, self._bonus_given, self._pending, self.outcome

    def restore(self, token: Any) -> None:
        state, episode, self._bonus_given, self._pending, self.outcome = token
        if state is not None and episode != self._episode:
            raise errors.UsageError("a football checkpoint cannot be loaded after a reset")
        self._episode, self._match.is_over = episode, True
        if state is not None:
            self._match.restore(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Football":
        """Returns a copy at the same position, which writes no videos or dumps."""
        config = dataclasses.replace(self._config, video=None, dumps=None)
        clone = Football(self._scenario, config, self._seed, self._episode)
        if not self._match.is_over:
            clone._episode -= 1
            clone.reset()
            clone.restore(self.snapshot())
        return clone

    def render(self) -> str:
        return observations.text(self._match.field)

    def close(self) -> None:
        self._match.close()

    def _ball_distance(self) -> float:
        """Returns the ball's distance from the opponents' goal."""
        return float(np.hypot(*(self._match.field["ball"][:2] - [1, 0])))

    def _shaping_reward(self, has_scored: bool) -> np.ndarray:
        """Returns this step's `checkpoints` or `progress` bonus, and adds it to the total given."""
        field, before, distance = self._match.field, self._bonus_given, self._ball_distance()
        owner = field["ball_owned_team"]
        if self._config.rewards == "checkpoints":
            has_ball = np.equal(field["left_agent_controlled_player"], field["ball_owned_player"])
            earned = np.mean(distance <= _CHECKPOINTS) * has_ball * (owner == 0)
            self._bonus_given = np.maximum(before, 1.0 if has_scored else earned)
            return self._bonus_given - before
        earned = min((self._start_distance - distance) / (self._start_distance - _GOAL_DISTANCE), 1)
        counted = earned * np.array([owner == 0, owner != 1])
        self._bonus_given = np.maximum(before, 1.0 if has_scored else counted)
        return (self._bonus_given - before) @ _PROGRESS_WEIGHTS

    def _observe(self, able: np.ndarray) -> interfaces.OLT | bodies.Bodies:
        """Returns the observation, given which players can kick."""
        field, match = self._match.field, self._match
        active, sticky = field["left_agent_controlled_player"], field["left_agent_sticky_actions"]
        if self._config.observation == "minimap":
            features = observations.minimaps(field, active)
        else:
            features = observations.vectors(field, active, sticky, match.duration)
        if self._config.observation == "tactical":
            features = np.hstack([features, tactics.features(field, self._pending, able)])
            masks = tactics.masks(field, self._pending, able)
        else:
            masks = observations.masks(sticky)
        if len(features) == 1:
            return interfaces.OLT(features[0], masks[0], np.array([match.is_over], np.float32))
        return bodies.Bodies(features, masks, np.full(len(features), not match.is_over))


def load(scenario: str, seed: int, first_episode: int, config: dict[str, Any]) -> Football:
    """Returns the environment `football:<scenario>`. `config` holds fields of `FootballConfig`."""
    settings.refuse_unknown("football", config, FootballConfig)
    return Football(scenario, FootballConfig(**config), seed, first_episode)
