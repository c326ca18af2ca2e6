"""Reports on run folders and on bsuite results."""

from collections.abc import Sequence

from mrl.base import errors
from mrl.runs import files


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

    if run_dirs:
        return pages.write(out, training.page(run_dirs))
    from mrl.experiments.lib import bsuite_report

    pages.write(out, bsuite_report.page(results_dirs))
