"""An episode of any of Kaggle's games, which needs no native rules."""

import copy
import dataclasses
import json
import pathlib
from typing import Any

from mrl.base import errors
from mrl.environments.adapters.kaggle import engines
from mrl.environments.episodes import viewer
from mrl.runs import files

_FIRST = "name", "title", "schema_version", "configuration"  # By these mrl knows its own files.
_NOT_STARTED = "Game state uninitialized."  # What OpenSpiel's renderer says without a live game.
_STAND_IN = "\ue000"  # For `<`, until Kaggle has put the episode into a script.


def seen_in(step: list[Any], seat: int, schema: dict[str, Any]) -> dict[str, Any]:
    """Returns what a seat's agent is shown of a step, given the schema of each field."""

    def merged(first: Any, own: Any, fields: dict[str, Any]) -> Any:
        own = dict(own)
        for key, field in fields.items():
            field = field if isinstance(field, dict) else {}
            if field.get("hidden"):
                own.pop(key, None)
            elif field.get("shared") and key in first:
                own[key] = first[key]
            elif "properties" in field and isinstance(own.get(key), dict):
                own[key] = merged(first.get(key, {}), own[key], field["properties"])
        return own

    return merged(step[0]["observation"], step[seat]["observation"], schema)


def _text(content: Any) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else repr(value)

    return json.dumps(content, separators=(",", ":"), default=plain, skipkeys=True)


def _observed(step: list[Any]) -> str:
    """Returns the seats' observations. OpenSpiel's games have theirs as text."""
    seen = [x["observation"].get("observationString") or _text(x["observation"]) for x in step]
    if len(set(seen)) == 1:
        return str(seen[0])
    return "\n".join(f"seat {seat}:\n{text}" for seat, text in enumerate(seen))


def text_of(engine: Any) -> str:
    """Returns an engine's position as the game's own text, or else as what its seats observe."""
    try:
        text = engine.render(mode="ansi")
    except Exception:  # Several of Kaggle's renderers need a game in progress.
        text = None
    return str(text) if text and text != _NOT_STARTED else _observed(engine.state)


@dataclasses.dataclass(frozen=True, repr=False)
class Replay(viewer.Viewable):
    """`content` is the JSON that Kaggle writes, and `names` has each seat's team."""

    content: dict[str, Any]
    names: list[str]

    @classmethod
    def of(cls, engine: Any) -> "Replay":
        content = json.loads(_text(engine.toJSON() | {"id": ""}))
        return cls(content, [f"seat {seat}" for seat in range(len(engine.state))])

    @classmethod
    def read(cls, path: files.PathLike, content: dict[str, Any]) -> "Replay":
        """Takes the JSON values of a file."""
        try:
            seats = len(content["steps"][0])
            for step in content["steps"]:
                if len(step) != seats or not all(
                    isinstance(x["observation"], dict)
                    and isinstance(x["status"], str)
                    and isinstance(x["reward"], int | float | None)
                    for x in step
                ):
                    raise ValueError("a step does not have every seat's state")
            teams = [*map(str, (content.get("info") or {}).get("TeamNames") or [])][:seats]
            content["configuration"] = dict(content.get("configuration") or {})
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            cause = errors.summary(error)
            raise errors.UsageError(f"{path} is not a Kaggle episode ({cause})") from None
        return cls(content, teams + [f"seat {seat}" for seat in range(len(teams), seats)])

    @property
    def name(self) -> str:
        return str(self.content["name"])

    @property
    def steps(self) -> list[Any]:
        return self.content["steps"]

    @property
    def configuration(self) -> dict[str, Any]:
        return self.content["configuration"]

    @property
    def rewards(self) -> list[Any]:
        return [agent["reward"] for agent in self.steps[-1]]

    def observation(self, number: int, seat: int) -> dict[str, Any]:
        """Returns what a seat's agent was shown at a step."""
        if not isinstance(self.content.get("specification"), dict):
            self.content["specification"] = engines.sample(self.name).specification
        return seen_in(self.steps[number], seat, self.content["specification"]["observation"])

    def save(self, path: files.PathLike) -> None:
        files.write_text(path, _text(dict.fromkeys(_FIRST) | self._named()))

    def render(self, number: int) -> str:
        """Returns a step as the game's own text, or else as what its seats observed."""
        engine = self._engine(self.content)
        steps, texts = engine.steps, []
        for each in number % len(steps), 0, len(steps) - 1:
            engine.steps, engine.state = steps[: each + 1], steps[each]
            texts.append(text_of(engine))
        # Some renderers draw the live game that their engine holds, and ignore a recorded step.
        return texts[0] if len(set(texts)) > 1 else _observed(self.steps[number])

    def html(self) -> str:
        """Returns Kaggle's own viewer. It puts the episode into a script without escaping it."""
        content = json.loads(_text(self._named()).replace("<", _STAND_IN))
        try:
            page = self._engine(content).render(mode="html")
        except errors.Error:
            raise
        except Exception:  # Not every game has one.
            return self._as_text()
        return page.replace(json.dumps(_STAND_IN)[1:-1], r"\u003c")

    def _as_text(self) -> str:
        frames = [
            {
                "rewards": [agent["reward"] for agent in step],
                "statuses": [agent["status"] for agent in step],
                "actions": [""] * len(step),
                "text": "\n".join(_text(agent.get("action"))[:500] for agent in step),
            }
            for step in self.steps
        ]
        picture = pathlib.Path(viewer.__file__).with_name("transcript.js")
        return viewer.fill(self.name, picture, self.names, {}, frames)

    def _named(self) -> dict[str, Any]:
        return self.content | {"info": (self.content.get("info") or {}) | {"TeamNames": self.names}}

    def _engine(self, content: dict[str, Any]) -> Any:
        engine, structify = copy.copy(engines.sample(self.name)), engines.library().utils.structify
        engine.configuration = structify({**engine.configuration, **content["configuration"]})
        engine.steps, engine.logs, engine.info = (
            structify(content["steps"]),
            [],
            content.get("info"),
        )
        engine.state = engine.steps[-1]
        return engine
