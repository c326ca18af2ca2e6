"""`mrl report`."""

import os

from mrl.experiments import command, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Draws the learning curves of each --run_dir, or of each --results_dir, in one page."""
    folders = [*FLAGS.run_dir, *FLAGS.results_dir]
    out = FLAGS.out or os.path.join(folders[0] if len(folders) == 1 else "", "report.html")
    lib.write_report(out, run_dirs=FLAGS.run_dir, results_dirs=FLAGS.results_dir)
    return command.Result(f"Report: {os.path.abspath(out)}", {"report": out})


COMMAND = command.Command("report", main, "run_dir results_dir out")

if __name__ == "__main__":
    COMMAND.run()
