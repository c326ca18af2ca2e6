"""Reading mrl's CSV files row by row, also after a spreadsheet or an editor has saved them."""

import contextlib
import csv
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import IO

from mrl.base import errors
from mrl.runs import files

_PREAMBLES = ("sep=", '"sep=', "#TYPE ")  # Excel's hint and PowerShell's, above the header.
_COUNTS = ("steps", "episodes", "episode", "game")
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"\d{1,3}(?:[.,]\d{3})+")


def _name(heading: str) -> str:
    """Only the first word is mrl's. Others may be a user's, and keep their case."""
    first, space, rest = heading.strip().partition(" ")
    return first.lower() + space + rest


class Rows:
    """The rows of an open file, as text with decimal points. Empty ones are passed over.

    Attributes:
        headings: the columns, as the file spells them.
        names: the same, as mrl does.
        is_open_ended: whether the latest line lacked its newline.
    """

    def __init__(self, path: files.PathLike, file: IO[str], numeric: Sequence[str]):
        self._path, self.is_open_ended = path, False
        lines = itertools.dropwhile(
            lambda line: line.startswith(_PREAMBLES) or not line.strip(",;\t\r\n "),
            self._lines(file),
        )
        header = next(lines, "")
        separator = ","
        with contextlib.suppress(csv.Error):  # A single column has none.
            separator = csv.Sniffer().sniff(header, ",;\t|").delimiter
        self._reader = csv.reader(
            itertools.chain([header], lines), delimiter=separator, skipinitialspace=True
        )
        self.headings = [heading.strip() for heading in next(self._reader, [])]
        while self.headings and not self.headings[-1]:
            self.headings.pop()
        self.names = list(map(_name, self.headings))
        for name in numeric:
            if name not in self.names:
                raise errors.UsageError(
                    f"{path} lacks the column {name!r}; its header is {header.strip()[:80]!r}"
                )
        self._numeric = [(name, self.names.index(name)) for name in numeric]
        self._counts = [(name, self.names.index(name)) for name in _COUNTS if name in self.names]
        self._count = 0
        self._marks: dict[str, str] = {}  # The first number seen with each decimal mark.

    def __iter__(self) -> Iterator[list[str]]:
        width = len(self.names)
        for row in self._reader:
            text = "".join(row)
            if not text.strip():
                continue
            self._count += 1
            if len(row) < width and self.is_open_ended:
                return  # A kill has torn it.
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise self._error(f"has {len(row)} cells under {width} headings")
                row = (row + [""] * width)[:width]
            for name, place in self._counts:
                if not row[place].isdigit() and _GROUPED.fullmatch(row[place].strip()):
                    raise self._grouping(f"{row[place]!r} under {name}")
            if "," in text or "." not in self._marks:
                row = list(map(self._with_point, self.names, row))
            for name, place in self._numeric:
                try:
                    is_number = not math.isnan(float(row[place]))
                except ValueError:
                    is_number = False
                if not is_number and self.is_open_ended and not "".join(row[place:]):
                    return
                if not is_number and not row[place].strip():
                    raise self._error(f"has no {name} in row {self._count} of its data")
                if not is_number:
                    raise self._error(f"has {row[place]!r} under {name}, which must be a number")
            yield row

    def _lines(self, file: IO[str]) -> Iterator[str]:
        for line in file:
            self.is_open_ended = line[-1] not in "\r\n"
            yield line

    def _with_point(self, name: str, cell: str) -> str:
        if not _DECIMAL.fullmatch(number := cell.strip()):
            return cell
        self._marks.setdefault("," if "," in number else ".", number)
        if len(self._marks) > 1:
            raise self._grouping(
                f"{next(iter(self._marks.values()))!r} and {number!r} under {name}"
            )
        return number.replace(",", ".")

    def _grouping(self, found: str) -> errors.UsageError:
        return self._error(f"has {found}; save it without thousands separators")

    def _error(self, fault: str) -> errors.UsageError:
        return errors.UsageError(f"{self._path}, by line {self._reader.line_num}, {fault}")


@contextlib.contextmanager
def opened(path: files.PathLike, numeric: Sequence[str] = ()) -> Iterator[Rows]:
    """Opens a table that must have a number in every row of the `numeric` columns."""
    with files.open_text(path) as file:
        try:
            yield Rows(path, file, numeric)
        except csv.Error as error:
            raise errors.UsageError(f"{path} is not a CSV table ({error})") from None
