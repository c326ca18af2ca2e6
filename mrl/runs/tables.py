"""Reads CSV logs with pandas, even after a spreadsheet saved them, and checks numeric columns."""

import csv
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mrl.base import errors
from mrl.runs import files

if TYPE_CHECKING:
    import pandas as pd

_CHUNK_ROWS = 5000
_INTEGER_COLUMNS = ("steps", "episodes", "episode", "game")


def read_cells(
    path: files.PathLike,
    columns: Sequence[str],
    *,
    is_private: bool = False,
    stride: int = 1,
    content: bytes | None = None,
) -> "pd.DataFrame":
    """Returns a CSV file's cells as strings, with the rows sorted by the first of `columns`.

    Args:
        path: The CSV file.
        columns: The columns that must have a number in every row.
        is_private: Whether the file is mrl's private copy. A spreadsheet may have saved any other
            file, so its delimiter and decimal mark are detected.
        stride: Only every `stride`-th row is kept, and the last row.
        content: Bytes to read instead of the file.
    """
    import pandas as pd

    options: dict[str, Any] = {} if is_private else {"sep": None, "engine": "python"}
    kept, count = [], 0
    with files.open_text(path, content) as file:
        options["skiprows"] = int(file.readline().startswith("sep="))  # A hint for Excel.
        file.seek(0)
        try:
            for chunk in pd.read_csv(
                file, dtype=str, keep_default_na=False, chunksize=_CHUNK_ROWS, **options
            ):
                if list(chunk.index) != list(range(count, count := count + len(chunk))):
                    raise errors.UsageError(f"{path} has rows with more cells than it has headings")
                chunk = _checked(path, chunk if is_private else _cleaned(chunk, columns), columns)
                keys = chunk[columns[0]].to_numpy(float)
                kept.append(
                    chunk[((chunk.index + 1) % stride == 0) | (keys == keys.max(initial=0))]
                )
        except (pd.errors.ParserError, pd.errors.EmptyDataError, csv.Error) as error:
            raise errors.UsageError(f"{path} is not a CSV table ({error})") from None
    table = pd.concat(kept) if kept else pd.DataFrame(columns=list(columns), dtype=str)
    order = np.argsort(table[columns[0]].to_numpy(float), kind="stable")
    return table.iloc[order].reset_index(drop=True)


def read(
    path: files.PathLike,
    columns: Sequence[str],
    *,
    is_private: bool = False,
    most_bytes: int | None = None,
) -> "pd.DataFrame":
    """Reads a table as `read_cells` does, and converts each column without text to numbers.

    From a file larger than `most_bytes`, it keeps only evenly spaced rows and the last row.
    """
    import pandas as pd

    stride = os.path.getsize(path) // (most_bytes or sys.maxsize) + 1
    table = read_cells(path, columns, is_private=is_private, stride=stride)
    for name in table:
        cells = table[name].str.strip().replace("", np.nan)
        numbers = pd.to_numeric(cells, errors="coerce")
        is_text = (numbers.isna() & cells.notna() & (cells.astype(str).str.lower() != "nan")).any()
        table[name] = cells if is_text else cells.astype(numbers.dtype)  # `astype` is exact.
    return table


def _cleaned(chunk: "pd.DataFrame", columns: Sequence[str]) -> "pd.DataFrame":
    """Normalises the case of headings, turns decimal commas into points, and drops empty rows."""
    chunk = chunk.rename(columns=lambda x: x.strip().lower() if x.strip().lower() in columns else x)
    chunk = chunk.loc[:, ~chunk.columns.duplicated()].fillna("")
    chunk = chunk.loc[(chunk != "").any(axis=1)]
    if any(chunk[name].str.contains(".", regex=False).any() for name in columns if name in chunk):
        return chunk  # In a file with decimal points, a comma can only be a thousands separator.
    return chunk.replace(r"^(-?\d+),(\d+([eE].*)?)$", r"\1.\2", regex=True)


def _checked(path: files.PathLike, chunk: "pd.DataFrame", columns: Sequence[str]) -> "pd.DataFrame":
    """Returns `chunk` after checking that each of `columns` has a number in every row."""
    import pandas as pd

    for name in columns:
        if name not in chunk:
            raise errors.UsageError(f"{path} lacks the column {name!r}; it has {list(chunk)[:9]}")
        is_wrong = pd.to_numeric(chunk[name], errors="coerce").isna()
        if name in _INTEGER_COLUMNS:
            is_wrong |= chunk[name].str.contains(r"\.\d{3}")
        for row, cell in chunk[name][is_wrong].head(1).items():
            raise errors.UsageError(
                f"{path} has {cell!r} under {name} in row {row + 1} of its data, which must be a "
                "number without thousands separators"
            )
    return chunk
