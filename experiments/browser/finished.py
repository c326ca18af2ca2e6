"""A finished game of the browser, as a review and as a file."""

import contextlib
import dataclasses
import pathlib
import tempfile
import time
from collections.abc import Callable, Generator

from mrl import arena, interfaces
from mrl.agents.analysing import analyst as analyst_lib
from mrl.agents.analysing import review
from mrl.arena import match as match_lib
from mrl.environments import native
from mrl.environments.episodes import transcript
from mrl.experiments.lib import contests

_SECONDS_AT_ONCE = 0.25  # Of work for each request, so that the page can show the progress.


class Review:
    """The review of a match, made a little at a time. Without an analyst it is only a replay.

    Args:
        match: The finished match.
        analyst: The analyst that judges the moves, or `None`.
        make_table: Makes a table on which the match is played again.

    Attributes:
        page: The review as a page that stands alone, or `None` until it is done.
    """

    def __init__(
        self,
        match: match_lib.Match,
        analyst: analyst_lib.Analyst | None,
        make_table: Callable[[], interfaces.Table],
    ):
        self._match, self._analyst, self._make_table = match, analyst, make_table
        self._steps = self._work()
        self.page: str | None = None

    def advance(self) -> dict[str, int]:
        """Works for a moment, and returns how many positions are `done`, and their `total`."""
        deadline, total = time.monotonic() + _SECONDS_AT_ONCE, len(self._match.turns) + 1
        for done in self._steps:
            if time.monotonic() > deadline:
                return {"done": done, "total": total}
        if self.page is None:  # An error ended the previous attempt.
            self._steps = self._work()
        return {"done": total * bool(self.page), "total": total}

    def close(self) -> None:
        """Abandons the work."""
        self._steps.close()

    def _work(self) -> Generator[int, None, None]:
        match, grades = self._match, None
        with contextlib.closing(self._make_table()) as table:
            if self._analyst:
                reviewer = review.Reviewer(self._analyst)
                yield from reviewer.run(match.positions(table))
                grades = reviewer.page()
            steps = transcript.steps_of(match.positions(table))
        self.page = transcript.page_of(table.seating.name, _names(match), steps).html(grades)


def _names(match: match_lib.Match) -> list[str]:
    return [fighter.name for fighter in match.fighters]


def record(match: match_lib.Match, game: interfaces.Game) -> bytes:
    """Returns a finished match of a native game as a transcript or an episode file."""
    kept = arena.Kept(0, match.seed, [], [turn.joint for turn in match.turns], match.statuses())
    episode = contests.replay_game(native.GameTable(game), kept)
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "game.json")
        dataclasses.replace(episode, names=_names(match)).save(path)
        return path.read_bytes()
