"""`mrl report`: writes an HTML report on runs or on bsuite results."""

import os

from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Draws the learning curves of each --run_dir, or of each --results_dir, in one page.

    Runs that differ only in their seed are grouped, and compared with intervals as in a sweep.
    """
    folders = [*FLAGS.run_dir, *FLAGS.results_dir]
    out = FLAGS.out or os.path.join(folders[0] if len(folders) == 1 else "", "report.html")
    groups = lib.write_report(
        out, run_dirs=FLAGS.run_dir, results_dirs=FLAGS.results_dir, baselines=FLAGS.baseline
    )
    lines = [*contest_text.group_lines(groups), f"Report: {os.path.abspath(out)}"]
    data = {"report": out} | ({"groups": groups} if groups else {})
    return command.Result("\n".join(lines), data)


COMMAND = command.Command("report", main, "run_dir results_dir baseline out")

if __name__ == "__main__":
    COMMAND.run()
