"""Fills HTML templates. All text is escaped, and a page loads nothing from the network."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import jinja2

from mrl.base import errors
from mrl.runs import files, seals

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mrl.reports", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)

ORACLE_NOTE = (
    "Oracle: the agent planned in a copy of the environment that shows what an agent could not "
    "know, so its scores do not compare with those of agents that must find it out."
)


class Section(NamedTuple):
    """A part of a report: a heading, then notes, charts and a table."""

    heading: str
    charts: Sequence[str]  # SVG.
    notes: Sequence[str] = ()
    rows: Sequence[dict[str, Any]] = ()  # The table's rows, as cells by column heading.


def render(template: str, **values: Any) -> str:
    """Returns the HTML of one of this package's templates, filled with the values."""
    return _TEMPLATES.get_template(template).render(**values)


def check_path(path: files.PathLike) -> None:
    """Raises `UsageError` unless the path is a new HTML file or an unedited page of mrl's."""
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise errors.UsageError(f"a page is an .html file, which {path} is not")
    if (file := files.path_of(path)).is_file() and not seals.is_intact(file):
        raise errors.UsageError(
            f"{path} is not a page as mrl wrote it; remove it, or choose another name"
        )


def write(path: files.PathLike, page: str) -> None:
    """Writes a page that belongs to no result folder."""
    check_path(path)
    with files.atomic(files.path_of(path)) as file:
        file.write(seals.sealed(page))


def report(
    title: str,
    rows: Sequence[dict[str, Any]],
    sections: Sequence[Section],
    reload: int | None = None,
) -> str:
    """Returns a page with a table above its sections. It refreshes every `reload` seconds."""
    return render("report.html", title=title, rows=rows, sections=sections, reload=reload)
