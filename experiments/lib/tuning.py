"""Tuning an agent's settings."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mrl.agents import catalogue
from mrl.base import errors, seeding, settings
from mrl.experiments.lib import batches, studies, sweeping, training
from mrl.process import workers
from mrl.runs import files, logs, progress

_TABLE = "trials.csv"
_CONFIRMING_RUNS = 5


def _space(space: Mapping[str, Any], arguments: dict[str, Any]) -> studies.Space:
    """Refuses the space unless a run could start with each of its extremes."""
    sweeping.refuse_unknown([arguments["agent"]], list(space))
    checked = [training.check(sweeping.with_values(arguments, x)) for x in studies.extremes(space)]
    kind = catalogue.AGENTS[arguments["agent"]]

    def is_whole(key: str) -> bool:
        name = kind.aliases.get(key, key)
        values = checked[0].get(name), kind().as_dict().get(name)
        return not any(isinstance(value, float) for value in values)

    return studies.Space(space, is_whole)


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
    """Does what `mrl tune` does, and returns what its `--json` prints.

    Args:
        out_dir: gets `study.db`, `trials.csv` and `runs/`. A second call goes on, and may ask for
            more trials.
        env, agent: names.
        space: for each of the agent's settings a `Range`, or a list of values.
        trials: how many in all. Each is one run, scored by its last test's mean return.
        seed: for the search, and for the trials' own seeds.
        seeds: on which the best trial is confirmed; by default five that no trial had.
        jobs, ray_address: how many runs train at once, and where.
        overwrite: whether to drop the folder's study first.
        show_progress: whether to draw a progress bar.
        **options: the opponents, other settings and schedule, as `train` takes them.
    """
    from mrl.reports import statistics

    trials, seed = settings.checked("trials", trials, int, 1, 10_000), seeding.resolve(seed)
    arguments = sweeping.shared_arguments(options) | {"env": env, "agent": agent}
    searched = _space(space, arguments)
    fresh = [seeding.derive(seed, "confirm", n) % 2**31 for n in range(_CONFIRMING_RUNS)]
    seeds = list(dict.fromkeys(map(seeding.resolve, seeds or fresh)))
    fixed, plan = arguments | {"space": searched.plain(), "seed": seed}, {"trials": trials}
    crew = workers.Workers.of(jobs, ray_address)
    failed: dict[str, str] = {}

    def job(name: str, parameters: dict[str, Any], seed: int, stop: Any = None) -> batches.Job:
        own = sweeping.with_values(arguments, searched.values(parameters))
        return batches.Job(name, own | {"seed": seed}, stop)

    def results(batch: batches.Batch, due: list[batches.Job]) -> list[dict[str, Any]]:
        found: dict[str, Any] = {}
        for each, result in batch.results(due):
            if isinstance(result, str):
                failed[each.name] = result
            else:
                found[each.name] = result
            bar.update()
        return [found.get(each.name, {}) for each in due]

    with (
        batches.opened(
            out_dir, "study", fixed, plan, (studies.STORE, _TABLE), crew, overwrite
        ) as batch,
        progress.bar("tune", trials + len(seeds), show=show_progress, unit=" runs") as bar,
    ):
        study = studies.Study(batch.path, searched, seed)
        bar.update(min(len(study.trials), trials))
        while wave := study.wave(trials):
            due = [
                job(f"trial_{n}", each, seeding.derive(seed, "trial", n) % 2**31, study.pruner())
                for n, each in wave.items()
            ]
            for parameters, result in zip(wave.values(), results(batch, due)):
                keys = result.get("score"), result.get("tests", ()), result.get("stopped", False)
                study.add(parameters, studies.Outcome(*keys))
            logs.write_rows(batch.path / _TABLE, study.rows())
        if (best := study.best()) is None:
            raise errors.Error(f"every trial failed: {next(iter(failed.values()), 'earlier')}")
        due = [job(f"confirm_{best.number}/seed_{each}", best.params, each) for each in seeds]
        scores = np.array([result["score"] for result in results(batch, due) if result])
    estimate = statistics.interquartile_mean([scores]) if len(scores) else [None] * 3
    states = collections.Counter(row["state"] for row in study.rows())
    return {
        "best": searched.values(best.params),
        **dict(zip(("score", "low", "high"), estimate)),
        "confirmed": scores.tolist(),
        "trial_score": best.value,
        "trials": len(study.trials),
        "pruned": states["pruned"],
        "failed": dict(sorted(failed.items())),
        "out_dir": str(batch.path),
    }
