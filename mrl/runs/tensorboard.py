"""Writes the numbers of a run's CSV logs to TensorBoard as well."""

import numbers
import os
import time
from collections.abc import Mapping
from typing import Any

from mrl.base import lazy
from mrl.runs import folder as folder_lib

_SECONDS_PER_ROW = 0.2  # Some agents finish thousands of episodes a second.


def require() -> Any:
    """Returns the module `tensorboard.summary`, or raises an error that says how to install it."""
    return lazy.require("tensorboard.summary", "tensorboard")


class Board:
    """Writes log rows as TensorBoard scalars, by step. Without a folder it does nothing."""

    def __init__(self, folder: folder_lib.RunFolder | None):
        self._writer: Any = None
        self._due_at = 0.0
        if folder:
            before = set(folder.tensorboard_path.glob("*"))
            self._writer = require().Writer(os.fspath(folder.tensorboard_path))
            for path in set(folder.tensorboard_path.glob(f"events.*.{os.getpid()}.*")) - before:
                folder.adopt(path.relative_to(folder.path).as_posix())

    def write(self, log: str, row: Mapping[str, Any]) -> None:
        """Writes a row of the log `train` or `test`, but at most five `train` rows a second."""
        if not self._writer or (log == "train" and time.monotonic() < self._due_at):
            return
        for name, value in row.items():
            if isinstance(value, numbers.Real) and name != "steps":
                self._writer.add_scalar(f"{log}/{name}", value, row["steps"])
        if log == "train":
            self._due_at = time.monotonic() + _SECONDS_PER_ROW
        else:
            self._writer.flush()

    def close(self) -> None:
        if self._writer:
            self._writer.close()
