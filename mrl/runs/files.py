"""Helpers that read text and JSON files, and write files atomically."""

import contextlib
import io
import json
import os
import pathlib
import shutil
from collections.abc import Iterator
from typing import IO, Any

from mrl.base import errors

PathLike = str | os.PathLike[str]

_MAX_JSON_BYTES = 1 << 20


class NewerVersionError(errors.UsageError):
    """Raised for a file that a later version of mrl wrote. The file is not damaged."""


@contextlib.contextmanager
def atomic(path: PathLike, previous: PathLike | None = None) -> Iterator[IO[bytes]]:
    """Opens a temporary binary file, which replaces `path` when the block ends without an error.

    Args:
        path: The file to write. Missing parent folders are created.
        previous: Where to keep the file that was at `path`. `path` exists throughout the swap.
    """
    path = path_of(path)
    if path.is_dir():
        raise errors.UsageError(f"{path} is a folder, not a file")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if previous is not None:
            pathlib.Path(previous).unlink(missing_ok=True)
            try:
                os.link(path, previous)
            except OSError:  # Some file systems have no links.
                with atomic(previous) as copy, path.open("rb") as original:
                    shutil.copyfileobj(original, copy)
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def path_of(path: PathLike) -> pathlib.Path:
    """Returns a `Path` with a leading `~` expanded, which a shell does not do in `--flag=~/x`."""
    return pathlib.Path(os.path.expanduser(path))


@contextlib.contextmanager
def open_text(path: PathLike, content: bytes | None = None) -> Iterator[IO[str]]:
    """Opens UTF-8 text, or the UTF-16 that Notepad and PowerShell save, with or without a BOM.

    If `content` is given, it is read instead of the file, and `path` appears only in errors.
    """
    with io.BufferedReader(io.FileIO(path) if content is None else io.BytesIO(content)) as file:
        try:
            yield io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), newline="")
        except UnicodeError as error:
            raise errors.UsageError(
                f"{path} is not Unicode text ({error}); save it as UTF-8"
            ) from None


def write_text(path: PathLike, text: str) -> None:
    """Writes a UTF-8 text file atomically."""
    with atomic(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def recordable(settings: Any) -> Any:
    """Returns settings after a round trip through JSON. A function is recorded by its name."""

    def fallback(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        return getattr(value, "__qualname__", repr(value))

    return json.loads(json.dumps(settings, default=fallback))


def json_text(version: int, content: dict[str, Any]) -> str:
    """Returns `content` as indented JSON, with `version` added under `format_version`."""
    return json.dumps({"format_version": version, **content}, indent=2) + "\n"


def check_version(path: PathLike, content: Any, newest: int) -> None:
    """Raises `UsageError` unless a file's JSON `content` has a `format_version` up to `newest`."""
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise errors.UsageError(f"{path} is not one of mrl's files: it has no format_version")
    if version > newest:
        raise NewerVersionError(
            f"{path} has format version {version}, and this mrl reads up to {newest}; upgrade mrl"
        )


def read_json(path: PathLike, newest_version: int) -> dict[str, Any]:
    """Reads a file in the format of `json_text`, even if an editor changed its encoding."""
    if os.path.getsize(path) > _MAX_JSON_BYTES:
        raise errors.UsageError(f"{path} is larger than the {_MAX_JSON_BYTES} bytes allowed")
    try:
        content = json.loads(pathlib.Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise errors.UsageError(f"{path} is not valid JSON ({error})") from None
    check_version(path, content, newest_version)
    return content


def data_folder(name: str) -> pathlib.Path:
    """Returns the folder `name` in the user's data directory, for mrl's downloads and builds."""
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return pathlib.Path(data, "mrl", name)
