"""Fills the table of settings on each agent's page from the docstrings of its settings class.

Exits with an error if a setting has no entry in a docstring.
"""

import inspect
import pathlib
import re
import sys

from mrl.agents import learners

FOLDER = pathlib.Path(__file__).resolve().parents[1] / "docs/agents"
_TABLE = re.compile(r"(?<=\n## Settings\n\n).*?(?=\n## |\Z)", re.DOTALL)
_HEAD = "| setting | default | meaning |\n|---|---|---|\n"
_ENTRY = re.compile(r"^    (\w+): (.*(?:\n        .*)*)", re.MULTILINE)  # Under `Attributes`.


def table(name: str) -> tuple[str, list[str]]:
    """Returns an agent's table, and the settings that nothing explains."""
    kind, meanings = learners.AGENTS[name], {}
    for each in reversed(kind.__mro__):
        meanings |= dict(_ENTRY.findall(inspect.cleandoc(each.__doc__ or "")))
    rows, missing = [], []
    for key, default in kind().as_dict().items():
        if text := " ".join(meanings.get(key, "").split()):
            rows.append(f"| `{key}` | `{default}` | {text[0].upper()}{text[1:]} |\n")
        else:
            missing.append(f"{name}'s {key}")
    return _HEAD + "".join(rows), missing


def build() -> tuple[dict[pathlib.Path, str], list[str]]:
    """Returns each page as it should be, and the settings that nothing explains."""
    pages, missing = {}, []
    for name in learners.AGENTS.summaries:
        text, unexplained = table(name)
        page = FOLDER / f"{name}.md"
        pages[page] = _TABLE.sub(lambda _, text=text: text, page.read_text("utf-8"))
        missing += unexplained
    return pages, missing


if __name__ == "__main__":
    built, lacking = build()
    for path, content in built.items():
        path.write_text(content, "utf-8")
    sys.exit("\n".join(f"nothing explains {each}" for each in lacking) or 0)
