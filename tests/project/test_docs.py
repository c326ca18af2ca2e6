"""The manual's Python examples run, and its links lead somewhere."""

import pathlib
import re

import pytest

from scripts import agent_pages, reference

ROOT = pathlib.Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.long
def test_the_examples_run(python, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    examples = [
        code
        for page in PAGES
        for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    done = python("-c", "\n".join(f"exec({code!r}, {{}})" for code in examples))
    assert len(examples) > 4 and done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / path).read_text(), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        anchors += [f"{each}-1" for each in anchors if anchors.count(each) > 1]
        assert not anchor or anchor in anchors


def test_the_reference_is_that_of_the_docstrings_and_lacks_none():
    page, missing = reference.build()
    assert missing == []
    assert page == reference.PAGE.read_text(), "run `make docs`"


def test_each_agent_s_page_has_all_of_its_settings():
    pages, missing = agent_pages.build()
    assert missing == []
    assert all(page == path.read_text() for path, page in pages.items()), "run `make docs`"


def test_the_tutorial_s_excerpts_are_python():
    excerpts = re.findall(
        r"```py\n(.*?)```", (ROOT / "docs/compiled-games.md").read_text(), re.DOTALL
    )
    assert len([compile(code, "excerpt", "exec") for code in excerpts]) == 3
    assert excerpts[1] in (ROOT / "examples/othello_compiled.py").read_text()
