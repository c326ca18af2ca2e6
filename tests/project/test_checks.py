"""The checks that CI runs do find what they look for."""

import ast
import graphlib
import pathlib
import re
import shutil
import subprocess
import sys

import grimp
import pytest

from scripts import check_build

ROOT = pathlib.Path(__file__).parents[2]


@pytest.fixture
def copy(tmp_path):
    for folder in ("mrl", *check_build.SIBLINGS, "tests"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True, ignore=ignored)
    for name in "BUILD", "pyproject.toml":
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def lint_imports(folder, *contracts):
    command = pathlib.Path(sys.executable).with_name("lint-imports"), "--no-cache", "--no-logo"
    flags = (f"--contract={name}" for name in contracts)
    return subprocess.run([*command, *flags], cwd=folder, capture_output=True, text=True)


def append(path, source):
    with path.open("a") as file:
        file.write(f"\n{source}\n")


@pytest.mark.parametrize(
    ("contract", "path", "source"),
    [
        ("layers", "mrl/replay/planted.py", "from mrl import environments"),
        ("layers", "environments/planted.py", "from mrl import agents"),
        ("layers", "agents/planted.py", "def f():\n    import mrl.experiments.lib"),
        ("layers", "experiments/planted.py", "from mrl.examples import pig"),
        ("layers", "mrl/planted.py", ""),
        ("base", "mrl/base/planted.py", "from mrl.kernels import jit"),
        ("adapters", "agents/planted.py", "from bsuite import sweep"),
        ("adapters", "environments/adapters/kaggle/planted.py", "import gymnasium"),
        ("siblings", "agents/planted.py", "import environments"),
        ("cycles", "agents/dqn/config.py", "def f():\n    from mrl.agents.dqn import agent"),
    ],
)
def test_a_wrong_import_is_found(copy, contract, path, source):
    append(copy / path, source)
    done = lint_imports(copy, contract)
    assert done.returncode == 1 and "0 kept, 1 broken" in done.stdout, done.stdout + done.stderr
    assert pathlib.Path(path).stem in done.stdout


def lazy_imports(source):
    """Yields the modules that a file names in `lazy.require`, `lazy.load` or `module:attribute`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("lazy.require", "lazy.load"):
            if isinstance(node.args[0], ast.Constant):
                yield node.args[0].value.partition(":")[0]
        elif isinstance(node, ast.Constant) and re.fullmatch(r"mrl\.[\w.]+:\w+", str(node.value)):
            yield node.value.partition(":")[0]


def test_the_source_keeps_the_contracts_and_so_do_its_lazy_imports(copy):
    done = lint_imports(copy)
    assert done.returncode == 0, done.stdout + done.stderr
    found = set()
    for path in (copy / name for name in check_build.sources(copy) if name.endswith(".py")):
        for module in lazy_imports(path.read_text()):
            append(path, f"import {module}")
            found.add(module)
    done = lint_imports(copy, "layers", "base", "adapters")  # A lazy import may close a cycle.
    assert done.returncode == 0, done.stdout + done.stderr
    assert {"ray", "mrl.agents.dqn.agent"} <= found


def test_no_modules_import_each_other_in_a_cycle():
    """import-linter compares siblings, and so misses a cycle through a package's `__init__`."""
    graph = grimp.build_graph("mrl", cache_dir=None, exclude_type_checking_imports=True)
    assert "mrl.agents.dqn.agent" in graph.modules
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()


def test_a_file_that_build_misses_is_found(copy):
    (copy / "experiments/run_new.py").touch()
    (copy / "mrl/agents").unlink()
    problems = check_build.problems(copy)
    assert "no binary runs mrl/experiments/run_new.py" in problems
    assert "no library holds mrl/agents/dqn/agent.py" in problems
