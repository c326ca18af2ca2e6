"""A submission's files: one Python file with its siblings, a folder, or a `.tar.gz`."""

import ast
import atexit
import contextlib
import functools
import gzip
import hashlib
import io
import os
import pathlib
import posixpath
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Container, Iterator, Mapping
from typing import IO

from mrl.base import errors

MAIN = "main.py"
SUFFIXES = ".tar.gz", ".tgz"
MAX_BYTES = 100 << 20  # Kaggle's limit on a submission.
MAX_UNPACKED = 512 << 20
_PACKED_AS = "exported_by_mrl.tar"  # The name in an archive's header.
_MAX_FILES = 20_000
_RESULTS = "arena.json", "study.json", "pyvenv.cfg"  # A folder with one of them is not the bot's.


def is_bundle(path: str) -> bool:
    """Whether a path is an archive or a bot's folder, as opposed to a file or a run."""
    is_run = os.path.isdir(os.path.join(path, "checkpoints")) and os.path.isfile(
        f"{path}/train.csv"
    )
    return path.lower().endswith(SUFFIXES) or (
        os.path.isfile(os.path.join(path, MAIN)) and not is_run
    )


class Bundle:
    """All of its files are read at once, so that they can travel to other machines.

    Attributes:
        files: their contents, by their paths in the bot's folder.
        main: the path of the one that Kaggle runs.
    """

    def __init__(self, path: str):
        self._path, self.main, self._total = path, MAIN, 0
        self.files: dict[str, bytes] = {}
        self._executables: set[str] = set()
        self._home: str | None = os.path.abspath(path)
        try:
            if os.path.isdir(path):
                self._read_folder()
            elif os.path.getsize(path) > MAX_BYTES:
                raise errors.UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
            elif is_bundle(path):
                self._home = None
                self._read_archive()
            else:
                self._home, self.main = os.path.split(os.path.abspath(path))
                self._read_with_siblings(self.main)
        except OSError as error:
            raise errors.UsageError(f"cannot read the fighter {path}: {error.strerror}") from None
        if self.main not in self.files:
            deeper = [name for name in self.files if posixpath.basename(name) == MAIN]
            hint = f"; it has {deeper[0]}, so pack that folder's contents" if deeper else ""
            raise errors.UsageError(f"{path} has no {MAIN} at its top{hint}")
        digests = (
            hashlib.sha256(self.files[name]).hexdigest() + name for name in sorted(self.files)
        )
        self.digest = hashlib.sha256(" ".join(digests).encode(errors="replace")).hexdigest()[:16]

    def folder(self) -> str:
        """Returns where the files are: the user's folder, or else a temporary one."""
        if self._home and os.path.isfile(os.path.join(self._home, self.main)):
            return self._home
        folder = _temporary() / self.digest
        if not folder.exists():
            for name, content in self.files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
                (folder / name).chmod(0o755 if name in self._executables else 0o644)
        return str(folder)

    def alias(self) -> str:
        """Returns a folder whose `agent` is `folder`, to stand for `/kaggle_simulations`."""
        folder = self.folder()
        alias = _temporary() / f"at_{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"
        if not alias.exists():
            alias.mkdir()
            (alias / "agent").symlink_to(folder)
        return str(alias)

    def libraries(self) -> list[str]:
        """Returns the modules from elsewhere that loading the bot imports for certain."""
        own = {part.partition(".")[0] for name in self.files for part in name.split("/")}
        found, waiting, seen = [], [self.main], set()
        while waiting:
            seen.add(name := waiting.pop())
            for module in _imported(_syntax(self.files[name]).body):
                if module.partition(".")[0] not in own:
                    found.append(module)
                waiting += [path for path in _paths(module) if path in self.files.keys() - seen]
        return list(dict.fromkeys(found))

    def pack(self, file: IO[bytes], main: bytes) -> None:
        """Writes a `.tar.gz` for Kaggle, with `main` as its `main.py`."""
        others = {name: content for name, content in self.files.items() if name != self.main}
        write_archive(file, others | {MAIN: main}, self._executables)

    def _add(self, name: str, size: int, mode: int) -> None:
        """Counts a file before it is read."""
        self._total += size
        if self._total > MAX_UNPACKED or len(self.files) >= _MAX_FILES:
            raise errors.UsageError(
                f"{self._path} is past the limit of {MAX_UNPACKED >> 20} MiB or {_MAX_FILES:,} "
                f"files unpacked, at {name}"
            )
        self._executables |= {name} if mode & 0o100 else set()

    def _read_file(self, name: str) -> None:
        path = pathlib.Path(str(self._home), name)
        self._add(name, path.stat().st_size, path.stat().st_mode)
        self.files[name] = path.read_bytes()

    def _read_folder(self) -> None:
        for parent, folders, names in os.walk(self._path):
            folders[:] = [
                each
                for each in folders
                if not each.startswith((".", "__pycache__"))
                and not any(os.path.exists(os.path.join(parent, each, x)) for x in _RESULTS)
            ]
            for path in (os.path.join(parent, name) for name in names):
                is_other = os.path.basename(path).startswith(".") or (
                    path.endswith(SUFFIXES) and is_ours(pathlib.Path(path))
                )
                if os.path.isfile(path) and not is_other:
                    self._read_file(os.path.relpath(path, self._path))

    def _read_with_siblings(self, name: str) -> None:
        """Takes the modules beside it that it imports, and the files there that it names."""
        self._read_file(name)
        nodes = (
            list(ast.walk(_syntax(self.files[name])))
            if name == self.main or name.endswith(".py")
            else []
        )
        texts = [x.value for x in nodes if isinstance(x, ast.Constant) and isinstance(x.value, str)]
        named = [x.rpartition("/kaggle_simulations/agent/")[2] for x in texts if len(x) < 200]
        package = posixpath.dirname(name)
        modules = [path for module in _imported(nodes, package) for path in _paths(module)]
        for other in map(posixpath.normpath, [*modules, *(x for x in named if _is_data(x))]):
            is_new = other not in self.files and not other.startswith(("/", ".."))
            if is_new and os.path.isfile(os.path.join(str(self._home), other)):
                self._read_with_siblings(other)

    def _read_archive(self) -> None:
        links = {}
        try:
            with tarfile.open(self._path, "r|gz") as archive:
                for member in archive:
                    name = self._inside(member.name, member.name)
                    self._add(name, member.size + 512, member.mode)
                    if member.issym() or member.islnk():
                        start = posixpath.dirname(name) if member.issym() else ""
                        links[name] = self._inside(posixpath.join(start, member.linkname), name)
                    elif content := member.isfile() and archive.extractfile(member):
                        self.files[name] = content.read()
                    elif not member.isdir():
                        raise errors.UsageError(f"{self._path} has {name}, which is no file")
        except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise errors.UsageError(f"{self._path} is no whole .tar.gz ({error})") from None
        for name, target in [*links.items(), *links.items()]:  # Each becomes a copy.
            for path in [x for x in self.files if f"{x}/".startswith(f"{target}/")]:
                self._add(name, len(self.files[path]), 0o755)
                self.files[name + path[len(target) :]] = self.files[path]
        for name in self.files.keys() & {
            str(x) for n in self.files for x in pathlib.PurePath(n).parents
        }:
            raise errors.UsageError(f"{self._path} has {name} as a file and as a folder")

    def _inside(self, path: str, member: str) -> str:
        plain = posixpath.normpath(path)
        if plain.startswith("/") or plain.partition("/")[0] == "..":
            raise errors.UsageError(f"{self._path} has {member}, which leads out of its folder")
        return plain


def is_ours(path: pathlib.Path) -> bool:
    """Whether `write_archive` made a file."""
    with path.open("rb") as file:
        return _PACKED_AS.encode() in file.read(64)


def write_archive(
    file: IO[bytes], contents: Mapping[str, bytes], executables: Container[str] = ()
) -> None:
    """The same files always make the same bytes."""
    with (
        gzip.GzipFile(_PACKED_AS, "wb", 6, file, mtime=0) as packed,
        tarfile.open(None, "w", packed) as archive,
    ):
        for name, content in sorted(contents.items()):
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755 if name in executables else 0o644
            archive.addfile(member, io.BytesIO(content))


def _is_data(name: str) -> bool:
    """A bot's own logs change as it plays, and are no part of it."""
    return "\0" not in name and not name.endswith((".log", ".txt", ".csv", ".out"))


@functools.cache
def _temporary() -> pathlib.Path:
    folder = tempfile.mkdtemp(prefix="mrl_bots_")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return pathlib.Path(folder)


def _syntax(content: bytes) -> ast.Module:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        return ast.parse(content)
    return ast.Module([], [])


def _imported(nodes: list[ast.AST] | list[ast.stmt], package: str | None = None) -> Iterator[str]:
    """Yields the names that some statements import, of which some may be no modules."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            parts = str(package).split("/")
            start = parts[: len(parts) + 1 - node.level] if node.level else []
            yield (module := ".".join(filter(None, [*start, node.module])))
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Try) and package is None:
            yield from _imported(node.body)


def _paths(module: str) -> Iterator[str]:
    parts = module.split(".")
    for stem in ("/".join(parts[: count + 1]) for count in range(len(parts))):
        yield from (f"{stem}.py", f"{stem}/__init__.py")
