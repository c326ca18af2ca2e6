"""The scores of a folder of results: for each experiment, and for bsuite's seven capabilities."""

import importlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mrl.environments.adapters.bsuite import environment, plan, results, scoring
from mrl.runs import files

CAPABILITIES = (
    *("basic", "noise", "scale", "exploration"),
    *("credit_assignment", "generalization", "memory"),
)


class Experiment(NamedTuple):
    score: float | None  # `None` if there are too few episodes for one.
    logs: list[pd.DataFrame]  # One for each setting that has results.
    agents: list[str]
    is_partial: bool  # Whether a setting is missing, or ran short without being solved.
    is_oracle: bool


class Capability(NamedTuple):
    score: float | None  # The mean of its experiments that have one.
    is_partial: bool
    is_oracle: bool


def alike(results_dir: files.PathLike) -> list[list[str]]:
    """Divides a folder's ids by agent and configuration, with the largest part first."""
    facts = {each: results.describe(results_dir, each) for each in results.ids_in(results_dir)}
    steps = {each: results.read(results_dir, each).steps.max() for each in facts}
    parts: list[list[str]] = []
    for each in sorted(facts, key=lambda each: -steps[each]):  # The longest depend on the most.
        fitting = (
            x for x in parts if not results.difference(facts[each], facts[x[0]], steps[each])
        )
        if not (part := next(fitting, [])):
            parts.append(part)
        part.append(each)
    return sorted(([x for x in facts if x in part] for part in parts), key=lambda x: -len(x))


def experiments(
    results_dir: files.PathLike, present: Sequence[str] | None = None
) -> dict[str, Experiment]:
    """Scores the experiments of some ids that the folder has; by default of all."""
    found, present = {}, results.ids_in(results_dir) if present is None else present
    for name in plan.EXPERIMENTS:
        ids = [each for each in present if environment.experiment_of(each) == name]
        if ids:
            logs = [results.read(results_dir, each) for each in ids]
            facts = [results.describe(results_dir, each) for each in ids]
            whole = sum(
                log.episode.max() >= environment.num_episodes(each) or bool(fact.get("solved"))
                for each, log, fact in zip(ids, logs, facts)
            )
            # A longer run is scored as bsuite would have ended it.
            scored = pd.concat(logs).query(f"episode <= {environment.num_episodes(ids[0])}")
            scored = scored.reset_index(drop=True)
            found[name] = Experiment(
                scoring.score(name, scored) if len(scored) else None,
                logs,
                sorted({str(fact["agent"]) for fact in facts if "agent" in fact}),
                bool(whole < plan.EXPERIMENTS[name]),
                any(fact.get("oracle") for fact in facts),
            )
    return found


def capabilities(found: dict[str, Experiment]) -> dict[str, Capability]:
    """An experiment without a score is left out, and never counted as 0."""
    return {
        tag: mean(found, [name for name in plan.EXPERIMENTS if tag in _tags(name)])
        for tag in CAPABILITIES
    }


def mean(
    found: dict[str, Experiment], names: Sequence[str] = tuple(plan.EXPERIMENTS)
) -> Capability:
    """Returns the mean score of some experiments; by default of all."""
    scored = [found[name] for name in names if name in found and found[name].score is not None]
    return Capability(
        float(np.mean(np.array([each.score for each in scored]))) if scored else None,
        len(scored) < len(names) or any(each.is_partial for each in scored),
        any(each.is_oracle for each in scored),
    )


def _tags(experiment: str) -> tuple[str, ...]:
    return importlib.import_module(f"bsuite.experiments.{experiment}.sweep").TAGS


def text(scored: Experiment | Capability | None) -> str:
    """Returns a score with its marks."""
    if scored is None or scored.score is None:
        return "too few episodes" if isinstance(scored, Experiment) else "not run"
    return f"{scored.score:.3f}" + " (partial)" * scored.is_partial + " (oracle)" * scored.is_oracle
