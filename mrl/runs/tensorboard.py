"""A second log, for TensorBoard."""

import numbers
import os
import time
from collections.abc import Mapping
from typing import Any

from mrl.base import lazy
from mrl.runs import folder as folder_lib

_SECONDS_PER_ROW = 0.2  # Some agents finish thousands of episodes a second.


def require() -> Any:
    return lazy.require("tensorboard.summary", "tensorboard")


class Board:
    """Gets the numbers of the CSV logs, by steps. With no folder it does nothing."""

    def __init__(self, folder: folder_lib.RunFolder | None):
        self._writer: Any = None
        self._due_at = 0.0
        if folder:
            before = set(folder.tensorboard_path.glob("*"))
            self._writer = require().Writer(os.fspath(folder.tensorboard_path))
            for path in set(folder.tensorboard_path.glob(f"events.*.{os.getpid()}.*")) - before:
                folder.adopt(path.relative_to(folder.path).as_posix())

    def write(self, log: str, row: Mapping[str, Any]) -> None:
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
