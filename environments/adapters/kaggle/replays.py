"""Reads, writes and displays an episode of any of Kaggle's games, without native rules."""

import base64
import copy
import dataclasses
import functools
import gzip
import hashlib
import json
import string
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mrl.base import errors
from mrl.environments.adapters.kaggle import engines
from mrl.environments.episodes import viewer
from mrl.runs import files

# These keys are written first, which is how mrl recognises the files that it wrote.
_LEADING_KEYS = "name", "title", "schema_version", "configuration"
_NOT_STARTED = "Game state uninitialized."  # What OpenSpiel's renderer says without a live game.
_PLACEHOLDER = "\ue000"  # Replaces `<` while Kaggle embeds the episode in a script.
# The episode is evaluated and not parsed, because Python's JSON may hold NaN and Infinity.
_LINKED_PAGE = string.Template("""<!doctype html>
<meta charset="utf-8">
<script src="$script"></script>
<script>
addEventListener("load", async () => {
  if (!window.kaggleViewer) {
    document.body.textContent = "This page needs the file $script in the same folder.";
    return;
  }
  const packed = Uint8Array.from(atob("$episode"), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const environment = Function("return " + await new Response(stream).text())();
  window.kaggle = {environment, logs: [], mode: "html", step: 0, playing: true, controls: true};
  document.open();
  document.write(window.kaggleViewer);
  document.close();
});
</script>
""")


class LinkedPage(NamedTuple):
    """An episode's page without the viewer, which it loads from the file `script_name`."""

    html: str
    script_name: str
    viewer: str

    def script(self) -> bytes:
        """Returns the content of the file `script_name`."""
        return f"window.kaggleViewer = {json.dumps(self.viewer)};\n".encode()


def seen_in(step: list[Any], seat: int, schema: dict[str, Any]) -> dict[str, Any]:
    """Returns the observation that a seat's agent receives at a step.

    Args:
        step: The state of every seat. Shared fields are stored only in the first seat's.
        seat: The index of the seat.
        schema: The specification of each observation field, which marks it `shared` or `hidden`.
    """

    return _merged(step[0]["observation"], step[seat]["observation"], schema)


def _merged(first: dict, own: dict, fields: dict[str, Any]) -> dict[str, Any]:
    own = dict(own)
    for key, field in fields.items():
        if not isinstance(field, dict):
            continue
        if field.get("hidden"):
            own.pop(key, None)
        elif field.get("shared") and key in first:
            own[key] = first[key]
        elif "properties" in field and isinstance(own.get(key), dict):
            own[key] = _merged(first.get(key, {}), own[key], field["properties"])
    return own


def _to_json(content: Any) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else repr(value)

    return json.dumps(content, separators=(",", ":"), default=plain, skipkeys=True)


def content_of(engine: Any, steps: Iterable[Any]) -> dict[str, Any]:
    """Returns Kaggle's episode JSON, as plain values.

    Args:
        engine: The engine, which is read after the last of `steps`.
        steps: The state of every seat at each step. Each is copied before the next is taken.
    """
    copies = [json.loads(_to_json(step)) for step in steps]
    ended = copy.copy(engine)
    ended.steps = [engine.state]  # `toJSON` would make a slow deep copy of every step.
    return json.loads(_to_json(ended.toJSON() | {"id": ""})) | {"steps": copies}


def _observations_text(step: list[Any]) -> str:
    """Returns the seats' observations as text: OpenSpiel's observation string, or else JSON."""
    texts = [x["observation"].get("observationString") or _to_json(x["observation"]) for x in step]
    if len(set(texts)) == 1:
        return str(texts[0])
    return "\n".join(f"seat {seat}:\n{text}" for seat, text in enumerate(texts))


def text_of(engine: Any) -> str:
    """Returns an engine's position as the game's own text, or else as what its seats observe."""
    try:
        text = engine.render(mode="ansi")
    except Exception:  # Several of Kaggle's renderers need a game in progress.
        text = None
    return str(text) if text and text != _NOT_STARTED else _observations_text(engine.state)


@dataclasses.dataclass(frozen=True, repr=False)
class Replay(viewer.Viewable):
    """An episode of any of Kaggle's games, kept as Kaggle's JSON.

    Attributes:
        source: Returns the episode's JSON. It is called only once that is needed.
        names: The name of the team in each seat.
    """

    source: Callable[[], dict[str, Any]]
    names: list[str]

    @classmethod
    def read(cls, path: files.PathLike, content: dict[str, Any]) -> "Replay":
        """Builds a replay from a file's parsed JSON. `path` is used only in error messages."""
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
            teams = list((content.get("info") or {}).get("TeamNames") or [])
            content["configuration"] = dict(content.get("configuration") or {})
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            cause = errors.summary(error)
            raise errors.UsageError(f"{path} is not a Kaggle episode ({cause})") from None
        return cls(functools.partial(dict, content), viewer.seat_names(seats, teams))

    @functools.cached_property
    def content(self) -> dict[str, Any]:
        """The parsed JSON of the episode file."""
        return self.source()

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
        """Returns the observation that a seat's agent received at step `number`."""
        if not isinstance(self.content.get("specification"), dict):
            self.content["specification"] = engines.sample(self.name).specification
        return seen_in(self.steps[number], seat, self.content["specification"]["observation"])

    def save(self, path: files.PathLike) -> None:
        """Writes the episode in Kaggle's JSON format."""
        files.write_text(path, _to_json(dict.fromkeys(_LEADING_KEYS) | self._content_with_names()))

    def render(self, number: int) -> str:
        """Returns a step as the game's own text, or else as what its seats observed."""
        engine = self._engine(self.content)
        steps, texts = engine.steps, []
        for each in number % len(steps), 0, len(steps) - 1:
            engine.steps, engine.state = steps[: each + 1], steps[each]
            texts.append(text_of(engine))
        # Some renderers draw the live game that their engine holds, and ignore a recorded step.
        return texts[0] if len(set(texts)) > 1 else _observations_text(self.steps[number])

    def html(self) -> str:
        """Returns the page of Kaggle's own viewer, or a text viewer if the game has none.

        Kaggle embeds the episode in a script without escaping it, so every `<` is escaped here.
        """
        content = json.loads(_to_json(self._content_for_viewer()).replace("<", _PLACEHOLDER))
        try:
            page = self._engine(content).render(mode="html")
        except errors.Error:
            raise
        except Exception:  # Not every game has a viewer.
            return self._text_viewer()
        return page.replace(json.dumps(_PLACEHOLDER)[1:-1], r"\u003c")

    def linked_html(self) -> "LinkedPage | None":
        """Returns a small page that loads Kaggle's viewer from a script in the same folder.

        A viewer may take 15 MB, which the pages of many episodes can share in this way. The result
        is `None` if the game's viewer is not a whole HTML document.
        """
        content = self._content_for_viewer()
        try:
            engine = self._engine(content | {"steps": self.steps[-1:]})
            arguments = (engine, "html")[: engine.html_renderer.__code__.co_argcount]
            document = engine.html_renderer(*arguments)
        except errors.Error:
            raise
        except Exception:  # Not every game has a viewer.
            return None
        if not isinstance(document, str) or not document.lstrip().startswith("<"):
            return None
        name = f"viewer_{hashlib.sha256(document.encode()).hexdigest()[:8]}.js"
        packed = base64.b64encode(gzip.compress(_to_json(content).encode(), 3, mtime=0)).decode()
        page = _LINKED_PAGE.substitute(script=name, episode=packed)
        return LinkedPage(page, name, document)

    def _text_viewer(self) -> str:
        frames = []
        for step in self.steps:
            text = "\n".join(_to_json(agent.get("action"))[:500] for agent in step)
            frames.append(viewer.results(step) | {"actions": [""] * len(step), "text": text})
        return viewer.Page(self.name, self.names, frames).html()

    def _content_for_viewer(self) -> dict[str, Any]:
        """Returns the episode without a `<` in any name, which some viewers insert as HTML."""
        content = self._content_with_names()
        return content | {"info": json.loads(_to_json(content["info"]).replace("<", "\u2039"))}

    def _content_with_names(self) -> dict[str, Any]:
        info = (self.content.get("info") or {}) | {"TeamNames": self.names}
        return self.content | {"info": info}

    def _engine(self, content: dict[str, Any]) -> Any:
        """Returns an engine that holds the steps of `content`, for rendering."""
        engine = copy.copy(engines.sample(self.name))
        engine.configuration = engines.structify(engine.configuration | content["configuration"])
        engine.steps, engine.logs = engines.structify(content["steps"]), []
        engine.info = content.get("info")
        engine.state = engine.steps[-1]
        return engine
