"""Plans a bsuite sweep: which ids to run, how long each takes, and when a run may stop."""

import collections
from collections.abc import Mapping
from typing import Any

from bsuite import sweep

from mrl.base import errors
from mrl.environments.adapters.bsuite import environment

#: The number of settings in each experiment.
EXPERIMENTS = collections.Counter(map(environment.experiment_of, sweep.SWEEP))
_TYPICAL_STEPS = {"cartpole": 700, "catch": 9, "discounting": 100, "mountain": 400}


def expand_ids(names: str) -> list[str]:
    """Expands a comma-separated list of ids, experiments or `SWEEP` into ids in bsuite's order."""
    wanted = {name.strip() for name in names.split(",")}
    for name in wanted - {"SWEEP", *EXPERIMENTS, *sweep.SWEEP}:
        known = sweep.SWEEP if sweep.SEPARATOR in name else ["SWEEP", *EXPERIMENTS]
        raise errors.unknown("bsuite id", name, known)
    return [
        each for each in sweep.SWEEP if wanted & {"SWEEP", each, environment.experiment_of(each)}
    ]


def typical_steps(bsuite_id: str) -> int:
    """Returns the approximate number of steps in one episode of a setting."""
    setting = sweep.SETTINGS[bsuite_id]
    if "memory_length" in setting or "num_bits" in setting:
        return setting.get("memory_length", 2) + 1
    if "chain_length" in setting or "n_distractor" in setting:
        return setting.get("chain_length", 20)
    family = environment.experiment_of(bsuite_id).partition("_")[0]
    return setting.get("size") or _TYPICAL_STEPS.get(family, 1)


def cost(bsuite_id: str, episodes: int) -> float:
    """Estimates the running time of `episodes` episodes of a setting.

    The unit is one step of a small task late in its run. Early steps cost more, because the
    Q-learning agents update more often at first. Steps with large observations also cost more.
    """
    steps, setting = episodes * typical_steps(bsuite_id), sweep.SETTINGS[bsuite_id]
    observation_size = 784 if bsuite_id.startswith("mnist") else setting.get("size", 0) ** 2 / 3
    observation_size += 4 * (setting.get("n_distractor", 0) + setting.get("num_bits", 0))
    return (steps + min(steps, 100_000) / 2) * (1 + observation_size / 500) + episodes + 5000


def is_solved(bsuite_id: str, row: Mapping[str, Any]) -> bool:
    """Returns whether a logged row passes a pass-or-fail experiment, so that the run may stop.

    bsuite scores deep_sea by the first row that passes. It scores the memory experiments by the
    last row, so there the error rate must be well below bsuite's threshold of 37.5%: under 25%,
    over at least 500 episodes to rule out luck.
    """
    experiment, episodes = environment.experiment_of(bsuite_id), row["episode"]
    if experiment == "deep_sea":
        return row["total_bad_episodes"] / episodes < 0.9
    if experiment.startswith("memory"):
        return episodes >= 500 and row["total_perfect"] > 0.75 * episodes
    return False
