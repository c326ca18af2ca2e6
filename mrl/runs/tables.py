"""Reading a CSV file with pandas, and checking that its numbers are numbers."""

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

_ROWS_AT_ONCE = 5000
_COUNTS = ("steps", "episodes", "episode", "game")


def read_cells(
    path: files.PathLike,
    columns: Sequence[str],
    *,
    is_private: bool = False,
    stride: int = 1,
    content: bytes | None = None,
) -> "pd.DataFrame":
    """Returns a table's cells as text, in the rising order of the first of `columns`.

    Args:
        path: the file.
        columns: those that must have a number in every row.
        is_private: whether the file is mrl's private copy. A spreadsheet may have saved any other.
        stride: only one in that many rows is kept, and the last.
        content: is read in place of the file's own.
    """
    import pandas as pd

    options: dict[str, Any] = {} if is_private else {"sep": None, "engine": "python"}
    kept, count = [], 0
    with files.open_text(path, content) as file:
        options["skiprows"] = int(file.readline().startswith("sep="))  # A hint for Excel.
        file.seek(0)
        try:
            for chunk in pd.read_csv(
                file, dtype=str, keep_default_na=False, chunksize=_ROWS_AT_ONCE, **options
            ):
                if list(chunk.index) != list(range(count, count := count + len(chunk))):
                    raise errors.UsageError(f"{path} has rows with more cells than it has headings")
                chunk = _checked(path, chunk if is_private else _tidied(chunk, columns), columns)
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
    """Returns `read_cells`, with numbers in every column that has no text.

    Of a file longer than `most_bytes` it takes evenly spaced rows, and the last.
    """
    import pandas as pd

    stride = os.path.getsize(path) // (most_bytes or sys.maxsize) + 1
    table = read_cells(path, columns, is_private=is_private, stride=stride)
    for name in table:
        cells = table[name].str.strip().replace("", np.nan)
        numbers = pd.to_numeric(cells, errors="coerce")
        is_text = (numbers.isna() & cells.notna() & (cells.astype(str).str.lower() != "nan")).any()
        table[name] = cells if is_text else cells.astype(numbers.dtype)  # To the last bit.
    return table


def _tidied(chunk: "pd.DataFrame", columns: Sequence[str]) -> "pd.DataFrame":
    """Returns rows with mrl's own headings and with decimal points, less the empty ones."""
    chunk = chunk.rename(columns=lambda x: x.strip().lower() if x.strip().lower() in columns else x)
    chunk = chunk.loc[:, ~chunk.columns.duplicated()].fillna("")
    chunk = chunk.loc[(chunk != "").any(axis=1)]
    if any(chunk[name].str.contains(".", regex=False).any() for name in columns if name in chunk):
        return chunk  # Beside decimal points, a comma could only group thousands.
    return chunk.replace(r"^(-?\d+),(\d+([eE].*)?)$", r"\1.\2", regex=True)


def _checked(path: files.PathLike, chunk: "pd.DataFrame", columns: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    for name in columns:
        if name not in chunk:
            raise errors.UsageError(f"{path} lacks the column {name!r}; it has {list(chunk)[:9]}")
        is_wrong = pd.to_numeric(chunk[name], errors="coerce").isna()
        if name in _COUNTS:
            is_wrong |= chunk[name].str.contains(r"\.\d{3}")
        for row, cell in chunk[name][is_wrong].head(1).items():
            raise errors.UsageError(
                f"{path} has {cell!r} under {name} in row {row + 1} of its data, which must be a "
                "number without thousands separators"
            )
    return chunk
