"""Analyses and reviews as lines of text."""

from collections.abc import Sequence
from typing import Any

from mrl import interfaces
from mrl.experiments import contest_text, lib

_PLIES_SHOWN, _NAME_WIDTH = 10, 40


def _value(value: float | None, proven: str | None = None, plies: int | None = None) -> str:
    if proven:
        return f"{proven} in {plies}" if plies else proven
    return "" if value is None else f"{value:+.3f}"


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _short(name: str) -> str:
    return name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 3]}..."


def _line(names: Sequence[str]) -> str:
    return ", ".join(names[:_PLIES_SHOWN]) if len(names) > 1 else ""


def _table(rows: Sequence[dict[str, Any]]) -> list[str]:
    """Formats rows of cells by heading, without the columns that are empty throughout."""
    headings = [key for key in rows[0] if any(row[key] != "" for row in rows)]
    return contest_text.columns([headings, *([str(row[key]) for key in headings] for row in rows)])


def of_analysis(found: interfaces.Analysis, most: int | None = None) -> list[str]:
    """Returns a position's value and a table of its moves, or of the `most` best ones."""
    rows = [
        {
            "move": move.name,
            "value": _value(move.value, move.proven, move.plies),
            "probability": _percent(move.probability),
            "prior": _percent(move.prior),
            "visits": "" if move.visits is None else move.visits,
            "line": _line(move.line_names),
        }
        for move in found.moves[:most]
    ]
    worth = f"a proven {found.proven}" if found.proven else _value(found.value)
    heading = f"Seat {found.seat} is to move" + f", and its value is {worth}" * bool(worth)
    return [heading + " (oracle)" * found.oracle + ".", *_table(rows)]


def of_review(grades: Sequence[lib.Grade], names: Sequence[str]) -> list[str]:
    """Returns a table of a game's moves, and a table of each seat's totals."""
    rows = [
        {
            "step": grade.step,
            "seat": grade.seat,
            "played": _short(grade.played_name),
            "best": _short(grade.best_name),
            "value": _value(grade.value, grade.proven),
            "loss": "" if grade.loss is None else f"{grade.loss:.3f}",
            "mark": grade.mark or "",
            "better line": _line(grade.line_names) if grade.mark else "",
        }
        for grade in grades
    ]
    totals = []
    for seat, name in enumerate(names):
        own = [grade for grade in grades if grade.seat == seat]
        losses = [grade.loss for grade in own if grade.loss is not None]
        counts = {"moves": len(own), "best": sum(grade.played == grade.best for grade in own)}
        if any(grade.loss is not None for grade in grades):
            counts |= {f"{x}s": sum(g.mark == x for g in own) for x in ("mistake", "blunder")}
        mean = f"{sum(losses) / len(losses):.3f}" if losses else ""
        totals.append({"seat": seat, "player": name, **counts, "mean loss": mean})
    return [*_table(rows), "", *_table(totals)] if rows else ["The game has no moves."]
