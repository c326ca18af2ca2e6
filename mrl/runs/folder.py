"""The folder of one run."""

import contextlib
import importlib.metadata
import pathlib
import platform
import warnings
from collections.abc import Iterator
from typing import Any

import filelock

import mrl
from mrl.base import errors
from mrl.runs import checkpoints, files, replacing

VERSION = 1
CHECKPOINTS = ("latest", "best", "final")
_LIBRARIES = ("numpy", "numba", "tensorflow", "dm-sonnet", "dm-acme", "bsuite")


def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "mrl": mrl.__version__}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


@contextlib.contextmanager
def exclusive(lock: pathlib.Path, what: files.PathLike) -> Iterator[None]:
    """Holds a lock that the system frees if the process dies."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(lock).acquire(timeout=0)
    except filelock.Timeout:
        raise errors.UsageError(f"another process is writing {what}") from None
    with held:
        yield


def is_ours(settings_path: pathlib.Path, version: int) -> bool:
    """Whether mrl wrote a folder's settings. Other programs' files go by the same names."""
    try:
        versions = files.read_json(settings_path, version).get("versions")
    except files.NewerVersionError:
        raise
    except (errors.UsageError, OSError):
        return False
    return isinstance(versions, dict) and "mrl" in versions


def _previous(checkpoint: pathlib.Path) -> pathlib.Path:
    return checkpoint.with_suffix(".previous.npz")


class RunFolder:
    """`config.json`, `train.csv`, `test.csv`, `checkpoints/` and `report.html`."""

    def __init__(self, path: files.PathLike):
        self.path = files.path_of(path)
        self.config_path = self.path / "config.json"
        self.train_log = self.path / "train.csv"
        self.test_log = self.path / "test.csv"
        self.report_path = self.path / "report.html"
        self.tensorboard_path = self.path / "tensorboard"
        self._damaged: set[str] = set()

    def checkpoint_path(self, name: str) -> pathlib.Path:
        """Returns the file of the checkpoint `latest`, `best` or `final`."""
        if name not in CHECKPOINTS:
            raise errors.unknown("checkpoint", name, CHECKPOINTS)
        return self.path / "checkpoints" / f"{name}.npz"

    def read_config(self) -> dict[str, Any]:
        """Returns the contents of `config.json`."""
        if not self.config_path.is_file():
            raise errors.UsageError(f"{self.path} holds no run: it has no config.json")
        return files.read_json(self.config_path, VERSION)

    def write_config(self, config: dict[str, Any]) -> None:
        """Replaces `config.json`, and adds the versions of the libraries."""
        files.write_json(self.config_path, VERSION, {**config, "versions": library_versions()})

    def read_checkpoint(self, name: str = "best") -> dict[str, Any]:
        """Returns the agent's state under `agent`, and the trainer's under `progress`.

        A damaged checkpoint is named in a warning, and the one before it returned.
        """
        path = self.checkpoint_path(name)
        if not path.is_file():
            is_saved = not self.config_path.is_file() or self.read_config().get("checkpoints", True)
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
        """Keeps the one before it, unless that was found damaged."""
        path = self.checkpoint_path(name)
        keeps = path.exists() and name not in self._damaged
        checkpoints.write(path, state, previous=_previous(path) if keeps else None)
        self._damaged.discard(name)

    def drop_leftovers(self) -> None:
        """Removes the unfinished files of a killed process. Call it with the lock held."""
        for path in self._contents():
            for partial in path.parent.glob(f".{path.name}.*.tmp"):
                partial.unlink()

    def check_free(self, overwrite: bool) -> None:
        """Refuses a folder in which a new run would replace files that it may not."""
        if self.path.exists() and not self.path.is_dir():
            raise errors.UsageError(f"{self.path} is a file, not a folder")
        for path in filter(pathlib.Path.exists, self._contents()):
            if not is_ours(self.config_path, VERSION):
                raise errors.UsageError(f"{path} is in the way; choose another --run_dir")
            if not overwrite:
                raise errors.UsageError(
                    f"{self.path} already holds a run; use --resume or --overwrite"
                )

    def clear(self) -> None:
        """Removes the run's own files, and nothing else."""
        for path in self._contents():
            path.unlink(missing_ok=True)

    def replaced(self) -> contextlib.AbstractContextManager[None]:
        """Makes way for a new run. The old one is dropped by `replacing.finish`."""
        return replacing.replaced(self.path, lambda: [p for p in self._contents() if p.exists()])

    def locked(self) -> contextlib.AbstractContextManager[None]:
        """Returns a context in which no other process may write this run."""
        return exclusive(self.path / ".lock", self.path)

    def _contents(self) -> list[pathlib.Path]:
        logs = [self.train_log, self.test_log, self.report_path]
        if is_ours(self.config_path, VERSION) and self.read_config().get("tensorboard", True):
            events = self.tensorboard_path.glob("events.out.tfevents.*")
            logs += [path for path in events if path.suffix != ".v2"]  # Those are `tf.summary`'s.
        saved = list(map(self.checkpoint_path, CHECKPOINTS))
        return [*saved, *map(_previous, saved), *logs, self.config_path]
