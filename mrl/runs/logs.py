"""CSV logs."""

import array
import csv
import io
import os
import pathlib
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from acme.utils import loggers

from mrl.runs import files, tables

if TYPE_CHECKING:
    import pandas as pd

_FLUSH_SECONDS = 1.0
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: Any) -> Any:
    if hasattr(value, "numpy"):  # A tensor.
        value = value.numpy()
    if isinstance(value, str):  # A spreadsheet must not take text for a formula.
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    if isinstance(value, np.ndarray):
        return value[()] if value.ndim == 0 else value.tolist()
    return value


def _lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")


def _append(path: pathlib.Path, content: bytes) -> None:
    """Adds all of it or, on a full disk, none."""
    size = path.stat().st_size
    try:
        with path.open("ab") as log:
            log.write(content)
    except OSError as error:
        os.truncate(path, size)
        error.filename = os.fspath(path)
        raise


class CsvLogger(loggers.Logger):
    """An Acme logger that keeps every row and column, and continues a file that exists.

    Rows are appended whole. A new column rewrites the file, atomically, and so does the first row
    added to one that another program has saved in its own way.
    """

    def __init__(self, path: files.PathLike, *, buffered: bool = False):
        """A `buffered` logger writes once a second, and needs the `close` that Acme never calls."""
        self._path, self._buffered = files.path_of(path), buffered
        self._columns: list[str] = []
        self._keys: dict[str, None] = {}  # Those written so far, in order.
        self._rows: list[Mapping[str, Any]] = []
        self._flushed, self._is_appendable = 0.0, False
        if self._path.exists() and self._path.stat().st_size:
            with tables.opened(self._path) as rows:
                self._columns = rows.headings
            with self._path.open("rb") as file:
                has_our_header = file.readline(1 << 20) == _lines([self._columns])
                file.seek(-1, os.SEEK_END)
                self._is_appendable = has_our_header and file.read() == b"\n"

    def write(self, data: loggers.LoggingData) -> None:
        self._rows.append({key: _cell(value) for key, value in data.items()})
        if not self._buffered or time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Writes the rows that it has buffered."""
        if not self._rows:
            return
        self._keys |= dict.fromkeys(key for row in self._rows for key in row)
        if not self._is_appendable or not self._keys.keys() <= set(self._columns):
            self._rewrite()
        # Taken first: were Ctrl-C to fall just after the write, `close` would add them again.
        rows, self._rows, self._flushed = self._rows, [], time.monotonic()
        try:
            _append(self._path, _lines(map(row.get, self._columns) for row in rows))
        except OSError:
            self._rows = rows
            raise

    def close(self) -> None:
        self.flush()

    def _rewrite(self) -> None:
        """Adds the new keys as columns. One that differs from a heading by its case replaces it."""
        new = [key for key in self._keys if key not in self._columns]
        spellings = {str(key).lower(): key for key in new}
        columns = [
            name if name in self._keys else spellings.pop(name.lower(), name)
            for name in self._columns
        ]
        new = [key for key in new if key not in columns]
        with files.atomic(self._path) as file:
            file.write(_lines([columns + new]))
            if self._columns:
                with tables.opened(self._path) as rows:
                    file.writelines(_lines([row + [""] * len(new)]) for row in rows)
        self._columns, self._is_appendable = columns + new, True


def read(
    path: files.PathLike, columns: Sequence[str], most_bytes: int | None = None
) -> "pd.DataFrame":
    """Reads a log whose `columns` hold numbers, in the rising order of the first of them.

    Of a log longer than `most_bytes` it takes evenly spaced rows, and the last.
    """
    import pandas as pd

    stride = os.path.getsize(path) // (most_bytes or sys.maxsize) + 1
    with tables.opened(path, columns) as rows:
        place = rows.names.index(columns[0]) if columns else None
        kept: dict[int, list[str]] = {}
        highest: tuple[float, int, list[str]] | None = None
        for number, row in enumerate(rows, 1):
            key = number if place is None else float(row[place])
            if highest is None or key >= highest[0]:
                highest = key, number, row
            if number % stride == 0:
                kept[number] = row
        if highest:
            kept[highest[1]] = highest[2]
    table = pd.DataFrame(list(kept.values()), columns=rows.names, dtype=str)
    table = table.loc[:, ~table.columns.duplicated()]
    for name in table:
        cells = table[name].str.strip().replace("", np.nan)
        numbers = pd.to_numeric(cells, errors="coerce")
        is_text = (numbers.isna() & cells.notna() & (cells.astype(str).str.lower() != "nan")).any()
        table[name] = cells if is_text else cells.astype(numbers.dtype)  # To the last bit.
    return table.sort_values(list(columns[:1]), kind="stable", ignore_index=True)


def write_rows(path: files.PathLike, rows: Iterable[Mapping[str, Any]]) -> None:
    """Replaces a log by rows that all have the same columns."""
    rows = list(rows)
    with files.atomic(path) as file:
        file.write(_lines([rows[0], *(map(_cell, row.values()) for row in rows)]))


def keep_until(path: pathlib.Path, column: str, last: float) -> None:
    """Drops the rows in which a rising `column` is past `last`.

    The rest are written in its order and in mrl's own form. It holds 16 bytes of each at a time.
    """
    if not path.exists():
        return
    keys, ends = array.array("d"), array.array("q", [0])
    with tempfile.TemporaryFile(dir=path.parent) as spool, tables.opened(path, [column]) as rows:
        place, write = rows.names.index(column), _spooler(spool, ends)
        for row in rows:
            if (key := float(row[place])) <= last:
                keys.append(key)
                write(row)
        with files.atomic(path) as file:
            file.write(_lines([rows.names]))
            for row_number in np.argsort(keys, kind="stable"):
                spool.seek(ends[row_number])
                file.write(spool.read(ends[row_number + 1] - ends[row_number]))


def _spooler(spool: Any, ends: "array.array[int]") -> Callable[[list[str]], Any]:
    """Returns a function that writes a row to a binary file, and notes where it ends."""

    class Sink:
        def write(self, line: str) -> None:
            ends.append(ends[-1] + spool.write(line.encode(errors="backslashreplace")))

    return csv.writer(Sink(), lineterminator="\n").writerow


def drop_torn_row(path: pathlib.Path) -> None:
    """Removes a last line that a kill has left without some of its cells."""
    with files.atomic(path) as file, tables.opened(path) as rows:
        file.writelines(_lines([row]) for row in (rows.headings, *rows))
