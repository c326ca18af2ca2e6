"""Charts as SVG."""

import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import figure, patches, style, ticker

_MAX_POINTS = 400


class Curve(NamedTuple):
    label: str
    x: np.ndarray
    y: np.ndarray
    colour: int  # Its place in the palette.
    spread: np.ndarray | None = None  # Drawn as a band of y ± spread.
    dots: bool = False  # For a few measurements, rather than a running mean.
    faint: bool = False  # For one of many, which the legend leaves out.


class Series(NamedTuple):
    """One agent's scores from 0 to 1."""

    label: str
    values: Sequence[float]  # NaN where there is none.
    partial: Sequence[bool]


def _drawn(draw: Callable[[Any], Any], size: tuple[float, float], **options: Any) -> str:
    """Returns the SVG of what a function draws on a pair of axes."""
    settings = {"svg.hashsalt": "mrl", "svg.fonttype": "none", "text.parse_math": False}
    with style.context(["default", settings]):
        drawing, text = figure.Figure(figsize=size, layout="constrained"), io.StringIO()
        draw(drawing.add_subplot(**options))
        unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        drawing.savefig(text, format="svg", metadata=unsigned)
    return text.getvalue()[text.getvalue().index("<svg") :]


def _drawable(label: str) -> str:
    """A folder's name may hold bytes that are no text, and that no font can draw."""
    return label.encode(errors="backslashreplace").decode()


def _legend(axes: Any, series: Sequence[Series]) -> None:
    keys = [patches.Patch(color=f"C{colour}") for colour in range(len(series))]
    labels = [_drawable(each.label) for each in series]
    axes.figure.legend(keys, labels, loc="outside upper center", ncols=4, fontsize=9, frameon=False)


def svg(curves: Sequence[Curve], x_label: str, y_label: str, *, percent: bool = False) -> str:
    """Draws curves on one pair of axes."""

    def draw(axes: Any) -> None:
        lines: list[Any] = []
        for curve in curves:
            count = len(curve.x)
            keep = np.unique(np.linspace(0, count - 1, min(count, _MAX_POINTS), dtype=int))
            x, y, colour = curve.x[keep], curve.y[keep], f"C{curve.colour}"
            look = {"linewidth": 0.5, "alpha": 0.4} if curve.faint else {"linewidth": 1.3}
            (line,) = axes.plot(
                x, y, "o--" if curve.dots else "-", color=colour, markersize=4, **look
            )
            lines += [] if curve.faint else [(line, _drawable(curve.label))]
            if curve.spread is not None:
                spread = curve.spread[keep]
                axes.fill_between(x, y - spread, y + spread, color=colour, alpha=0.12, linewidth=0)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        if percent:
            axes.set_ylim(-0.03, 1.03)
            axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        if 0 < len(lines) <= 12:
            axes.legend(*zip(*lines), fontsize=8, loc="best")

    return _drawn(draw, (5.4, 3.3))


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
