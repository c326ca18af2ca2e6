"""Writes CSV logs, and truncates them when a run is resumed."""

import csv
import io
import itertools
import os
import pathlib
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from acme.utils import loggers

from mrl.base import errors
from mrl.runs import files

_FLUSH_SECONDS = 1.0
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _to_cell(value: Any) -> Any:
    if hasattr(value, "numpy"):  # A tensor.
        value = value.numpy()
    if isinstance(value, str):  # A spreadsheet must not take text for a formula.
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    if isinstance(value, np.ndarray):
        return value[()] if value.ndim == 0 else value.tolist()
    return value


def _csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")


def _append(path: pathlib.Path, content: bytes) -> None:
    """Appends bytes to a file. If the write fails, as on a full disk, the file is unchanged."""
    size = path.stat().st_size
    try:
        with path.open("ab") as log:
            log.write(content)
    except OSError as error:
        os.truncate(path, size)
        error.filename = os.fspath(path)
        raise


def table_bytes(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Returns the content of a CSV file, for rows that all have the same columns."""
    first = next(rows := iter(rows))
    cells = (map(_to_cell, row.values()) for row in itertools.chain([first], rows))
    return _csv_bytes(itertools.chain([first], cells))


class CsvLogger(loggers.Logger):
    """An Acme logger that writes every row and column to a CSV file.

    Rows are appended whole. A row with a new column makes the logger rewrite the file atomically.
    """

    def __init__(self, path: files.PathLike, *, buffered: bool = False):
        """Prepares to write a log. If the file exists, new rows are appended to it.

        Args:
            path: The CSV file.
            buffered: Whether to write at most once a second. The caller must then call `close`,
                which Acme's loops never do.
        """
        self._path, self._buffered = files.path_of(path), buffered
        self._columns: list[str] = []
        self._rows: list[Mapping[str, Any]] = []
        self._flushed_at, self._is_appendable = 0.0, False
        if self._path.exists() and self._path.stat().st_size:
            with files.open_text(self._path) as text:
                self._columns = next(csv.reader(text), [])
            with self._path.open("rb") as file:
                has_our_header = file.readline(1 << 20) == _csv_bytes([self._columns])
                file.seek(-1, os.SEEK_END)
                self._is_appendable = has_our_header and file.read() == b"\n"

    def write(self, data: loggers.LoggingData) -> None:
        self._rows.append({key: _to_cell(value) for key, value in data.items()})
        if not self._buffered or time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Writes any buffered rows to the file."""
        if not self._rows:
            return
        keys = dict.fromkeys(key for row in self._rows for key in row)
        new = [key for key in keys if key not in self._columns]
        if len(new) == len(keys) and any(mark in "".join(self._columns) for mark in ";\t"):
            raise errors.UsageError(f"{self._path} must have commas between its columns")
        if new or not self._is_appendable:
            self._rewrite(new)
        # The buffer is emptied first, or a Ctrl-C just after the write would duplicate its rows.
        rows, self._rows, self._flushed_at = self._rows, [], time.monotonic()
        self._add(rows)

    def close(self) -> None:
        self.flush()

    def _add(self, rows: list[Mapping[str, Any]]) -> bytes:
        """Appends rows to the file, and returns the bytes written."""
        try:
            _append(self._path, lines := _csv_bytes(map(row.get, self._columns) for row in rows))
        except OSError:
            self._rows = rows
            raise
        return lines

    def _rewrite(self, new_columns: list[str]) -> None:
        with files.atomic(self._path) as file:
            file.write(_csv_bytes([self._columns + new_columns]))
            if self._columns:
                with files.open_text(self._path) as text:
                    rows = itertools.islice(filter(None, csv.reader(text)), 1, None)
                    file.writelines(_csv_bytes([row + [""] * len(new_columns)]) for row in rows)
        self._columns, self._is_appendable = self._columns + new_columns, True


def truncate(path: pathlib.Path, column: str, last: float) -> None:
    """Truncates a log before the first row that is incomplete or has `row[column] > last`."""
    size = position = 0
    with path.open("rb") as file:

        def whole_lines() -> Iterator[str]:
            nonlocal position
            for line in itertools.takewhile(lambda each: each.endswith(b"\n"), file):
                position += len(line)
                yield line.decode()

        try:
            rows = csv.reader(whole_lines())
            header = next(rows)
            size, column_index = position, header.index(column)
            for row in rows:
                if len(row) < len(header) or float(row[column_index]) > last:
                    break
                size = position
        except (csv.Error, ValueError, StopIteration) as error:
            raise errors.UsageError(f"{path} is damaged ({errors.summary(error)})") from None
    os.truncate(path, size)
