"""Building and installing the engine, which is published only as source."""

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
NEEDS = ("gym", "opencv-python-headless", "psutil", "setuptools", "six", "wheel")
COMMAND = "make football, or without a clone: mrl setup --part=football"


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("gfootball", "gym", "cv2")))


def _wheels() -> pathlib.Path:
    return files.data_folder("football")


def _pip(*arguments: str, hint: str = "") -> None:
    # The build script calls `python3`, which must be this one.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
    command = [sys.executable, "-m", "pip", *arguments]
    if subprocess.run(command, stdout=2, env={**os.environ, "PATH": path}, check=False).returncode:
        raise errors.Error(f"pip {' '.join(arguments)} failed{hint}")


def install() -> str:
    """Installs the kept wheel, and first builds it if there is none."""
    if is_installed():
        return "The football engine is installed."
    pattern = f"gfootball-*-cp{sys.version_info.major}{sys.version_info.minor}-*.whl"
    hint = (
        "; the build needs Boost for this Python (3.11 on Debian 12), and SDL. On Debian: "
        f"sudo apt-get install {DEBIAN_PACKAGES}"
    )
    has_wheel = any(_wheels().glob(pattern))
    if not has_wheel and not (shutil.which("cmake") and shutil.which("sdl2-config")):
        raise errors.UsageError(f"cmake or SDL is missing{hint}")
    _pip("install", "--quiet", *NEEDS)
    if not has_wheel:
        print("Building the engine, which takes about ten minutes.", file=sys.stderr)
        _pip(
            "wheel",
            "--no-build-isolation",
            "--no-deps",
            f"--wheel-dir={_wheels()}",
            RELEASE,
            hint=hint,
        )
    wheel = max(_wheels().glob(pattern))
    _pip("install", "--quiet", "--no-deps", os.fspath(wheel))
    return f"The football engine is installed. Its wheel is kept as {wheel}."
