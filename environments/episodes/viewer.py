"""Renders an episode as a self-contained HTML page."""

import abc
import html
import pathlib
from collections.abc import Sequence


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


def fill(
    title: str, picture: pathlib.Path, names: list[str], configuration: dict, frames: list[dict]
) -> str:
    """Returns the viewer's HTML page, filled in with one episode.

    Args:
        title: The page's title.
        picture: The JavaScript file that draws one frame.
        names: The label of each seat.
        configuration: The values that the script needs and that are the same in all frames.
        frames: A dict for each step, with each seat's `rewards`, `statuses` and `actions`, and
            whatever the script draws.
    """
    from mrl.reports import pages

    game = {"names": names, "configuration": configuration, "frames": frames}
    return pages.render("replay.html", title=title, game=game, picture=picture.read_text("utf-8"))
