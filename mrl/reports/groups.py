"""Runs that differ only in their seed, as groups: their scores, and how sure those are."""

import collections
import hashlib
import itertools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.process import sources
from mrl.reports import charts, numbers, pages, statistics, stored

_POINTS = 60
_UNFINISHED = "unfinished_at_step"
_SCORE_NOTE = (
    "A run's score is the mean return of its last test. Bars: the interquartile mean of a group's "
    "runs, with a 95% interval; dots: the runs. Bands are that interval at each step."
)
_ACROSS_NOTE = "Scores are scaled so that in each environment the worst run has 0 and the best 1."
_CHANCE_NOTE = (
    "The probability that a run of the row's group scores more than one of the column's, with a "
    "tie as half, and its 95% interval."
)


class Group(NamedTuple):
    name: str
    varied: dict[str, Any]  # The settings that tell it from the others, for the table.
    runs: list[stored.Run]

    @property
    def is_oracle(self) -> bool:
        return any(run.is_oracle for run in self.runs)


def _settings(run: stored.Run) -> dict[str, Any]:
    """Returns all that a run's score depends on, but for its agent, environment and seed."""
    config = run.config
    ends = "minutes", "num_steps", "num_episodes", "goal_score", "goal_win_rate"
    versions = sorted(set(map(str, config.get("depends_on", {}).values())) - {sources.INSTALLED})
    imitation = config.get("imitation") or {}
    return {
        **(config.get("agent_config") or {}),
        **{f"env.{key}": value for key, value in (config.get("env_config") or {}).items()},
        **{key: config.get(key) for key in ("opponents", "eval_opponents", "init_from")},
        **{f"imitation.{key}": value for key, value in imitation.items()},
        **{key: run.schedule.get(key) for key in ends},
        "versions": hashlib.sha256(str(versions).encode()).hexdigest()[:6] if versions else None,
        _UNFINISHED: None
        if config.get("finished", True)
        else max(map(int, run.test.steps), default=0),
    }


def _text(value: Any) -> str:
    """Returns a setting as text. A list of numbers is shown as the tuple it was before JSON."""
    return str(
        tuple(value)
        if isinstance(value, list) and all(type(x) is not str for x in value)
        else value
    )


def name_of(agent: str, varied: dict[str, Any]) -> str:
    return " ".join([agent, *(f"{key}={_text(value)}" for key, value in varied.items())])


def of(runs: Sequence[stored.Run]) -> list[Group]:
    """Groups runs by agent, and by the settings in which its runs in one environment differ.

    A run that names no agent is a group of its own. A copy of a run is left out, since it is no
    second sample.
    """
    kinds = [(str(run.config.get("agent") or run.path), run.environment) for run in runs]
    texts = [{k: json.dumps(v) for k, v in _settings(run).items() if v is not None} for run in runs]
    sizes = collections.Counter(kinds)
    shared = collections.Counter((kind, *x) for kind, own in zip(kinds, texts) for x in own.items())
    found: dict[str, Group] = {}
    seen = set()
    for run, kind, own in zip(runs, kinds, texts):
        varied = {
            k: json.loads(v)
            for k, v in own.items()
            if shared[kind, k, v] < sizes[kind] or k == _UNFINISHED
        }
        name = name_of(kind[0], varied)
        sample = name, run.environment, str(run.config.get("seed")), str(run.test.steps.tolist())
        if sample not in seen:
            seen.add(sample)
            found.setdefault(name, Group(name, varied, [])).runs.append(run)
    return list(found.values())


def label(row: dict[str, Any]) -> str:
    """Returns the name in a row of `summary`, with what a reader of its score must know."""
    return row["name"] + stored.conditions_text(row)


def environments(groups: Sequence[Group]) -> list[str]:
    return list(dict.fromkeys(run.environment for group in groups for run in group.runs))


def _tested(group: Group, environment: str) -> list[stored.Run]:
    return [run for run in group.runs if run.environment == environment and len(run.test)]


def _scores(groups: Sequence[Group], names: Sequence[str]) -> list[dict[str, np.ndarray]]:
    """Returns each group's scores in some environments; in several, scaled to compare."""
    found: list[dict[str, np.ndarray]] = [{} for _ in groups]
    for name in names:
        each = [
            np.array([r.test.mean_return.iloc[-1] for r in _tested(g, name)], float) for g in groups
        ]
        pooled = np.concatenate(each)
        for own, scores in zip(found, each):
            if len(scores) and len(names) > 1:
                scores = (scores - pooled.min()) / (np.ptp(pooled) or 1)
            own |= {name: scores} if len(scores) else {}
    return found


def summary(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """Returns each group's `name`, `runs`, `iqm`, `low` and `high`, and what `label` shows."""
    rows = []
    for group, scores in zip(groups, _scores(groups, environments(groups))):
        estimate = statistics.interquartile_mean(list(scores.values())) if scores else [None] * 3
        counts = {"name": group.name, "runs": sum(map(len, scores.values()))}
        opponents = dict.fromkeys(name for run in group.runs for name in run.tested_against)
        conditions = {
            "opponents": list(opponents),
            "oracle": group.is_oracle,
            "opponent_faults": stored.mean_opponent_faults(group.runs),
        }
        rows.append(counts | dict(zip(("iqm", "low", "high"), estimate)) | conditions)
    return rows


def _last(run: stored.Run, column: str) -> float | None:
    value = run.test[column].iloc[-1]
    return None if np.isnan(value) else value


def table(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """Returns a tidy row for each run. It holds no time, so a repeated sweep gives the same."""
    keys = list(dict.fromkeys(key for group in groups for key in group.varied))
    return [
        {
            "group": group.name,
            "env": run.environment,
            "agent": run.config.get("agent"),
            **{
                key: _text(group.varied[key])
                if isinstance(group.varied.get(key), list)
                else group.varied.get(key)
                for key in keys
            },
            "seed": run.config.get("seed"),
            **{name: int(run.test[name].iloc[-1]) for name in ("steps", "episodes")},
            **{name: _last(run, name) for name in ("mean_return", "std_return", "win_rate")},
            "best_return": run.test.mean_return.max(),
            "draw_rate": _last(run, "draw_rate"),
            "tested_against": ", ".join(run.tested_against),
            "oracle": int(run.is_oracle),
            "opponent_faults": run.opponent_faults,
        }
        for group in groups
        for run in group.runs
        if len(run.test)
    ]


def _curves(groups: Sequence[Group], environment: str, log: str, column: str) -> list[charts.Curve]:
    """Each goes as far as its longest run. A shorter one keeps its last value from its end on."""
    curves = []
    for colour, group in enumerate(groups):
        runs = _tested(group, environment)
        lines = [stored.smoothed(getattr(run, log), column) for run in runs]
        if lines := [line for line in lines if len(line[0])]:
            first, last = min(x[0] for x, _ in lines), max(x[-1] for x, _ in lines)
            steps = np.linspace(first, last, min(_POINTS, max(len(x) for x, _ in lines)))
            middle, *edges = statistics.band(np.array([np.interp(steps, *line) for line in lines]))
            curves.append(
                charts.Curve(group.name, steps, middle, colour, band=(edges[0], edges[1]))
            )
    return curves


def _comparison(
    heading: str, groups: Sequence[Group], names: Sequence[str], more: list[charts.Chart]
) -> list[pages.Section]:
    scores = _scores(groups, names)
    unknown = statistics.Estimate(np.nan, None, None)
    estimates = [statistics.interquartile_mean(list(s.values())) if s else unknown for s in scores]
    dots = [np.concatenate([[], *each.values()]) for each in scores]
    what = "last test's return" if len(names) == 1 else "scaled score"
    labels = [group.name + " (oracle)" * group.is_oracle for group in groups]
    bars = charts.intervals(labels, estimates, dots, what)
    notes = [_SCORE_NOTE] + [_ACROSS_NOTE] * (len(names) > 1)
    notes += [pages.ORACLE_NOTE] * any(group.is_oracle for group in groups)
    places = [place for place, each in enumerate(scores) if each]
    cells = dict.fromkeys(itertools.product(places, places), "")
    for row, column in itertools.combinations(places, 2):
        if shared := sorted(scores[row].keys() & scores[column].keys()):
            sides = ([scores[place][name] for name in shared] for place in (row, column))
            value, low, high = statistics.chance_to_beat(*sides)
            cells[row, column], cells[column, row] = f"{value:.0%}", f"{1 - value:.0%}"
            if low is not None and high is not None:
                cells[row, column] += f" ({low:.0%} to {high:.0%})"
                cells[column, row] += f" ({1 - high:.0%} to {1 - low:.0%})"
    rows = [
        {"group": f"{row + 1}. {groups[row].name}"}
        | {f"beats {column + 1}": cells[row, column] for column in places}
        for row in places
    ]
    sections = [pages.Section(heading, [*more[:1], bars, *more[1:]], notes)]
    chances = pages.Section(f"{heading}: probability of improvement", [], [_CHANCE_NOTE], rows)
    return sections + [chances] * (len(places) > 1)


def content(groups: Sequence[Group]) -> tuple[list[dict[str, Any]], list[pages.Section]]:
    """Returns the report's table and its sections."""
    names = environments(groups)
    sections = _comparison("All environments", groups, names, []) if len(names) > 1 else []
    for name in names:
        runs = [run for group in groups for run in _tested(group, name)]
        drawn = [
            charts.svg(_curves(groups, name, "test", "mean_return"), "steps", "return in tests")
        ]
        if any(run.is_game for run in runs):
            wins = _curves(groups, name, "test", "win_rate")
            drawn.append(charts.svg(wins, "steps", "wins in tests", percent=True))
        if not any(run.plays_itself for run in runs):
            returns = _curves(groups, name, "train", "mean_return")
            drawn.append(charts.svg(returns, "steps", "return in training"))
        sections += _comparison(name, groups, [name], drawn)
        small = []
        for column in dict.fromkeys(column for run in runs for column in run.diagnostics()):
            curves = _curves(groups, name, "train", column)
            is_wide = stored.spans_decades(column, np.concatenate([curve.y for curve in curves]))
            small.append(charts.svg(curves, "steps", column, small=True, logarithmic=is_wide))
        sections += [pages.Section(f"{name}: learning", small)] * bool(small)
    heading = "interquartile mean (95% interval)" + ", scaled" * (len(names) > 1)
    rows = [
        {
            "group": f"{number}. {label(row)}",
            "runs": row["runs"],
            heading: numbers.with_interval(row["iqm"], row["low"], row["high"])
            if row["runs"]
            else "",
        }
        for number, row in enumerate(summary(groups), 1)
    ]
    return rows, sections
