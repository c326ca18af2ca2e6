"""Scores a folder of results, by experiment and by each of bsuite's seven capabilities."""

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
    """The results of one bsuite experiment.

    Attributes:
        score: The score in [0, 1], or `None` if there are too few episodes to compute it.
        logs: The log of each setting that has results.
        agents: The names of the agents that produced the results.
        is_partial: Whether a setting is missing, or stopped early without being solved.
        is_oracle: Whether any result came from an agent with access to hidden state.
    """

    score: float | None
    logs: list[pd.DataFrame]
    agents: list[str]
    is_partial: bool
    is_oracle: bool


class Capability(NamedTuple):
    """The mean score of a group of experiments.

    Attributes:
        score: The mean over the experiments that have a score, or `None` if none has.
        is_partial: Whether any experiment of the group is unscored or partial.
        is_oracle: Whether any scored experiment has results of an oracle agent.
    """

    score: float | None
    is_partial: bool
    is_oracle: bool


def group_by_agent(results_dir: files.PathLike) -> list[list[str]]:
    """Groups a folder's ids by agent and configuration, and returns the largest group first."""
    facts = {each: results.describe(results_dir, each) for each in results.ids_in(results_dir)}
    steps = {each: results.read(results_dir, each).steps.max() for each in facts}
    groups: list[list[str]] = []
    # The longest runs come first, because more of the agent's settings took effect in them.
    for each in sorted(facts, key=lambda each: -steps[each]):
        matching = (
            x for x in groups if not results.difference(facts[each], facts[x[0]], steps[each])
        )
        if not (group := next(matching, [])):
            groups.append(group)
        group.append(each)
    return sorted(([x for x in facts if x in group] for group in groups), key=lambda x: -len(x))


def experiments(
    results_dir: files.PathLike, present: Sequence[str] | None = None
) -> dict[str, Experiment]:
    """Scores the experiments in a results folder, and returns them by name.

    Args:
        results_dir: The results folder.
        present: The ids to include. By default, all ids that the folder has.
    """
    found, present = {}, results.ids_in(results_dir) if present is None else present
    for name in plan.EXPERIMENTS:
        ids = [each for each in present if environment.experiment_of(each) == name]
        if ids:
            logs = [results.read(results_dir, each) for each in ids]
            facts = [results.describe(results_dir, each) for each in ids]
            num_complete = sum(
                log.episode.max() >= environment.num_episodes(each) or bool(fact.get("solved"))
                for each, log, fact in zip(ids, logs, facts)
            )
            # Episodes beyond bsuite's prescribed number do not count.
            scored = pd.concat(logs).query(f"episode <= {environment.num_episodes(ids[0])}")
            scored = scored.reset_index(drop=True)
            found[name] = Experiment(
                scoring.score(name, scored) if len(scored) else None,
                logs,
                sorted({str(fact["agent"]) for fact in facts if "agent" in fact}),
                bool(num_complete < plan.EXPERIMENTS[name]),
                any(fact.get("oracle") for fact in facts),
            )
    return found


def capabilities(found: dict[str, Experiment]) -> dict[str, Capability]:
    """Returns each capability's mean score. An unscored experiment is skipped, not counted as 0."""
    return {
        tag: mean(found, [name for name in plan.EXPERIMENTS if tag in _tags(name)])
        for tag in CAPABILITIES
    }


def mean(
    found: dict[str, Experiment], names: Sequence[str] = tuple(plan.EXPERIMENTS)
) -> Capability:
    """Returns the mean score of the experiments in `names`, by default all of bsuite's."""
    scored = [found[name] for name in names if name in found and found[name].score is not None]
    return Capability(
        float(np.mean(np.array([each.score for each in scored]))) if scored else None,
        len(scored) < len(names) or any(each.is_partial for each in scored),
        any(each.is_oracle for each in scored),
    )


def _tags(experiment: str) -> tuple[str, ...]:
    return importlib.import_module(f"bsuite.experiments.{experiment}.sweep").TAGS


def text(scored: Experiment | Capability | None) -> str:
    """Formats a score, followed by "(partial)" and "(oracle)" where they apply."""
    if scored is None or scored.score is None:
        return "too few episodes" if isinstance(scored, Experiment) else "not run"
    return f"{scored.score:.3f}" + " (partial)" * scored.is_partial + " (oracle)" * scored.is_oracle
