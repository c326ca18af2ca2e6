"""Grades each move of a game by how much of its seat's expected return it gave away."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.agents.analysing import analyst as analyst_lib
from mrl.agents.analysing import lines
from mrl.arena import match
from mrl.base import seeding
from mrl.environments.episodes import scenes
from mrl.interfaces import moves as moves_lib
from mrl.interfaces import notation
from mrl.rules import survey

#: The least loss that gets each mark, as a share of the `Scale`'s unit.
MARKS = {"blunder": 0.8, "mistake": 0.3}
#: In a combinatorial game, a position that looks undecided is searched again, this many times more.
EFFORT = 16
_DECISIVE = 0.5  # This share of the value of the slowest win counts as a won position.
_MIN_WIN_VALUE = 0.2  # A game that may be very long does not usually last so long.


class Scale(NamedTuple):
    """The usual size of a game's returns: `centre` is an even game, and ± `unit` a decided one."""

    centre: float
    unit: float

    @classmethod
    def of(cls, seating: interfaces.Seating) -> "Scale | None":
        """Returns a native game's scale: 0 ± 1 if it is known, or else as in random play."""
        if (game := seating.game) is None or game.action_shape:
            return None
        if game.combinatorial or game.plays_for_rank:
            return cls(0.0, 1.0)
        return cls(survey.of(game).mean, survey.of(game).deviation)


class Grade(NamedTuple):
    """The verdict on one move of a game.

    Attributes:
        step: The number of the position at which the move was played. The start is 0.
        seat: The seat that played it.
        played: The action that was played.
        best: The action that the reviewing fighter finds best.
        loss: The value of `best` minus that of `played`, which is never negative. It is `None` if
            the fighter has no values of moves, or the move was illegal.
        mark: `mistake` or `blunder` for a large loss, `illegal`, or `None`.
        played_name: The name of `played`.
        best_name: The name of `best`.
        value: The seat's expected return from the position onwards. In a combinatorial game all
            values are expected results, from -1 to 1, without a discount.
        played_value: Its expected return after the move that it played.
        proven: The position's result for the seat, if that is proven.
        played_proven: The result after the move that it played, if that is proven.
        line: The main line that begins with `best`.
        line_names: The names of the actions in `line`.
    """

    step: int
    seat: int
    played: Any
    best: Any
    loss: float | None
    mark: str | None
    played_name: str
    best_name: str
    value: float | None
    played_value: float | None
    proven: str | None
    played_proven: str | None
    line: Sequence[Any]
    line_names: Sequence[str]


def expected_score(views: interfaces.Views, value: float | None) -> float | None:
    """Returns a seat's expected final score, or payoff for its rank, given its value from here."""
    game = views.seating.game
    if value is None or (game and game.plays_for_rank):
        return value
    return value + float(views.scores[0])


def _as_results(found: interfaces.Analysis, views: interfaces.Views) -> interfaces.Analysis:
    """Converts the values in a combinatorial game to its result under best play, from -1 to 1.

    A discounted value says how soon a game is won, and a review must not mark a slower win.
    """
    game: Any = views.seating.game
    slowest = found.discount ** (game.max_moves - 1 - int(views.states["step"][0]))
    decisive = _DECISIVE * max(slowest, _MIN_WIN_VALUE)

    def result(value: float | None) -> float | None:
        return value and min(max(value / decisive, -1.0), 1.0)

    moves = [move._replace(value=result(move.value)) for move in found.moves]
    return found._replace(value=result(found.value), moves=moves)


def _is_undecided(found: interfaces.Analysis, examine: list[int]) -> bool:
    """Returns whether a deeper search might change the grade of the move in `examine`."""
    compared = [found.moves[0], *(move for move in found.moves if move.action in examine)]
    return any(x.value is not None and abs(x.value) < 1 and not x.proven for x in compared)


class Reviewer:
    """Reviews one game. Each move is judged from the `Views` of the seat that played it.

    Args:
        analyst: The analyst of the fighter that judges.
        seed: The seed of its searches.
        effort: The factor on the second search of an undecided position in a combinatorial game.

    Attributes:
        grades: The grades so far.
    """

    def __init__(self, analyst: analyst_lib.Analyst, seed: int = 0, effort: float = EFFORT):
        self._analyst, self._seed, self._effort = analyst, seed, effort
        self._scale = Scale.of(analyst.seating)
        self.grades: list[Grade] = []
        self._for_page: list[dict[str, Any]] = []
        self._results: dict[int, tuple[int, float]] = {}  # When each seat ended, and how.
        self._is_oracle = False

    def run(self, positions: match.Positions) -> Iterator[int]:
        """Grades the game's moves, and yields the number of each position after it is done."""
        with self._analyst:
            for step, (table, actions) in enumerate(positions):
                for seat, action in actions.items():
                    views = table.view(seat, seeding.derive(self._seed, seat))
                    self.grades.append(self._grade(step, views, action))
                    self._for_page.append(_drawing(table, views, self.grades[-1]))
                    self._analyst.follow(views, action)
                for seat, result in _results(table).items():
                    self._results.setdefault(seat, (step, result))
                yield step

    def page(self) -> dict[str, Any]:
        """Returns what the replay page needs to show this review."""
        game = self._analyst.seating.game
        return {
            "fighter": self._analyst.fighter.name + " (oracle)" * self._is_oracle,
            "is_zero_sum": bool(game and game.combinatorial),
            "scale": self._scale,
            "results": self._results,
            "grades": [
                {**grade._asdict(), **more, "played": None, "best": None, "line": None}
                for grade, more in zip(self.grades, self._for_page)
            ],
        }

    def _analyse(self, views: interfaces.Views, examine: list[int]) -> interfaces.Analysis:
        found, game = self._analyst.analyse(views, examine, needs_values=True), views.seating.game
        self._is_oracle |= found.oracle
        if not (game and game.combinatorial):
            return found
        if self._effort > 1 and _is_undecided(_as_results(found, views), examine):
            found = self._analyst.analyse(views, examine, needs_values=True, effort=self._effort)
        return _as_results(found, views)

    def _grade(self, step: int, views: interfaces.Views, action: Any) -> Grade:
        moves = notation.of(views)
        is_legal = moves.is_legal(action)
        examine = [int(action)] if is_legal and isinstance(moves, notation.Listed) else []
        found = self._analyse(views, examine)
        played = next((x for x in found.moves if x.action in examine), None)
        best, loss = found.moves[0], None
        if played and played.value is not None:
            if best.visits is None:  # Values that no search gave are all equally reliable.
                best = max(found.moves, key=lambda x: -np.inf if x.value is None else x.value)
            if best.value is None or played.value > best.value:
                best = played
            loss = (best.value or 0) - played.value
        unit = self._scale.unit if self._scale else abs(found.value or 0)
        marks = (mark for mark, least in MARKS.items() if loss and loss >= least * unit)
        return Grade(
            step=step,
            seat=found.seat,
            played=moves_lib.plain(action),
            best=best.action,
            loss=loss,
            mark=next(marks, None) if is_legal else "illegal",
            played_name=played.name if played else moves.name(action),
            best_name=best.name,
            value=found.value if loss is None else best.value,
            played_value=played.value if played else None,
            proven=found.proven,
            played_proven=played.proven if played else None,
            line=best.line,
            line_names=best.line_names,
        )


def _results(table: interfaces.Table) -> dict[int, float]:
    """Returns the score, or the payoff for its rank, of each seat that has finished."""
    game, states = table.seating.game, getattr(table, "states", None)
    worths = table.scores() if game is None or states is None else game.worths(states)[0]
    seats = range(table.num_seats)
    return {x: float(worths[x]) for x in seats if table.has_left(x) or not table.acting()}


def _drawing(table: interfaces.Table, views: interfaces.Views, grade: Grade) -> dict[str, Any]:
    """Returns a grade's point in the graph, the scenes of its line, and its moves' cells."""
    shown = table.view(0, 0) if views.is_public(0) else views
    cells: dict[str, list[tuple[int, int]]] = {}
    if grade.mark and grade.loss and (grid := shown.grid(0)):
        places = list(np.ndindex(len(grid.cells), len(grid.cells[0])))
        for kind, action in ("played", grade.played), ("best", grade.best):
            cells[kind] = [(y, x) for y, x in places if action in grid.cells[y][x].actions]
    later = lines.positions(views, grade.line, seat=0) if grade.loss else ()
    expected = expected_score(views, grade.value)
    return {"expected": expected, "scenes": list(map(scenes.of, later)), "cells": cells}
