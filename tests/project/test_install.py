"""The package works outside the checkout, with the dependencies of the running environment."""

import functools
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tarfile

import pytest

pytestmark = pytest.mark.long
ROOT = pathlib.Path(__file__).parents[2]
FOLDERS = "mrl", "agents", "environments", "examples", "experiments"
FILES = "setup.py", "pyproject.toml", "README.md", "MANIFEST.in"


def run(*command, cwd, **environment):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(source, folder):
    """Installs a copy of the project from a wheel or from git, and returns where it went."""
    project, site = folder / "project", folder / "site-packages"
    project.mkdir()
    run("cp", "-RP", *FOLDERS, *FILES, project, cwd=ROOT)
    if source == "git":
        identity = "-c user.name=test -c user.email=test@example.com"
        for line in ("init -q", "add .", f"{identity} commit -qm test"):
            run("git", *line.split(), cwd=project)
        target = f"git+{project.as_uri()}"
    else:
        # The wheel is made from the sdist.
        run(sys.executable, "-m", "build", "--no-isolation", project, cwd=folder)
        (target,) = (project / "dist").glob("*.whl")
    flags = "--no-deps", "--no-build-isolation", "--no-index", f"--target={site}"
    run(sys.executable, "-m", "pip", "install", *flags, target, cwd=folder)
    shutil.rmtree(project)
    return site


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """Installs from each source at most once."""
    return functools.cache(lambda source: install(source, tmp_path_factory.mktemp(source)))


@pytest.fixture
def site(sites, request):
    site = sites(getattr(request, "param", "wheel"))
    before = sorted(site.rglob("*"))
    yield site
    assert sorted(site.rglob("*")) == before, "an installed copy wrote to its own folder"


@pytest.fixture
def python(site, tmp_path):
    """Runs Python in an empty folder with the installed copy, and returns what it printed."""
    settings = {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    return functools.partial(run, sys.executable, cwd=tmp_path, **settings)


@pytest.fixture
def mrl(python, site):
    return lambda line, *more: python(site / "bin/mrl", *line.split(), *more)


@pytest.mark.parametrize("site", ["wheel", "git"], indirect=True)
def test_an_installed_copy_runs_bsuite_and_never_writes_to_its_own_folder(site, python, mrl):
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "mrl"}
    assert python("-c", "import mrl.agents as a; print(a.__file__)").startswith(str(site))
    ran = mrl("bsuite --agent=mcts --bsuite_id=catch/0 --num_episodes=5 --json")
    assert json.loads(ran)["ran"] == 1
    mrl("report --results_dir=results/mcts")
    mrl("battle --env=tictactoe --fighter=random --fighter=random --out_dir=battle")
    ours, installed = (
        {path.relative_to(folder) for path in folder.rglob("*.py")}
        for folder in (ROOT / "examples", site / "mrl/examples")
    )
    assert ours == installed


def test_every_example_loads_by_its_module_s_name(site, python):
    names = [f"mrl.examples.{path.stem}" for path in (ROOT / "examples").glob("[!_]*.py")]
    code = f"""
import sys
from mrl.experiments import lib
for name in {names}:
    lib.load_plugin(name)
    assert sys.modules[name].__file__.startswith({str(site)!r})
assert lib.check("kuhn", num_episodes=2) == lib.check("othello_compiled", num_episodes=2) == []
"""
    python("-c", code)


def test_examples_train_resume_and_play_in_workers(mrl):
    plugins = "--plugin=mrl.examples.reinforce", "--plugin=mrl.examples.othello"
    task = "--env=bsuite:catch/0 --agent=reinforce --eval_episodes=1"
    mrl(f"train {task} --num_episodes=3 --run_dir=run", *plugins)
    resumed = mrl("train --resume --num_episodes=6 --run_dir=run --json", *plugins)
    assert json.loads(resumed)["episodes"] == 6
    fighters = "--fighter=random --fighter=random"
    battle = mrl(f"battle --env=othello {fighters} --num_episodes=4 --jobs=2 --json", *plugins)
    assert json.loads(battle)["games"] == 4


def test_an_example_s_encoding_is_exported_with_its_source(mrl, tmp_path):
    plugin = "--plugin=mrl.examples.planet_encoding"
    task = "--env=planet_units --env_config=episodeSteps=5 --agent=mappo --opponent=expander"
    mrl(f"train {task} --num_episodes=0 --eval_episodes=1 --run_dir=run", plugin)
    exported = json.loads(mrl("export --fighter=run --json", plugin))
    assert {each["status"] for each in exported["rehearsals"]} == {"DONE"}
    assert "class Galaxy" in (tmp_path / "submission.py").read_text()


def test_the_example_bot_is_a_fighter(site, python, mrl, tmp_path):
    folder = python("-m", "mrl.examples", "orbit_bot").strip()
    assert folder.startswith(str(site.resolve()))
    task = "--env=kaggle:orbit_wars --env_config=episodeSteps=5"
    battle = mrl(
        f"battle {task} --fighter=kaggle:random --num_episodes=2 --json", f"--fighter={folder}"
    )
    assert json.loads(battle)["incidents"] == []
    exported = json.loads(mrl(f"export {task} --out=bot.tar.gz --json", f"--fighter={folder}"))
    assert {each["status"] for each in exported["rehearsals"]} == {"DONE"}
    with tarfile.open(tmp_path / "bot.tar.gz") as archive:
        assert sorted(archive.getnames()) == ["geometry.py", "main.py"]
