"""Training runs: the one trainer, and the folder that it writes."""

from mrl.runs.folder import RunFolder
from mrl.runs.logs import CsvLogger
from mrl.runs.schedule import Schedule, Summary
from mrl.runs.scores import Episode, Evaluation, Exam, Scores, evaluate
from mrl.runs.trainer import train

__all__ = [
    "CsvLogger",
    "Episode",
    "Evaluation",
    "Exam",
    "RunFolder",
    "Schedule",
    "Scores",
    "Summary",
    "evaluate",
    "train",
]
