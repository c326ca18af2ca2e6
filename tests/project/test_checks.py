"""The checks that CI runs do find what they look for."""

import pathlib
import shutil

import pytest

from scripts import check_build, check_imports

ROOT = pathlib.Path(__file__).parents[2]


@pytest.fixture
def copy(tmp_path):
    for folder in (*check_imports.LAYERS, "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True)
    shutil.copy(ROOT / "BUILD", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("mrl/x.py", "from mrl import agents"),
        ("environments/x.py", "def f():\n    import mrl.experiments.lib"),
        ("environments/x.py", "target = 'mrl.agents.dqn:X'"),
        ("agents/x.py", "import environments"),
        ("agents/x.py", "from bsuite import sweep"),
    ],
)
def test_a_wrong_import_is_found(copy, path, source):
    (copy / path).write_text(source)
    (problem,) = check_imports.problems(copy)
    assert problem.startswith(path)


def test_an_import_circle_is_found(copy):
    assert not list(check_imports.circles(copy))
    with (copy / "agents/dqn/config.py").open("a") as file:
        file.write("def f():\n    from mrl.agents.dqn import agent")
    (problem,) = check_imports.circles(copy)
    assert "mrl.agents.dqn.config" in problem and "mrl.agents.dqn.agent" in problem


def test_a_file_that_build_misses_is_found(copy):
    (copy / "experiments/run_new.py").touch()
    (copy / "mrl/agents").unlink()
    problems = check_build.problems(copy)
    assert "no binary runs mrl/experiments/run_new.py" in problems
    assert "no library holds mrl/agents/dqn/agent.py" in problems
