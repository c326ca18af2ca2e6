"""Packs a user's bot into an archive that has the files which it uses, and no others."""

import os
import pathlib
import posixpath
import re
from collections.abc import Container, Iterable

from mrl.agents.opponents.bots import archives, bundles, runner, scanning
from mrl.agents.opponents.bots import fighter as file_fighter
from mrl.base import errors
from mrl.environments.adapters.kaggle import rehearsing

_MAX_REHEARSALS = 8  # Each may reveal one more file whose name the bot computes.
_ELF_MAGIC = b"\x7fELF"
_WORD = re.compile(rb"[\w.\-]+")


def pack(
    bot: file_fighter.FileFighter, draft: pathlib.Path, match: rehearsing.Match | None
) -> list[rehearsing.Rehearsal]:
    """Writes a bot's archive to `draft`, and returns the rehearsal of exactly that archive.

    The bot first plays with all of its known files. Any other file that it looks for, and that its
    folder has, is added. Then the files that it neither mentions nor used are left out, and it
    plays again.

    Args:
        bot: The bot to pack.
        draft: The path to write the `.tar.gz` to.
        match: The game to rehearse in. With `None` nothing is rehearsed, and every file is packed.
    """
    archive = _Archive(bot, draft)
    if match is None:
        archive.write()
        return []
    findings, contents = archive.rehearse_until_complete(match), archive.contents
    _refuse_files_elsewhere(bot, findings)
    listed = {x for x in contents.files if (posixpath.dirname(x) or ".") in findings.listed}
    added = contents.files.keys() - bot.bundle.files.keys()
    unused = _unused(contents, bot.bundle.needed | findings.found | listed | added)
    if findings.rehearsal.status == "DONE" and unused:
        second = archive.rehearse(match, without=unused)
        misses_a_file = _missing_from_archive(second, bot.bundle) & unused
        if second.rehearsal.status == "DONE" and not misses_a_file:
            return [second.rehearsal]
        archive.write()  # The bot needs one of those files after all.
    return [findings.rehearsal]


class _Archive:
    """A bot's archive at `path`, which is rewritten as its `contents` become known."""

    def __init__(self, bot: file_fighter.FileFighter, path: pathlib.Path):
        self._bot, self._bundle, self._path = bot, bot.bundle, path
        files, executables = dict(bot.bundle.files), set(bot.bundle.executables)
        self.contents = archives.Contents(bot.name, files, executables)

    def write(self, without: Iterable[str] = ()) -> None:
        left_out = {self._bundle.main, *without}
        files = {name: data for name, data in self.contents.files.items() if name not in left_out}
        files[bundles.MAIN] = self._bot.source.encode()
        with self._path.open("wb") as file:
            archives.write(file, files, self.contents.executables, self._bundle.folders)

    def rehearse(self, match: rehearsing.Match, without: Iterable[str] = ()) -> rehearsing.Findings:
        """Writes the archive, and plays a game with it."""
        self.write(without)
        return rehearsing.play(self._path, match, self._bot.python, self._bundle.home)

    def rehearse_until_complete(self, match: rehearsing.Match) -> rehearsing.Findings:
        """Adds to `contents` the files that the bot looks for, until it looks for no more."""
        for _ in range(_MAX_REHEARSALS):
            findings = self.rehearse(match)
            wanted = _missing_from_archive(findings, self._bundle) - self.contents.files.keys()
            if not wanted:
                return findings
            for name in sorted(wanted):
                path = pathlib.Path(str(self._bundle.home), name)
                self.contents.reserve(name, path.stat().st_size, os.access(path, os.X_OK))
                self.contents.files[name] = path.read_bytes()
        raise errors.UsageError(
            f"{self._bot.name} keeps looking for more files beside it; "
            f"put them in a folder with the bot as {bundles.MAIN}, and export that folder"
        )


def _missing_from_archive(findings: rehearsing.Findings, bundle: bundles.Bundle) -> set[str]:
    """Returns the files that a bot missed in its archive, but that its original folder has."""
    if bundle.home is None:
        return set()
    modules = {path for name in findings.missing_modules for path in scanning.module_paths(name)}
    names = findings.missing | modules
    if findings.rehearsal.status == "DONE":  # A bot may ask whether its log exists.
        names -= bundle.logs
    names = {name for name in names if "__pycache__" not in name}
    return {name for name in names if os.path.isfile(os.path.join(bundle.home, name))}


def _refuse_files_elsewhere(bot: file_fighter.FileFighter, findings: rehearsing.Findings) -> None:
    """Refuses a bot that finds a file here, and would fail or play without it on Kaggle."""
    found = set(map(posixpath.basename, findings.found))
    for path in sorted(findings.elsewhere):
        exists = any(os.path.isfile(os.path.join(x or "", path)) for x in ("", bot.bundle.home))
        is_cache = path in findings.written
        name = posixpath.basename(path)
        if exists and not is_cache and name not in found and path not in bot.bundle.logs:
            place = f"{runner.SERVERS_FOLDER}/agent/{path if path in bot.bundle.files else name}"
            raise errors.UsageError(
                f"{bot.name} reads {path}, which it would not find on Kaggle; "
                f"keep that file beside the bot, and open it as {place}"
            )


def _unused(contents: archives.Contents, used: Container[str]) -> set[str]:
    """Returns the files that a bot shows no sign of using.

    A file counts as used if a used file mentions it, since a bot may look the name up in a table
    and open the file only in some games. If the bot uses a program or a compiled library, whose
    reads cannot be seen, every file counts as used.
    """
    by_word: dict[bytes, list[str]] = {}
    for name in contents.files:
        last = posixpath.basename(name)
        for word in {last, last.partition(".")[0]}:
            by_word.setdefault(os.fsencode(word), []).append(name)
    waiting = [name for name in contents.files if name in used]
    kept = set(waiting)
    while waiting:
        data = contents.files[name := waiting.pop()]
        if data.startswith(_ELF_MAGIC) or (data.startswith(b"#!") and not name.endswith(".py")):
            return set()
        if name.endswith(".py"):
            words = {os.fsencode(word) for word in scanning.words(data)}
        else:
            words = set() if b"\0" in data[:4096] else {x[0] for x in _WORD.finditer(data)}
        mentioned = {x for word in words for x in by_word.pop(word, ())} - kept
        kept |= mentioned
        waiting += mentioned
    return contents.files.keys() - kept
