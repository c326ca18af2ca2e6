"""An episode as one offline page."""

import abc
import html
import inspect
import json
import pathlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mrl.environments.episodes import episode as episode_lib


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


class Viewable(abc.ABC):
    @abc.abstractmethod
    def html(self) -> str:
        """Returns a page that plays the episode, and needs nothing else."""

    def _repr_html_(self) -> str:
        """Shows that page in a notebook."""
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 640px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html())}"></iframe>'


def fill(
    title: str, picture: pathlib.Path, names: list[str], configuration: Any, frames: list[Any]
) -> str:
    """Returns the page of some frames, which the script `picture` draws."""
    from mrl.reports import pages

    game = {"names": names, "configuration": configuration, "frames": frames}
    return pages.render("replay.html", title=title, game=game, picture=picture.read_text("utf-8"))


def page(episode: "episode_lib.Episode") -> str:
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
    return fill(game.title, picture, episode.names, game.kaggle_configuration(), frames)
