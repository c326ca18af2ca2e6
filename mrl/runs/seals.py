"""Seals: the hash at the end of each HTML page, by which mrl recognises its pages in any folder."""

import hashlib
import pathlib

from mrl.runs import migrations

_MARK = "<!-- written by mrl; sha256 "


def _seal(text: bytes) -> bytes:
    return f"\n{_MARK}{hashlib.sha256(text).hexdigest()} -->\n".encode()


def sealed(page: str) -> bytes:
    """Returns a page's HTML with a last comment that holds its hash."""
    text = page.encode(errors="backslashreplace")
    return text + _seal(text)


def has_seal(path: pathlib.Path) -> bool:
    """Returns whether a file has a seal, even if the page has been edited since mrl wrote it."""
    return path.is_file() and _MARK.encode() in path.read_bytes()


def is_intact(path: pathlib.Path) -> bool:
    """Returns whether a file is a page that mrl wrote and that has not been edited."""
    content, size = path.read_bytes(), len(_seal(b""))
    if _MARK.encode() not in content:
        return migrations.is_unsealed_page(content)
    return content[-size:] == _seal(content[:-size])
