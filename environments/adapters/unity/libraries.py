"""Manages the virtual environment of Unity's client libraries, which conflict with TensorFlow."""

import os
import pathlib
import subprocess
import sys

from mrl.base import errors
from mrl.runs import files

_DEPS = ("protobuf==3.20.3", "numpy", "grpcio", "pillow", "pyyaml", "cloudpickle", "setuptools<80")
# These are installed with `--no-deps`: they pin versions that fail to install and are not needed.
_CLIENTS = ("mlagents-envs==1.1.0", "unityagents==0.4.0")


def home() -> pathlib.Path:
    """Returns the virtual environment's folder, which `MRL_UNITY_HOME` can override."""
    return pathlib.Path(os.environ.get("MRL_UNITY_HOME") or files.data_folder("unity"))


def _is_ready() -> bool:
    stamp = home() / "mrl-installed"
    is_current = stamp.is_file() and stamp.read_text() == " ".join(_DEPS + _CLIENTS)
    return is_current and (home() / "bin/python").exists()


def python() -> pathlib.Path:
    """Returns the virtual environment's interpreter, or raises `UsageError` if it is not set up."""
    if not _is_ready():
        raise errors.UsageError(
            "Unity's client libraries are not set up; run: mrl setup --part=unity"
        )
    return home() / "bin/python"


def install() -> str:
    """Creates the virtual environment unless it is up to date, and returns a status message."""
    if not _is_ready():
        pip = [os.fspath(home() / "bin/python"), "-m", "pip", "install", "--quiet"]
        for command in (
            [sys.executable, "-m", "venv", os.fspath(home())],
            [*pip, *_DEPS],
            [*pip, "--no-deps", "--ignore-requires-python", *_CLIENTS],
        ):
            if subprocess.run(command, stdout=2, check=False).returncode:
                raise errors.Error(f"this failed: {' '.join(command)}")
        (home() / "mrl-installed").write_text(" ".join(_DEPS + _CLIENTS))
    return f"Unity's client libraries are in {home()}."
