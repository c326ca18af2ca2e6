"""Reports on run folders and on bsuite results."""

import os
from collections.abc import Sequence

import numpy as np

from mrl import errors
from mrl.runs import files


def _bsuite_page(results_dirs: Sequence[files.PathLike]) -> str:
    import pandas as pd

    from mrl.environments.adapters.bsuite import environment, results, scoring
    from mrl.reports import charts, pages

    rows = []
    curves: dict[str, list[charts.Curve]] = {}
    oracles = set()
    for colour, results_dir in enumerate(results_dirs):
        by_experiment: dict[str, list[str]] = {}
        for each in results.ids_in(results_dir):
            by_experiment.setdefault(environment.experiment_of(each), []).append(each)
        for experiment, ids in by_experiment.items():
            logs = [results.read(results_dir, each) for each in ids]
            facts = [results.describe(results_dir, each) for each in ids]
            is_oracle = any(fact.get("oracle") for fact in facts)
            agents = ", ".join(sorted({str(fact.get("agent", "unknown")) for fact in facts}))
            score = scoring.score(experiment, pd.concat(logs))
            shortest = min(log.episode.max() for log in logs)
            rows.append(
                {
                    "results": os.fspath(results_dir),
                    "agent": agents + " (oracle)" * is_oracle,
                    "experiment": experiment,
                    "settings": f"{len(ids)} of {environment.num_settings(experiment)}",
                    "episodes": f"{shortest:,} of {environment.num_episodes(ids[0]):,}",
                    "score": "too few episodes" if score is None else f"{score:.3f}",
                }
            )
            oracles |= {experiment} if is_oracle else set()
            for each, log in zip(ids, logs):
                means = np.diff(log.total_return, prepend=0) / np.diff(log.episode, prepend=0)
                curve = charts.Curve(f"{agents} on {each}", log.episode.to_numpy(), means, colour)
                curves.setdefault(experiment, []).append(curve)
    note = "The mean return between one logged episode and the next, for each setting."
    sections = [
        pages.Section(
            experiment,
            [charts.svg(lines, "episodes", "return")],
            [note] + [pages.ORACLE_NOTE] * (experiment in oracles),
        )
        for experiment, lines in curves.items()
    ]
    return pages.report("bsuite report", rows, sections)


def write_report(
    out: files.PathLike,
    *,
    run_dirs: Sequence[files.PathLike] = (),
    results_dirs: Sequence[files.PathLike] = (),
) -> None:
    """Does what `mrl report` does: one offline page on runs, or on folders of bsuite results."""
    if bool(run_dirs) == bool(results_dirs):
        raise errors.UsageError("a report needs --run_dir or --results_dir, and not both")
    from mrl.reports import pages, training

    pages.write(out, training.page(run_dirs) if run_dirs else _bsuite_page(results_dirs))
