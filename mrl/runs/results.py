"""The one result folder behind runs, sweeps, studies, contests, bsuite results and reports.

mrl lists every file that it writes in a manifest, and deletes or replaces only what is listed there
and still unchanged. So a result can share its folder with a user's own files.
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

import mrl
from mrl.base import errors
from mrl.runs import files, logs, manifest, migrations, mirroring, replacing, seals, tables

if TYPE_CHECKING:
    import pandas as pd

PRIVATE = ".mrl"
REPORT = "report.html"
_LIBRARIES = ("numpy", "numba", "tensorflow", "dm-sonnet", "dm-acme", "bsuite")
_UNDO_SECONDS = 30  # An overwrite that fails within this time puts the earlier result back.
_LOCK_SECONDS = 10  # For the workers of a killed command to notice, and let go of their runs.


class Kind(NamedTuple):
    """One kind of result. Results of different kinds can share a folder."""

    name: str
    flag: str  # The flag that names its folder.
    settings: str | None  # The JSON file that records what its results depend on.
    needs: Sequence[str] = ()  # The files that a user's own must not stand in the way of.


CHECKPOINTS = ("latest", "best", "final")
_SAVED = [f"checkpoints/{name}{end}.npz" for name in CHECKPOINTS for end in ("", ".previous")]
RUN = Kind("run", "run_dir", "config.json", ("train.csv", "test.csv", REPORT, *_SAVED))
SWEEP = Kind("sweep", "out_dir", "sweep.json", ("results.csv", REPORT))
STUDY = Kind("study", "out_dir", "study.json", ("study.db", "trials.csv"))
CONTEST = Kind("contest", "out_dir", "arena.json", ("games.csv", REPORT))
BSUITE = Kind("bsuite", "results_dir", None)
FIGURES = Kind("figures", "out", None, ("results.csv",))
KINDS = RUN, SWEEP, STUDY, CONTEST, BSUITE, FIGURES


@functools.cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "mrl": mrl.__version__}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


class ResultFolder:
    """A folder that holds one result. It can be read at any time, and written inside `claimed`."""

    def __init__(self, path: files.PathLike, kind: Kind):
        self.path, self.kind = files.path_of(path), kind
        self._private = self.path / PRIVATE / kind.name
        self._loaded: manifest.Manifest | None = None

    def holds_result(self) -> bool:
        """Whether mrl wrote its settings file. Other programs' files go by the same names."""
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
        """Returns the contents of its settings file, in the present format."""
        name = str(self.kind.settings)
        if not (self.path / name).is_file():
            raise errors.UsageError(f"{self.path} holds no {self.kind.name}: it has no {name}")
        return migrations.read(self.path / name, self.kind.name)

    def write_settings(self, settings: Mapping[str, Any]) -> None:
        """Replaces its settings file, and adds the versions of the libraries."""
        content = {key: value for key, value in settings.items() if key != "format_version"}
        self.write_json(str(self.kind.settings), content | {"versions": library_versions()})

    def unlike(self, what: str) -> errors.UsageError:
        """Returns the error for results that cannot be continued, since they have other `what`."""
        return errors.UsageError(
            f"{self.path} holds results with {what}; use --overwrite or another --{self.kind.flag}"
        )

    def check_free(self) -> None:
        """Refuses a folder in which a new result would have to replace somebody else's file."""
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
        """Returns a context in which no other process writes this result; it waits `seconds`."""
        self._private.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self._private / "lock").acquire(timeout=seconds)
        except filelock.Timeout:
            raise errors.UsageError(f"another process is writing {self.path}") from None
        with held:
            self._loaded = None
            yield

    @contextlib.contextmanager
    def claimed(self, overwrite: bool = False) -> Iterator[None]:
        """Locks the folder for writing.

        With `overwrite`, the earlier result moves to `.replaced/` until `finish` is called. It is
        put back if its successor fails within the first 30 seconds.
        """
        self.check_free()
        with self.locked():
            self.check_free()
            if self._manifest.entries and not (self._private / "manifest.jsonl").exists():
                self._manifest.save()
                migrations.update_in_place(self.path, self.kind.name)
            self._replacement().recover()
            replacing.remove(self.path, self._leftovers())
            if overwrite and self.own_files():
                # Only a run's manifest tells that its log was edited, and that is about to move.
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
        """Deletes the result that this one replaces, if any. Call it once this one is whole."""
        if (replacement := self._replacement()).marker:
            replacement.finish()
            self._manifest.keep_only(x for x in self._manifest.entries if (self.path / x).exists())

    def warn_of_kept(self) -> None:
        """Says where the earlier result is, if its successor has not replaced it yet."""
        if (replacement := self._replacement()).marker:
            where = replacement.aside
            warnings.warn(f"the result that was to be replaced is kept in {where}", stacklevel=1)

    def reserve(self, name: str) -> pathlib.Path:
        """Lists a file that the caller is about to write, and returns its path."""
        if self.is_foreign(name):
            raise self._in_the_way(name)
        self._manifest.add(name, manifest.RESERVED)
        return self.path / name

    def adopt(self, name: str) -> None:
        """Lists a file that a library has just made for mrl, under a name of its own choice."""
        self._manifest.add(name, manifest.RESERVED)

    def reserve_run(self, name: str) -> pathlib.Path:
        """Lists a subfolder that is to hold one of this result's runs, and returns its path."""
        if name not in self._manifest.entries and ResultFolder(self.path / name, RUN).own_files():
            raise self._in_the_way(name)
        self._manifest.add(name, manifest.RUN)
        return self.path / name

    def runs(self) -> list[str]:
        """Returns the subfolders that `reserve_run` has listed."""
        return [name for name, hows in self._manifest.entries.items() if manifest.RUN in hows]

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        """Writes a JSON file with the format's version."""
        files.write_json(self.reserve(name), migrations.FORMAT, files.recordable(content))

    def write(self, name: str, content: bytes, how: str | None = None) -> bool:
        """Writes a file, and returns true. Where a user's own has that name, it only warns."""
        if may_write := self.make_way(name):
            self._manifest.add(name, how or manifest.digest(content))
            with files.atomic(self.path / name) as file:
                file.write(content)
        return may_write

    def write_page(self, name: str, page: str) -> None:
        """Does what `write` does, for the HTML of a page."""
        self.write(name, seals.sealed(page), manifest.PAGE)

    def is_foreign(self, name: str) -> bool:
        """Whether a file of that name exists that mrl did not write."""
        return name not in self._manifest.entries and os.path.lexists(self.path / name)

    def make_way(self, name: str) -> bool:
        """Returns whether a file may be written. A table that a user has edited is renamed."""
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
        """Returns a logger that continues a log after the rows whose `column` is at most `last`."""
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
        """Returns a log as `tables.read` does, from the private copy if there is one."""
        for path in self.path / self._private_name(name), self.path / name:
            if path.exists():
                is_private = path.parent == self._private
                return tables.read(path, columns, is_private=is_private, most_bytes=most_bytes)
        return None

    def own_files(self, root: pathlib.Path | None = None) -> list[str]:
        """Returns mrl's unchanged files, by their paths in the folder or in a moved copy of it."""
        root, found = root or self.path, []
        for name, hows in self._manifest.entries.items():
            if manifest.RUN in hows and (root / name).is_dir():
                found += [f"{name}/{x}" for x in ResultFolder(root / name, RUN).everything()]
            elif (root / name).is_file() and self._is_intact(root, name):
                found.append(name)
        # Logs are recognised by their private copies, which must therefore be the last to move.
        return sorted(found, key=lambda name: PRIVATE in pathlib.PurePath(name).parts)

    def contents(self) -> dict[str, tuple[bytes, str]]:
        """Returns `own_files`, each with the arguments by which `write` makes it elsewhere."""
        entries = self._manifest.entries
        return {x: ((self.path / x).read_bytes(), min(entries[x])) for x in self.own_files()}

    def everything(self) -> list[str]:
        """Returns `own_files`, with the manifest and any result that is set aside."""
        replacement, found = self._replacement(), self._leftovers() + self.own_files()
        if replacement.marker:
            found += [f"{replacing.ASIDE}/{name}" for name in self.own_files(replacement.aside)]
            found.append(self._private_name(replacement.marker.name))
        private = map(self._private_name, ("lock", "manifest.jsonl"))
        return found + [name for name in private if (self.path / name).exists()]

    def wait_for_lock(self) -> None:
        """Gives a worker that outlived its command some seconds to stop writing here."""
        if self._private.is_dir():
            with self.locked(_LOCK_SECONDS):
                pass

    def clear(self) -> None:
        """Removes the result's own files, and nothing else."""
        replacing.remove(self.path, self.own_files())

    @property
    def _manifest(self) -> manifest.Manifest:
        if self._loaded is None:
            self._loaded = manifest.Manifest(self._private / "manifest.jsonl", self._unlisted())
        return self._loaded

    def _unlisted(self) -> Iterator[tuple[str, str]]:
        """Yields the entries of a result that has no manifest."""
        if self.kind.settings is None or self.holds_result():
            for name, how in migrations.files_of(self.path, self.kind.name):
                yield name, how or manifest.digest((self.path / name).read_bytes())

    def _private_name(self, name: str) -> str:
        return f"{PRIVATE}/{self.kind.name}/{name}"

    def _replacement(self) -> replacing.Replacement:
        return replacing.Replacement(self.path, self._private, self.own_files)

    def _is_intact(self, root: pathlib.Path, name: str) -> bool:
        hows, path = self._manifest.entries.get(name, ()), root / name
        if manifest.RESERVED in hows or not path.is_file():
            return manifest.RESERVED in hows
        if path.suffix == ".html" and seals.is_intact(path):
            return True
        if manifest.LOG in hows and mirroring.is_copy(root / self._private_name(name), path):
            return True
        return any(":" in how for how in hows) and manifest.digest(path.read_bytes()) in hows

    def _in_the_way(self, name: str) -> errors.UsageError:
        flag = self.kind.flag
        return errors.UsageError(f"{self.path / name} is in the way; choose another --{flag}")

    def _leftovers(self) -> list[str]:
        """Returns the partial files of a killed process."""
        listed = self._manifest.entries
        parents = {(self.path / name).parent for name in listed}
        found = (x.relative_to(self.path).as_posix() for y in parents for x in y.glob(".*.tmp"))
        return [x for x in found if re.sub(r"\.([^/]*)\.\d+\.tmp$", r"\1", x) in listed]


def listed_in(folder: pathlib.Path) -> set[pathlib.Path]:
    """Returns the files that the manifests of a folder's results list; none if it has no result."""
    found: set[pathlib.Path] = set()
    for kind in KINDS:
        with contextlib.suppress(errors.UsageError, OSError):
            found.update(folder / name for name in ResultFolder(folder, kind)._manifest.entries)
    return found
