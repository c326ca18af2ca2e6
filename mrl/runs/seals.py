"""Pages carry a hash of their own text, which tells them from a user's files wherever they lie."""

import hashlib
import pathlib

from mrl.runs import migrations


def _seal(text: bytes) -> bytes:
    return f"\n<!-- written by mrl; sha256 {hashlib.sha256(text).hexdigest()} -->\n".encode()


def sealed(page: str) -> bytes:
    """Returns a page's HTML with a last comment that holds its hash."""
    text = page.encode(errors="backslashreplace")
    return text + _seal(text)


def is_intact(path: pathlib.Path) -> bool:
    """Whether a file is a page that mrl wrote, and that nobody has changed since."""
    content, size = path.read_bytes(), len(_seal(b""))
    if b"<!-- written by mrl; sha256 " not in content:
        return migrations.is_unsealed_page(content)
    return content[-size:] == _seal(content[:-size])
