"""An episode as one offline page."""

import abc
import html
import pathlib
from typing import Any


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
