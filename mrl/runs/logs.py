"""CSV logs."""

import csv
import io
import os
import pathlib
import re
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from acme.utils import loggers

from mrl import errors
from mrl.runs import files

if TYPE_CHECKING:
    import pandas as pd

_FLUSH_SECONDS = 1.0
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: Any) -> Any:
    if isinstance(value, str):  # A spreadsheet must not take text for a formula.
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    if isinstance(value, np.ndarray):
        return value[()] if value.ndim == 0 else value.tolist()
    return value


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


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


def _thinned(path: files.PathLike, most_bytes: int | None) -> bytes:
    """Returns a file's content; or, if that is too much, its header, some lines and its last."""
    stride = os.path.getsize(path) // (most_bytes or sys.maxsize) + 1
    with open(path, "rb") as file:
        if stride == 1 or b"\0" in file.peek(4)[:4]:
            return file.read()
        kept, last = [], b""
        for number, line in enumerate(file):
            if number % stride == 0:
                kept.append(line)
            last = b"" if number % stride == 0 else line
    return b"".join([*kept, last])


class CsvLogger(loggers.Logger):
    """An Acme logger that keeps every row and column, and continues a file that exists.

    Rows are appended whole, at most a second late. A new column rewrites the file, atomically.
    """

    def __init__(self, path: files.PathLike):
        self._path = pathlib.Path(path)
        self._columns: list[str] = []
        self._rows: list[Mapping[str, Any]] = []
        self._flushed = 0.0
        if self._path.exists():
            with self._path.open(newline="", encoding="utf-8-sig") as file:
                self._columns = next(csv.reader(file), [])

    def write(self, data: loggers.LoggingData) -> None:
        self._rows.append({key: _cell(value) for key, value in data.items()})
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        keys = dict.fromkeys(key for row in self._rows for key in row)
        if new := [key for key in keys if key not in self._columns]:
            old = []
            if self._columns:
                with self._path.open(newline="", encoding="utf-8-sig") as file:
                    old = [[*row, *[""] * len(new)] for row in csv.reader(file)][1:]
            self._columns += new
            files.write_text(self._path, _lines([self._columns, *old]))
        if self._rows:
            _append(self._path, _lines(map(row.get, self._columns) for row in self._rows).encode())
        self._rows, self._flushed = [], time.monotonic()

    def close(self) -> None:
        self.flush()


def read(
    path: files.PathLike, columns: Sequence[str], most_bytes: int | None = None
) -> "pd.DataFrame":
    """Reads a log whose `columns` hold numbers, also after a spreadsheet saved it again.

    Of a log longer than `most_bytes` it takes evenly spaced rows, and the last.
    """
    import pandas as pd

    try:
        raw = _thinned(path, most_bytes)
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        text = re.sub(r"\Asep=.\r?\n", "", text)  # Excel's hint.
        separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        table = pd.read_csv(
            io.StringIO(text), sep=separator, dtype=str, skipinitialspace=True, index_col=False
        )
    except ValueError as error:
        raise errors.UsageError(f"{path} is not a CSV log ({errors.summary(error)})") from None
    names = [name.strip() for name in table]  # Others may be a user's words, and keep their case.
    table.columns = [name.lower() if name.lower() in columns else name for name in names]
    table = table.loc[:, ~table.columns.duplicated()].dropna(how="all")
    for name in columns:
        if name not in table:
            header = separator.join(names)[:80]
            raise errors.UsageError(f"{path} lacks the column {name!r}; its header is {header!r}")
        if (gaps := table[name].isna()).any():
            raise errors.UsageError(f"{path} has no {name} in row {gaps.argmax() + 1} of its data")
    has_commas = separator != "," and any(table[name].str.contains(",").any() for name in columns)
    for name in table:
        cells = table[name].str.strip()
        if has_commas and name in columns and len(both := cells[cells.str.contains(r"\.")]):
            raise errors.UsageError(
                f"{path} has numbers with commas, and {both.iloc[0]!r} under {name}; "
                "save it without thousands separators"
            )
        if separator == ";":
            cells = cells.str.replace(",", ".")
        numbers = pd.to_numeric(cells, errors="coerce")
        bad = cells[numbers.isna() & cells.notna()]
        if len(bad) and name in columns:
            raise errors.UsageError(f"{path}: {name} must be a number, got {bad.iloc[0]!r}")
        table[name] = table[name] if len(bad) else cells.astype(numbers.dtype)  # To the last bit.
    return table.reset_index(drop=True)


def write_rows(path: files.PathLike, rows: Iterable[Mapping[str, Any]]) -> None:
    """Replaces a log by rows that all have the same columns."""
    rows = list(rows)
    files.write_text(path, _lines([rows[0], *(map(_cell, row.values()) for row in rows)]))


def drop_torn_row(path: pathlib.Path) -> None:
    """A kill or a full disk can leave a last line without its end."""
    content = path.read_bytes()
    if b"\n" in content and b"\0" not in content[:4] and not content.endswith(b"\n"):
        os.truncate(path, content.rfind(b"\n") + 1)


def keep_until(path: pathlib.Path, column: str, last: int) -> None:
    """Drops the rows in which a rising `column` is past `last`."""
    if path.exists():
        # A last line with all of its commas may be an editor's. If it is torn, it is past `last`.
        lines = path.read_bytes().split(b"\n")
        if lines[-1].count(b",") < lines[0].count(b","):
            drop_torn_row(path)
        table = read(path, [column])
        files.write_text(
            path, table[table[column] <= last].to_csv(index=False, lineterminator="\n")
        )
