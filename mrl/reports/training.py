"""The report on training runs: their scores and learning curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mrl.reports import charts, curves, numbers, pages, planning, statistics, stored
from mrl.runs import files, scores

TITLE = "Training report"
_GOALS = {"mean_return": "goal_score", "win_rate": "goal_win_rate"}
_OPPONENTS_NOTE = (
    "Against the best so far a draw counts as half a win, and a network that holds its own there "
    "replaces it. Bands are 95% intervals over the games of a test."
)
_BODIES_NOTE = "Each body's return in training, averaged within up to 100 bins of episodes."


class _Run(stored.Run):
    """A stored run that can describe itself in the report."""

    def row(self) -> dict[str, Any]:
        """Returns the run's row in the report's table."""

        def total(column: str) -> str:
            log = self.train if len(self.train) else self.test
            return f"{log[column].iloc[-1]:,.0f}" if len(log) else "none"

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

        def nash_conv(value: float) -> str:
            return numbers.rounded(value) + " (sampled)" * (
                self.config.get("nash_conv") == "sampled"
            )

        return {
            "run": self.name,
            "agent": str(self.config.get("agent", "")) + " (oracle)" * self.is_oracle,
            "environment": self.environment,
            **({} if self.nash_conv is None else {"NashConv": nash_conv(self.nash_conv)}),
            "last test": score(self.test, self.tested_against),
            "last 100 episodes": score(self.train, self.is_game and self.config.get("opponents")),
            **{column: total(column) for column in ("steps", "episodes", "seconds")},
            "goal": self.goal(),
        }

    def goal(self) -> str:
        """Returns a text that says when the run first reached its goal."""
        goals = [(name, self.schedule.get(key)) for name, key in _GOALS.items()]
        goals = [(name, goal) for name, goal in goals if goal is not None]
        if (goal := self.schedule.get("goal_nash_conv")) is not None:
            steps, values = stored.series(self.test, "nash_conv")
            if (values <= goal).any():
                return f"NashConv {goal:g} after {steps[values <= goal][0]:,.0f} steps"
            if not goals:
                return "not reached"
        log = self.test if self.plays_itself else self.train.query("episodes >= 100")
        for name, goal in goals:
            for row in log[log[name] >= goal].head(1).itertuples():
                return (
                    f"{goal:g} after {row.episodes:,.0f} episodes, {row.seconds / 60:.1f} minutes"
                )
        return "not reached" if goals else "none"

    def bodies(self) -> list[pages.Section]:
        """Returns a section with each body's returns, unless all bodies have the same."""
        names = self.train.filter(regex=r"^return_\d+$").columns
        lines = [stored.smoothed(self.train, name) for name in names]
        if len({y.tobytes() for _, y in lines}) < 2:
            return []
        each = [charts.Curve(f"body {n}", *line, n) for n, line in enumerate(lines)]
        chart = charts.svg(each, "steps", "return")
        return [pages.Section(f"{self.name}: each body", [chart], [_BODIES_NOTE])]

    def opponents(self) -> list[pages.Section]:
        """Returns a section with the wins against each opponent in the tests of self-play.

        A lone fixed opponent is left out, since the run's test curve already shows those games.
        """
        best = f"against {scores.BEST}"
        fixed = [name for name in self.test if name.startswith("against ") and name != best]
        games = {name: np.ceil(self.test_episodes / len(fixed)) for name in fixed if fixed[1:]}
        games[best] = (self.config.get("agent_config") or {}).get("challenge_games", np.nan)
        each: list[charts.Curve] = []
        for name, count in games.items():
            x, y = stored.series(self.test, name)
            if len(x):
                band = statistics.rate_band(y, count)
                each.append(charts.Curve(name, x, y, len(each), band, dots=True))
        if not each:
            return []
        chart = charts.svg(each, "steps", "wins", percent=True)
        return [pages.Section(f"{self.name}: strength", [chart], [_OPPONENTS_NOTE])]


def content(run_dirs: Sequence[files.PathLike]) -> tuple[list[dict[str, Any]], list[pages.Section]]:
    """Returns the report's table and its sections. Runs in one environment share their charts."""
    runs = list(map(_Run, run_dirs))
    if len({run.name for run in runs}) < len(runs):
        for run in runs:
            run.name = str(run.path)
    rows, sections = [run.row() for run in runs], []
    columns = max(rows, key=len, default={})  # Only some runs may have a NashConv.
    rows = [{column: row.get(column, "none") for column in columns} for row in rows]
    areas = curves.areas(runs) if len(runs) > 1 else {}
    for run, row in zip(runs, rows if areas else ()):
        row["area under the curve"] = numbers.rounded(areas[run]["auc"]) if run in areas else "none"
    notes = {run.environment: [curves.area_note(run.environment, x)] for run, x in areas.items()}
    for name in dict.fromkeys(run.environment for run in runs):
        main, *diagnostics = curves.sections(name, {run.name: [run] for run in runs})
        sections.append(main._replace(notes=[*main.notes, *notes.get(name, ())]))
        for run in (run for run in runs if run.environment == name):
            sections += run.opponents() + run.bodies() + planning.sections(run)
        sections += diagnostics
    return rows, sections


def page(run_dirs: Sequence[files.PathLike]) -> str:
    """Returns the HTML of the report on some run folders."""
    return pages.report(TITLE, *content(run_dirs))
