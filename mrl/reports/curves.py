"""Learning curves: their charts, with 95% intervals, and the area under them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mrl.reports import charts, pages, statistics, stored

_POINTS = 60  # Steps at which the runs of a group are combined.
_WINDOW = 100  # Episodes behind each row of the training log.
_MIN_EPISODES = 5  # The interval of fewer episodes would dwarf the curve, and is not drawn.
_MIN_TESTS = 5  # With fewer tests in the common span, the area is that of the training returns.
_TITLES = {
    ("test", "mean_return"): "return in tests",
    ("train", "mean_return"): "return in training",
    ("test", "win_rate"): "wins in tests",
    ("train", "win_rate"): "wins in training",
}
_LOGS_NOTE = "Tests are without exploration. Training curves are means of the last 100 episodes."
_SELF_PLAY_NOTE = (
    "Tests are against fixed opponents. The training return of self-play is not drawn: it stays "
    "level, since each side is as good as the other."
)
_NASH_CONV_NOTE = (
    "NashConv is what best responses would gain against the agent, summed over the seats. It is 0 "
    "at an equilibrium. A good score against fixed opponents says nothing about it."
)
_OUTCOME_NOTE = "The return is 1 for a win and otherwise 0 or -1, so wins have no second chart."
_EPISODES_NOTE = (
    "A single run's band is the 95% interval of the mean over episodes (if five or more). It does "
    "not show how another seed would do."
)
_SEEDS_NOTE = (
    "A group's line is the interquartile mean of its seeds, and its band the 95% interval over "
    "seeds. A run that ended early keeps its last value."
)


def _run_curve(label: str, colour: int, run: stored.Run, log: str, column: str) -> charts.Curve:
    """Returns one run's curve. Returns and win rates have their interval over episodes."""
    rows = getattr(run, log)
    if (log, column) not in _TITLES:
        return charts.Curve(label, *stored.smoothed(rows, column), colour, dots=log == "test")
    x, y, deviation, played = rows[["steps", column, "std_return", "episodes"]].to_numpy(float).T
    counts = np.minimum(played, _WINDOW) if log == "train" else np.array(run.test_episodes)
    counts = np.where(counts < _MIN_EPISODES, np.nan, counts)
    band = (
        statistics.rate_band(y, counts)
        if column == "win_rate"
        else statistics.mean_band(y, deviation, counts)
    )
    return charts.Curve(label, x, y, colour, band, dots=log == "test")


def _chart(groups: Mapping[str, Sequence[stored.Run]], log: str, column: str) -> charts.Chart:
    """Draws one column of the runs' "test" or "train" logs, with one curve for each group."""
    is_score, curves = (log, column) in _TITLES, []
    lines = {
        run: stored.smoothed(getattr(run, log), column)
        for runs in groups.values()
        for run in runs
        if not (is_score and log == "train" and run.plays_itself)
    }
    values = np.concatenate([[], *(y for _, y in lines.values())])
    logarithmic = stored.spans_decades(column, values)
    for colour, (label, runs) in enumerate(groups.items()):
        runs = [run for run in runs if run in lines and len(lines[run][0])]
        if len(runs) == 1:
            curves.append(_run_curve(label, colour, runs[0], log, column))
        elif xs := [lines[run][0] for run in runs]:
            ends = min(x[0] for x in xs), max(x[-1] for x in xs)
            steps = np.linspace(*ends, min(_POINTS, max(map(len, xs))))
            ys = np.array([np.interp(steps, *lines[run]) for run in runs])
            # On a logarithmic axis the interval is that of the logarithms, so it stays above 0.
            band = np.exp(statistics.band(np.log(ys))) if logarithmic else statistics.band(ys)
            curves.append(charts.Curve(label, steps, band[0], colour, band[1:]))
    goals: set[Any] = {run.schedule.get("goal_score") for run in lines} - {None}
    return charts.svg(
        curves,
        "steps",
        _TITLES.get((log, column), "NashConv" if column == "nash_conv" else column),
        percent=column == "win_rate",
        small=log == "train" and not is_score,
        logarithmic=logarithmic,
        goals=sorted(goals) if (log, column) == ("train", "mean_return") else (),
    )


def sections(environment: str, groups: Mapping[str, Sequence[stored.Run]]) -> list[pages.Section]:
    """Returns a section with the learning curves and, if there are any, one with the diagnostics.

    Args:
        environment: The name of the environment whose runs are drawn.
        groups: Runs by their label in the legend. A label has the same colour in every environment.
    """
    groups = {k: [run for run in v if run.environment == environment] for k, v in groups.items()}
    runs = [run for group in groups.values() for run in group]
    games = [run for run in runs if run.is_game]
    has_wins = not all(run.return_is_outcome for run in games)
    has_training = not all(run.plays_itself for run in runs)
    has_nash_conv = any(run.nash_conv is not None for run in runs)
    drawn = [_chart(groups, "test", "nash_conv")] if has_nash_conv else []
    drawn += [
        _chart(groups, log, column)
        for log, column in _TITLES
        if (log == "test" or has_training) and (column == "mean_return" or has_wins)
    ]
    seeds = [_SEEDS_NOTE] * any(len(group) > 1 for group in groups.values())
    notes = [_NASH_CONV_NOTE] * has_nash_conv
    notes += seeds + [_EPISODES_NOTE] * any(len(group) == 1 for group in groups.values())
    notes += [_LOGS_NOTE] * has_training + [_SELF_PLAY_NOTE] * any(x.plays_itself for x in runs)
    notes += [_OUTCOME_NOTE] * (bool(games) and not has_wins)
    notes += [pages.ORACLE_NOTE] * any(run.is_oracle for run in runs)
    columns = dict.fromkeys(column for run in runs for column in run.diagnostics())
    small = [_chart(groups, "train", column) for column in columns]
    diagnostics = pages.Section(f"{environment}: learning", small, seeds)
    return [pages.Section(environment, drawn, notes), *[diagnostics] * bool(small)]


def _common_span(lines: Sequence[stored.Line]) -> tuple[float, float]:
    """Returns the first and the last step that all the lines cover."""
    return max(x.min(initial=np.inf) for x, _ in lines), min(x.max(initial=0) for x, _ in lines)


def areas(runs: Sequence[stored.Run]) -> dict[stored.Run, dict[str, Any]]:
    """Returns the area under each run's learning curve, as its mean return over training.

    The runs of an environment are all measured on the same kind of curve and on the span of steps
    that they all cover, so a longer run gains nothing. The curve is that of the tests. If a run has
    fewer than five tests in the span, it is that of the training episodes, unless those do not
    compare: in self-play, or against different opponents.

    Returns:
        For each run with tests at two or more steps, the area `auc`, the `auc_curve` ("tests" or
        "training"), and the span's `auc_first_step` and `auc_last_step`.
    """
    found = {}
    for environment in {run.environment for run in runs}:
        peers = [x for x in runs if x.environment == environment and x.test.steps.nunique() > 1]
        if not peers:
            continue
        curve, lines = "tests", [stored.series(run.test, "mean_return") for run in peers]
        first, last = _common_span(lines)
        if (
            any(np.sum((first <= x) & (x <= last)) < _MIN_TESTS for x, _ in lines)
            and not any(run.plays_itself for run in peers)
            and len({str(run.config.get("opponents")) for run in peers}) == 1
            and (span := _common_span([run.episode_returns for run in peers]))[0] < span[1]
        ):
            curve, lines, (first, last) = "training", [x.episode_returns for x in peers], span
        for run, line in zip(peers, lines if first < last else ()):
            found[run] = {
                "auc": statistics.mean_height(*line, first, last),
                "auc_curve": curve,
                "auc_first_step": int(first),
                "auc_last_step": int(last),
            }
    return found


def area_note(environment: str, area: Mapping[str, Any]) -> str:
    """Returns a sentence that names the curve and the span of an entry of `areas`."""
    source = "tests" if area["auc_curve"] == "tests" else "training episodes (tests are too few)"
    return (
        f"Area under the curve in {environment}: the mean return of the {source} over steps "
        f"{area['auc_first_step']:,} to {area['auc_last_step']:,}, which all runs cover."
    )
