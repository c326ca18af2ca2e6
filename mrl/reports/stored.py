"""Reads the logs and settings of a run folder for reports."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mrl.base import errors
from mrl.runs import files, folder, scores

_MOST_BYTES = 1 << 19  # A longer log is subsampled: a chart shows a few hundred points.
_COLUMNS = ("steps", "episodes", "seconds", "mean_return", "std_return")
_RATES = ("win_rate", "draw_rate")
#: A column with a model's error at one depth of unrolling. Such columns share their charts.
ERROR_BY_DEPTH = re.compile(r"(reward|value|policy)_error_(\d+)")
_DRAWN_FIRST = "loss", "value", "entropy", "epsilon", "gradient_norm"
_OTHER_COLUMNS = r"episode_(length|return)|illegal_moves|oracle|restarts|return_\d+"
_TRAINER_COLUMNS = re.compile("|".join([*_COLUMNS, *_RATES, _OTHER_COLUMNS]))

Line = tuple[np.ndarray, np.ndarray]  # Rising steps, and the value at each.


class Run:
    """A stored run: its `config`, and its `train` and `test` logs as data frames."""

    def __init__(self, run_dir: files.PathLike):
        self._folder = run = folder.RunFolder(run_dir)
        self.path, self.config = run_dir, run.read_config()
        self.name = run.path.resolve().name
        self.environment = str(self.config.get("env", "environment"))
        self.is_game = bool(self.config.get("has_winner"))
        self.is_oracle = bool(self.config.get("oracle"))
        self.plays_itself = bool(self.config.get("goal_in_tests"))
        self.schedule = self.config.get("schedule") or {}
        for key in "schedule", "agent_config", "env_config", "depends_on":
            if not isinstance(value := self.config.get(key) or {}, dict):
                raise errors.UsageError(f"{run.config_path} has {value!r} as its {key}")
        self.test = self._read(run.test_log.name)

    @functools.cached_property
    def train(self) -> pd.DataFrame:
        """The training log, or evenly spaced rows of a long one."""
        return self._read(self._folder.train_log.name)

    @functools.cached_property
    def episode_returns(self) -> Line:
        """The return of every training episode or batch, of which `train` may hold a sample."""
        return series(self._read(self._folder.train_log.name, None), "episode_return")

    @property
    def test_episodes(self) -> float:
        """The number of episodes in a test, or NaN if the folder does not record it."""
        return self.schedule.get("eval_episodes") or np.nan

    @property
    def return_is_outcome(self) -> bool:
        """Whether the return R is 1 for a win and otherwise 0 or -1: 2 P(win) = E[R] + E[R²]."""
        logs = pd.concat([self.test, self.train])[["win_rate", "mean_return", "std_return"]]
        wins, mean, deviation = logs.to_numpy(float).T
        return np.allclose(2 * wins, mean + mean**2 + deviation**2, atol=1e-4)

    @property
    def tested_against(self) -> list[str]:
        """The names of the opponents in the run's tests."""
        if not self.is_game:
            return []
        columns = [x.removeprefix("against ") for x in self.test if x.startswith("against ")]
        return self.config.get("tested_against") or [x for x in columns if x != scores.BEST]

    @property
    def nash_conv(self) -> float | None:
        """The NashConv of the last test, if it has one."""
        return next(iter(series(self.test.tail(1), "nash_conv")[1].tolist()), None)

    @property
    def opponent_faults(self) -> float:
        """The share of the last test's episodes in which an opponent failed or forfeited."""
        steps, shares = series(self.test.tail(1), "opponent_faults")
        return float(shares[0]) if len(steps) else 0.0

    def _read(self, name: str, most_bytes: int | None = _MOST_BYTES) -> pd.DataFrame:
        log = self._folder.read_log(name, _COLUMNS, most_bytes)
        log = pd.DataFrame(columns=_COLUMNS) if log is None else log
        rates = log.reindex(columns=_RATES).apply(pd.to_numeric, errors="coerce")
        return log.assign(**(rates if self.is_game else dict.fromkeys(_RATES, np.nan)))

    def diagnostics(self) -> list[str]:
        """Returns the columns of the training log that the agent or the game has added."""
        names = [name for name in self.train if not _TRAINER_COLUMNS.fullmatch(name)]
        names = [name for name in names if not ERROR_BY_DEPTH.fullmatch(name)]
        names = [name for name in names if len(series(self.train, name)[0])]
        return sorted(names, key=lambda name: (*_DRAWN_FIRST, name).index(name))


def against(opponents: Sequence[str] | None) -> str:
    """Returns ` against A, B` to follow a score, or an empty string without opponents."""
    return f" against {', '.join(map(str, opponents))}" if opponents else ""


def mean_opponent_faults(runs: Sequence[Run]) -> float:
    """Returns the mean of some runs' `opponent_faults`, or 0 if there are no runs."""
    return sum(run.opponent_faults for run in runs) / max(len(runs), 1)


def conditions_text(result: Mapping[str, Any]) -> str:
    """Returns the words that follow a score, from its `opponents`, `opponent_faults`, `oracle`."""
    share = result["opponent_faults"]
    faults = f", with an opponent's fault in {share:.0%} of the games" if share else ""
    return against(result["opponents"]) + faults + " (oracle)" * result["oracle"]


def series(log: pd.DataFrame, column: str) -> Line:
    """Returns the steps and the values of a column's finite numbers."""
    if column not in log:
        return np.zeros(0), np.zeros(0)
    values = pd.to_numeric(log[column], errors="coerce").to_numpy(float)
    return log.steps.to_numpy(float)[np.isfinite(values)], values[np.isfinite(values)]


def smoothed(log: pd.DataFrame, column: str, points: int = 100) -> Line:
    """Returns `series`, averaged within at most `points` consecutive bins."""
    x, y = series(log, column)
    starts = np.unique(np.linspace(0, len(x), points, endpoint=False, dtype=int))[: len(x)]
    counts = np.diff(starts, append=len(x))
    return np.add.reduceat(x, starts) / counts, np.add.reduceat(y, starts) / counts


def spans_decades(column: str, values: np.ndarray) -> bool:
    """Whether a column is a loss, a norm or NashConv, with values for a logarithmic axis."""
    is_size = column.endswith(("loss", "norm", "nash_conv")) and len(values)
    span = 10 if column == "nash_conv" else 100
    return bool(is_size and values.min() > 0 and values.max() > span * values.min())
