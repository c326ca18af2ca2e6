"""Charts as SVG, and for papers as PDF."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import figure, patches, style, ticker

_MAX_POINTS = 400
_LINE, _LINES = 64, 3  # The characters in a line of a label, and its lines.
_COLOURS = 10
_DASHES = "-", "--", ":", "-."  # They tell curves apart once the colours have run out.


class Curve(NamedTuple):
    label: str
    x: np.ndarray
    y: np.ndarray
    colour: int  # Its place in the palette.
    spread: np.ndarray | None = None  # Drawn as a band of y ± spread.
    dots: bool = False  # For a few measurements, rather than a running mean.
    faint: bool = False  # For one of many, which the legend leaves out.
    band: tuple[np.ndarray, np.ndarray] | None = None  # Its lower and upper edge.


class Series(NamedTuple):
    """One agent's scores from 0 to 1."""

    label: str
    values: Sequence[float]  # NaN where there is none.
    partial: Sequence[bool]


class Chart(str):
    """The text of an SVG, which can be drawn again as a PDF."""

    pdf: Callable[[], bytes]
    shows = ""  # The name of its quantity.


def _drawn(
    draw: Callable[[Any], Any], size: tuple[float, float], shows: str = "", **options: Any
) -> Chart:
    """Returns what a function draws on a pair of axes."""
    settings = {"svg.hashsalt": "mrl", "svg.fonttype": "none", "text.parse_math": False}

    def saved(kind: str, *unsigned: str) -> bytes:
        with style.context(["default", settings, {"pdf.fonttype": 42}]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # A browser has other fonts.
            drawing, file = figure.Figure(figsize=size, layout="constrained"), io.BytesIO()
            draw(drawing.add_subplot(**options))
            drawing.savefig(file, format=kind, metadata=dict.fromkeys(unsigned))
        return file.getvalue()

    text = saved("svg", "Date", "Creator", "Format", "Type").decode()
    chart = Chart(text[text.index("<svg") :])
    chart.pdf, chart.shows = lambda: saved("pdf", "CreationDate"), shows
    return chart


def _drawable(label: str, width: int = _LINE) -> str:
    """Breaks a long label into lines, and leaves out the middle of one that is longer still.

    A folder's name may also hold bytes that are no text, and that no font can draw.
    """
    text, half = label.encode(errors="backslashreplace").decode(), width * (_LINES - 1) // 2
    text = text if len(text) <= 2 * half + 1 else f"{text[:half]}…{text[-half:]}"
    return "\n".join(textwrap.wrap(text, width))


def _legend(axes: Any, series: Sequence[Series]) -> None:
    keys = [patches.Patch(color=f"C{colour}") for colour in range(len(series))]
    labels = [_drawable(each.label, 40) for each in series]
    axes.figure.legend(keys, labels, loc="outside upper center", ncols=3, fontsize=9, frameon=False)


def svg(
    curves: Sequence[Curve],
    x_label: str,
    y_label: str,
    *,
    percent: bool = False,
    small: bool = False,
    logarithmic: bool = False,
) -> Chart:
    """Draws curves on one pair of axes, with their names below. A `small` chart has no names."""
    labels = [_drawable(curve.label) for curve in curves if curve.label and not curve.faint]
    labels = [] if small or len(labels) > _COLOURS * len(_DASHES) else labels
    columns = max(1, min(4, 72 // (max(map(len, labels), default=0) + 8)))
    rows = sum(label.count("\n") + 1 for label in labels) / columns

    def draw(axes: Any) -> None:
        lines: list[Any] = []
        for curve in curves:
            count = len(curve.x)
            keep = np.unique(np.linspace(0, count - 1, min(count, _MAX_POINTS), dtype=int))
            x, y, colour = curve.x[keep], curve.y[keep], f"C{curve.colour % _COLOURS}"
            look = {"linewidth": 0.5, "alpha": 0.4} if curve.faint else {"linewidth": 1.3}
            dashes = "o--" if curve.dots else _DASHES[curve.colour // _COLOURS % len(_DASHES)]
            (line,) = axes.plot(x, y, dashes, color=colour, markersize=4, **look)
            lines += [line] if curve.label and not curve.faint else []
            band = (
                curve.band
                if curve.spread is None
                else (curve.y - curve.spread, curve.y + curve.spread)
            )
            if band is not None:
                edges = (edge[keep] for edge in band)
                axes.fill_between(x, *edges, color=colour, alpha=0.15, linewidth=0)
        axes.set(xlabel=x_label, ylabel=_drawable(y_label, 30))
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        if small:
            axes.locator_params(axis="x", nbins=4)
        if logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set(
                major_formatter=ticker.StrMethodFormatter("{x:g}"),
                minor_formatter=ticker.NullFormatter(),
            )
        if percent:
            axes.set_ylim(-0.03, 1.03)
            axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        if labels:
            place = {"loc": "outside lower center", "ncols": columns}
            axes.figure.legend(lines, labels, fontsize=8, frameon=False, **place)

    return _drawn(draw, (3.6, 2.3) if small else (5.6, 3.2 + 0.17 * np.ceil(rows)), y_label)


def intervals(
    labels: Sequence[str], estimates: Sequence[Any], runs: Sequence[Any], what: str
) -> Chart:
    """Draws a row for each label: a value, its interval from `low` to `high`, and each run."""
    names = [_drawable(label, 28) for label in labels]
    height = 0.2 + 0.14 * max(name.count("\n") + 1 for name in names)

    def draw(axes: Any) -> None:
        axes.use_sticky_edges = False
        for row, ((value, low, high), scores) in enumerate(zip(estimates, runs)):
            colour = f"C{row % _COLOURS}"
            if low is not None:
                axes.barh(row, high - low, 0.55, low, color=colour, alpha=0.35)
            axes.plot(scores, [row] * len(scores), ".", color=colour)
            axes.vlines(value, row - 0.35, row + 0.35, color="black")
        axes.set(xlabel=what, ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names, fontsize=8)
        axes.grid(axis="x", alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)

    return _drawn(draw, (5.6, 0.9 + height * len(names)), what)


def radar(names: Sequence[str], series: Sequence[Series]) -> str:
    """Draws a spoke for each name. A missing score breaks the outline."""
    angles = np.linspace(0, 2 * np.pi, len(names) + 1)

    def draw(axes: Any) -> None:
        for colour, (_, values, partial) in enumerate(series):
            ring, shade = np.array([*values, values[0]]), f"C{colour}"
            axes.plot(angles, ring, color=shade, linewidth=1.5)
            if np.isfinite(ring).all():
                axes.fill(angles, ring, color=shade, alpha=0.12)
            faces = ["white" if each else shade for each in partial]
            axes.scatter(angles[:-1], values, 36, faces, edgecolors=shade, zorder=3, clip_on=False)
        axes.set(
            ylim=(0, 1), yticks=[0.25, 0.5, 0.75, 1], theta_offset=np.pi / 2, theta_direction=-1
        )
        axes.set_xticks(angles[:-1], [name.replace("_", "\n") for name in names])
        axes.tick_params(axis="x", pad=6)
        for label, across in zip(axes.get_xticklabels(), np.sin(angles)):
            label.set_ha("center" if abs(across) < 0.1 else "left" if across > 0 else "right")
        axes.tick_params(axis="y", labelsize=8, labelcolor="0.4")
        _legend(axes, series)

    return _drawn(draw, (7, 5.2), projection="polar")


def bars(names: Sequence[str], series: Sequence[Series]) -> str:
    """Draws a group of bars for each name. Each has its number, so a 0 differs from a gap."""
    height = 0.8 / len(series)

    def draw(axes: Any) -> None:
        for colour, (_, values, partial) in enumerate(series):
            for row in np.flatnonzero(np.isfinite(values)).tolist():
                place, hatch = row - 0.4 + (colour + 0.5) * height, "///" * partial[row]
                bar = axes.barh(
                    place, values[row], height, color=f"C{colour}", hatch=hatch, edgecolor="w"
                )
                axes.bar_label(bar, fmt="%.2f", padding=2, fontsize=7, color=f"C{colour}")
        axes.set(xlim=(0, 1.08), ylim=(len(names) - 0.5, -0.5), xlabel="score")
        axes.set_yticks(range(len(names)), names)
        axes.spines[["top", "right"]].set_visible(False)
        _legend(axes, series)

    return _drawn(draw, (7, 1.1 + len(names) * (0.1 + 0.14 * len(series))))
