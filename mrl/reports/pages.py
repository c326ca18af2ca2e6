"""Fills HTML templates. All text is escaped, and a page loads nothing from the network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jinja2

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
    heading: str
    charts: Sequence[str]  # SVG.
    notes: Sequence[str] = ()


def report(title: str, rows: Sequence[dict[str, Any]], sections: Sequence[Section]) -> str:
    """Returns a page with a table on top and charts below."""
    return _TEMPLATES.get_template("report.html").render(title=title, rows=rows, sections=sections)
