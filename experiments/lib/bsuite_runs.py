"""Running a named agent on bsuite: one setting, or hundreds."""

import contextlib
import dataclasses
import functools
import math
import warnings
from collections.abc import Mapping
from typing import Any

from mrl import environments, interfaces
from mrl.agents import catalogue
from mrl.base import errors, seeding, settings
from mrl.environments.adapters.bsuite import environment, mnist, plan, results, summary
from mrl.experiments.lib import bsuite_worker, dependencies
from mrl.process import workers as workers_lib
from mrl.runs import files, progress
from mrl.runs import results as folders

_SETTINGS_PER_PROCESS = 24  # TensorFlow keeps what it has compiled for each agent.
_SUCCESSOR = "to_be_replaced_by"


class _ForeignError(errors.UsageError):
    pass


def _difference(facts: dict[str, Any], wanted: dict[str, Any], steps: float) -> str | None:
    other_seed = "another seed" if facts.get("seed") != wanted["seed"] else None
    return results.difference(facts, wanted, steps) or other_seed


def _own_episodes(
    folder: folders.ResultFolder, bsuite_id: str, runner: bsuite_worker.Runner
) -> float:
    """Returns how far a setting has run: all if it is solved.

    It is 0 if the result is missing, damaged, or still to be overwritten by this runner.

    Raises:
        _ForeignError: its results are of another agent, configuration or seed.
    """
    if not (path := results.csv_path(folder.path, bsuite_id)).exists():
        return 0
    try:
        facts = results.describe(folder.path, bsuite_id)
        if not facts:
            if folder.is_foreign(path.name):
                raise _ForeignError(f"mrl did not write {path}")
            return 0  # A kill fell between its two files.
        wanted, successor = runner.identity(bsuite_id), facts.get(_SUCCESSOR)
        if successor and not _difference(successor, wanted, math.inf):
            return 0
        log = results.read(folder.path, bsuite_id)
        if what := _difference(facts, wanted, log.steps.max()):
            raise _ForeignError(f"{path} has results of {what}")
    except (_ForeignError, files.NewerVersionError):
        raise
    except errors.UsageError as error:
        warnings.warn(f"{error}; it counts as not run", stacklevel=1)
        return 0
    return math.inf if runner.stop_when_solved and facts.get("solved") else log.episode.max()


def _due(folder: folders.ResultFolder, ids: list[str], runner: bsuite_worker.Runner) -> list[str]:
    try:
        return [each for each in ids if _own_episodes(folder, each, runner) < runner.length(each)]
    except _ForeignError as error:
        raise errors.UsageError(f"{error}; use --overwrite or another --results_dir") from None


def _mark_for_overwrite(
    folder: folders.ResultFolder, ids: list[str], runner: bsuite_worker.Runner
) -> None:
    """Notes beside each result who is to overwrite it, so that a stopped sweep can go on."""
    noted = {}
    for each in ids:
        if (path := results.csv_path(folder.path, each)).exists():
            if folder.is_foreign(path.name) or folder.is_foreign(path.with_suffix(".json").name):
                raise errors.UsageError(f"mrl did not write {path}; choose another --results_dir")
            try:
                noted[each] = results.describe(folder.path, each)
            except files.NewerVersionError:
                raise
            except errors.UsageError:
                pass  # Being damaged, it is due anyway.
    for each, facts in filter(lambda pair: pair[1], noted.items()):
        results.annotate(folder, each, facts | {_SUCCESSOR: runner.identity(each)})


def _outcome(
    folder: folders.ResultFolder, asked: list[str], runner: bsuite_worker.Runner
) -> dict[str, Any]:
    """Scores the experiments of some ids, on all of this runner's results that the folder has."""
    own = []
    for each in plan.ids_of(",".join(set(map(environment.experiment_of, asked)))):
        try:
            own += [each] if _own_episodes(folder, each, runner) else []
        except _ForeignError as error:
            warnings.warn(f"{error}; it is left out of the score", stacklevel=1)
    found, ids = summary.experiments(folder.path, own), [each for each in own if each in asked]
    facts = {each: results.describe(folder.path, each) for each in ids}
    capable = {k: v for k, v in summary.capabilities(found).items() if v.score is not None}
    both: dict[str, Any] = found | capable
    return {
        "scores": {name: each.score for name, each in found.items()},
        "capabilities": {name: each.score for name, each in capable.items()},
        "mean": summary.mean(found).score,
        "partial": [name for name, each in both.items() if each.is_partial],
        "oracle": [name for name, each in both.items() if each.is_oracle],
        "settings": {
            each: {key: facts[each].get(key) for key in ("mean_return", "solved", "cpu_seconds")}
            for each in ids
        },
    }


def run_bsuite(
    agent: str,
    bsuite_id: str,
    results_dir: files.PathLike,
    *,
    num_episodes: int | None = None,
    stop_when_solved: bool = False,
    mnist_dir: files.PathLike | None = None,
    agent_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    ray_address: str | None = None,
    overwrite: bool = False,
    show_progress: bool = False,
) -> dict[str, Any]:
    """Does what `mrl bsuite` does, and returns what its `--json` prints.

    `bsuite_id` is ids, experiments or `SWEEP`, with commas between them.
    """
    kind, ids, workers = (
        catalogue.AGENTS[agent],
        plan.ids_of(bsuite_id),
        workers_lib.Workers.of(jobs, ray_address),
    )
    config = kind.tuned(
        interfaces.Seating.of(environments.make("bsuite:catch/0")), agent_config or {}
    )
    num_episodes = settings.checked("num_episodes", num_episodes, int | None, 1)
    versions = dependencies.of(agent=agent, agent_config=config.as_dict())
    runner = bsuite_worker.Runner(
        config, seeding.resolve(seed), num_episodes, stop_when_solved, None, versions
    )
    if mnist_dir and any(each.startswith("mnist") for each in ids):
        with contextlib.suppress(mnist.MissingError):  # It is named below, if it matters.
            runner = dataclasses.replace(runner, digits=mnist.load(mnist_dir))
    failed, gaps, folder = {}, {}, folders.ResultFolder(results_dir, folders.BSUITE)
    with folder.claimed():
        due = list(ids) if overwrite else _due(folder, ids, runner)
        skipped = len(ids) - len(due)
        if needy := [each for each in due if each.startswith("mnist")]:
            try:
                runner = dataclasses.replace(runner, digits=runner.digits or mnist.load(mnist_dir))
            except mnist.MissingError as error:
                if len(needy) == len(ids):
                    raise
                gaps = {each.partition("/")[0]: str(error) for each in needy}
                due = [each for each in due if each not in needy]
        if overwrite:
            _mark_for_overwrite(folder, due, runner)
        costs = {each: plan.cost(each, runner.length(each)) for each in due}
        layout = "{l_bar}{bar}| {elapsed} passed, {remaining} left{postfix}"
        with progress.bar(
            "bsuite", sum(costs.values()), show=show_progress, bar_format=layout, smoothing=0
        ) as bar:
            if is_watched := len(due) == 1 and workers.ray_address is None:
                step = functools.partial(bar.update, costs[due[0]] / runner.length(due[0]))
                runner = dataclasses.replace(runner, after_episode=step)
            due.sort(key=lambda each: -costs[each])
            finished = workers_lib.each_done(lambda: runner, due, workers, _SETTINGS_PER_PROCESS)
            with contextlib.closing(finished):
                for count, (each, result) in enumerate(finished, 1):
                    if isinstance(result, bsuite_worker.Result):
                        results.write(folder, each, *result)
                    else:
                        failed[each] = str(result)
                    bar.set_postfix_str(f"{count} of {len(due)} settings", refresh=False)
                    bar.update(0 if is_watched else costs[each])
    outcome = _outcome(folder, ids, runner)
    return outcome | {
        "ran": len(due) - len(failed),
        "skipped": skipped,
        "failed": failed,
        "gaps": gaps,
    }
