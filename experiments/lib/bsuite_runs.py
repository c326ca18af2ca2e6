"""Runs an agent on bsuite settings in parallel, and scores the results."""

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

_SETTINGS_PER_PROCESS = 24  # Processes are replaced, as TensorFlow never frees compiled graphs.
_SUCCESSOR = "to_be_replaced_by"
_DETAILS = "mean_return", "solved", "cpu_seconds"  # Returned for each bsuite setting.


class _ForeignError(errors.UsageError):
    """A result file belongs to another program, agent, configuration or seed."""


def _difference(facts: dict[str, Any], wanted: dict[str, Any], steps: float) -> str | None:
    """Describes how a stored result's identity differs from `wanted`, or returns `None`."""
    other_seed = "another seed" if facts.get("seed") != wanted["seed"] else None
    return results.difference(facts, wanted, steps) or other_seed


def _episodes_done(
    folder: folders.ResultFolder, bsuite_id: str, runner: bsuite_worker.Runner
) -> float:
    """Returns how many episodes of a setting the folder already holds for this runner.

    The count is infinite if the setting is solved and the runner stops when solved. It is 0 if the
    result is missing, damaged, or marked to be overwritten by this runner.

    Raises:
        _ForeignError: The results are of another agent, configuration or seed.
    """
    if not (path := results.csv_path(folder.path, bsuite_id)).exists():
        return 0
    try:
        facts = results.describe(folder.path, bsuite_id)
        if not facts:
            if folder.is_foreign(path.name):
                raise _ForeignError(f"mrl did not write {path}")
            return 0  # The process was killed between writing the result's two files.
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


def _pending(
    folder: folders.ResultFolder, ids: list[str], runner: bsuite_worker.Runner
) -> list[str]:
    try:
        return [each for each in ids if _episodes_done(folder, each, runner) < runner.length(each)]
    except _ForeignError as error:
        raise errors.UsageError(f"{error}; use --overwrite or another --results_dir") from None


def _mark_for_overwrite(
    folder: folders.ResultFolder, ids: list[str], runner: bsuite_worker.Runner
) -> None:
    """Marks each result with the runner that will replace it, so that a stopped sweep resumes."""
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
                pass  # A damaged result is run again anyway.
    for each, facts in filter(lambda pair: pair[1], noted.items()):
        results.annotate(folder, each, facts | {_SUCCESSOR: runner.identity(each)})


def _score(
    folder: folders.ResultFolder, asked: list[str], runner: bsuite_worker.Runner
) -> dict[str, Any]:
    """Scores the experiments of the `asked` ids, using all of this runner's stored results."""
    usable = []
    for each in plan.expand_ids(",".join(set(map(environment.experiment_of, asked)))):
        try:
            usable += [each] if _episodes_done(folder, each, runner) else []
        except _ForeignError as error:
            warnings.warn(f"{error}; it is left out of the score", stacklevel=1)
    found = summary.experiments(folder.path, usable)
    facts = {each: results.describe(folder.path, each) for each in usable if each in asked}
    capabilities = {k: v for k, v in summary.capabilities(found).items() if v.score is not None}
    both: dict[str, Any] = found | capabilities
    return {
        "scores": {name: each.score for name, each in found.items()},
        "capabilities": {name: each.score for name, each in capabilities.items()},
        "mean": summary.mean(found).score,
        "partial": [name for name, each in both.items() if each.is_partial],
        "oracle": [name for name, each in both.items() if each.is_oracle],
        "settings": {each: {key: facts[each].get(key) for key in _DETAILS} for each in facts},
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
    """Runs an agent on bsuite and scores it, as `mrl bsuite` does.

    Settings that `results_dir` already holds are skipped, so a second call resumes the first.

    Args:
        agent: The agent's name, such as `dqn`.
        bsuite_id: Comma-separated ids (`catch/0`) or experiments (`catch`), or `SWEEP` for all.
        results_dir: The folder for the CSV files that bsuite's analysis reads.
        num_episodes: The number of episodes in each setting. Defaults to bsuite's number.
        stop_when_solved: Whether to end a `deep_sea` or memory setting once it is solved.
        mnist_dir: A folder with the MNIST files. By default they are downloaded when needed.
        agent_config: Overrides of the agent's settings, which apply to every bsuite setting.
        seed: The seed from which each setting's seed is derived.
        jobs: How many settings run at once. Defaults to one per core.
        ray_address: The address of a Ray cluster to run on.
        overwrite: Whether to run the settings again and replace their earlier results.
        show_progress: Whether to draw a progress bar.

    Returns:
        The dict that `mrl bsuite --json` prints. `scores` (by experiment), `capabilities` and
        `mean` are bsuite's scores. `partial` and `oracle` list the scores that are incomplete or
        used an oracle. `settings` has the details of each id. `ran` and `skipped` count settings.
        `failed` (by id) and `gaps` (by experiment that lacks its data) give the causes.
    """
    config_class, ids = catalogue.AGENTS[agent], plan.expand_ids(bsuite_id)
    workers = workers_lib.Workers.of(jobs, ray_address)
    seating = interfaces.Seating.of(environments.make("bsuite:catch/0"))
    config = config_class.tuned(seating, agent_config or {})
    num_episodes = settings.checked("num_episodes", num_episodes, int | None, 1)
    versions = dependencies.of(agent=agent, agent_config=config.as_dict())
    runner = bsuite_worker.Runner(
        config, seeding.resolve(seed), num_episodes, stop_when_solved, None, versions
    )
    if mnist_dir and any(each.startswith("mnist") for each in ids):
        with contextlib.suppress(mnist.MissingError):  # Reported below, if the data are needed.
            runner = dataclasses.replace(runner, digits=mnist.load(mnist_dir))
    failed, gaps, folder = {}, {}, folders.ResultFolder(results_dir, folders.BSUITE)
    with folder.claimed():
        pending = list(ids) if overwrite else _pending(folder, ids, runner)
        skipped = len(ids) - len(pending)
        if mnist_ids := [each for each in pending if each.startswith("mnist")]:
            try:
                runner = dataclasses.replace(runner, digits=runner.digits or mnist.load(mnist_dir))
            except mnist.MissingError as error:
                if len(mnist_ids) == len(ids):
                    raise
                gaps = {each.partition("/")[0]: str(error) for each in mnist_ids}
                pending = [each for each in pending if each not in mnist_ids]
        if overwrite:
            _mark_for_overwrite(folder, pending, runner)
        costs = {each: plan.cost(each, runner.length(each)) for each in pending}
        layout = "{l_bar}{bar}| {elapsed} passed, {remaining} left{postfix}"
        with progress.bar(
            "bsuite", sum(costs.values()), show=show_progress, bar_format=layout, smoothing=0
        ) as bar:
            if is_single := len(pending) == 1 and workers.ray_address is None:
                step = functools.partial(bar.update, costs[pending[0]] / runner.length(pending[0]))
                runner = dataclasses.replace(runner, after_episode=step)
            pending.sort(key=lambda each: -costs[each])
            finished = workers_lib.each_done(
                lambda: runner, pending, workers, _SETTINGS_PER_PROCESS
            )
            with contextlib.closing(finished):
                for count, (each, result) in enumerate(finished, 1):
                    if isinstance(result, bsuite_worker.Result):
                        results.write(folder, each, *result)
                    else:
                        failed[each] = str(result)
                    bar.set_postfix_str(f"{count} of {len(pending)} settings", refresh=False)
                    bar.update(0 if is_single else costs[each])
    counts = {"ran": len(pending) - len(failed), "skipped": skipped, "failed": failed, "gaps": gaps}
    return _score(folder, ids, runner) | counts
