"""Renders an episode as a self-contained HTML page."""

import abc
import html
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Viewable(abc.ABC):
    """The base of recorded episodes that can be shown in a browser or a notebook."""

    @abc.abstractmethod
    def html(self) -> str:
        """Returns a self-contained HTML page that plays the episode."""

    def _repr_html_(self) -> str:
        """Embeds the page from `html` in a Jupyter notebook."""
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 640px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html())}"></iframe>'


def seat_names(count: int, teams: Sequence[object] = ()) -> list[str]:
    """Returns a label for each of `count` seats: its team's name if given, or else `seat N`."""
    return [str(teams[seat]) if seat < len(teams) else f"seat {seat}" for seat in range(count)]


def results(step: list[dict]) -> dict[str, list]:
    """Returns the `rewards` and the `statuses` of all seats at a Kaggle step."""
    return {"rewards": [x["reward"] for x in step], "statuses": [x["status"] for x in step]}


class Page(NamedTuple):
    """The content of a replay page.

    Attributes:
        title: The page's title.
        names: The label of each seat.
        frames: A dict for each step, with each seat's `rewards`, `statuses` and `actions`, and the
            position: as `scenes.of_table` gives it, or else whatever `picture` draws.
        picture: A JavaScript file that draws one frame, or `None`.
        configuration: The values that the script needs and that are the same in all frames.
    """

    title: str
    names: list[str]
    frames: list[dict]
    picture: pathlib.Path | None = None
    configuration: Mapping[str, Any] = {}

    def html(self, review: Mapping[str, Any] | None = None) -> str:
        """Returns the self-contained page, with the grades of a review if one is given."""
        from mrl.reports import pages

        game = {"names": self.names, "configuration": self.configuration, "frames": self.frames}
        script = self.picture.read_text("utf-8") if self.picture else "const picture = null;"
        return pages.render(
            "replay.html", title=self.title, game=game, picture=script, review=review
        )
