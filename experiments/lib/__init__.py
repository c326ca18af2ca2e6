"""What the commands do, as functions that take names and settings."""

from mrl.experiments.lib.bsuite_runs import run_bsuite
from mrl.experiments.lib.contests import battle, tournament
from mrl.experiments.lib.evaluation import evaluate, grade
from mrl.experiments.lib.exporting import export
from mrl.experiments.lib.reporting import write_report
from mrl.experiments.lib.training import train
from mrl.experiments.lib.watching import watch

__all__ = [
    "battle",
    "evaluate",
    "export",
    "grade",
    "run_bsuite",
    "tournament",
    "train",
    "watch",
    "write_report",
]
