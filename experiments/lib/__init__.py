"""The `mrl` commands as Python functions, which take environments and agents by name."""

from typing import TYPE_CHECKING

from mrl.agents.analysing.review import Grade
from mrl.base import lazy
from mrl.experiments.lib.analysing import analyse, move, review
from mrl.experiments.lib.checking import check
from mrl.experiments.lib.contests import battle, compare, tournament
from mrl.experiments.lib.evaluation import evaluate, grade
from mrl.experiments.lib.exploiting import exploit
from mrl.experiments.lib.exporting import export
from mrl.experiments.lib.imitating import imitate
from mrl.experiments.lib.reporting import write_report
from mrl.experiments.lib.studies import Range
from mrl.experiments.lib.sweeping import sweep
from mrl.experiments.lib.training import train
from mrl.experiments.lib.tuning import tune
from mrl.experiments.lib.tuning_fighters import tune_fighter
from mrl.experiments.lib.watching import watch
from mrl.process.plugins import load as load_plugin

if TYPE_CHECKING:
    from mrl.experiments.lib.bsuite_runs import run_bsuite
else:  # Imported lazily, so that the other commands start without bsuite and pandas.
    __getattr__ = lazy.attributes(__name__, {"run_bsuite": "bsuite_runs"})

__all__ = [
    "Grade",
    "Range",
    "analyse",
    "battle",
    "check",
    "compare",
    "evaluate",
    "exploit",
    "export",
    "grade",
    "imitate",
    "load_plugin",
    "move",
    "review",
    "run_bsuite",
    "sweep",
    "tournament",
    "train",
    "tune",
    "tune_fighter",
    "watch",
    "write_report",
]
