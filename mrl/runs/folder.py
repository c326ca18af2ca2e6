"""The folder that holds one training run."""

import pathlib
import warnings
from typing import Any

from mrl.base import errors
from mrl.runs import checkpoints, files, results


def _backup_path(checkpoint: pathlib.Path) -> pathlib.Path:
    return checkpoint.with_suffix(".previous.npz")


class RunFolder(results.ResultFolder):
    """Reads and writes the settings, logs and checkpoints of one training run.

    Attributes:
        path: The run's folder.
        config_path: The path of `config.json`, which holds the run's settings.
        train_log: The path of `train.csv`, the log of the training episodes.
        test_log: The path of `test.csv`, which has a row for each evaluation.
        report_path: The path of `report.html`, which shows the learning curves.
        tensorboard_path: The folder of the TensorBoard event files, if the run writes any.
    """

    def __init__(self, path: files.PathLike):
        """Sets the paths, without reading or creating any file.

        Args:
            path: The run's folder, as given to `--run_dir`.
        """
        super().__init__(path, results.RUN)
        self.config_path = self.path / "config.json"
        self.train_log = self.path / "train.csv"
        self.test_log = self.path / "test.csv"
        self.report_path = self.path / results.REPORT
        self.tensorboard_path = self.path / "tensorboard"
        self._damaged: set[str] = set()

    def checkpoint_path(self, name: str) -> pathlib.Path:
        """Returns the path of a checkpoint, whether or not the file exists.

        Args:
            name: `latest`, `best` or `final`.
        """
        if name not in results.CHECKPOINTS:
            raise errors.unknown("checkpoint", name, results.CHECKPOINTS)
        return self.path / "checkpoints" / f"{name}.npz"

    def read_config(self) -> dict[str, Any]:
        """Returns the contents of `config.json`, migrated to the current format."""
        return self.read_settings()

    def write_config(self, config: dict[str, Any]) -> None:
        """Replaces `config.json`.

        Args:
            config: The run's settings, as JSON values. The libraries' versions are added to them.
        """
        self.write_settings(config)

    def read_checkpoint(self, name: str = "best") -> dict[str, Any]:
        """Reads a checkpoint. If it is damaged, warns and reads the previous one of that name.

        Args:
            name: `latest`, `best` or `final`. Only `latest` has the state that resuming needs.

        Returns:
            A dict with the agent's state under `agent`, and the trainer's under `progress`.

        Raises:
            UsageError: If the checkpoint is missing, or is damaged and has no readable backup.
        """
        path = self.checkpoint_path(name)
        if not path.is_file():
            is_saved = not self.config_path.is_file() or self.read_config()["checkpoints"]
            cause = "" if is_saved else ": its agent is no acme.Saveable"
            raise errors.UsageError(f"{self.path} has no {name} checkpoint{cause}")
        try:
            return checkpoints.read(path)
        except checkpoints.DamagedError as error:
            if not _backup_path(path).is_file():
                raise
            self._damaged.add(name)
            state = checkpoints.read(_backup_path(path))
            warnings.warn(f"{error}; using {_backup_path(path).name}", stacklevel=1)
            return state

    def write_checkpoint(self, name: str, state: dict[str, Any]) -> None:
        """Writes a checkpoint, and keeps the previous one as a backup unless it was damaged.

        Args:
            name: `latest`, `best` or `final`.
            state: Nested dicts and lists of arrays and JSON values.
        """
        path = self.checkpoint_path(name)
        for each in path, _backup_path(path):
            self.reserve(f"checkpoints/{each.name}")
        keeps_backup = path.exists() and name not in self._damaged
        checkpoints.write(path, state, previous=_backup_path(path) if keeps_backup else None)
        self._damaged.discard(name)
