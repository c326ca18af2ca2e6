"""Training runs: the function `train`, and the folders, schedules and scores of its runs."""

from typing import TYPE_CHECKING, Any

from mrl.base import lazy
from mrl.runs.folder import RunFolder
from mrl.runs.logs import CsvLogger
from mrl.runs.schedule import Schedule, Summary
from mrl.runs.scores import Episode, Evaluation, Scores, evaluate

if TYPE_CHECKING:
    from mrl.runs.trainer import train

__all__ = [
    "CsvLogger",
    "Episode",
    "Evaluation",
    "RunFolder",
    "Schedule",
    "Scores",
    "Summary",
    "evaluate",
    "train",
]


def __getattr__(name: str) -> Any:
    """Imports `train` on first use. The trainer imports the reports, which import this package."""
    if name != "train":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return lazy.load("mrl.runs.trainer:train")
