"""Matplotlib charts, as SVG for pages and as PDF for papers."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import figure, patches, style, ticker

_MAX_POINTS = 400
_LINE, _LINES = 64, 3  # The most characters in a line of a label, and the most lines.
_COLOURS = 10
_DASHES = "-", "--", ":", "-."  # They tell curves apart once the colours have run out.


class Curve(NamedTuple):
    """One line of a chart, through the points `x` [T] and `y` [T]."""

    label: str
    x: np.ndarray
    y: np.ndarray
    colour: int  # An index into the palette.
    band: np.ndarray | None = None  # [2, T]: the lower and the upper edge of an interval.
    dots: bool = False  # Whether to mark each point, as suits a few measurements.


class Series(NamedTuple):
    """One agent's scores from 0 to 1, for a radar or bar chart."""

    label: str
    values: Sequence[float]  # NaN where a score is missing.
    partial: Sequence[bool]  # Whether each score comes from an incomplete experiment.


class Chart(str):
    """The text of an SVG, which can be drawn again as a PDF."""

    pdf: Callable[[], bytes]
    quantity = ""  # What the chart shows, which names its PDF file.


def _render(
    draw: Callable[[Any], Any], size: tuple[float, float], quantity: str = "", **options: Any
) -> Chart:
    """Returns the chart that `draw(axes)` makes, on a figure whose `size` is in inches."""
    settings = {"svg.hashsalt": "mrl", "svg.fonttype": "none", "text.parse_math": False}

    def to_bytes(kind: str, *omitted_metadata: str) -> bytes:
        with style.context(["default", settings, {"pdf.fonttype": 42}]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # A browser has other fonts.
            drawing, file = figure.Figure(figsize=size, layout="constrained"), io.BytesIO()
            draw(drawing.add_subplot(**options))
            drawing.savefig(file, format=kind, metadata=dict.fromkeys(omitted_metadata))
        return file.getvalue()

    text = to_bytes("svg", "Date", "Creator", "Format", "Type").decode()
    chart = Chart(text[text.index("<svg") :])
    chart.pdf, chart.quantity = lambda: to_bytes("pdf", "CreationDate"), quantity
    return chart


def _wrapped(label: str, width: int = _LINE) -> str:
    """Breaks a long label into lines, and leaves out the middle of a very long one.

    Undecodable bytes, which a folder's name may hold and no font can draw, are escaped.
    """
    text, half = label.encode(errors="backslashreplace").decode(), width * (_LINES - 1) // 2
    text = text if len(text) <= 2 * half + 1 else f"{text[:half]}…{text[-half:]}"
    return "\n".join(textwrap.wrap(text, width))


def _legend(axes: Any, series: Sequence[Series]) -> None:
    keys = [patches.Patch(color=f"C{colour}") for colour in range(len(series))]
    labels = [_wrapped(each.label, 40) for each in series]
    axes.figure.legend(keys, labels, loc="outside upper center", ncols=3, fontsize=9, frameon=False)


def svg(
    curves: Sequence[Curve],
    x_label: str,
    y_label: str,
    *,
    percent: bool = False,
    small: bool = False,
    logarithmic: bool = False,
    goals: Sequence[float] = (),
) -> Chart:
    """Draws curves and their bands on one pair of axes, with a legend below.

    Args:
        curves: The lines to draw.
        x_label: The title of the horizontal axis.
        y_label: The title of the vertical axis.
        percent: Whether the values are shares, shown from 0% to 100%.
        small: Whether to draw a smaller chart, without a legend.
        logarithmic: Whether the vertical axis is logarithmic.
        goals: Values to mark with a dotted horizontal line.
    """
    labels = [_wrapped(curve.label) for curve in curves]
    labels = [] if small or len(labels) > _COLOURS * len(_DASHES) else labels
    columns = max(1, min(4, 72 // (max(map(len, labels), default=0) + 8)))
    rows = sum(label.count("\n") + 1 for label in labels) / columns

    def draw(axes: Any) -> None:
        lines: list[Any] = []
        for curve in curves:
            count = len(curve.x)
            keep = np.unique(np.linspace(0, count - 1, min(count, _MAX_POINTS), dtype=int))
            x, y, colour = curve.x[keep], curve.y[keep], f"C{curve.colour % _COLOURS}"
            dashes = _DASHES[curve.colour // _COLOURS % len(_DASHES)]
            marker = "o" * (curve.dots or count == 1)
            lines += axes.plot(x, y, marker + dashes, color=colour, markersize=3, linewidth=1.3)
            if curve.band is not None:
                axes.fill_between(x, *curve.band[:, keep], color=colour, alpha=0.15, linewidth=0)
        for goal in goals:
            axes.axhline(goal, color="0.4", linestyle=":", linewidth=1)
            axes.text(0.01, goal, "goal", va="top", transform=axes.get_yaxis_transform())
        axes.set(xlabel=x_label, ylabel=_wrapped(y_label, 30))
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        if all(curve.x.dtype.kind == "i" for curve in curves):
            axes.locator_params(axis="x", integer=True)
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

    return _render(draw, (3.6, 2.3) if small else (5.6, 3.2 + 0.17 * np.ceil(rows)), y_label)


def intervals(
    labels: Sequence[str], estimates: Sequence[Any], runs: Sequence[np.ndarray], quantity: str
) -> Chart:
    """Draws a row for each label: its estimate (value, low, high), and a dot for each run."""
    names = [_wrapped(label, 28) for label in labels]
    height = 0.2 + 0.14 * max(name.count("\n") + 1 for name in names)

    def draw(axes: Any) -> None:
        axes.use_sticky_edges = False
        for row, ((value, low, high), scores) in enumerate(zip(estimates, runs)):
            colour = f"C{row % _COLOURS}"
            if low is not None:
                axes.barh(row, high - low, 0.55, low, color=colour, alpha=0.35)
            axes.plot(scores, [row] * len(scores), ".", color=colour)
            if value is not None:
                axes.vlines(value, row - 0.35, row + 0.35, color="black")
        axes.set(xlabel=quantity, ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names, fontsize=8)
        axes.grid(axis="x", alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)

    return _render(draw, (5.6, 0.9 + height * len(names)), quantity)


def radar(names: Sequence[str], series: Sequence[Series]) -> str:
    """Draws a radar chart with a spoke for each name. A missing score breaks the outline."""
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

    return _render(draw, (7, 5.2), projection="polar")


def bars(names: Sequence[str], series: Sequence[Series]) -> str:
    """Draws a group of bars for each name. Bars show their value, so 0 differs from a gap."""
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

    return _render(draw, (7, 1.1 + len(names) * (0.1 + 0.14 * len(series))))
