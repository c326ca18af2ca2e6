"""The report on training runs: their scores and learning curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mrl.reports import charts, numbers, pages, stored
from mrl.runs import files

TITLE = "Training report"
_GOALS = {"mean_return": "goal_score", "win_rate": "goal_win_rate"}
_NOTE = (
    "Lines: the last 100 training episodes, exploration included, with a band of one standard "
    "deviation. Dots: tests without exploration."
)
_STRENGTH_NOTE = (
    "Tests against fixed opponents. In self-play the training return stays level, since each side "
    "is as good as the other, so it is not drawn."
)
_CHALLENGE_NOTE = (
    "Against the best so far a draw counts as half a win, and a network that holds its own there "
    "replaces it."
)
_BODIES_NOTE = (
    "Thin lines: each body's return, by episode or batch. The goal is for the last 100 episodes."
)


class _Run(stored.Run):
    def __init__(self, run_dir: files.PathLike, colour: int):
        super().__init__(run_dir)
        self.colour = colour

    def row(self) -> dict[str, Any]:
        def last(log: pd.DataFrame, layout: str) -> str:
            return layout.format(**log.iloc[-1]) if len(log) else "none"

        def score(log: pd.DataFrame, opponents: Any) -> str:
            if not len(log):
                return "none"
            row = log.iloc[-1]
            parts = [numbers.with_spread(row.mean_return, row.std_return)]
            rates = ("wins", row.win_rate), ("draws", row.draw_rate)
            parts += [f"{rate:.0%} {name}" for name, rate in rates if np.isfinite(rate)]
            if (faults := row.get("opponent_faults", 0)) > 0:
                parts.append(f"an opponent's fault in {faults:.0%}")
            return ", ".join(parts) + stored.against(opponents) + " (oracle)" * self.is_oracle

        return {
            "run": self.name,
            "agent": str(self.config.get("agent", "")) + " (oracle)" * self.is_oracle,
            "environment": self.environment,
            "last test": score(self.test, self.tested_against),
            "last 100 episodes": score(self.train, self.is_game and self.config.get("opponents")),
            "steps": last(self.train, "{steps:,.0f}"),
            "episodes": last(self.train, "{episodes:,.0f}"),
            "seconds": last(self.train, "{seconds:,.0f}"),
            "goal": self.goal(),
        }

    def goal(self) -> str:
        """Says when the goal was first reached."""
        goals = [(name, self.schedule.get(key)) for name, key in _GOALS.items()]
        goals = [(name, goal) for name, goal in goals if goal is not None]
        log = self.test if self.plays_itself else self.train.query("episodes >= 100")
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
        both = (self.name, self.train), (f"{self.name}, test", self.test)
        for label, log in both[self.plays_itself :]:
            is_test = log is self.test
            spread = None if is_test or column != "mean_return" else log.std_return.to_numpy(float)
            x, y = log.steps.to_numpy(float), log[column].to_numpy(float)
            curves.append(charts.Curve(label, x, y, self.colour, spread, dots=is_test))
        return curves


def _diagnostics(runs: Sequence[_Run]) -> list[str]:
    """Returns a small chart for each column that a learner logs."""
    drawn: list[str] = []
    for column in dict.fromkeys(column for run in runs for column in run.diagnostics()):
        curves = [charts.Curve("", *stored.smoothed(run.train, column), run.colour) for run in runs]
        is_wide = stored.spans_decades(column, np.concatenate([curve.y for curve in curves]))
        drawn.append(charts.svg(curves, "steps", column, small=True, logarithmic=is_wide))
    return drawn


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
            drawn.insert(0, charts.svg(wins, "steps", "wins", percent=True))
        notes = [_NOTE] * any(not run.plays_itself for run in group)
        notes += [_STRENGTH_NOTE] * any(run.plays_itself for run in group)
        notes += [pages.ORACLE_NOTE] * any(run.is_oracle for run in group)
        for run in group:
            if curves := run.challenges():
                chart = charts.svg(curves, "steps", "wins", percent=True)
                sections.append(pages.Section(f"{run.name}: strength", [chart], [_CHALLENGE_NOTE]))
        sections.append(pages.Section(environment, drawn, notes))
        if small := _diagnostics(group):
            sections.append(pages.Section(f"{environment}: learning", small))
        for run in group:
            if each := run.bodies():
                sections.append(pages.Section(f"{run.name}: each body", [each], [_BODIES_NOTE]))
    return [run.row() for run in runs], sections


def page(run_dirs: Sequence[files.PathLike]) -> str:
    return pages.report(TITLE, *content(run_dirs))
