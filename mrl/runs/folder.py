"""The folder of one run."""

import pathlib
import warnings
from typing import Any

from mrl.base import errors
from mrl.runs import checkpoints, files, results


def _previous(checkpoint: pathlib.Path) -> pathlib.Path:
    return checkpoint.with_suffix(".previous.npz")


class RunFolder(results.ResultFolder):
    """`config.json`, `train.csv`, `test.csv`, `checkpoints/` and `report.html`."""

    def __init__(self, path: files.PathLike):
        super().__init__(path, results.RUN)
        self.config_path = self.path / "config.json"
        self.train_log = self.path / "train.csv"
        self.test_log = self.path / "test.csv"
        self.report_path = self.path / results.REPORT
        self.tensorboard_path = self.path / "tensorboard"
        self._damaged: set[str] = set()

    def checkpoint_path(self, name: str) -> pathlib.Path:
        """Returns the file of the checkpoint `latest`, `best` or `final`."""
        if name not in results.CHECKPOINTS:
            raise errors.unknown("checkpoint", name, results.CHECKPOINTS)
        return self.path / "checkpoints" / f"{name}.npz"

    def read_config(self) -> dict[str, Any]:
        """Returns the contents of `config.json`, in the present format."""
        return self.read_settings()

    def write_config(self, config: dict[str, Any]) -> None:
        """Replaces `config.json`, and adds the versions of the libraries."""
        self.write_settings(config)

    def read_checkpoint(self, name: str = "best") -> dict[str, Any]:
        """Returns the agent's state under `agent`, and the trainer's under `progress`.

        A damaged checkpoint is named in a warning, and the one before it returned.
        """
        path = self.checkpoint_path(name)
        if not path.is_file():
            is_saved = not self.config_path.is_file() or self.read_config()["checkpoints"]
            cause = "" if is_saved else ": its agent is no acme.Saveable"
            raise errors.UsageError(f"{self.path} has no {name} checkpoint{cause}")
        try:
            return checkpoints.read(path)
        except checkpoints.DamagedError as error:
            if not _previous(path).is_file():
                raise
            self._damaged.add(name)
            state = checkpoints.read(_previous(path))
            warnings.warn(f"{error}; using {_previous(path).name}", stacklevel=1)
            return state

    def write_checkpoint(self, name: str, state: dict[str, Any]) -> None:
        """Saves a checkpoint, and keeps the one before it unless that was found damaged."""
        path = self.checkpoint_path(name)
        for each in path, _previous(path):
            self.reserve(f"checkpoints/{each.name}")
        keeps = path.exists() and name not in self._damaged
        checkpoints.write(path, state, previous=_previous(path) if keeps else None)
        self._damaged.discard(name)
