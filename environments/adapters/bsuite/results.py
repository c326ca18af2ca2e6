"""Reads and writes bsuite results: for each id, a JSON file and a CSV for bsuite's `csv_load`."""

import pathlib
import types
from typing import Any

import dm_env
import numpy as np
import pandas as pd
from bsuite import sweep
from bsuite.logging import csv_logging
from bsuite.utils import wrappers

from mrl.base import errors
from mrl.environments.adapters.bsuite import environment as environment_lib
from mrl.process import interrupts
from mrl.runs import dependencies, files, logs, migrations, results, tables


def csv_path(results_dir: files.PathLike, bsuite_id: str) -> pathlib.Path:
    """Returns the path of an id's CSV file, named as bsuite's own logger would name it."""
    safe_id = bsuite_id.replace(sweep.SEPARATOR, csv_logging.SAFE_SEPARATOR)
    return files.path_of(results_dir).joinpath(f"{csv_logging.BSUITE_PREFIX}{safe_id}.csv")


class LogCollector(wrappers.Logging):
    """A wrapper that collects bsuite's log in memory.

    A row is logged on bsuite's logarithmic schedule, and also after episode `num_episodes`, so that
    a shortened run records its last episode.

    Attributes:
        rows: The rows logged so far.
    """

    def __init__(self, environment: dm_env.Environment, num_episodes: int):
        self.rows: list[dict[str, Any]] = []
        super().__init__(environment, types.SimpleNamespace(write=self.rows.append))
        self._last_episode = num_episodes

    def _track(self, timestep: dm_env.TimeStep) -> None:
        self._log_every = self._episode + 1 == self._last_episode and timestep.last()
        super()._track(timestep)


def write(
    folder: results.ResultFolder, bsuite_id: str, rows: list[dict[str, Any]], facts: dict[str, Any]
) -> None:
    """Saves one id's result, replacing an earlier one only once both new files are on disk.

    The JSON file holds the rows too, so a spreadsheet that rewrites the CSV file changes no score.

    Args:
        folder: The results folder.
        bsuite_id: The setting that was run.
        rows: bsuite's log, from `LogCollector.rows`.
        facts: The run's metadata, such as the agent and its configuration.
    """
    path, content = csv_path(folder.path, bsuite_id), files.recordable({**facts, "rows": rows})
    with interrupts.held(), files.atomic(folder.reserve(path.with_suffix(".json").name)) as record:
        record.write(files.json_text(migrations.FORMAT, content).encode())
        record.flush()
        folder.write(path.name, logs.table_bytes(rows))


def annotate(folder: results.ResultFolder, bsuite_id: str, facts: dict[str, Any]) -> None:
    """Replaces the content of an id's JSON file, which `describe` returns, with `facts`."""
    folder.write_json(csv_path(folder.path, bsuite_id).with_suffix(".json").name, facts)


def difference(facts: dict[str, Any], wanted: dict[str, Any], steps: float) -> str | None:
    """Describes how a stored result's agent differs from a wanted agent.

    `full_rate_steps` is ignored if the run ended before that setting took effect.

    Args:
        facts: The stored result's metadata, from `describe`.
        wanted: The `agent`, `agent_config` and `depends_on` to compare with.
        steps: The number of environment steps in the stored result.

    Returns:
        A phrase that names the first difference, or `None` if there is none.
    """

    def settings(identity: dict[str, Any]) -> dict[str, Any]:
        config = identity.get("agent_config") or {}
        has_no_effect = (config.get("full_rate_steps") or 0) >= steps
        return config | ({"full_rate_steps": None} if has_no_effect else {})

    if facts.get("agent") != wanted.get("agent"):
        return "another agent"
    found, asked = settings(facts), settings(wanted)
    for key in (x for x in found | asked if found.get(x) != asked.get(x)):
        return f"another agent_config, with {key} {found.get(key)}"
    return dependencies.changed(facts.get("depends_on", {}), wanted.get("depends_on", {}))


def ids_in(results_dir: files.PathLike) -> list[str]:
    """Returns the ids that a folder has results for, in bsuite's order."""
    found = [each for each in sweep.SWEEP if csv_path(results_dir, each).is_file()]
    if not found:
        raise errors.UsageError(f"{results_dir} holds no bsuite results")
    return found


def read(results_dir: files.PathLike, bsuite_id: str) -> pd.DataFrame:
    """Returns one id's log, with the columns that bsuite's analysis adds."""
    path = csv_path(results_dir, bsuite_id)
    needed = ["steps", "episode", "total_return", *_scored_columns(bsuite_id)]
    rows = describe(results_dir, bsuite_id).get("rows")
    table = pd.DataFrame(rows) if rows else tables.read(path, needed)
    if table.empty:
        raise errors.UsageError(f"{path} has no rows")
    for name in needed:
        if np.isinf(table[name]).any():
            raise errors.UsageError(f"{path} has an infinity under {name}")
    table = table.drop_duplicates().sort_values("episode")  # A spreadsheet may have sorted it.
    if table.episode.duplicated().any() or (table.episode < 1).any():
        raise errors.UsageError(f"{path} must have one row for each logged episode, from 1 on")
    experiment = environment_lib.experiment_of(bsuite_id)
    return table.assign(bsuite_id=bsuite_id, bsuite_env=experiment, **sweep.SETTINGS[bsuite_id])


def _scored_columns(bsuite_id: str) -> list[str]:
    family = environment_lib.experiment_of(bsuite_id).partition("_")[0]
    return {
        "cartpole": ["raw_return", "best_episode"],
        "deep": ["total_bad_episodes"],
        "discounting": [],
        "memory": ["total_perfect"],
        "mountain": ["raw_return"],
    }.get(family, ["total_regret"])


def describe(results_dir: files.PathLike, bsuite_id: str) -> dict[str, Any]:
    """Returns the content of an id's JSON file, or `{}` if another program wrote the result."""
    path = csv_path(results_dir, bsuite_id).with_suffix(".json")
    return migrations.read(path, "bsuite") if path.is_file() else {}
