"""Groups of runs that differ only in their seed: their scores, intervals and comparisons."""

import collections
import hashlib
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.base import sources
from mrl.reports import charts, curves, numbers, pages, statistics, stored

_UNFINISHED = "unfinished_at_step"
_LAST_TEST, _AREA = "last test's return", "area under the curve"
_NASH_CONV = "last test's NashConv"
_NASH_CONV_KEYS = "nash_conv", "nash_conv_low", "nash_conv_high"
_AREA_COLUMNS = "auc", "auc_curve", "auc_first_step", "auc_last_step"
_LAST_NOTE = "A run's score is the mean return of its last test."
_BARS_NOTE = "Bars: the interquartile mean of a group's runs, with a 95% interval. Dots: the runs."
_ACROSS_NOTE = "Scores are scaled so that in each environment the worst run has 0 and the best 1."
_CHANCE_NOTE = (
    "Table: the probability of improvement, that a run of the row's group scores more than one of "
    "the column's, with a tie as half, and its 95% interval."
)


class Group(NamedTuple):
    """The runs of one agent with the same settings, over seeds and environments."""

    name: str
    varied: dict[str, Any]  # The settings that distinguish the group from the others.
    runs: list[stored.Run]

    @property
    def is_oracle(self) -> bool:
        return any(run.is_oracle for run in self.runs)


def _settings(run: stored.Run) -> dict[str, Any]:
    """Returns everything that a run's score depends on, except its agent, environment and seed."""
    config = run.config
    ends = "minutes", "num_steps", "num_episodes", "goal_score", "goal_win_rate", "goal_nash_conv"
    versions = sorted(set(map(str, config.get("depends_on", {}).values())) - {sources.INSTALLED})
    imitation, is_finished = config.get("imitation") or {}, config.get("finished", True)
    return {
        **(config.get("agent_config") or {}),
        **{f"env.{key}": value for key, value in (config.get("env_config") or {}).items()},
        **{key: config.get(key) for key in ("opponents", "eval_opponents", "init_from")},
        **{f"imitation.{key}": value for key, value in imitation.items()},
        **{key: run.schedule.get(key) for key in ends},
        "versions": hashlib.sha256(str(versions).encode()).hexdigest()[:6] if versions else None,
        _UNFINISHED: None if is_finished else max(map(int, run.test.steps), default=0),
    }


def _text(value: Any) -> str:
    """Returns a setting as text. A list of numbers is shown as the tuple it was before JSON."""
    was_tuple = isinstance(value, list) and all(type(x) is not str for x in value)
    return str(tuple(value) if was_tuple else value)


def name_of(agent: str, varied: dict[str, Any]) -> str:
    """Returns a group's name, such as `dqn learning_rate=0.001`."""
    return " ".join([agent, *(f"{key}={_text(value)}" for key, value in varied.items())])


def of(runs: Sequence[stored.Run]) -> list[Group]:
    """Groups runs by agent, and by the settings in which its runs in one environment differ.

    A run that names no agent is a group of its own. A copy of a run is left out, since it is not an
    independent sample.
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


def _runs(groups: Sequence[Group]) -> list[stored.Run]:
    return [run for group in groups for run in group.runs]


def _environments(groups: Sequence[Group]) -> list[str]:
    return list(dict.fromkeys(run.environment for run in _runs(groups)))


def _scores(
    groups: Sequence[Group], environments: Sequence[str], measure: str
) -> list[dict[str, np.ndarray]]:
    """Returns each group's scores [runs] by environment, where `measure` names the score.

    With several environments, the scores of each are scaled to the range from 0 to 1.
    """
    runs = [run for run in _runs(groups) if run.environment in environments and len(run.test)]
    values = {run: run.test.mean_return.iloc[-1] for run in runs}
    if measure == _AREA:
        values = {run: area["auc"] for run, area in curves.areas(runs).items()}
    if measure == _NASH_CONV:
        values = {run: run.nash_conv for run in runs if run.nash_conv is not None}
    found: list[dict[str, np.ndarray]] = [{} for _ in groups]
    for name in environments:
        each = [
            [values[r] for r in g.runs if r in values and r.environment == name] for g in groups
        ]
        pooled = np.concatenate(each)
        for own, scores in zip(found, map(np.array, each)):
            if len(scores) and len(environments) > 1:
                scores = (scores - pooled.min()) / (np.ptp(pooled) or 1)
            own |= {name: scores} if len(scores) else {}
    return found


def _estimate(scores: Mapping[str, np.ndarray]) -> tuple[Any, ...]:
    return statistics.interquartile_mean(list(scores.values())) if scores else (None,) * 3


def _spans(groups: Sequence[Group]) -> dict[str, dict[str, Any]]:
    """Returns, by environment, the curve and the span of steps on which areas are measured."""
    areas = curves.areas(_runs(groups))
    spans = {run.environment: {k: x[k] for k in _AREA_COLUMNS[1:]} for run, x in areas.items()}
    return dict(sorted(spans.items()))


def summary(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """Returns each group's entry in the `groups` of a sweep's JSON output."""
    names, spans = _environments(groups), _spans(groups)
    return [
        {
            "name": group.name,
            "runs": sum(map(len, last.values())),
            **dict(zip(("iqm", "low", "high"), _estimate(last))),
            "opponents": list(dict.fromkeys(x for run in group.runs for x in run.tested_against)),
            "oracle": group.is_oracle,
            "opponent_faults": stored.mean_opponent_faults(group.runs),
            **dict(zip(("auc", "auc_low", "auc_high"), _estimate(areas))),
            "auc_spans": {name: spans[name] for name in areas},
            **dict(zip(_NASH_CONV_KEYS, _estimate(gaps)) if gaps and not names[1:] else ()),
        }
        for group, last, areas, gaps in zip(
            groups, *(_scores(groups, names, each) for each in (_LAST_TEST, _AREA, _NASH_CONV))
        )
    ]


def overview(entries: Sequence[Mapping[str, Any]], is_scaled: bool = False) -> list[dict[str, str]]:
    """Returns a `summary` as a table of texts: the last tests' scores, and the areas."""
    suffix = " (95% interval)" + ", scaled" * is_scaled

    def text(entry: Mapping[str, Any], *keys: str) -> str:
        value, low, high = map(entry.get, keys)
        return "none" if value is None else numbers.with_interval(value, low, high)

    has_nash_conv = any("nash_conv" in entry for entry in entries)
    return [
        {
            "group": entry["name"] + stored.conditions_text(entry),
            "runs": str(entry["runs"]),
            **({f"NashConv{suffix}": text(entry, *_NASH_CONV_KEYS)} if has_nash_conv else {}),
            f"interquartile mean{suffix}": text(entry, "iqm", "low", "high"),
            f"{_AREA}{suffix}": text(entry, "auc", "auc_low", "auc_high"),
        }
        for entry in entries
    ]


def _last(run: stored.Run, column: str) -> float | None:
    value = run.test[column].iloc[-1]
    return None if np.isnan(value) else value


def _cell(value: Any) -> Any:
    return _text(value) if isinstance(value, list) else value


def table(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """Returns the rows of `results.csv`, one a run. Times are left out, so a rerun is identical."""
    keys = list(dict.fromkeys(key for group in groups for key in group.varied))
    areas = curves.areas(_runs(groups))
    has_nash_conv = any(run.nash_conv is not None for run in _runs(groups))
    return [
        {
            "group": group.name,
            "env": run.environment,
            "agent": run.config.get("agent"),
            **{key: _cell(group.varied.get(key)) for key in keys},
            "seed": run.config.get("seed"),
            **{name: int(run.test[name].iloc[-1]) for name in ("steps", "episodes")},
            **({"nash_conv": run.nash_conv} if has_nash_conv else {}),
            **{name: _last(run, name) for name in ("mean_return", "std_return", "win_rate")},
            "best_return": run.test.mean_return.max(),
            "draw_rate": _last(run, "draw_rate"),
            "tested_against": ", ".join(run.tested_against),
            "oracle": int(run.is_oracle),
            "opponent_faults": run.opponent_faults,
            **areas.get(run, dict.fromkeys(_AREA_COLUMNS)),
        }
        for group in groups
        for run in group.runs
        if len(run.test)
    ]


def _comparison(
    heading: str, groups: Sequence[Group], environments: Sequence[str], measure: str
) -> pages.Section:
    """Returns a section that compares the groups by one score: intervals, and pairwise chances."""
    scores, is_scaled = _scores(groups, environments, measure), len(environments) > 1
    dots = [np.concatenate([[], *each.values()]) for each in scores]
    labels = [group.name + " (oracle)" * group.is_oracle for group in groups]
    what = {_LAST_TEST: "scaled score", _AREA: "scaled area"}[measure] if is_scaled else measure
    bars = charts.intervals(labels, list(map(_estimate, scores)), dots, what)
    places = [place for place, each in enumerate(scores) if each]
    cells = dict.fromkeys(itertools.product(places, places), "")
    for row, column in itertools.combinations(places, 2):
        if shared := sorted(scores[row].keys() & scores[column].keys()):
            sides = ([scores[place][name] for name in shared] for place in (row, column))
            value, low, high = statistics.probability_of_improvement(*sides)
            cells[row, column], cells[column, row] = f"{value:.0%}", f"{1 - value:.0%}"
            if low is not None and high is not None:
                cells[row, column] += f" ({low:.0%} to {high:.0%})"
                cells[column, row] += f" ({1 - high:.0%} to {1 - low:.0%})"
    rows = [
        {"group": f"{row + 1}. {groups[row].name}"}
        | {f"beats {column + 1}": cells[row, column] for column in places}
        for row in places
    ]
    rows *= len(places) > 1
    spans = _spans(groups) if measure == _AREA else {}
    notes = [curves.area_note(name, spans[name]) for name in environments if name in spans]
    notes += [_LAST_NOTE] * (measure == _LAST_TEST) + [_BARS_NOTE]
    notes += [_ACROSS_NOTE] * is_scaled + [_CHANCE_NOTE] * bool(rows)
    return pages.Section(f"{heading}: {measure}", [bars], notes, rows)


def content(groups: Sequence[Group]) -> tuple[list[dict[str, Any]], list[pages.Section]]:
    """Returns the report's table and its sections."""
    names, measures = _environments(groups), (_LAST_TEST, _AREA)
    sections = [_comparison("All environments", groups, names, x) for x in measures if names[1:]]
    tested = {group.name: [run for run in group.runs if len(run.test)] for group in groups}
    for name in names:
        main, *diagnostics = curves.sections(name, tested)
        sections += [main, *(_comparison(name, groups, [name], x) for x in measures), *diagnostics]
    rows = overview(summary(groups), is_scaled=len(names) > 1)
    return [row | {"group": f"{n}. {row['group']}"} for n, row in enumerate(rows, 1)], sections
