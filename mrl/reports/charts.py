"""Line charts as SVG."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import figure, style, ticker

_MAX_POINTS = 400


class Curve(NamedTuple):
    label: str
    x: np.ndarray
    y: np.ndarray
    colour: int  # Its place in the palette.
    spread: np.ndarray | None = None  # Drawn as a band of y ± spread.
    dots: bool = False  # For a few measurements, rather than a running mean.
    faint: bool = False  # For one of many, which the legend leaves out.


def svg(curves: Sequence[Curve], x_label: str, y_label: str, *, percent: bool = False) -> str:
    """Draws curves on one pair of axes."""
    settings = {"svg.hashsalt": "mrl", "svg.fonttype": "none", "text.parse_math": False}
    with style.context(["default", settings]):
        drawing = figure.Figure(figsize=(5.4, 3.3), layout="constrained")
        axes = drawing.subplots()
        lines: list[Any] = []
        for curve in curves:
            keep = np.unique(
                np.linspace(0, len(curve.x) - 1, min(len(curve.x), _MAX_POINTS), dtype=int)
            )
            x, y, colour = curve.x[keep], curve.y[keep], f"C{curve.colour}"
            shape = "o--" if curve.dots else "-"
            look = {"linewidth": 0.5, "alpha": 0.4} if curve.faint else {"linewidth": 1.3}
            (line,) = axes.plot(x, y, shape, color=colour, markersize=4, **look)
            lines += [] if curve.faint else [(line, curve.label)]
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
        if 1 < len(lines) <= 12:
            axes.legend(*zip(*lines), fontsize=8, loc="lower right")
        text = io.StringIO()
        drawing.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return text.getvalue()[text.getvalue().index("<svg") :]
