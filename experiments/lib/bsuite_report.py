"""Builds the HTML report that compares folders of bsuite results."""

import os
import pathlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mrl.environments.adapters.bsuite import baselines, plan, summary
from mrl.reports import charts, pages
from mrl.runs import files

_Score = summary.Experiment | summary.Capability | None
_MEAN = "mean of all experiments"
_PARTIAL_NOTE = (
    "Partial, drawn hollow or hatched: settings or episodes are missing, so the score does not "
    "compare with a full sweep's. What was not run is left out, and not counted as 0."
)
_MIXED_NOTE = (
    "A folder has results of several agents or configurations, as while a sweep is overwriting it. "
    "Each is scored apart, since bsuite compares agents that keep one configuration throughout."
)
_CURVES_NOTE = (
    "The mean return between one logged episode and the next, over the settings that ran."
)


def _labels(folders: Sequence[files.PathLike], found: list[dict[str, Any]]) -> list[str]:
    """Labels each set of results by its agent, or by its folder if two agents share a name."""
    agents = [", ".join(sorted({a for each in one.values() for a in each.agents})) for one in found]
    names = [agent or pathlib.Path(path).resolve().name for agent, path in zip(agents, folders)]
    names = names if len(set(names)) == len(names) else [os.fspath(path) for path in folders]
    names = [
        f"{name} #{names[:n].count(name) + 1}" if names.count(name) > 1 else name
        for n, name in enumerate(names)
    ]
    return [name + " (oracle)" * _is_oracle(one) for name, one in zip(names, found)]


def _is_oracle(found: dict[str, summary.Experiment]) -> bool:
    return any(each.is_oracle for each in found.values())


def _curve(label: str, colour: int, logs: list[pd.DataFrame]) -> charts.Curve:
    """Returns the learning curve of one experiment, averaged over the logs of its settings."""
    means = [
        pd.Series(
            np.diff(log.total_return, prepend=0) / np.diff(log.episode, prepend=0), log.episode
        )
        for log in logs
    ]
    mean = pd.concat(means).groupby(level=0).mean()
    return charts.Curve(label, mean.index.to_numpy(), mean.to_numpy(), colour)


def _series(label: str, scored: Sequence[_Score]) -> charts.Series:
    values = [np.nan if each is None or each.score is None else each.score for each in scored]
    return charts.Series(label, values, [each is not None and each.is_partial for each in scored])


def content(
    folders: Sequence[files.PathLike], beside: Sequence[str] = ()
) -> tuple[list[dict[str, str]], list[pages.Section]]:
    """Returns the report's table of capability scores, and its sections.

    Args:
        folders: The folders of bsuite results to compare.
        beside: The names of mrl's packaged baselines to show beside them.
    """
    parts = [(folder, ids) for folder in folders for ids in summary.group_by_agent(folder)]
    found = [summary.experiments(*part) for part in parts]
    labels = _labels([folder for folder, _ in parts], found)
    for name in beside:
        with baselines.unpacked(name) as folder:
            found.append(summary.experiments(folder))
        labels.append(f"{name} (baseline)" if folders else name)
    capabilities = [summary.capabilities(each) | {_MEAN: summary.mean(each)} for each in found]
    names = [name for name in plan.EXPERIMENTS if any(name in each for each in found)]

    def table(heading: str, rows: Sequence[str], scores: list[Any]) -> list[dict[str, str]]:
        return [
            {heading: row}
            | {f"{label} ": summary.text(one.get(row)) for label, one in zip(labels, scores)}
            for row in rows
        ]

    def series(rows: Sequence[str], scores: list[Any]) -> list[charts.Series]:
        return [_series(label, list(map(one.get, rows))) for label, one in zip(labels, scores)]

    curves = [
        charts.svg(
            [
                _curve(label, n, one[name].logs)
                for n, (label, one) in enumerate(zip(labels, found))
                if name in one
            ],
            "episodes",
            f"return in {name}",
        )
        for name in names
    ]
    notes = [_PARTIAL_NOTE] * any(each.is_partial for one in capabilities for each in one.values())
    notes += [pages.ORACLE_NOTE] * any(map(_is_oracle, found))
    notes += [_MIXED_NOTE] * (len(parts) > len(folders))
    notes += [baselines.MNIST_NOTE] * bool(beside)
    tags = summary.CAPABILITIES
    sections = [
        pages.Section("Capabilities", [charts.radar(tags, series(tags, capabilities))], notes),
        pages.Section(
            "Experiments",
            [charts.bars(names, series(names, found))],
            rows=table("experiment", list(plan.EXPERIMENTS), found),
        ),
        pages.Section("Learning curves", curves, [_CURVES_NOTE]),
    ]
    return table("capability", [*tags, _MEAN], capabilities), sections


def page(folders: Sequence[files.PathLike], beside: Sequence[str] = ()) -> str:
    """Returns the report as HTML. The arguments are those of `content`."""
    return pages.report("bsuite report", *content(folders, beside))
