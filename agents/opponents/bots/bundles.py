"""Collects a bot's files from a Python file and its siblings, a folder, or a `.tar.gz` archive."""

import atexit
import functools
import hashlib
import os
import pathlib
import posixpath
import shutil
import tempfile

from mrl.agents.opponents.bots import archives, folders
from mrl.base import errors

MAIN = "main.py"


def is_bundle(path: str) -> bool:
    """Returns whether a path is an archive or a bot's folder, and not a single file or a run."""
    has_checkpoints = os.path.isdir(os.path.join(path, "checkpoints"))
    is_run = has_checkpoints and os.path.isfile(f"{path}/train.csv")
    return path.lower().endswith(archives.SUFFIXES) or (
        os.path.isfile(os.path.join(path, MAIN)) and not is_run
    )


class Bundle:
    """The files of a bot, all read into memory so that they can be sent to other machines.

    Attributes:
        files: The content of each file, by its path in the bot's folder.
        executables: The paths of the files that may be run as programs.
        folders: The paths of the folders that the bot needs even if they are empty, as for logs.
        main: The path of the file that Kaggle runs.
        home: The user's folder that holds the files, or `None` for an archive.
        needed: The paths of the files that the bot is known to use. In an archive, all files are.
        logs: The paths of the files in `home` that the bot only writes.
        digest: A hash that changes when any of the files does. It is empty for a one-file bot.
    """

    def __init__(self, path: str):
        self.main = MAIN
        self.home: str | None = os.path.abspath(path)
        self.logs: set[str] = set()
        try:
            if not os.path.isdir(path) and os.path.getsize(path) > archives.MAX_BYTES:
                limit = archives.MAX_BYTES >> 20
                raise errors.UsageError(f"{path} is larger than the limit of {limit} MiB")
            if is_bundle(path) and not os.path.isdir(path):
                self.home, contents = None, archives.read(path)
                self.needed, digests = set(contents.files), _digests(contents.files)
            else:
                if not os.path.isdir(path):
                    self.home, self.main = os.path.split(os.path.abspath(path))
                found = folders.BotFolder(path, str(self.home), self.main, os.path.isdir(path))
                contents, digests = found.contents, found.digests()
                self.needed, self.logs = found.needed, found.logs
        except OSError as error:
            raise errors.UsageError(f"cannot read the fighter {path}: {error.strerror}") from None
        self.files, self.executables = contents.files, contents.executables
        self.folders = contents.folders
        if self.main not in self.files:
            deeper = [name for name in self.files if posixpath.basename(name) == MAIN]
            hint = f"; it has {deeper[0]}, so pack that folder's contents" if deeper else ""
            raise errors.UsageError(f"{path} has no {MAIN} at its top{hint}")
        self.digest = _combined_digest(digests) if len(digests) > 1 else ""

    @functools.cached_property
    def _folder_name(self) -> str:
        return _combined_digest(_digests(self.files))

    def folder(self) -> str:
        """Returns the user's folder if it is on this machine, or else a temporary copy."""
        if self.home and os.path.isfile(os.path.join(self.home, self.main)):
            return self.home
        folder = _temporary_root() / self._folder_name
        if not folder.exists():
            for name, content in self.files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
                (folder / name).chmod(0o755 if name in self.executables else 0o644)
            for name in self.folders:
                (folder / name).mkdir(parents=True, exist_ok=True)
        return str(folder)

    def alias(self) -> str:
        """Returns a stand-in for `/kaggle_simulations`, in which `agent` links to `folder()`."""
        folder = self.folder()
        alias = _temporary_root() / f"at_{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"
        if not alias.exists():
            alias.mkdir()
            (alias / "agent").symlink_to(folder)
        return str(alias)


def _digests(files: dict[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def _combined_digest(digests: dict[str, str]) -> str:
    text = " ".join(digests[name] + name for name in sorted(digests))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@functools.cache
def _temporary_root() -> pathlib.Path:
    folder = tempfile.mkdtemp(prefix="mrl_bots_")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return pathlib.Path(folder)
