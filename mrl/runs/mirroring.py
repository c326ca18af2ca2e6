"""A CSV log in two copies: a private one, and one that a user may open and change."""

import pathlib
import shutil
from collections.abc import Callable, Mapping
from typing import Any

from mrl.runs import files, logs


def is_copy(whole: pathlib.Path, part: pathlib.Path) -> bool:
    """Whether `part` is a copy of a private log, or of its beginning."""
    if not whole.is_file():
        return False
    with whole.open("rb") as first, part.open("rb") as second:
        return all(x == first.read(len(x)) for x in iter(lambda: second.read(1 << 20), b""))


class MirroredLog(logs.CsvLogger):
    """Writes a private log, on which resuming and reports rely, and a copy of it for the user."""

    def __init__(
        self,
        private: pathlib.Path,
        shown: pathlib.Path,
        make_way: Callable[[], bool],
        buffered: bool,
    ):
        """`make_way` returns whether the copy may be replaced, once a user's edits are safe."""
        super().__init__(private, buffered=buffered)
        self._shown, self._make_way = shown, make_way
        self._stamp: tuple[int, int] | None = None  # The copy's size and time, as last written.
        if private.exists():
            self._copy()

    def _add(self, rows: list[Mapping[str, Any]]) -> bytes:
        lines = super()._add(rows)
        if self._stamp is not None and self._stamp == self._present_stamp():
            self._stamp = None
            logs._append(self._shown, lines)
            self._stamp = self._present_stamp()
        else:
            self._copy()
        return lines

    def _rewrite(self, new_columns: list[str]) -> None:
        if self._shown.exists() and self._make_way():
            self._shown.unlink(missing_ok=True)
        super()._rewrite(new_columns)

    def _copy(self) -> None:
        if self._make_way():
            with files.atomic(self._shown) as copy, self._path.open("rb") as private:
                shutil.copyfileobj(private, copy)
            self._stamp = self._present_stamp()

    def _present_stamp(self) -> tuple[int, int] | None:
        status = self._shown.stat() if self._shown.exists() else None
        return status and (status.st_size, status.st_mtime_ns)
