"""Searches for an agent's best settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mrl.agents import catalogue
from mrl.base import errors, seeding, settings
from mrl.experiments.lib import batches, studies, sweeping, training
from mrl.process import workers as workers_lib
from mrl.runs import files, progress, results

_CONFIRMING_RUNS = 5


def _checked_space(
    space: Mapping[str, Any], arguments: dict[str, Any]
) -> tuple[studies.Space, dict[str, str]]:
    """Checks that a run can start at each extreme of the space. Returns it and `depends_on`."""
    sweeping.refuse_unknown([arguments["agent"]], list(space))
    checked = [training.check(sweeping.with_values(arguments, x)) for x in studies.extremes(space)]
    kind = catalogue.AGENTS[arguments["agent"]]

    def is_integer(key: str) -> bool:
        values = checked[0].agent_config.get(key), kind().as_dict().get(key)
        return not any(isinstance(value, float) for value in values)

    versions = {k: v for each in checked for k, v in each.depends_on.items()}
    return studies.Space(space, is_integer), versions


def tune(
    out_dir: files.PathLike,
    env: str,
    agent: str,
    space: Mapping[str, Any],
    *,
    trials: int = 20,
    seed: int = 0,
    seeds: Sequence[int] | None = None,
    jobs: int | None = None,
    ray_address: str | None = None,
    overwrite: bool = False,
    show_progress: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Searches for an agent's best settings and confirms them on new seeds, as `mrl tune` does.

    Each trial is one training run, scored by the mean return of its last test, or by its negative
    NashConv where that chooses the run's best checkpoint. Optuna's TPE sampler chooses the trials,
    and one that falls behind the earlier trials is stopped early.

    Args:
        out_dir: The folder for `study.db`, `trials.csv` and `runs/`. A second call with the same
            folder continues the search, and may ask for more trials.
        env: The environment's name.
        agent: The agent's name.
        space: For each setting to search, a `Range` or a list of values.
        trials: The total number of trials.
        seed: The seed of the search, from which the trials' seeds are derived.
        seeds: The seeds on which the best settings are trained again to confirm them. Defaults to
            five seeds that no trial used.
        jobs: How many runs train at once. Defaults to one per core.
        ray_address: The address of a Ray cluster to train on.
        overwrite: Whether to replace the study that the folder holds.
        show_progress: Whether to draw a progress bar.
        **options: Further arguments of `train` for every run, such as the budget, `opponents`,
            `env_config` and `agent_config`.

    Returns:
        The dict that `mrl tune --json` prints. `best` has the best settings. `score` is the
        interquartile mean of the `confirmed` scores, and `low` and `high` bound its 95% interval.
        `trial_score` is the best trial's own score, which selection biases upwards. `failed` gives
        the cause of each failed run.
    """
    from mrl.reports import statistics, stored

    trials, seed = settings.checked("trials", trials, int, 1, 10_000), seeding.resolve(seed)
    arguments = sweeping.shared_arguments(options) | {"env": env, "agent": agent}
    searched, versions = _checked_space(space, arguments)
    fresh = [seeding.derive(seed, "confirm", n) % 2**31 for n in range(_CONFIRMING_RUNS)]
    seeds = list(dict.fromkeys(map(seeding.resolve, seeds or fresh)))
    fixed, plan = arguments | {"space": searched.plain(), "seed": seed}, {"trials": trials}
    workers = workers_lib.Workers.of(jobs, ray_address)
    folder = results.ResultFolder(out_dir, results.STUDY)

    def job(name: str, parameters: dict[str, Any], seed: int, stop: Any = None) -> batches.Job:
        own = sweeping.with_values(arguments, searched.values(parameters))
        return batches.Job(name, own | {"seed": seed}, stop)

    def train_all(batch: batches.Batch, pending: list[batches.Job]) -> dict[str, Any]:
        """Returns each job's result by its name, in the order of `pending`."""
        found = dict.fromkeys(each.name for each in pending)
        for each, result in batch.results(pending):
            if isinstance(result, batches.Failure) and result.was_stopped:
                raise errors.Error(f"{each.name} is unfinished: {result.cause}")
            found[each.name] = result
            bar.update()
        return found

    with (
        batches.opened(folder, fixed, plan, versions, workers, overwrite) as batch,
        progress.bar("tune", trials + len(seeds), show=show_progress, unit=" runs") as bar,
    ):
        for earlier in batch.finished_jobs()[:1]:  # A default may have changed since.
            config = stored.Run(batch.run_dir(earlier)).config
            if what := training.check(earlier.arguments).difference(config):
                raise folder.mismatch_error(what)
        study = studies.Study(folder, searched, seed)
        bar.update(min(len(study.trials), trials))
        while wave := study.wave(trials):
            pending = [
                job(f"trial_{n}", each, seeding.derive(seed, "trial", n) % 2**31, study.pruner())
                for n, each in wave.items()
            ]
            for parameters, result in zip(wave.values(), train_all(batch, pending).values()):
                study.add(parameters, _outcome(result))
            study.write_table()
        study.write_table()
        best, failed = study.ranking()[0], study.failures()
        pending = [job(f"confirm_{best.number}/seed_{each}", best.params, each) for each in seeds]
        confirmed = train_all(batch, pending)
        failed |= {name: x.cause for name, x in confirmed.items() if isinstance(x, batches.Failure)}
        scores = np.array([x["score"] for name, x in confirmed.items() if name not in failed])
        runs = [stored.Run(batch.run_dir(each)) for each in pending if each.name not in failed]
        folder.finish()
    estimate = statistics.interquartile_mean([scores]) if len(scores) else [None] * 3
    return {
        "best": searched.values(best.params),
        **dict(zip(("score", "low", "high"), estimate)),
        "by_nash_conv": any(
            x.nash_conv is not None and x.config.get("best_by") == "nash_conv" for x in runs
        ),
        "opponents": runs[0].tested_against if runs else [],
        "oracle": any(run.is_oracle for run in runs),
        "opponent_faults": stored.mean_opponent_faults(runs),
        "confirmed": scores.tolist(),
        "trial_score": best.value,
        "trials": len(study.trials),
        "pruned": sum(each.state.name == "PRUNED" for each in study.trials),
        "failed": dict(sorted(failed.items())),
        "out_dir": str(folder.path),
    }


def _outcome(result: dict[str, Any] | batches.Failure) -> studies.Outcome:
    if isinstance(result, batches.Failure):
        return studies.Outcome(None, notes={"cause": result.cause})
    return studies.Outcome(result["score"], result["tests"], result["stopped"])
