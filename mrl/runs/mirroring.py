"""A CSV log kept in two copies: a private one, and a public one that a user may open and edit."""

import pathlib
import shutil
from collections.abc import Callable, Mapping
from typing import Any

from mrl.runs import files, logs


def is_copy(whole: pathlib.Path, part: pathlib.Path) -> bool:
    """Returns whether the file `whole` exists and starts with the content of the file `part`."""
    if not whole.is_file():
        return False
    with whole.open("rb") as first, part.open("rb") as second:
        return all(x == first.read(len(x)) for x in iter(lambda: second.read(1 << 20), b""))


class MirroredLog(logs.CsvLogger):
    """Writes a private log, which resuming and reports read, and a public copy for the user."""

    def __init__(
        self,
        private: pathlib.Path,
        public: pathlib.Path,
        make_way: Callable[[], bool],
        buffered: bool,
    ):
        """Opens the log, and refreshes the public copy.

        Args:
            private: The path of the private log.
            public: The path of the public copy.
            make_way: Preserves any edits to the public copy, and returns whether it may be
                replaced.
            buffered: Whether to write at most once a second.
        """
        super().__init__(private, buffered=buffered)
        self._public, self._make_way = public, make_way
        self._stamp: tuple[int, int] | None = None  # The copy's last known size and mtime.
        if private.exists():
            self._copy()

    def _add(self, rows: list[Mapping[str, Any]]) -> bytes:
        lines = super()._add(rows)
        if self._stamp is not None and self._stamp == self._current_stamp():
            self._stamp = None
            logs._append(self._public, lines)
            self._stamp = self._current_stamp()
        else:
            self._copy()
        return lines

    def _rewrite(self, new_columns: list[str]) -> None:
        if self._public.exists() and self._make_way():
            self._public.unlink(missing_ok=True)
        super()._rewrite(new_columns)

    def _copy(self) -> None:
        if self._make_way():
            with files.atomic(self._public) as copy, self._path.open("rb") as private:
                shutil.copyfileobj(private, copy)
            self._stamp = self._current_stamp()

    def _current_stamp(self) -> tuple[int, int] | None:
        status = self._public.stat() if self._public.exists() else None
        return status and (status.st_size, status.st_mtime_ns)
