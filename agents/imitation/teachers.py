"""Demonstrations from a fighter, in its own games and in the learner's (Ross et al. 2011)."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import dm_env
import numpy as np

from mrl import interfaces
from mrl.agents.imitation import converters
from mrl.base import errors, protocols, seeding
from mrl.fighters import players, policies
from mrl.interfaces import fighter as fighter_lib
from mrl.interfaces import moves
from mrl.runs import limits, scores

_MOST_GAMES = 200  # In a request.
_LESSONS_A_REQUEST, _LESSONS_HELD_OUT = 2048, 10_000


class Request(NamedTuple):
    learner: (
        interfaces.Fighter | None
    )  # If it is to play, while the teacher only says what it would.
    demonstrations: int
    seed: int


def actor_of(fighter: interfaces.Fighter, environment: dm_env.Environment, seed: int) -> Any:
    own = policies.actor(fighter, environment, seed)
    return own or players.as_actor(fighter, environment, seed)


@dataclasses.dataclass(frozen=True)
class Demonstrator:
    """A worker."""

    make_environment: Callable[..., dm_env.Environment]
    teacher: interfaces.Fighter
    converter: converters.Converter

    def __call__(self, request: Request) -> converters.Material:
        parts, episodes, steps, count = [], [], 0, 0
        with self.make_environment(seed=request.seed) as source:
            environment, seed = limits.Limited(source), seeding.derive(request.seed, "actor")
            teacher = players.as_actor(self.teacher, environment, seed)
            learner = request.learner and actor_of(request.learner, environment, seed)
            for game in range(_MOST_GAMES):
                if shown := _play(environment, teacher, learner):
                    parts.append(self.converter(shown))
                    total = np.sum(shown.rewards, 0, np.float64)
                    episodes.append(scores.judge({"episode_return": total}, environment))
                    steps, count = steps + len(shown.labels), count + len(parts[-1]["rows"])
                if count >= request.demonstrations or (game >= 10 and not parts):
                    break
        return converters.Material(converters.joined(parts), episodes, steps, {})


def _play(environment: Any, teacher: Any, learner: Any) -> converters.Demonstration | None:
    """Returns `None` for a game that the teacher forfeits, or that is over before its move."""
    seating, table = interfaces.Seating.of(environment), fighter_lib.table_of(environment)
    game: Any = seating.game if protocols.offers(table, protocols.HasStates) else None
    timestep, labels, played, states = environment.reset(), [], [], []
    timesteps, is_sound = [timestep], not table or bool(table.acting())
    teacher.observe_first(timestep)
    while not timestep.last():
        states += [table.states.copy()] if game else []
        label = action = teacher.select_action(timestep.observation)
        if isinstance(label, moves.Sent):
            label = seating.encoder.encode(label.action, environment.view(0).kaggle(0))
        is_sound &= label is not None and not (game and np.min(label) < 0)
        action = learner.select_action(timestep.observation) if learner else action
        labels.append(label)
        played.append(action if learner else label)
        timesteps.append(timestep := environment.step(action))
        teacher.observe(action, timestep)
    seat = getattr(environment, "seat", 0) if table else 0  # A team has all of them.
    if not is_sound or (table and table.forfeits()[seat]):
        return None
    whole = np.concatenate([*states, table.states], dtype=game.dtype) if game else None
    seen, paid = [each.observation for each in timesteps], timesteps[1:]
    rewards, discounts = [x.reward for x in paid], [x.discount for x in paid]
    return converters.Demonstration(seating, seat, seen, whole, labels, played, rewards, discounts)


class Teacher:
    """`dagger` is the share of the batches that the learner plays.

    Attributes:
        held_out: demonstrations from some of the teacher's games, which are never trained on.
    """

    def __init__(self, demonstrator: Demonstrator, dagger: float, seed: int):
        self.worker, self._dagger = demonstrator, dagger
        material = demonstrator(Request(None, _LESSONS_HELD_OUT, seed))
        self.held_out, self._episodes = material.demonstrations, len(material.episodes)
        if not self.held_out:
            raise errors.UsageError(f"the teacher {demonstrator.teacher.name} forfeits its games")

    def request(self, seed: int, learner: interfaces.Fighter) -> Request:
        is_learners = np.random.default_rng(seed).random() < self._dagger
        return Request(learner if is_learners else None, _LESSONS_A_REQUEST, seed)

    def take(self, material: converters.Material) -> None:
        self._episodes += len(material.episodes)

    def facts(self) -> dict[str, Any]:
        return {"episodes": self._episodes, "skipped": {}, "unread": 0}
