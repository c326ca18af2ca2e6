import os
import subprocess
import sys

import pytest

from mrl import workers

workers.use_one_thread()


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
def mrl(python):
    """Runs a command as a user would."""
    return lambda *arguments: python("-m", "mrl.experiments", *arguments)
