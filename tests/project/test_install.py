"""The package works outside the checkout, with the dependencies of the running environment."""

import json
import pathlib
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.long
ROOT = pathlib.Path(__file__).parents[2]
FILES = "mrl agents environments experiments setup.py pyproject.toml README.md MANIFEST.in"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_bsuite_and_never_writes_to_its_own_folder(python, tmp_path, source):
    project, site = tmp_path / "project", tmp_path / "site"
    project.mkdir()
    subprocess.run(["cp", "-RP", *FILES.split(), project], cwd=ROOT, check=True)
    if source == "git":
        identity = "-c user.name=test -c user.email=test@example.com"
        for line in ("init -q", "add .", f"{identity} commit -qm test"):
            subprocess.run(["git", *line.split()], cwd=project, check=True)
        target = f"git+{project.as_uri()}"
    else:
        # The wheel is made from the sdist.
        built = python("-m", "build", "--no-isolation", project)
        assert built.returncode == 0, built.stderr
        (target,) = (project / "dist").glob("*.whl")
    done = python(
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        site,
        target,
    )
    assert done.returncode == 0, done.stderr
    shutil.rmtree(project)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "mrl"}
    before = sorted(site.rglob("*"))

    def installed(*arguments):
        return python("-B", *arguments, PYTHONPATH=str(site))

    assert installed("-c", "import mrl.agents as a; print(a.__file__)").stdout.startswith(str(site))
    done = installed(
        site / "bin/mrl",
        "bsuite",
        "--agent=mcts",
        "--bsuite_id=catch/0",
        "--num_episodes=5",
        "--json",
    )
    assert json.loads(done.stdout)["ran"] == 1
    assert installed(site / "bin/mrl", "report", "--results_dir=results/mcts").returncode == 0
    battle = "battle", "--env=tictactoe", "--fighter=random", "--fighter=random", "--out_dir=battle"
    assert installed(site / "bin/mrl", *battle).returncode == 0
    assert sorted(site.rglob("*")) == before
