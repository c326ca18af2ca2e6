"""Reports on run folders, on groups of them, and on bsuite results."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mrl.base import errors
from mrl.experiments.lib import batches
from mrl.runs import files, logs, results

if TYPE_CHECKING:
    from mrl.reports.groups import Group

TABLE, FIGURES = "results.csv", "figures"


def write_groups(
    folder: results.ResultFolder, groups: Sequence["Group"], failed: dict[str, str]
) -> tuple[str, list[dict[str, Any]]]:
    """Writes the groups' `results.csv` and PDF figures, and returns their page and their summary.

    `failed` has the cause of each failed run, by the run's name.
    """
    from mrl.reports import groups as groups_lib
    from mrl.reports import pages

    rows, sections = groups_lib.content(groups)
    if table := groups_lib.table(groups):
        folder.write(TABLE, logs.table_bytes(table))
    for section in sections:
        chart: Any
        for chart in section.charts:
            words = re.sub(r": [a-z' ]+$", "", section.heading) + f" {chart.quantity}"
            stem = "_".join(re.findall(r"[A-Za-z0-9]+", words.replace("'", "")))[-120:]
            folder.write(f"{FIGURES}/{stem}.pdf", chart.pdf())
    failures = [{"run": name, "cause": cause} for name, cause in failed.items()]
    sections = [pages.Section("Failed runs", [], rows=failures)] * bool(failed) + sections
    return pages.report("Sweep report", rows, sections), groups_lib.summary(groups)


def write_report(
    out: files.PathLike,
    *,
    run_dirs: Sequence[files.PathLike] = (),
    results_dirs: Sequence[files.PathLike] = (),
    baselines: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """Writes one offline page on training runs or on bsuite results, as `mrl report` does.

    If some runs differ only in their seed, the page compares such groups, as a sweep's page does.
    The table and the figures of `NAME.html` then go to the folder `NAME_files`.

    Args:
        out: The HTML file to write.
        run_dirs: Run folders. A sweep's folder stands for its finished runs.
        results_dirs: Folders of bsuite results, in place of `run_dirs`.
        baselines: Names of bsuite results that come with mrl, to show beside `results_dirs`.

    Returns:
        The groups' scores, like the `groups` of `sweep`, or an empty list if no runs were grouped.

    Raises:
        UsageError: If both or neither of runs and bsuite results are given, or if `out` is a file
            that mrl did not write.
    """
    if bool(run_dirs) == bool(results_dirs or baselines):
        raise errors.UsageError("a report needs --run_dir or --results_dir, and not both")
    from mrl.reports import groups, pages, stored, training

    pages.check_path(out)
    if not run_dirs:
        from mrl.experiments.lib import bsuite_report

        pages.write(out, bsuite_report.page(results_dirs, baselines))
        return []
    named = [run for path in run_dirs for run in _runs_at(path)]
    run_dirs = list({files.path_of(run).resolve(): run for run in named}.values())
    found = groups.of(list(map(stored.Run, run_dirs)))
    if not any(len(group.runs) > len({run.environment for run in group.runs}) for group in found):
        pages.write(out, training.page(run_dirs))
        return []
    path = files.path_of(out)
    folder = results.ResultFolder(path.with_name(f"{path.stem}_files"), results.FIGURES)
    with folder.claimed():
        page, summary = write_groups(folder, found, {})
        pages.write(path, page)
    return summary


def _runs_at(path: files.PathLike) -> Sequence[files.PathLike]:
    """Returns the finished runs of a sweep's folder, or else the path itself."""
    found = batches.runs_in(path)
    if found == []:
        raise errors.UsageError(f"{path} has no finished run")
    return found or [path]
