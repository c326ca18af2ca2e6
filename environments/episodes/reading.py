"""Turns a file, as people save it, into JSON values."""

import gzip
import json
import re
import zlib
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.runs import files

MAX_BYTES = 128 << 20  # After any decompression.
MAX_DEPTH = 32

_WRAPPERS = "replay", "result"
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def _content(path: files.PathLike) -> bytes:
    try:
        with open(path, "rb") as file:
            is_zipped = file.peek(2)[:2] == b"\x1f\x8b"
            content = (gzip.open(file) if is_zipped else file).read(MAX_BYTES + 1)  # noqa: SIM115
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise errors.UsageError(f"{path} is a truncated or damaged gzip file ({error})") from None
    except OSError as error:
        raise errors.UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise errors.UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    return content


def _depths(text: str) -> np.ndarray:
    """Returns the nesting depth after each bracket."""
    brackets = _STRING.sub(b"", text.encode(errors="replace")).translate(None, _NOT_BRACKETS)
    opens = np.isin(np.frombuffer(brackets, np.uint8), list(b"[{"))
    return np.cumsum(2 * opens.astype(np.int8) - 1, dtype=np.int32)


def _decoded(path: files.PathLike) -> str:
    content = _content(path)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        cause = "is truncated" if error.end == len(error.object) else "is not UTF-8 or UTF-16 text"
        raise errors.UsageError(f"{path} {cause} ({error.reason} at byte {error.start})") from None


def read_json(path: files.PathLike) -> Any:
    """Reads an episode's JSON in UTF-8, UTF-16 or UTF-32, with or without a BOM or gzip.

    Kaggle's API sends an episode as JSON text under `replay`, at times within a `result`.
    Scrapers save that whole answer, or the text alone as a JSON string.
    """
    content = _parsed(path, _decoded(path))
    while True:
        if isinstance(content, str):
            content = _parsed(path, content)
        elif isinstance(content, dict) and "steps" not in content and content.keys() & _WRAPPERS:
            content = next(content[key] for key in _WRAPPERS if key in content)
        else:
            return content


def _parsed(path: files.PathLike, text: str) -> Any:
    if not text.strip():
        raise errors.UsageError(f"{path} is empty")
    depths = _depths(text)
    if depths.max(initial=0) > MAX_DEPTH:
        raise errors.UsageError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels")
    try:
        return json.loads(text)
    except ValueError as error:
        cause = "is truncated" if len(depths) and depths[-1] > 0 else "is not JSON"
        raise errors.UsageError(f"{path} {cause} ({error})") from None
