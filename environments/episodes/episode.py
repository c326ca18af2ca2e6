"""One recorded game."""

import contextlib
import dataclasses
import inspect
import json
import pathlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors
from mrl.environments import games
from mrl.environments.episodes import reading, viewer
from mrl.environments.games import kaggle_game
from mrl.runs import files

SCHEMA_VERSION = 1  # Kaggle's.


class Position(NamedTuple):
    """A step as the native rules see it."""

    states: np.ndarray  # [1]
    differences: list[str]  # Where the record is not what the rules made of the step before.


@dataclasses.dataclass(frozen=True, repr=False)
class Episode(viewer.Viewable):
    """A game in Kaggle's format.

    Attributes:
        game: its rules.
        configuration, steps: what Kaggle's `make(name, configuration, steps=steps)` takes.
        names: each seat's team.
    """

    game: kaggle_game.KaggleGame
    configuration: dict[str, Any]
    steps: list[list[dict[str, Any]]]
    names: list[str]

    @classmethod
    def of(cls, game: kaggle_game.KaggleGame, moves: Sequence[tuple[Any, Any]]) -> "Episode":
        """Takes (joint action, state after it) pairs. The first has no action."""
        steps, before = [], moves[0][1]
        for joint, state in moves:
            step, acted = game.to_kaggle(state), game.acting(game.copy(before))[0]
            for seat, agent in enumerate(step):
                if joint is None or not acted[seat]:  # Kaggle fills in its default action.
                    idle = np.zeros(game.action_shape, np.int64)[()]
                    agent["action"] = game.action_to_kaggle(before, seat, idle)
                else:
                    agent["action"] = game.recorded_action(before, seat, joint[seat])
            steps.append(step)
            before = state
        names = [f"seat {seat}" for seat in range(game.num_seats)]
        return cls(game, game.kaggle_configuration(before), steps, names)

    @classmethod
    def load(cls, path: files.PathLike) -> "Episode":
        """Reads an episode file of one of the native games."""
        return cls.read(path, reading.read_json(path))

    @classmethod
    def read(cls, path: files.PathLike, content: Any) -> "Episode":
        """`load`, for what is already parsed."""
        if not isinstance(content, dict) or not {"name", "steps"} <= content.keys():
            raise errors.UsageError(f"{path} is not a Kaggle episode: it lacks a name or steps")
        name, version = str(content["name"]), content.get("schema_version", SCHEMA_VERSION)
        if name not in games.KAGGLE_GAMES:
            known = ", ".join(games.KAGGLE_GAMES)
            raise errors.UsageError(f"{path} is an episode of {name[:40]!r}; mrl has {known}")
        if version != SCHEMA_VERSION:
            raise errors.UsageError(f"{path} has schema version {version!r}, not {SCHEMA_VERSION}")
        with _explained(f"{path} is not an episode of {name}"):
            kind, steps = games.GAMES[name], content["steps"]
            if not isinstance(steps, list) or not steps:
                raise errors.UsageError("it has no steps")
            configuration = dict(content.get("configuration") or {})
            game = kind(kind.Config.pick({**configuration, "players": len(steps[0])}))
            names = (content.get("info") or {}).get("TeamNames") or []
            names = [
                str(names[n]) if n < len(names) else f"seat {n}" for n in range(game.num_seats)
            ]
        for number, step in enumerate(steps):
            with _explained(f"step {number} of {path} is not one of {name}"):
                game.check_step(step)
        episode = cls(game, {**game.kaggle_configuration(), **configuration}, steps, names)
        with _explained(f"step 0 of {path} is not one of {name}"):
            episode.state(0)
        return episode

    @property
    def rewards(self) -> list[Any]:
        """Each seat's last reward; `None` for an offender."""
        return [agent["reward"] for agent in self.steps[-1]]

    def save(self, path: files.PathLike) -> None:
        """Writes it as the JSON that Kaggle does."""
        content = {
            "name": self.game.name,
            "title": self.game.title,
            "schema_version": SCHEMA_VERSION,
            "configuration": self.configuration,
            "info": {"TeamNames": self.names},
            "rewards": self.rewards,
            "statuses": [agent["status"] for agent in self.steps[-1]],
            "steps": self.steps,
        }
        files.write_text(path, json.dumps(content, separators=(",", ":")))

    def html(self) -> str:
        return _page(self)

    def __repr__(self) -> str:
        return f"<Episode of {self.game.name}: {len(self.steps)} steps, rewards {self.rewards}>"

    def state(self, number: int) -> np.ndarray:
        """Returns the state, [1], that one step records."""
        return self.game.from_kaggle(self.steps[number])

    def observation(self, number: int, seat: int) -> dict[str, Any]:
        """Returns what a seat's agent was shown at a step."""
        return self.game.seen_in(self.steps[number], seat)

    def positions(self) -> Iterator[Position]:
        """Plays the game again under the native rules, with the recorded actions and chance.

        After a mismatch it goes on from the record, so that one fault is counted once.
        """
        states = self.state(0)
        yield Position(self.game.copy(states), [])
        for number in range(1, len(self.steps)):
            with _explained(f"step {number} is not one of {self.game.name}"):
                differences = self.game.follow(states, self.steps[number])
            if differences:
                # The record may be no position at all.
                with contextlib.suppress(errors.UsageError):
                    states = self.state(number)
            yield Position(self.game.copy(states), differences)

    def mismatches(self) -> dict[int, list[str]]:
        """Returns the steps that the native rules do not reproduce, with what differs."""
        return {n: found for n, (_, found) in enumerate(self.positions()) if found}


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except kaggle_game.MALFORMED as error:
        cause = error if isinstance(error, errors.Error) else errors.summary(error)
        raise errors.UsageError(f"{what}: {cause}") from None


def _rounded(value: Any) -> Any:
    """Pictures need few digits, and they make up most of a page."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value) if isinstance(value, float) else value


def _action_text(action: Any) -> str:
    if isinstance(action, dict):
        return f"{len(action)} order{'s' * (len(action) != 1)}"
    return (action if isinstance(action, str) else json.dumps(action))[:20]


def _page(episode: Episode) -> str:
    """Returns the HTML. The script that draws a game lies beside its rules."""
    game, frames, acted = episode.game, [], [False] * episode.game.num_seats
    for step, (states, _) in zip(episode.steps, episode.positions()):
        frames.append(
            {
                **_rounded(game.to_kaggle(states[0])[0]["observation"]),
                "rewards": [agent["reward"] for agent in step],
                "statuses": [agent["status"] for agent in step],
                "actions": [_action_text(a.get("action")) * did for a, did in zip(step, acted)],
            }
        )
        acted = [agent["status"] == "ACTIVE" for agent in step]
    source = pathlib.Path(inspect.getfile(type(game)))
    picture = (
        source.with_name("picture.js") if source.stem == "__init__" else source.with_suffix(".js")
    )
    return viewer.fill(game.title, picture, episode.names, game.kaggle_configuration(), frames)
