"""Reports on run folders, on groups of them, and on bsuite results."""

import pathlib
import re
from collections.abc import Sequence
from typing import Any

from mrl.base import errors
from mrl.experiments.lib import batches
from mrl.runs import files, logs

TABLE, FIGURES = "results.csv", "figures"


def write_groups(
    page: pathlib.Path, folder: pathlib.Path, groups: Sequence[Any], failed: dict[str, str]
) -> list[dict[str, Any]]:
    """Writes a page on groups, and into a folder its table and figures. Returns their scores."""
    from mrl.reports import groups as groups_lib
    from mrl.reports import pages

    rows, sections = groups_lib.content(groups)
    if table := groups_lib.table(groups):
        logs.write_rows(folder / TABLE, table)
    for section in sections:
        chart: Any
        for chart in section.charts:
            words = f"{section.heading.removesuffix(': learning')} {chart.shows}"
            stem = "_".join(re.findall(r"[A-Za-z0-9]+", words.replace("'", "")))[-120:]
            with files.atomic(folder / FIGURES / f"{stem}.pdf") as file:
                file.write(chart.pdf())
    failures = [{"run": name, "cause": cause} for name, cause in failed.items()]
    sections = [pages.Section("Failed runs", [], rows=failures)] * bool(failed) + sections
    pages.write(page, pages.report("Sweep report", rows, sections))
    return groups_lib.summary(groups)


def write_report(
    out: files.PathLike,
    *,
    run_dirs: Sequence[files.PathLike] = (),
    results_dirs: Sequence[files.PathLike] = (),
    baselines: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """Does what `mrl report` does: one offline page on runs, or on folders of bsuite results.

    If some runs differ only in their seed, the page compares such groups, as a sweep's does. Its
    table and figures then go to a folder beside it, and the groups' scores are returned. A sweep's
    folder stands for its finished runs. `baselines` names bsuite results that come with mrl.
    """
    if bool(run_dirs) == bool(results_dirs or baselines):
        raise errors.UsageError("a report needs --run_dir or --results_dir, and not both")
    from mrl.reports import groups, pages, stored, training

    pages.check_path(out)
    if not run_dirs:
        from mrl.experiments.lib import bsuite_report

        pages.write(out, bsuite_report.page(results_dirs, baselines))
        return []
    run_dirs = [run for path in run_dirs for run in batches.runs_in(path) or [path]]
    found = groups.of(list(map(stored.Run, run_dirs)))
    repeats = (
        len({run.config.get("seed") for run in group.runs if run.environment == name}) > 1
        for group in found
        for name in groups.environments(found)
    )
    if not any(repeats):
        pages.write(out, training.page(run_dirs))
        return []
    page = files.path_of(out)
    return write_groups(page, page.with_name(f"{page.stem}_files"), found, {})
