"""A run folder, as reports read it."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mrl.base import errors
from mrl.runs import files, folder, scores

_MOST_BYTES = 1 << 19  # Of a log that are read: a chart shows only some hundred points.
_COLUMNS = ("steps", "episodes", "seconds", "mean_return", "std_return")
_RATES = ("win_rate", "draw_rate")
_FIRST = "loss", "value", "entropy", "epsilon", "gradient_norm"
_OF_THE_TRAINER = re.compile(r"episode_(length|return)|illegal_moves|oracle|restarts|return_\d+")


class Run:
    """Its `train` and `test` logs, and what its settings say."""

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
        return self._read(self._folder.train_log.name)

    @property
    def tested_against(self) -> list[str]:
        """The fighters that its tests met."""
        if not self.is_game:
            return []
        columns = [x.removeprefix("against ") for x in self.test if x.startswith("against ")]
        return self.config.get("tested_against") or [x for x in columns if x != scores.BEST]

    @property
    def opponent_faults(self) -> float:
        """The share of its last test's episodes in which an opponent failed or forfeited."""
        steps, shares = series(self.test.tail(1), "opponent_faults")
        return float(shares[0]) if len(steps) else 0.0

    def _read(self, name: str) -> pd.DataFrame:
        log = self._folder.read_log(name, _COLUMNS, _MOST_BYTES)
        log = pd.DataFrame(columns=_COLUMNS) if log is None else log
        rates = log.reindex(columns=_RATES).apply(pd.to_numeric, errors="coerce")
        return log.assign(**(rates if self.is_game else dict.fromkeys(_RATES, np.nan)))

    def diagnostics(self) -> list[str]:
        """Returns the columns of the training log that are the agent's or the game's own."""
        names = [name for name in self.train if not _OF_THE_TRAINER.fullmatch(name)]
        names = [
            name
            for name in names
            if name not in (*_COLUMNS, *_RATES) and len(series(self.train, name)[0])
        ]
        return sorted(names, key=lambda name: (*_FIRST, name).index(name))


def against(opponents: Any) -> str:
    """Returns the words that follow a score and name its opponents, if it has any."""
    return f" against {', '.join(map(str, opponents))}" if opponents else ""


def mean_opponent_faults(runs: Sequence[Run]) -> float:
    """Returns the mean of some runs' `opponent_faults`, or 0 if there are no runs."""
    return sum(run.opponent_faults for run in runs) / max(len(runs), 1)


def conditions_text(result: Mapping[str, Any]) -> str:
    """Returns the words that follow a score, from its `opponents`, `opponent_faults`, `oracle`."""
    share = result["opponent_faults"]
    faults = f", with an opponent's fault in {share:.0%} of the games" if share else ""
    return against(result["opponents"]) + faults + " (oracle)" * result["oracle"]


def series(log: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the steps and the values of a column's finite numbers."""
    if column not in log:
        return np.zeros(0), np.zeros(0)
    values = pd.to_numeric(log[column], errors="coerce").to_numpy(float)
    return log.steps.to_numpy(float)[np.isfinite(values)], values[np.isfinite(values)]


def smoothed(log: pd.DataFrame, column: str, points: int = 100) -> tuple[np.ndarray, np.ndarray]:
    """Returns `series`, as the means of at most that many stretches."""
    x, y = series(log, column)
    starts = np.unique(np.linspace(0, len(x), points, endpoint=False, dtype=int))[: len(x)]
    counts = np.diff(starts, append=len(x))
    return np.add.reduceat(x, starts) / counts, np.add.reduceat(y, starts) / counts


def spans_decades(column: str, values: np.ndarray) -> bool:
    """Whether a chart of some values needs a logarithmic axis."""
    is_size = column.endswith(("loss", "norm")) and len(values)
    return bool(is_size and values.min() > 0 and values.max() > 100 * values.min())
