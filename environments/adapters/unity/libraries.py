"""The Python environment of the client libraries, whose needs conflict with TensorFlow's."""

import os
import pathlib
import subprocess
import sys

from mrl.base import errors
from mrl.runs import files

_NEEDS = ("protobuf==3.20.3", "numpy", "grpcio", "pillow", "pyyaml", "cloudpickle", "setuptools<80")
# Their own requirements name versions that no longer install, and that they do not need.
_CLIENTS = ("mlagents-envs==1.1.0", "unityagents==0.4.0")


def home() -> pathlib.Path:
    return pathlib.Path(os.environ.get("MRL_UNITY_HOME") or files.data_folder("unity"))


def _is_ready() -> bool:
    stamp = home() / "mrl-installed"
    fits = stamp.is_file() and stamp.read_text() == " ".join(_NEEDS + _CLIENTS)
    return fits and (home() / "bin/python").exists()


def python() -> pathlib.Path:
    if not _is_ready():
        raise errors.UsageError(
            "Unity's client libraries are not set up; run: mrl setup --part=unity"
        )
    return home() / "bin/python"


def install() -> str:
    """Builds the environment unless it is there, and says where it is."""
    if not _is_ready():
        pip = [os.fspath(home() / "bin/python"), "-m", "pip", "install", "--quiet"]
        for command in (
            [sys.executable, "-m", "venv", os.fspath(home())],
            [*pip, *_NEEDS],
            [*pip, "--no-deps", "--ignore-requires-python", *_CLIENTS],
        ):
            if subprocess.run(command, stdout=2, check=False).returncode:
                raise errors.Error(f"this failed: {' '.join(command)}")
        (home() / "mrl-installed").write_text(" ".join(_NEEDS + _CLIENTS))
    return f"Unity's client libraries are in {home()}."
