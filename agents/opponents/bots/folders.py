"""Decides which of the files in a user's folder belong to a bot, and reads them."""

import ast
import contextlib
import fnmatch
import glob
import hashlib
import json
import os
import pathlib
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mrl.agents.opponents.bots import archives, runner, scanning
from mrl.runs import results, seals

#: Matches the start of an episode, a transcript or an exported submission that mrl wrote.
_SIGNATURE = re.compile(
    rb'\{"name":"[^"]*","title":"[^"]*","schema_version":\d+,"configuration":'
    rb'|\{"format_version":\d+,"transcript":'
    rb'|"""A Kaggle agent for \S+, exported by mrl '
)


def _has_mrl_signature(path: pathlib.Path) -> bool:
    """Returns whether a file's content shows that mrl wrote it, for files outside any manifest."""
    if path.suffix == ".html":
        return seals.is_intact(path)
    with path.open("rb") as file:
        return bool(_SIGNATURE.match(file.read(1024))) or archives.is_ours(path)


class Access(NamedTuple):
    """A record of the first time that a bot wrote a file, or read a file not known to be its own.

    Attributes:
        digest: The hash of the file just before the access, or `None` if none was recorded.
        was_counted: Whether the file was part of the bot's version hash at that time.
    """

    digest: str | None
    was_counted: bool


class BotFolder:
    """Finds the files of a bot in a folder that may also hold unrelated files.

    A bot's files are the modules that it imports, the files that its code names, and the files that
    it has been seen to read. A bot that is given as a whole folder also has the folder's other
    files, except for mrl's results. A file that the bot writes and never reads is a log, and is not
    one of its files.

    Attributes:
        contents: The bot's files.
        needed: The paths of the files that the bot imports, names or has been seen to read.
        logs: The paths of the bot's existing logs.
    """

    def __init__(self, origin: str, home: str, main: str, is_whole: bool):
        self.contents = archives.Contents(origin)
        self.logs: set[str] = set()
        self._home, self._main = pathlib.Path(home), main
        self._results: dict[pathlib.Path, set[pathlib.Path]] = {}
        self._finder = scanning.PathFinder()
        self._read, self._written = self._accesses("read"), self._accesses("written")
        self.needed = self._without_logs(self._follow_code())
        others = self._without_logs(self._walk("", ())) if is_whole else set()
        for name in sorted(self.needed | others):
            self._add(name)
        self.contents.folders |= set(map(posixpath.dirname, self.logs)) - {""}

    def _add(self, name: str) -> None:
        """Reads a file into `contents`, unless it is already there."""
        if name not in self.contents.files:
            status = (self._home / name).stat()
            self.contents.reserve(name, status.st_size, bool(status.st_mode & 0o100))
            self.contents.files[name] = (self._home / name).read_bytes()

    def digests(self) -> dict[str, str]:
        """Returns the hashes that make up the bot's version, by path.

        Discovering how a bot uses a file must not change the version of an unchanged bot. So a file
        that was counted before it proved to be a log keeps the hash that it had then. A file that
        the bot was first seen to read at run time counts only once its content has changed.
        """
        files = self.contents.files
        found = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        for name, access in self._read.items():
            if found.get(name) == access.digest:
                found.pop(name, None)
        earlier = {n: x.digest for n, x in self._written.items() if x.was_counted and x.digest}
        return earlier | found

    def _accesses(self, kind: str) -> dict[str, Access]:
        """Returns the `read` or the `written` accesses that `runner` recorded, by path."""
        found = {}
        for path in (self._home / runner.ACCESSES / self._main).glob(f"{kind}_*.json"):
            with contextlib.suppress(ValueError, KeyError, TypeError):  # It may be incomplete.
                entry = json.loads(path.read_bytes())
                if not entry["name"].startswith("/") and ".." not in entry["name"].split("/"):
                    found[entry["name"]] = Access(entry["digest"], entry["was_counted"])
        return found

    def _follow_code(self) -> set[str]:
        """Returns the files that the main file imports or names, directly or indirectly."""
        found: set[str] = set()
        waiting = [*filter(self._is_file, self._read), self._main]
        expanded: set[str] = set()
        while waiting:
            if (name := waiting.pop()) in found:
                continue
            found.add(name)
            if name == self._main or name.endswith(".py"):
                self._add(name)
                nodes = list(ast.walk(scanning.parse(self.contents.files[name])))
                package = posixpath.dirname(name)
                named = self._finder.scan(nodes, package)
                modules = scanning.imported(nodes, package)
                paths = {path for module in modules for path in scanning.module_paths(module)}
                waiting += filter(self._is_file, sorted(paths | named.exact))
                for folder in sorted(named.exact & named.read):  # Some models are folders.
                    waiting += self._walk(folder, ()) if os.path.isdir(self._home / folder) else []
                for pattern in sorted(named.patterns - expanded):
                    matches = sorted(glob.glob(pattern, root_dir=self._home))
                    waiting += [x for x in matches if self._is_file(x) and not self._is_result(x)]
                expanded |= named.patterns
        return found

    def _without_logs(self, names: Iterable[str]) -> set[str]:
        """Returns the names that are not logs, and adds the other names to `logs`."""
        found: set[str] = set()
        for name in names:
            (self.logs if self._is_log(name) else found).add(name)
        return found

    def _is_log(self, name: str) -> bool:
        paths = self._finder.paths
        if name in self.contents.files or name in self._read or glob.escape(name) in paths.read:
            return False
        if name in self._written or glob.escape(name) in paths.written:
            return True
        is_read = name in paths.exact or any(fnmatch.fnmatchcase(name, x) for x in paths.read)
        return not is_read and any(fnmatch.fnmatchcase(name, x) for x in paths.written)

    def _is_file(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self._home, name))

    def _is_result(self, name: str) -> bool:
        path = self._home / name
        for folder in (self._home / each for each in (*archives.parents(name), "")):
            if folder not in self._results:
                self._results[folder] = results.listed_in(folder)
            if path in self._results[folder]:
                return True
        return _has_mrl_signature(path)

    def _walk(self, folder: str, above: tuple[pathlib.Path, ...]) -> Iterator[str]:
        """Yields the files below a folder, except hidden files, virtual environments and results.

        It follows symbolic links unless they form a cycle. `above` holds the resolved paths of the
        folders that led here.
        """
        path = self._home / folder
        real = path.resolve()
        if any(x.is_relative_to(real) for x in above) or (above and (path / "pyvenv.cfg").exists()):
            return
        if not (entries := os.listdir(path)):  # The bot may write its logs there.
            self.contents.folders.add(folder)
        for entry in sorted(entries):
            name = posixpath.join(folder, entry)
            if entry.startswith(".") or entry == "__pycache__":
                continue
            if os.path.isdir(path / entry):
                yield from self._walk(name, (*above, real))
            elif self._is_file(name) and not self._is_result(name):
                yield name
