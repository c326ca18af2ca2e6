"""The result folder that runs, sweeps, studies, contests, bsuite results and reports all use.

mrl lists every file that it writes in a manifest, and deletes or replaces only files that are
listed there and unchanged. A result can therefore share its folder with a user's files.
"""

import contextlib
import functools
import importlib.metadata
import itertools
import os
import pathlib
import platform
import re
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import filelock

from mrl.base import errors, version
from mrl.runs import files, logs, manifest, migrations, mirroring, replacing, seals, tables

if TYPE_CHECKING:
    import pandas as pd

PRIVATE = ".mrl"
REPORT = "report.html"
_LIBRARIES = ("numpy", "numba", "tensorflow", "dm-sonnet", "dm-acme", "bsuite")
_UNDO_SECONDS = 30  # An overwrite that fails within this time puts the earlier result back.
_LOCK_SECONDS = 10  # Time for the workers of a killed command to exit and release their locks.


class Kind(NamedTuple):
    """One kind of result. Results of different kinds can share a folder.

    Attributes:
        name: The kind's name, which is also the name of its private subfolder of `.mrl/`.
        flag: The command-line flag that gives the folder, for use in error messages.
        settings: The name of the JSON file that records the result's settings, if it has one.
        needs: The files that the result writes. A folder in which a user's file has one of these
            names is refused.
    """

    name: str
    flag: str
    settings: str | None
    needs: Sequence[str] = ()


CHECKPOINTS = ("latest", "best", "final")
_NPZ_FILES = [f"checkpoints/{name}{end}.npz" for name in CHECKPOINTS for end in ("", ".previous")]
RUN = Kind("run", "run_dir", "config.json", ("train.csv", "test.csv", REPORT, *_NPZ_FILES))
SWEEP = Kind("sweep", "out_dir", "sweep.json", ("results.csv", REPORT))
STUDY = Kind("study", "out_dir", "study.json", ("study.db", "trials.csv"))
CONTEST = Kind("contest", "out_dir", "arena.json", ("games.csv", REPORT))
BSUITE = Kind("bsuite", "results_dir", None)
FIGURES = Kind("figures", "out", None, ("results.csv",))
KINDS = RUN, SWEEP, STUDY, CONTEST, BSUITE, FIGURES


@functools.cache
def library_versions() -> dict[str, str]:
    """Returns the installed versions of Python, mrl and the main libraries, by name."""
    versions = {"python": platform.python_version(), "mrl": version.VERSION}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


class ResultFolder:
    """A folder that holds one result. Read it at any time, and write it only inside `claimed`.

    Methods take a file's `name` as a path relative to the folder.
    """

    def __init__(self, path: files.PathLike, kind: Kind):
        self.path, self.kind = files.path_of(path), kind
        self._private = self.path / PRIVATE / kind.name
        self._cache: manifest.Manifest | None = None

    def holds_result(self) -> bool:
        """Returns whether the folder holds a result of this kind that mrl wrote.

        The settings file is checked by its content, because other programs use the same file names.
        """
        if self.kind.settings is None:
            return bool(self._manifest.entries)
        try:
            content = files.read_json(self.path / self.kind.settings, migrations.FORMAT)
        except files.NewerVersionError:
            raise
        except (errors.UsageError, OSError):
            return False
        return isinstance(content.get("versions"), dict) and "mrl" in content["versions"]

    def read_settings(self) -> dict[str, Any]:
        """Returns the contents of the settings file, migrated to the current format."""
        name = str(self.kind.settings)
        if not (self.path / name).is_file():
            raise errors.UsageError(f"{self.path} holds no {self.kind.name}: it has no {name}")
        return migrations.read(self.path / name, self.kind.name)

    def write_settings(self, settings: Mapping[str, Any]) -> None:
        """Replaces the settings file.

        Args:
            settings: The settings, as JSON values. The libraries' versions are added to them.
        """
        content = {key: value for key, value in settings.items() if key != "format_version"}
        self.write_json(str(self.kind.settings), content | {"versions": library_versions()})

    def mismatch_error(self, what: str) -> errors.UsageError:
        """Returns the error to raise when the stored results cannot be resumed.

        Args:
            what: How the stored results differ, such as `other seed`.
        """
        return errors.UsageError(
            f"{self.path} holds results with {what}; use --overwrite or another --{self.kind.flag}"
        )

    def check_free(self) -> None:
        """Raises `UsageError` if a new result would replace a file that mrl did not write."""
        if self.path.exists() and not self.path.is_dir():
            raise errors.UsageError(f"{self.path} is a file, not a folder")
        if not self.holds_result():
            for name in filter(None, (self.kind.settings, *self.kind.needs)):
                is_listed = name in self._manifest.entries and name != self.kind.settings
                is_listed |= name == REPORT and seals.has_seal(self.path / name)
                if os.path.lexists(self.path / name) and not is_listed:
                    raise self._in_the_way(name)

    @contextlib.contextmanager
    def locked(self, seconds: float = 0) -> Iterator[None]:
        """Holds the lock that keeps other processes from writing this result.

        Args:
            seconds: How long to wait for the lock.

        Raises:
            UsageError: If another process still holds the lock after that time.
        """
        self._private.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self._private / "lock").acquire(timeout=seconds)
        except filelock.Timeout:
            raise errors.UsageError(f"another process is writing {self.path}") from None
        with held:
            self._cache = None
            yield

    @contextlib.contextmanager
    def claimed(self, overwrite: bool = False) -> Iterator[None]:
        """Locks the folder for writing, and cleans up after any command that was killed.

        Args:
            overwrite: Whether to replace an existing result. The old result moves to `.replaced/`
                until `finish` is called. It is restored if the block raises an exception within its
                first 30 seconds.

        Raises:
            UsageError: If a user's file is in the way, or another process is writing the result.
        """
        self.check_free()
        with self.locked():
            self.check_free()
            if self._manifest.entries and not (self._private / "manifest.jsonl").exists():
                self._manifest.save()
                migrations.update_in_place(self.path, self.kind.name)
            self._replacement().recover()
            replacing.remove(self.path, self._partial_files())
            if overwrite and self.own_files():
                # Edited logs are found through each run's manifest, so do this before it moves.
                for run in (ResultFolder(self.path / name, RUN) for name in self.runs()):
                    for name in run._manifest.entries.keys() & {"train.csv", "test.csv"}:
                        run.make_way(name)
                self._replacement().begin()
            began = time.monotonic()
            try:
                yield
            except Exception:
                if overwrite and time.monotonic() - began < _UNDO_SECONDS:
                    self._replacement().undo()
                self.warn_of_kept()
                raise
            finally:
                self._replacement().recover()

    def finish(self) -> None:
        """Deletes any result that was set aside. Call it once the new result is complete."""
        if (replacement := self._replacement()).marker:
            replacement.finish()
            self._manifest.keep_only(x for x in self._manifest.entries if (self.path / x).exists())

    def warn_of_kept(self) -> None:
        """Warns where the old result is kept, if an overwrite has not finished."""
        if (replacement := self._replacement()).marker:
            where = replacement.aside
            warnings.warn(f"the result that was to be replaced is kept in {where}", stacklevel=1)

    def reserve(self, name: str) -> pathlib.Path:
        """Adds a file to the manifest before the caller writes it, and returns its full path.

        Args:
            name: The file's path within the folder.

        Raises:
            UsageError: If a file that mrl did not write has that name.
        """
        if self.is_foreign(name):
            raise self._in_the_way(name)
        self._manifest.add(name, manifest.RESERVED)
        return self.path / name

    def adopt(self, name: str) -> None:
        """Adds an existing file to the manifest, such as one that a library named and created.

        Args:
            name: The file's path within the folder.
        """
        self._manifest.add(name, manifest.RESERVED)

    def reserve_run(self, name: str) -> pathlib.Path:
        """Adds the subfolder of one of this result's runs to the manifest, and returns its path.

        Args:
            name: The subfolder's path within the folder.

        Raises:
            UsageError: If the subfolder holds a run that is no part of this result.
        """
        if name not in self._manifest.entries and ResultFolder(self.path / name, RUN).own_files():
            raise self._in_the_way(name)
        self._manifest.add(name, manifest.RUN)
        return self.path / name

    def runs(self) -> list[str]:
        """Returns the names of the subfolders that `reserve_run` has added to the manifest."""
        return [name for name, checks in self._manifest.entries.items() if manifest.RUN in checks]

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        """Writes a JSON file, and adds it to the manifest.

        Args:
            name: The file's path within the folder.
            content: The values to write. The format version is added to them.
        """
        path = self.reserve(name)
        files.write_text(path, files.json_text(migrations.FORMAT, files.recordable(content)))

    def write(self, name: str, content: bytes, how: str | None = None) -> bool:
        """Writes a file atomically, and adds it to the manifest.

        Args:
            name: The file's path within the folder.
            content: The bytes to write.
            how: How to check later that the file is unchanged, as a constant of `manifest`. By
                default the hash of `content` is recorded.

        Returns:
            Whether the file was written. If a user's file has that name, there is only a warning.
        """
        if may_write := self.make_way(name):
            self._manifest.add(name, how or manifest.digest(content))
            with files.atomic(self.path / name) as file:
                file.write(content)
        return may_write

    def write_page(self, name: str, page: str) -> None:
        """Writes an HTML page as `write` does, with a final comment that holds the page's hash.

        Args:
            name: The file's path within the folder.
            page: The page's HTML.
        """
        self.write(name, seals.sealed(page), manifest.PAGE)

    def is_foreign(self, name: str) -> bool:
        """Returns whether a file exists that is not in the manifest.

        Args:
            name: The file's path within the folder.
        """
        return name not in self._manifest.entries and os.path.lexists(self.path / name)

    def make_way(self, name: str) -> bool:
        """Returns whether a file can be written without destroying a user's work.

        One of mrl's CSV files that a user has edited is first renamed to `*.edited.csv`. Any other
        edited or unlisted file is left alone, with a warning.

        Args:
            name: The file's path within the folder.
        """
        path = self.path / name
        if not os.path.lexists(path) or self._is_intact(self.path, name):
            return True
        if self.is_foreign(name) or path.suffix != ".csv":
            warnings.warn(f"{path} is not as mrl wrote it, so it is left alone", stacklevel=1)
            return False
        names = (f"{path.stem}.edited{n if n > 1 else ''}.csv" for n in itertools.count(1))
        kept = next(path.with_name(x) for x in names if not os.path.lexists(path.with_name(x)))
        path.rename(kept)
        warnings.warn(f"{path} had been changed, and is kept as {kept.name}", stacklevel=1)
        return True

    def open_log(
        self, name: str, column: str, last: float, buffered: bool = False
    ) -> logs.CsvLogger:
        """Returns a logger that starts or continues a CSV log.

        Args:
            name: The log's path within the folder.
            column: A column whose values rise from row to row, such as `steps`.
            last: The largest value of `column` to keep. Later rows are deleted.
            buffered: Whether to write at most once a second, as in `CsvLogger`.
        """
        private, path = self.reserve(self._private_name(name)), self.path / name
        if (private.exists() or not self.is_foreign(name)) and self.make_way(name):
            if path.exists() and not private.exists():
                files.write_text(private, migrations.log_text(path, self.kind.name, column))
            self._manifest.add(name, manifest.LOG)
            path.unlink(missing_ok=True)
        if private.exists():
            logs.truncate(private, column, last)
        return mirroring.MirroredLog(private, path, lambda: self.make_way(name), buffered)

    def read_log(
        self, name: str, columns: Sequence[str], most_bytes: int | None = None
    ) -> "pd.DataFrame | None":
        """Reads a CSV log, from mrl's private copy if there is one.

        Args:
            name: The log's path within the folder.
            columns: The columns that must have a number in every row. Rows are sorted by the first.
            most_bytes: The file size above which only evenly spaced rows, and the last, are kept.

        Returns:
            The log as a table, or `None` if it does not exist.
        """
        for path in self.path / self._private_name(name), self.path / name:
            if path.exists():
                is_private = path.parent == self._private
                return tables.read(path, columns, is_private=is_private, most_bytes=most_bytes)
        return None

    def own_files(self, root: pathlib.Path | None = None) -> list[str]:
        """Returns the relative paths of the files that are in the manifest and unchanged.

        Args:
            root: Where to look for the files, if they have been moved out of the folder.
        """
        root, found = root or self.path, []
        for name, checks in self._manifest.entries.items():
            if manifest.RUN in checks and (root / name).is_dir():
                found += [f"{name}/{x}" for x in ResultFolder(root / name, RUN).everything()]
            elif (root / name).is_file() and self._is_intact(root, name):
                found.append(name)
        # Logs are recognised by their private copies, which must therefore be the last to move.
        return sorted(found, key=lambda name: PRIVATE in pathlib.PurePath(name).parts)

    def contents(self) -> dict[str, tuple[bytes, str]]:
        """Returns the `content` and `how` with which `write` can copy each of `own_files`."""
        entries = self._manifest.entries
        return {x: ((self.path / x).read_bytes(), min(entries[x])) for x in self.own_files()}

    def everything(self) -> list[str]:
        """Returns `own_files`, plus the manifest, lock, partial files and any result set aside."""
        replacement, found = self._replacement(), self._partial_files() + self.own_files()
        if replacement.marker:
            found += [f"{replacing.ASIDE}/{name}" for name in self.own_files(replacement.aside)]
            found.append(self._private_name(replacement.marker.name))
        private = map(self._private_name, ("lock", "manifest.jsonl"))
        return found + [name for name in private if (self.path / name).exists()]

    def wait_for_lock(self) -> None:
        """Waits up to 10 seconds for a worker of a killed command to release the folder's lock."""
        if self._private.is_dir():
            with self.locked(_LOCK_SECONDS):
                pass

    def clear(self) -> None:
        """Deletes the files that `own_files` lists, and nothing else."""
        replacing.remove(self.path, self.own_files())

    @property
    def _manifest(self) -> manifest.Manifest:
        if self._cache is None:
            self._cache = manifest.Manifest(self._private / "manifest.jsonl", self._infer_entries())
        return self._cache

    def _infer_entries(self) -> Iterator[tuple[str, str]]:
        """Yields manifest entries for the files of a result that was written without a manifest."""
        if self.kind.settings is None or self.holds_result():
            for name, how in migrations.files_of(self.path, self.kind.name):
                yield name, how or manifest.digest((self.path / name).read_bytes())

    def _private_name(self, name: str) -> str:
        return f"{PRIVATE}/{self.kind.name}/{name}"

    def _replacement(self) -> replacing.Replacement:
        return replacing.Replacement(self.path, self._private, self.own_files)

    def _is_intact(self, root: pathlib.Path, name: str) -> bool:
        checks, path = self._manifest.entries.get(name, ()), root / name
        if manifest.RESERVED in checks or not path.is_file():
            return manifest.RESERVED in checks
        if path.suffix == ".html" and seals.is_intact(path):
            return True
        if manifest.LOG in checks and mirroring.is_copy(root / self._private_name(name), path):
            return True
        return any(":" in how for how in checks) and manifest.digest(path.read_bytes()) in checks

    def _in_the_way(self, name: str) -> errors.UsageError:
        flag = self.kind.flag
        return errors.UsageError(f"{self.path / name} is in the way; choose another --{flag}")

    def _partial_files(self) -> list[str]:
        """Returns the temporary files that a killed process left in the middle of atomic writes."""
        listed = self._manifest.entries
        parents = {(self.path / name).parent for name in listed}
        found = (x.relative_to(self.path).as_posix() for y in parents for x in y.glob(".*.tmp"))
        return [x for x in found if re.sub(r"\.([^/]*)\.\d+\.tmp$", r"\1", x) in listed]


def listed_in(folder: pathlib.Path) -> set[pathlib.Path]:
    """Returns the paths that the manifests of all results in a folder list."""
    found: set[pathlib.Path] = set()
    for kind in KINDS:
        with contextlib.suppress(errors.UsageError, OSError):
            found.update(folder / name for name in ResultFolder(folder, kind)._manifest.entries)
    return found
