"""The report on training runs: their scores and learning curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mrl.base import errors
from mrl.reports import charts, pages
from mrl.runs import files, folder, logs

TITLE = "Training report"
_MOST_BYTES = 1 << 19  # Of a log that are read: a chart shows only some hundred points.
_COLUMNS = ("steps", "episodes", "seconds", "mean_return", "std_return", "win_rate")
_GOALS = {"mean_return": "goal_score", "win_rate": "goal_win_rate"}
_NOTE = (
    "Lines: the last 100 training episodes, exploration included, with a band of one standard "
    "deviation. Dots: tests without exploration."
)
_CHALLENGE_NOTE = (
    "Against the best so far a draw counts as half a win, and from 50% the new network replaces "
    "it. In self-play the training lines above stay level: each side is as good as the other."
)
_BODIES_NOTE = (
    "Thin lines: each body's return, by episode or batch. The goal is for the last 100 episodes."
)


class _Run:
    def __init__(self, run_dir: files.PathLike, colour: int):
        run = folder.RunFolder(run_dir)
        self.config = run.read_config()
        self.name = run.path.resolve().name
        self.environment = str(self.config.get("env", "environment"))
        self.is_game = bool(self.config.get("has_winner"))
        self.is_oracle = bool(self.config.get("oracle"))
        self.schedule = self.config.get("schedule") or {}
        if not isinstance(self.schedule, dict):
            raise errors.UsageError(f"{run.config_path} has {self.schedule!r} as its schedule")
        self.colour = colour
        self.train, self.test = (
            logs.read(path, _COLUMNS, _MOST_BYTES)
            if path.exists()
            else pd.DataFrame(columns=_COLUMNS)
            for path in (run.train_log, run.test_log)
        )

    def row(self) -> dict[str, Any]:
        def last(log: pd.DataFrame, layout: str) -> str:
            return layout.format(**log.iloc[-1]) if len(log) else "none"

        score = "{mean_return:.3f} ± {std_return:.3f}" + (", {win_rate:.0%} wins" * self.is_game)
        opponents = self.config.get("opponents")
        against = f" against {', '.join(map(str, opponents))}" if opponents else ""
        return {
            "run": self.name,
            "agent": str(self.config.get("agent", "")) + " (oracle)" * self.is_oracle,
            "environment": self.environment + against,
            "steps": last(self.train, "{steps:,.0f}"),
            "episodes": last(self.train, "{episodes:,.0f}"),
            "seconds": last(self.train, "{seconds:,.0f}"),
            "last 100 episodes": last(self.train, score),
            "last test": last(self.test, score),
            "goal": self.goal(),
        }

    def goal(self) -> str:
        """Says when the goal was first reached."""
        goals = [(name, self.schedule.get(key)) for name, key in _GOALS.items()]
        goals = [(name, goal) for name, goal in goals if goal is not None]
        log = self.test if self.config.get("goal_in_tests") else self.train.query("episodes >= 100")
        for name, goal in goals:
            for row in log[log[name] >= goal].head(1).itertuples():
                return (
                    f"{goal:g} after {row.episodes:,.0f} episodes, {row.seconds / 60:.1f} minutes"
                )
        return "not reached" if goals else "none"

    def bodies(self) -> str | None:
        """Returns the chart of each body's returns, if there are several."""
        log, x = self.train, self.train.episodes.to_numpy(float)
        each = log.filter(regex=r"^return_\d+$").apply(pd.to_numeric, errors="coerce")
        if each.shape[1] < 2:
            return None
        curves = [charts.Curve("", x, each[name].to_numpy(float), 7, faint=True) for name in each]
        curves.append(charts.Curve("episode's score", x, log.episode_return.to_numpy(float), 0))
        curves.append(charts.Curve("last 100 episodes", x, log.mean_return.to_numpy(float), 1))
        if (goal := self.schedule.get("goal_score")) is not None:
            curves.append(charts.Curve("goal", x, np.full(len(x), goal), 2))
        return charts.svg(curves, "episodes", "return")

    def challenges(self) -> list[charts.Curve]:
        """One curve for each opponent that a self-playing agent tests itself against."""
        curves: list[charts.Curve] = []
        for column in (name for name in self.test if name.startswith("against ")):
            log = self.test[pd.to_numeric(self.test[column], errors="coerce").notna()]
            x, y = log.steps.to_numpy(float), log[column].to_numpy(float)
            curves.append(charts.Curve(column, x, y, len(curves), dots=True))
        return curves

    def curves(self, column: str) -> list[charts.Curve]:
        curves = []
        for label, log in ((self.name, self.train), (f"{self.name}, test", self.test)):
            is_test = log is self.test
            spread = None if is_test or column != "mean_return" else log.std_return.to_numpy(float)
            x, y = log.steps.to_numpy(float), log[column].to_numpy(float)
            curves.append(charts.Curve(label, x, y, self.colour, spread, dots=is_test))
        return curves


def content(run_dirs: Sequence[files.PathLike]) -> tuple[list[dict[str, Any]], list[pages.Section]]:
    """Returns the report's table and its charts, which runs on the same environment share."""
    runs = [_Run(run_dir, colour) for colour, run_dir in enumerate(run_dirs)]
    if len({run.name for run in runs}) < len(runs):
        for run, run_dir in zip(runs, run_dirs):
            run.name = str(run_dir)
    sections = []
    for environment in dict.fromkeys(run.environment for run in runs):
        group = [run for run in runs if run.environment == environment]
        returns = [curve for run in group for curve in run.curves("mean_return")]
        drawn = [charts.svg(returns, "steps", "return")]
        if any(run.is_game for run in group):
            wins = [curve for run in group for curve in run.curves("win_rate")]
            drawn.append(charts.svg(wins, "steps", "wins", percent=True))
        notes = [_NOTE] + [pages.ORACLE_NOTE] * any(run.is_oracle for run in group)
        sections.append(pages.Section(environment, drawn, notes))
        for run in group:
            if curves := run.challenges():
                chart = charts.svg(curves, "steps", "wins", percent=True)
                sections.append(pages.Section(f"{run.name}: tests", [chart], [_CHALLENGE_NOTE]))
            if each := run.bodies():
                sections.append(pages.Section(f"{run.name}: each body", [each], [_BODIES_NOTE]))
    return [run.row() for run in runs], sections


def page(run_dirs: Sequence[files.PathLike]) -> str:
    return pages.report(TITLE, *content(run_dirs))
