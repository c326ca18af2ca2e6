"""The manifest, which lists the files that mrl wrote in a result folder.

It is a JSON Lines file whose first line gives the format version. Every other line has `file`, a
path relative to the folder, and `as`, which says how to check that the file is unchanged. The value
of `as` is one of the constants below, or a `digest` of the content.
"""

import hashlib
import json
import pathlib
from collections.abc import Iterable

from mrl.base import errors
from mrl.runs import files, migrations

#: A file that only programs write, such as a checkpoint. Its content is not checked.
RESERVED = "reserved"
#: An HTML page, which is checked against the hash that it ends with.
PAGE = "page"
#: A CSV log, which is checked against mrl's private copy.
LOG = "log"
#: A subfolder that holds a run, and has a separate manifest.
RUN = "run"


def digest(content: bytes) -> str:
    """Returns the `as` value of a file that is checked by the hash of its content."""
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Manifest:
    """Reads a manifest, and adds entries to it.

    A file is listed before it is written, so a killed process never leaves an unlisted file.

    Attributes:
        entries: All `as` values that have been recorded for each file, by the file's path.
    """

    def __init__(self, path: pathlib.Path, unlisted: Iterable[tuple[str, str]] = ()):
        """Reads the manifest at `path`. If there is none, starts with the `unlisted` entries."""
        self._path, self._is_written = path, False
        self.entries: dict[str, set[str]] = {}
        for name, how in self._read() if path.is_file() else unlisted:
            self.entries.setdefault(name, set()).add(how)

    def add(self, name: str, how: str) -> None:
        """Lists the file `name` with the `as` value `how`."""
        if not self._is_written:
            self.save()
        if how not in self.entries.get(name, ()):
            with self._path.open("a", encoding="ascii") as file:
                file.write(json.dumps({"file": name, "as": how}) + "\n")
            self.entries.setdefault(name, set()).add(how)

    def keep_only(self, names: Iterable[str]) -> None:
        """Removes the entries of all files but `names`, and saves the manifest."""
        self.entries = {name: self.entries[name] for name in names}
        self.save()

    def save(self) -> None:
        lines: list[object] = [{"format_version": migrations.FORMAT}]
        lines += [{"file": x, "as": y} for x in self.entries for y in sorted(self.entries[x])]
        files.write_text(self._path, "".join(json.dumps(line) + "\n" for line in lines))
        self._is_written = True

    def _read(self) -> list[tuple[str, str]]:
        *lines, partial_line = self._path.read_bytes().split(b"\n")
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
        self._is_written = not partial_line
        return entries
