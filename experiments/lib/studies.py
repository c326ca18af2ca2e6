"""A search over settings with Optuna, whose trials do not depend on how many run at once."""

import contextlib
import dataclasses
import functools
import pathlib
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mrl.base import errors, lazy, seeding
from mrl.runs import logs, manifest, results

_STORE, _TABLE = "study.db", "trials.csv"
_CANNOT_WRITE = tuple(f"SQLITE_{x}" for x in ("IOERR", "FULL", "READONLY", "CANTOPEN", "BUSY"))
WAVE = 4  # Trials that are chosen together, from the results of those before them.
_LOGARITHMIC = 20  # A range whose ends differ by this factor is searched by its logarithm.


@dataclasses.dataclass(frozen=True)
class Range:
    """Any number from `low` to `high`."""

    low: float
    high: float


class Outcome(NamedTuple):
    """How a trial ended."""

    objective: float | None  # What the search maximises; `None` if the trial failed.
    tests: Sequence[tuple[int, float]] = ()
    was_pruned: bool = False
    # Its `score` if that is not the objective, its `faults`, and the `cause` of a failure.
    notes: Mapping[str, Any] = {}


def _optuna() -> Any:
    optuna = lazy.require("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


class Space:
    """For each key a `Range`, or a list of values."""

    def __init__(self, values: Mapping[str, Any], is_whole: Callable[[str], bool]):
        """`is_whole` says of a key whose range has whole ends whether only such numbers will do."""
        self._values, kinds = dict(values), _optuna().distributions
        self.distributions = {}
        if not values:
            raise errors.UsageError("tuning needs a --space, such as learning_rate=1e-4..1e-2")
        for key, each in values.items():
            if not isinstance(each, Range):
                self.distributions[key] = kinds.CategoricalDistribution(list(map(repr, each)))
                continue
            if not each.low < each.high:
                raise errors.UsageError(f"the range of {key} must go from a number to a larger one")
            whole = isinstance(each.low, int) and isinstance(each.high, int) and is_whole(key)
            kind = kinds.IntDistribution if whole else kinds.FloatDistribution
            self.distributions[key] = kind(
                each.low, each.high, 0 < _LOGARITHMIC * each.low <= each.high
            )

    def values(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the settings that a trial's parameters stand for."""
        return {
            key: parameters[key]
            if isinstance(each, Range)
            else each[list(map(repr, each)).index(parameters[key])]
            for key, each in self._values.items()
        }

    def plain(self) -> dict[str, str]:
        return {key: str(each) for key, each in self.distributions.items()}


def extremes(space: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns settings that between them have each listed value and both ends of each range."""
    ends = {k: [v.low, v.high] if isinstance(v, Range) else list(v) for k, v in space.items()}
    for key in (key for key, values in ends.items() if not values):
        raise errors.UsageError(f"{key} needs one or more values")
    count = max(map(len, ends.values()), default=0)
    return [
        {key: values[min(n, len(values) - 1)] for key, values in ends.items()} for n in range(count)
    ]


def _study_of(trials: Sequence[Any], **options: Any) -> Any:
    study = _optuna().create_study(direction="maximize", **options)
    study.add_trials(trials)
    return study


def _with_failures_as_worst(trials: Sequence[Any]) -> list[Any]:
    """TPE ignores a failed trial, and would take the region around it for unexplored."""
    values = [each.value for each in trials if each.value is not None] or [0.0]
    worst = min(values) - max(max(values) - min(values), 1)
    return [
        _optuna().trial.create_trial(value=worst, params=x.params, distributions=x.distributions)
        if x.value is None
        else x
        for x in trials
    ]


def _should_prune(
    earlier: Sequence[Any], tests: dict[int, float], number: int, scores: Any
) -> bool:
    """From the fourth test on, a trial stops if its best is below the earlier trials' median."""
    tests[number] = scores.mean_return
    pruner = _optuna().pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=4)
    trial = _study_of(earlier, pruner=pruner).ask()
    for step, value in tests.items():
        trial.report(value, step)
    return number < 10 and bool(trial.should_prune())


class Study:
    """Optuna's own, in a SQLite file that its dashboard opens."""

    def __init__(self, folder: results.ResultFolder, space: Space, seed: int):
        self._folder, self._space, self._seed, self._optuna = folder, space, seed, _optuna()
        self._path = folder.reserve(_STORE)
        folder.reserve(f"{_STORE}-journal")
        with self._storing():
            if not self._path.exists():  # Optuna cannot open one whose making was cut short.
                with tempfile.TemporaryDirectory() as temporary:
                    self._opened(blank := pathlib.Path(temporary, _STORE))
                    folder.write(_STORE, blank.read_bytes(), manifest.RESERVED)
            self._study = self._opened(self._path)
            self.trials = self._study.trials

    def _opened(self, path: pathlib.Path) -> Any:
        from sqlalchemy import engine

        url = engine.URL.create("sqlite", database=str(path)).render_as_string()
        return self._optuna.create_study(
            storage=url, study_name="mrl", direction="maximize", load_if_exists=True
        )

    @contextlib.contextmanager
    def _storing(self) -> Iterator[None]:
        """Tells a database that cannot be written from one that is damaged."""
        from sqlalchemy import exc

        try:
            yield
        except (exc.SQLAlchemyError, RuntimeError, self._optuna.exceptions.OptunaError) as error:
            cause: Any = error
            while not isinstance(cause, sqlite3.Error) and (cause.__cause__ or cause.__context__):
                cause = cause.__cause__ or cause.__context__
            if getattr(cause, "sqlite_errorname", "").startswith(_CANNOT_WRITE):
                raise OSError(f"cannot write {self._path} ({cause})") from None
            raise errors.UsageError(f"{self._path} is damaged ({errors.summary(cause)})") from None

    def wave(self, total: int) -> dict[int, dict[str, Any]]:
        """Returns the next trials' parameters by their numbers; none once there are `total`."""
        first, found = len(self.trials) // WAVE * WAVE, {}
        for number in range(len(self.trials), min(first + WAVE, total)):
            sampler = self._optuna.samplers.TPESampler(
                n_startup_trials=2 * WAVE, seed=seeding.derive(self._seed, number) % 2**32
            )
            study = _study_of(_with_failures_as_worst(self.trials[:first]), sampler=sampler)
            found[number] = study.ask(self._space.distributions).params
        return found

    def pruner(self) -> Callable[[int, Any], bool]:
        """Returns an `after_test` for one trial of the next wave."""
        return functools.partial(_should_prune, self.trials[: len(self.trials) // WAVE * WAVE], {})

    def add(self, parameters: dict[str, Any], outcome: Outcome) -> None:
        states = self._optuna.trial.TrialState
        state = states.PRUNED if outcome.was_pruned else states.COMPLETE
        trial = self._optuna.trial.create_trial(
            state=states.FAIL if outcome.objective is None else state,
            value=outcome.objective,
            params=parameters,
            distributions=self._space.distributions,
            intermediate_values=dict(outcome.tests),
            user_attrs=dict(outcome.notes),
        )
        with self._storing():
            self._study.add_trial(trial)
            self.trials = self._study.trials

    def write_table(self) -> None:
        """Writes each trial's number, state, score and settings, and a bot's faults."""
        has_faults = any("faults" in each.user_attrs for each in self.trials)
        rows = (
            {"trial": each.number, "state": each.state.name.lower()}
            | {"score": each.user_attrs.get("score", each.value)}
            | self._space.values(each.params)
            | ({"faults": each.user_attrs.get("faults")} if has_faults else {})
            for each in self.trials
        )
        self._folder.write(_TABLE, logs.table_bytes(rows))

    def failures(self) -> dict[str, str]:
        """Returns the cause of each failed trial."""
        failed = (each for each in self.trials if each.value is None)
        return {f"trial_{x.number}": x.user_attrs.get("cause", "unknown") for x in failed}

    def ranking(self) -> list[Any]:
        """Returns the trials that ran to their end, best first."""
        whole = [each for each in self.trials if each.state.name == "COMPLETE"]
        if not whole:
            raise errors.Error(f"every trial failed: {next(iter(self.failures().values()))}")
        return sorted(whole, key=lambda each: -each.value)
