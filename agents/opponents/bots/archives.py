"""Reads and writes the `.tar.gz` archives that Kaggle takes as submissions."""

import bisect
import dataclasses
import gzip
import io
import pathlib
import posixpath
import tarfile
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import IO

from mrl.base import errors

SUFFIXES = ".tar.gz", ".tgz"
MAX_BYTES = 100 << 20  # Kaggle's limit on a submission.
MAX_UNPACKED = 512 << 20
MAX_FILES = 20_000
_MAX_LINK_DEPTH = 40  # As in Linux, a longer chain of links is taken for a loop.
_GZIP_NAME = "exported_by_mrl.tar"  # The name in the gzip header of an archive that mrl wrote.


@dataclasses.dataclass
class Contents:
    """The files of a submission, held in memory within the limits on their size and number.

    Attributes:
        origin: The path that error messages name.
        files: The content of each file, by its path in the submission.
        executables: The paths of the files that may be run as programs.
        folders: The paths of the folders that must exist even if they hold no file.
    """

    origin: str
    files: dict[str, bytes] = dataclasses.field(default_factory=dict)
    executables: set[str] = dataclasses.field(default_factory=set)
    folders: set[str] = dataclasses.field(default_factory=set)
    _total_bytes: int = 0

    def reserve(self, name: str, size: int, is_executable: bool = False) -> None:
        """Counts a file against the limits. Call it before reading the file."""
        self._total_bytes += size
        if self._total_bytes > MAX_UNPACKED or len(self.files) >= MAX_FILES:
            raise errors.UsageError(
                f"{self.origin} is past the limit of {MAX_UNPACKED >> 20} MiB or {MAX_FILES:,} "
                f"files unpacked, at {name}"
            )
        if is_executable:
            self.executables.add(name)


def read(path: str) -> Contents:
    """Returns the files of an archive. Each link becomes a copy of its target."""
    contents, links = Contents(path), {}
    try:
        with tarfile.open(path, "r|gz") as archive:
            for member in archive:
                name = _checked_path(path, member.name, member.name)
                contents.reserve(name, member.size + tarfile.BLOCKSIZE, bool(member.mode & 0o100))
                if member.issym() or member.islnk():
                    start = posixpath.dirname(name) if member.issym() else ""
                    links[name] = _checked_path(path, posixpath.join(start, member.linkname), name)
                elif file := member.isfile() and archive.extractfile(member):
                    contents.files[name] = file.read()
                elif member.isdir():
                    contents.folders.add(name)
                else:
                    raise errors.UsageError(f"{path} has {name}, which is no file")
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise errors.UsageError(f"{path} is no whole .tar.gz ({error})") from None
    _copy_links(contents, links)
    above = {each for name in (*contents.files, *contents.folders) for each in parents(name)}
    for name in contents.files.keys() & (above | contents.folders):
        raise errors.UsageError(f"{path} has {name} as a file and as a folder")
    return contents


def parents(name: str) -> Iterator[str]:
    """Yields the folders above a relative path, innermost first."""
    while name := name.rpartition("/")[0]:
        yield name


def _checked_path(archive: str, path: str, member: str) -> str:
    """Returns a normalised path, or raises `UsageError` if it leads out of the archive."""
    plain = posixpath.normpath(path)
    if plain.startswith("/") or plain.partition("/")[0] == "..":
        raise errors.UsageError(f"{archive} has {member}, which leads out of its folder")
    return plain


def _copy_links(contents: Contents, links: dict[str, str]) -> None:
    """Adds a copy of each link's target, a file or a folder, under the link's name."""
    links = {name: target for name, target in links.items() if target not in parents(name)}
    originals, names = dict(contents.files), sorted([*contents.files, *links])
    waiting = [(name, target, 0) for name, target in links.items()]
    while waiting:
        name, target, depth = waiting.pop()
        contents.reserve(name, tarfile.BLOCKSIZE)  # The size limit stops endless folder links.
        link = next((x for x in (target, *parents(target)) if x in links), None)
        if target in originals:
            contents.reserve(name, len(originals[target]), is_executable=True)
            contents.files[name] = originals[target]
        elif link is None:  # A folder. Its entries are adjacent in `names`, and "0" follows "/".
            first, end = (bisect.bisect_left(names, target + mark) for mark in "/0")
            waiting += [(name + x[len(target) :], x, depth) for x in names[first:end]]
        elif depth < _MAX_LINK_DEPTH:
            waiting.append((name, links[link] + target[len(link) :], depth + 1))


def write(
    file: IO[bytes],
    files: Mapping[str, bytes],
    executables: Container[str] = (),
    folders: Iterable[str] = (),
) -> None:
    """Writes an archive of some files and empty folders. Equal inputs give equal bytes."""
    with (
        gzip.GzipFile(_GZIP_NAME, "wb", 6, file, mtime=0) as packed,
        tarfile.open(None, "w", packed) as archive,
    ):
        for name in sorted(folders):
            member = tarfile.TarInfo(name)
            member.type, member.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(member)
        for name, content in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755 if name in executables else 0o644
            archive.addfile(member, io.BytesIO(content))


def is_ours(path: pathlib.Path) -> bool:
    """Returns whether a file is an archive that `write` made."""
    with path.open("rb") as file:
        return file.read(64).startswith(_GZIP_NAME.encode(), 10)  # The name follows ten bytes.
