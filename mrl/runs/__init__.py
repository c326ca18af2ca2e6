"""Training runs: the one trainer, and the folder that it writes."""

from mrl.runs.folder import RunFolder
from mrl.runs.logs import CsvLogger
from mrl.runs.scores import Episode, Exam, Scores, evaluate
from mrl.runs.trainer import Schedule, Summary, train

__all__ = [
    "CsvLogger",
    "Episode",
    "Exam",
    "RunFolder",
    "Schedule",
    "Scores",
    "Summary",
    "evaluate",
    "train",
]
