"""The manual's Python examples run, its links lead somewhere, and its tables are current."""

import importlib
import inspect
import pathlib
import re

import pytest

from scripts import agent_pages

ROOT = pathlib.Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    """Returns a page's code blocks: `python` ones run as they stand, and `py` ones are excerpts."""
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.long
def test_the_examples_run(python):
    """The blocks of a page share their variables. One process runs all pages, to import once."""
    programs = ["\n".join(found) for page in PAGES if (found := blocks(page, "python"))]
    done = python("-c", "\n".join(f"exec({code!r}, {{}})" for code in programs))
    assert len(programs) > 4 and done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8", "replace"), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert not anchor or anchor in anchors, f"{path}#{anchor}"


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/reference/api/*.md")), ids=name_of)
def test_every_public_name_has_a_docstring(page):
    package = importlib.import_module(re.findall(r"^::: (.*)", page.read_text(), re.MULTILINE)[0])
    for name in package.__all__:
        docstring = inspect.unwrap(getattr(package, name)).__doc__
        # A dataclass or named tuple without a docstring is given its signature as one.
        assert docstring and not docstring.startswith(f"{name}("), name


def test_each_agent_s_page_has_all_of_its_settings():
    pages, missing = agent_pages.build()
    assert missing == []
    stale = [path.name for path, page in pages.items() if page != path.read_text("utf-8")]
    assert stale == [], "run `python scripts/agent_pages.py`"


def test_the_excerpts_are_python():
    for page in PAGES:
        for code in blocks(page, "py"):
            compile(code, name_of(page), "exec")
    kernel = blocks(ROOT / "docs/guides/compiled-games.md", "py")[1]
    assert kernel in (ROOT / "examples/othello_compiled.py").read_text("utf-8")
