"""Which settings a name stands for, and how long each takes."""

import collections
from collections.abc import Mapping
from typing import Any

from bsuite import sweep

from mrl.base import errors
from mrl.environments.adapters.bsuite import environment

EXPERIMENTS = collections.Counter(map(environment.experiment_of, sweep.SWEEP))  # Their settings.
_TYPICAL_STEPS = {"cartpole": 700, "catch": 9, "discounting": 100, "mountain": 400}


def ids_of(names: str) -> list[str]:
    """Takes ids, experiments or `SWEEP`, with commas between them. Returns bsuite's order."""
    wanted = {name.strip() for name in names.split(",")}
    for name in wanted - {"SWEEP", *EXPERIMENTS, *sweep.SWEEP}:
        known = sweep.SWEEP if sweep.SEPARATOR in name else ["SWEEP", *EXPERIMENTS]
        raise errors.unknown("bsuite id", name, known)
    return [
        each for each in sweep.SWEEP if wanted & {"SWEEP", each, environment.experiment_of(each)}
    ]


def typical_steps(bsuite_id: str) -> int:
    """Returns about how many steps an episode has."""
    setting = sweep.SETTINGS[bsuite_id]
    if "memory_length" in setting or "num_bits" in setting:
        return setting.get("memory_length", 2) + 1
    if "chain_length" in setting or "n_distractor" in setting:
        return setting.get("chain_length", 20)
    return setting.get("size") or _TYPICAL_STEPS.get(
        bsuite_id.partition("/")[0].partition("_")[0], 1
    )


def cost(bsuite_id: str, episodes: int) -> float:
    """Returns about how long a setting takes, in steps of a small task late in its run.

    Early steps cost more, since the Q-learners update more often then. So do wide observations.
    """
    steps, setting = episodes * typical_steps(bsuite_id), sweep.SETTINGS[bsuite_id]
    width = 784 if bsuite_id.startswith("mnist") else setting.get("size", 0) ** 2 / 3
    width += 4 * (setting.get("n_distractor", 0) + setting.get("num_bits", 0))
    return (steps + min(steps, 100_000) / 2) * (1 + width / 500) + episodes + 5000


def is_solved(bsuite_id: str, row: Mapping[str, Any]) -> bool:
    """Whether a logged row settles a pass-or-fail experiment, so that the run may stop.

    deep_sea's score counts the first row that passes. Memory's counts the last, so there the
    mistakes must be well under its limit of 37.5%, over too many episodes for luck.
    """
    experiment, episodes = environment.experiment_of(bsuite_id), row["episode"]
    if experiment == "deep_sea":
        return row["total_bad_episodes"] / episodes < 0.9
    return (
        experiment.startswith("memory")
        and episodes >= 500
        and row["total_perfect"] > 0.75 * episodes
    )
