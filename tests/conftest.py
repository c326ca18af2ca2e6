import os
import subprocess
import sys

import pytest

from mrl import workers
from mrl.kernels import cache
from tests import commands

workers.use_one_thread()
# The tests make the same few networks again and again, and XLA takes seconds over each.
os.environ.setdefault("TF_XLA_FLAGS", f"--tf_xla_persistent_cache_directory={cache.folder()}/xla")
os.environ.setdefault("MRL_CACHE_DIR", str(cache.folder().parent))  # Some tests move the home.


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
