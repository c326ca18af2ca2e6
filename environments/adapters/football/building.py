"""Builds and installs the football engine, which is published only as source."""

import importlib.util
import os
import pathlib
import shutil
import subprocess
import sys

from mrl.base import errors
from mrl.runs import files

RELEASE = "gfootball==2.10.2"
DEBIAN_PACKAGES = (
    "cmake build-essential libgl1-mesa-dev libegl1-mesa-dev libsdl2-dev libsdl2-image-dev "
    "libsdl2-ttf-dev libsdl2-gfx-dev libboost-python-dev libboost-thread-dev libboost-system-dev "
    "libboost-filesystem-dev"
)
_REQUIREMENTS = ("gym", "opencv-python-headless", "psutil", "setuptools", "six", "wheel")
# The engine's arithmetic is small functions in many files. These flags let the compiler inline them
# without changing any result.
_COMPILER_FLAGS = (
    "-flto -fvisibility=hidden -fno-semantic-interposition -fno-math-errno -fno-trapping-math"
)
COMMAND = "make football, or without a clone: mrl setup --part=football"


def is_installed() -> bool:
    """Returns whether the engine and the libraries that it imports are installed."""
    return all(map(importlib.util.find_spec, ("gfootball", "gym", "cv2")))


def _wheel_dir() -> pathlib.Path:
    return files.data_folder("football")


def _pip(*arguments: str, hint: str = "", **variables: str) -> None:
    """Runs pip, with `variables` in its environment unless the user has set them."""
    # The engine's build script calls `python3`, which must resolve to the running interpreter.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
    command = [sys.executable, "-m", "pip", *arguments]
    env = {**variables, **os.environ, "PATH": path}
    if subprocess.run(command, stdout=2, env=env, check=False).returncode:
        raise errors.Error(f"pip {' '.join(arguments)} failed{hint}")


def install() -> str:
    """Installs the engine from a cached wheel, built first if needed. Returns a status message."""
    if is_installed():
        return "The football engine is installed."
    pattern = f"gfootball-*-cp{sys.version_info.major}{sys.version_info.minor}-*.whl"
    hint = (
        "; the build needs Boost for this Python (3.11 on Debian 12), and SDL. On Debian: "
        f"sudo apt-get install {DEBIAN_PACKAGES}"
    )
    has_wheel = any(_wheel_dir().glob(pattern))
    if not has_wheel and not (shutil.which("cmake") and shutil.which("sdl2-config")):
        raise errors.UsageError(f"cmake or SDL is missing{hint}")
    _pip("install", "--quiet", *_REQUIREMENTS)
    if not has_wheel:
        print("Building the engine, which takes about ten minutes.", file=sys.stderr)
        options = "--no-build-isolation", "--no-deps", f"--wheel-dir={_wheel_dir()}"
        _pip("wheel", *options, RELEASE, hint=hint, CXXFLAGS=_COMPILER_FLAGS)
    wheel = max(_wheel_dir().glob(pattern))
    _pip("install", "--quiet", "--no-deps", os.fspath(wheel))
    return f"The football engine is installed. Its wheel is kept as {wheel}."
