"""Collects demonstrations from a teacher, optionally with DAgger (Ross et al. 2011)."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.agents.imitation import converters
from mrl.base import errors, seeding
from mrl.environments.games import bridge
from mrl.fighters import players
from mrl.interfaces import moves
from mrl.interfaces import seating as seating_lib
from mrl.runs import limits, scores

_MAX_GAMES_PER_REQUEST = 200
_EXAMPLES_PER_REQUEST, _HELD_OUT_EXAMPLES = 2048, 10_000


class Request(NamedTuple):
    """A worker's task: to play games and collect the teacher's moves.

    Attributes:
        learner: The fighter that plays while the teacher only labels its positions, as in DAgger.
            If it is `None`, the teacher plays.
        demonstrations: The number of training examples to collect. The last game is finished.
        seed: The seed of the games.
    """

    learner: interfaces.Fighter | None
    demonstrations: int
    seed: int


def actor_of(fighter: interfaces.Fighter, environment: dm_env.Environment, seed: int) -> acme.Actor:
    """Returns the actor of the fighter's policy if it has one, or else a generic actor."""
    actor = fighter.actor(environment, seed)
    return actor or players.as_actor(fighter, environment, seed)


@dataclasses.dataclass(frozen=True)
class Demonstrator:
    """A worker that plays games and converts the teacher's moves into demonstrations.

    Attributes:
        make_environment: Makes the single-seat environment, given a `seed`.
        teacher: The fighter whose moves are the labels.
        converter: Converts one game into the student's training examples.
    """

    make_environment: Callable[..., dm_env.Environment]
    teacher: interfaces.Fighter
    converter: converters.Converter

    def __call__(self, request: Request) -> converters.WorkerResult:
        parts, episodes, steps, count = [], [], 0, 0
        with self.make_environment(seed=request.seed) as source:
            environment, seed = limits.EpisodeGuard(source), seeding.derive(request.seed, "actor")
            teacher = players.as_actor(self.teacher, environment, seed)
            learner = request.learner and actor_of(request.learner, environment, seed)
            for game in range(_MAX_GAMES_PER_REQUEST):
                if demonstration := _play(environment, teacher, learner):
                    parts.append(self.converter(demonstration))
                    total = np.sum(demonstration.rewards, 0, np.float64)
                    episodes.append(scores.score_episode({"episode_return": total}, environment))
                    steps, count = (
                        steps + len(demonstration.labels),
                        count + len(parts[-1]["observations"]),
                    )
                if count >= request.demonstrations or (game >= 10 and not parts):
                    break
        return converters.WorkerResult(converters.joined(parts), episodes, steps, {})


def _play(
    environment: dm_env.Environment, teacher: acme.Actor, learner: acme.Actor | None
) -> converters.SeatTrajectory | None:
    """Plays one game. The teacher labels each position, and also moves if there is no learner.

    Returns `None` if the teacher forfeits, or if the game ends before the seat's first move.
    """
    seating, table = interfaces.Seating.of(environment), seating_lib.table_of(environment)
    game: Any = seating.game if hasattr(table, "states") else None
    timestep, labels, played, states = environment.reset(), [], [], []
    timesteps, is_usable = [timestep], not table or bool(table.acting())
    teacher.observe_first(timestep)
    while not timestep.last():
        states += [table.states.copy()] if game else []
        label = action = teacher.select_action(timestep.observation)
        if not isinstance(label, moves.EngineAction):
            is_usable &= label is not None and not (game and np.min(label) < 0)
        elif game:
            label = bridge.Bridge(game).label(table.states[0], environment.seat, label.action)
        else:
            label = seating.encoder.encode(label.action, environment.view(0).kaggle(0))
        action = learner.select_action(timestep.observation) if learner else action
        labels.append(label)
        played.append(action if learner else label)
        timesteps.append(timestep := environment.step(action))
        teacher.observe(action, timestep)
    seat = getattr(environment, "seat", 0) if table else 0  # A team holds every seat.
    if not is_usable or (table and table.forfeits()[seat]):
        return None
    visited = np.concatenate([*states, table.states], dtype=game.dtype) if game else None
    seen, later = [each.observation for each in timesteps], timesteps[1:]
    outcomes = [x.reward for x in later], [x.discount for x in later]
    return converters.SeatTrajectory(seating, seat, seen, visited, labels, played, *outcomes)


class Teacher:
    """A source of demonstrations that asks a fighter for its moves.

    Attributes:
        worker: The `Demonstrator` that serves this source's requests.
        held_out: The demonstrations of some of the teacher's games, which are never trained on.
    """

    def __init__(self, demonstrator: Demonstrator, dagger: float, seed: int):
        """Plays the held-out games.

        Args:
            demonstrator: Plays the games.
            dagger: The share of requests in which the learner plays and the teacher only labels.
            seed: The seed of the held-out games.
        """
        self.worker, self._dagger = demonstrator, dagger
        material = demonstrator(Request(None, _HELD_OUT_EXAMPLES, seed))
        self.held_out, self._episodes = material.demonstrations, len(material.episodes)
        if not self.held_out:
            raise errors.UsageError(f"the teacher {demonstrator.teacher.name} forfeits its games")

    def request(self, seed: int, learner: interfaces.Fighter) -> Request:
        """Returns the next task, in which `learner` plays with probability `dagger`."""
        learner_plays = np.random.default_rng(seed).random() < self._dagger
        return Request(learner if learner_plays else None, _EXAMPLES_PER_REQUEST, seed)

    def take(self, material: converters.WorkerResult) -> None:
        """Counts the games of a finished request."""
        self._episodes += len(material.episodes)

    def facts(self) -> dict[str, Any]:
        """Returns the number of games played, with the same keys as `Folder.facts`."""
        return {"episodes": self._episodes, "skipped": {}, "unread": 0}
