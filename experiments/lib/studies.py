"""A search over settings with Optuna, whose trials do not depend on how many run at once."""

import dataclasses
import functools
import pathlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from mrl.base import errors, lazy, seeding

STORE = "study.db"
WAVE = 4  # Trials that are chosen together, from the results of those before them.
_LOGARITHMIC = 20  # A range whose ends differ by this factor is searched by its logarithm.


@dataclasses.dataclass(frozen=True)
class Range:
    """Any number from `low` to `high`."""

    low: float
    high: float


class Outcome(NamedTuple):
    score: float | None  # `None` if the trial failed.
    tests: Sequence[tuple[int, float]] = ()
    was_pruned: bool = False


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

    def __init__(self, folder: pathlib.Path, space: Space, seed: int):
        from sqlalchemy import engine, exc

        url = engine.URL.create("sqlite", database=str(folder / STORE)).render_as_string()
        self._space, self._seed, self._optuna = space, seed, _optuna()
        try:
            self._study = self._optuna.create_study(
                storage=url, study_name="mrl", direction="maximize", load_if_exists=True
            )
            self.trials = self._study.trials
        except (exc.SQLAlchemyError, RuntimeError) as error:
            raise errors.UsageError(
                f"{folder / STORE} is damaged ({errors.summary(error)})"
            ) from None

    def wave(self, total: int) -> dict[int, dict[str, Any]]:
        """Returns the next trials' parameters by their numbers; none once there are `total`."""
        first, found = len(self.trials) // WAVE * WAVE, {}
        for number in range(len(self.trials), min(first + WAVE, total)):
            sampler = self._optuna.samplers.TPESampler(
                n_startup_trials=2 * WAVE, seed=seeding.derive(self._seed, number) % 2**32
            )
            study = _study_of(self.trials[:first], sampler=sampler)
            found[number] = study.ask(self._space.distributions).params
        return found

    def pruner(self) -> Callable[[int, Any], bool]:
        """Returns an `after_test` for one trial of the next wave."""
        return functools.partial(_should_prune, self.trials[: len(self.trials) // WAVE * WAVE], {})

    def add(self, parameters: dict[str, Any], outcome: Outcome) -> None:
        states = self._optuna.trial.TrialState
        state = states.PRUNED if outcome.was_pruned else states.COMPLETE
        trial = self._optuna.trial.create_trial(
            state=states.FAIL if outcome.score is None else state,
            value=outcome.score,
            params=parameters,
            distributions=self._space.distributions,
            intermediate_values=dict(outcome.tests),
        )
        self._study.add_trial(trial)
        self.trials = self._study.trials

    def rows(self) -> list[dict[str, Any]]:
        """Returns each trial's number, state, score and settings."""
        return [
            {"trial": each.number, "state": each.state.name.lower(), "score": each.value}
            | self._space.values(each.params)
            for each in self.trials
        ]

    def best(self) -> Any:
        """Returns the best trial that ran to its end, or `None`."""
        whole = [each for each in self.trials if each.state.name == "COMPLETE"]
        return max(whole, key=lambda each: each.value, default=None)
