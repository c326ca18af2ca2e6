"""Archived bsuite sweeps of mrl's agents, for comparison with a user's results in a report."""

import contextlib
import pathlib
import tarfile
import tempfile
from collections.abc import Iterator

from mrl.base import errors
from mrl.runs import files

_FOLDER, _SUFFIX = pathlib.Path(__file__).parent, ".tar.xz"
MNIST_NOTE = (
    "The baselines' mnist experiments drew on MNIST's 10,000 test digits, and not on bsuite's "
    "60,000 training digits."
)


def names() -> list[str]:
    """Returns the names of the archived baselines."""
    return sorted(path.name.removesuffix(_SUFFIX) for path in _FOLDER.glob(f"*{_SUFFIX}"))


@contextlib.contextmanager
def unpacked(name: str) -> Iterator[pathlib.Path]:
    """Extracts a baseline into a temporary results folder, and yields the folder's path."""
    if name not in names():
        raise errors.unknown("baseline", name, names())
    with (
        tempfile.TemporaryDirectory() as folder,
        tarfile.open(_FOLDER / f"{name}{_SUFFIX}") as archive,
    ):
        archive.extractall(folder, filter="data")
        yield pathlib.Path(folder)


def pack(name: str, results_dir: files.PathLike) -> None:
    """Archives the results in `results_dir` as the baseline `name`, replacing any earlier one."""

    def without_owner_or_time(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    paths = sorted(files.path_of(results_dir).glob("bsuite_id_*"), key=lambda x: (x.suffix, x.name))
    with (
        files.atomic(_FOLDER / f"{name}{_SUFFIX}") as file,
        tarfile.open(None, "w:xz", file) as archive,
    ):
        for path in paths:
            archive.add(path, path.name, filter=without_owner_or_time)
