import contextlib
import functools
import json
import os
import subprocess
import sys
from unittest import mock

import jsonschema
import pytest

from mrl.agents import learners
from mrl.environments import games
from mrl.kernels import cache
from mrl.networks import catalogue as networks
from mrl.process import plugins, workers
from mrl.search import catalogue as models
from tests import commands

workers.use_one_thread()
# The tests train for moments, so XLA's compiling takes longer than all that its best code saves.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
os.environ.setdefault("MRL_CACHE_DIR", str(cache.folder().parent))  # Some tests move the home.


@pytest.fixture(scope="session", autouse=True)
def check_each_schema_once():
    """Kaggle's engine checks its schemas themselves at every move, which is most of its time."""
    validator = jsonschema.validators.validator_for({})
    check = functools.cache(
        lambda text, original=validator.check_schema: original(json.loads(text))
    )
    with mock.patch.object(validator, "check_schema", lambda schema: check(json.dumps(schema))):
        yield


@pytest.fixture(autouse=True)
def forget_games():
    """What one test registers or loads must not reach the next."""
    with (
        mock.patch.dict(plugins._loaded),
        contextlib.ExitStack() as stack,
    ):
        for registry in games.GAMES, learners.AGENTS, networks.NETWORKS, models.MODELS:
            stack.enter_context(mock.patch.dict(registry._users))
            stack.enter_context(mock.patch.dict(registry.summaries))
        yield


@pytest.fixture
def example():
    """Loads a file of `examples/` as a plugin, and returns its path."""

    def load(name):
        plugins.load(path := os.path.join(os.path.dirname(__file__), f"../examples/{name}.py"))
        return os.path.abspath(path)

    return load


@pytest.fixture
def python(tmp_path):
    """Runs a new interpreter in the test's folder."""

    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=500,
        )

    return run


@pytest.fixture
def mrl(tmp_path):
    """Runs a command in the test's folder, in a process of its own."""
    return lambda *arguments: commands.run(arguments, tmp_path)
