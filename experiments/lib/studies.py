"""Hyperparameter search with Optuna, whose trials do not depend on how many run in parallel."""

import contextlib
import dataclasses
import functools
import pathlib
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from mrl.base import errors, lazy, seeding
from mrl.runs import logs, manifest, results

if TYPE_CHECKING:
    from optuna.trial import FrozenTrial

_STORE, _TABLE = "study.db", "trials.csv"
_CANNOT_WRITE = tuple(f"SQLITE_{x}" for x in ("IOERR", "FULL", "READONLY", "CANTOPEN", "BUSY"))
WAVE = 4  # Trials are sampled in waves of this size, each from the results of earlier waves.
_LOG_SCALE_RATIO = 20  # A positive range with high / low at least this is searched on a log scale.


@dataclasses.dataclass(frozen=True)
class Range:
    """An interval of numbers to search, in the `space` of `tune` or `tune_fighter`.

    The search is on a logarithmic scale if `low > 0` and `high >= 20 * low`. Only integers are
    tried if both ends are integers and the setting is not a float.

    Attributes:
        low: The smallest value to try.
        high: The largest value to try.
    """

    low: float
    high: float


class Outcome(NamedTuple):
    """The result of one trial.

    Attributes:
        objective: The value that the search maximises, or `None` if the trial failed.
        tests: The number and the mean return of each test during the trial.
        was_pruned: Whether the trial was stopped early.
        notes: Optuna's user attributes: the `score` if it differs from the objective, the number of
            `faults`, and the `cause` of a failure.
    """

    objective: float | None
    tests: Sequence[tuple[int, float]] = ()
    was_pruned: bool = False
    notes: Mapping[str, Any] = {}


def _optuna() -> Any:
    optuna = lazy.require("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


class Space:
    """A search space, as Optuna's distributions."""

    def __init__(self, values: Mapping[str, Any], is_integer: Callable[[str], bool]):
        """Builds a distribution for each setting.

        Args:
            values: For each setting, a `Range` or a list of values.
            is_integer: Returns whether a setting takes only integers. It is called only for ranges
                whose ends are both integers.
        """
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
            integer = isinstance(each.low, int) and isinstance(each.high, int) and is_integer(key)
            kind = kinds.IntDistribution if integer else kinds.FloatDistribution
            self.distributions[key] = kind(
                each.low, each.high, 0 < _LOG_SCALE_RATIO * each.low <= each.high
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
        """Returns the distributions as text, to be stored with the study."""
        return {key: str(each) for key, each in self.distributions.items()}


def extremes(space: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns a few settings that together cover each listed value and both ends of each range."""
    ends = {k: [v.low, v.high] if isinstance(v, Range) else list(v) for k, v in space.items()}
    for key in (key for key, values in ends.items() if not values):
        raise errors.UsageError(f"{key} needs one or more values")
    count = max(map(len, ends.values()), default=0)
    return [
        {key: values[min(n, len(values) - 1)] for key, values in ends.items()} for n in range(count)
    ]


def _study_of(trials: Sequence["FrozenTrial"], **options: Any) -> Any:
    study = _optuna().create_study(direction="maximize", **options)
    study.add_trials(trials)
    return study


def _with_failures_as_worst(trials: Sequence["FrozenTrial"]) -> list["FrozenTrial"]:
    """Returns the trials, with each failed one scored below all others.

    The TPE sampler ignores failed trials, and would treat the region around one as unexplored.
    """
    values = [each.value for each in trials if each.value is not None] or [0.0]
    worst = min(values) - max(max(values) - min(values), 1)
    return [
        _optuna().trial.create_trial(value=worst, params=x.params, distributions=x.distributions)
        if x.value is None
        else x
        for x in trials
    ]


def _should_prune(
    earlier: Sequence["FrozenTrial"], tests: dict[int, float], number: int, score: float
) -> bool:
    """Records test `number` in `tests`, and returns whether to stop the trial.

    From the fourth test to the ninth, a trial stops if its best score is below the median of the
    `earlier` trials at the same test.
    """
    tests[number] = score
    pruner = _optuna().pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=4)
    trial = _study_of(earlier, pruner=pruner).ask()
    for step, value in tests.items():
        trial.report(value, step)
    return number < 10 and bool(trial.should_prune())


class Study:
    """An Optuna study, stored in a SQLite file that Optuna's dashboard can open."""

    def __init__(self, folder: results.ResultFolder, space: Space, seed: int):
        self._folder, self._space, self._seed, self._optuna = folder, space, seed, _optuna()
        self._path = folder.reserve(_STORE)
        folder.reserve(f"{_STORE}-journal")
        with self._database_errors():
            if not self._path.exists():  # Create it atomically: Optuna cannot open a partial file.
                with tempfile.TemporaryDirectory() as temporary:
                    self._open_study(blank := pathlib.Path(temporary, _STORE))
                    folder.write(_STORE, blank.read_bytes(), manifest.RESERVED)
            self._study = self._open_study(self._path)
            self.trials = self._study.trials

    def _open_study(self, path: pathlib.Path) -> Any:
        from sqlalchemy import engine

        url = engine.URL.create("sqlite", database=str(path)).render_as_string()
        return self._optuna.create_study(
            storage=url, study_name="mrl", direction="maximize", load_if_exists=True
        )

    @contextlib.contextmanager
    def _database_errors(self) -> Iterator[None]:
        """Raises `OSError` if the database cannot be written, and `UsageError` if it is damaged."""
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
        """Samples the next wave, as parameters by trial number; empty after `total` trials."""
        first, parameters = len(self.trials) // WAVE * WAVE, {}
        for number in range(len(self.trials), min(first + WAVE, total)):
            sampler = self._optuna.samplers.TPESampler(
                n_startup_trials=2 * WAVE, seed=seeding.derive(self._seed, number) % 2**32
            )
            study = _study_of(_with_failures_as_worst(self.trials[:first]), sampler=sampler)
            parameters[number] = study.ask(self._space.distributions).params
        return parameters

    def pruner(self) -> Callable[[int, float], bool]:
        """Returns the `after_test` callback that prunes one trial of the next wave."""
        return functools.partial(_should_prune, self.trials[: len(self.trials) // WAVE * WAVE], {})

    def add(self, parameters: dict[str, Any], outcome: Outcome) -> None:
        """Stores a finished trial."""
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
        with self._database_errors():
            self._study.add_trial(trial)
            self.trials = self._study.trials

    def write_table(self) -> None:
        """Writes `trials.csv`: each trial's number, state, score, settings and any faults."""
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

    def ranking(self) -> list["FrozenTrial"]:
        """Returns the trials that ran to their end, best first."""
        complete = [each for each in self.trials if each.state.name == "COMPLETE"]
        if not complete:
            raise errors.Error(f"every trial failed: {next(iter(self.failures().values()))}")
        return sorted(complete, key=lambda each: -each.value)
