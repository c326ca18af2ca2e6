"""Parses episode files in the encodings, compression and API wrappers that downloads come in."""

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

_API_KEYS = "replay", "result"
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def _read_bytes(path: files.PathLike) -> bytes:
    """Returns a file's bytes, decompressed if gzipped. Refuses more than `MAX_BYTES`."""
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


def _nesting_depths(text: str) -> np.ndarray:
    """Returns the nesting depth after each bracket."""
    brackets = _STRING.sub(b"", text.encode(errors="replace")).translate(None, _NOT_BRACKETS)
    opens = np.isin(np.frombuffer(brackets, np.uint8), list(b"[{"))
    return np.cumsum(2 * opens.astype(np.int8) - 1, dtype=np.int32)


def _read_text(path: files.PathLike) -> str:
    content = _read_bytes(path)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        cause = "is truncated" if error.end == len(error.object) else "is not UTF-8 or UTF-16 text"
        raise errors.UsageError(f"{path} {cause} ({error.reason} at byte {error.start})") from None


def read_json(path: files.PathLike) -> Any:
    """Returns the parsed JSON of an episode file.

    The file may be UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and may be gzipped.
    Kaggle's API sends an episode as JSON text under the key `replay`, sometimes inside `result`.
    Scrapers save either that whole response or the text alone as a JSON string, and both forms are
    unwrapped.

    Raises:
        UsageError: If the file is unreadable, too large, nested too deeply, or not JSON.
    """
    content = _parse(path, _read_text(path))
    while True:
        if isinstance(content, str):
            content = _parse(path, content)
        elif isinstance(content, dict) and "steps" not in content and content.keys() & _API_KEYS:
            content = next(content[key] for key in _API_KEYS if key in content)
        else:
            return content


def _parse(path: files.PathLike, text: str) -> Any:
    if not text.strip():
        raise errors.UsageError(f"{path} is empty")
    depths = _nesting_depths(text)
    if depths.max(initial=0) > MAX_DEPTH:
        raise errors.UsageError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels")
    try:
        return json.loads(text)
    except ValueError as error:
        cause = "is truncated" if len(depths) and depths[-1] > 0 else "is not JSON"
        raise errors.UsageError(f"{path} {cause} ({error})") from None
