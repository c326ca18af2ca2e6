"""The list of the files that mrl wrote in a result folder.

It is a file of JSON lines. After a line with the format's version, each has a `file`, relative to
the folder, and `as`, which says how to tell that the file is still what mrl wrote.
"""

import hashlib
import json
import pathlib
from collections.abc import Iterable

from mrl.base import errors
from mrl.runs import files, migrations

#: A file that only programs write, such as a checkpoint. It is mrl's whatever it holds.
RESERVED = "reserved"
#: A page, which carries its own hash.
PAGE = "page"
#: A CSV log, which is a copy of the private one.
LOG = "log"
#: A folder with a run, which has a manifest of its own.
RUN = "run"


def digest(content: bytes) -> str:
    """Returns the entry for any other file."""
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Manifest:
    """A file is entered before it is written, so that no kill leaves one of mrl's unlisted.

    Attributes:
        entries: for each file, all that was recorded of it.
    """

    def __init__(self, path: pathlib.Path, unlisted: Iterable[tuple[str, str]] = ()):
        """Reads the manifest. Where there is none yet, it begins with the `unlisted` entries."""
        self._path, self._is_written = path, False
        self.entries: dict[str, set[str]] = {}
        for name, how in self._read() if path.is_file() else unlisted:
            self.entries.setdefault(name, set()).add(how)

    def add(self, name: str, how: str) -> None:
        if not self._is_written:
            self.save()
        if how not in self.entries.get(name, ()):
            with self._path.open("a", encoding="ascii") as file:
                file.write(json.dumps({"file": name, "as": how}) + "\n")
            self.entries.setdefault(name, set()).add(how)

    def keep_only(self, names: Iterable[str]) -> None:
        self.entries = {name: self.entries[name] for name in names}
        self.save()

    def save(self) -> None:
        lines: list[object] = [{"format_version": migrations.FORMAT}]
        lines += [{"file": x, "as": y} for x, hows in self.entries.items() for y in sorted(hows)]
        files.write_text(self._path, "".join(json.dumps(line) + "\n" for line in lines))
        self._is_written = True

    def _read(self) -> list[tuple[str, str]]:
        *lines, torn = self._path.read_bytes().split(b"\n")
        try:
            first, *rest = map(json.loads, lines)
            entries = [(str(each["file"]), str(each["as"])) for each in rest]
        except (ValueError, TypeError, KeyError) as error:
            raise errors.UsageError(f"{self._path} is damaged ({errors.summary(error)})") from None
        files.check_version(self._path, first, migrations.FORMAT)
        for name, _ in entries:
            parts = pathlib.PurePath(name)
            if parts.anchor or ".." in parts.parts or not parts.parts:
                raise errors.UsageError(f"{self._path} lists {name}, which is not in its folder")
        self._is_written = not torn
        return entries
