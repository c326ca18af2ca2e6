"""`--overwrite`: an earlier result is set aside, and deleted only once its successor is whole.

Every step can be repeated, and an empty file names the step in progress. So whichever command comes
next completes a step that a kill has cut short.
"""

import contextlib
import os
import pathlib
import shutil
from collections.abc import Callable, Iterable

from mrl.base import errors
from mrl.process import interrupts

ASIDE = ".replaced"
#: Each step, with the one that follows it.
_NEXT = {
    "setting_aside": "waiting",
    "restarting": "waiting",
    "undoing": "putting_back",
    "putting_back": None,
    "dropping": None,
    "waiting": None,
}


def remove(root: pathlib.Path, names: Iterable[str]) -> None:
    """Deletes files below a folder, and the subfolders that this leaves empty."""
    for name in names:
        (root / name).unlink(missing_ok=True)
        _prune(root, name)


def _move(source: pathlib.Path, target: pathlib.Path, names: Iterable[str]) -> None:
    for name in names:
        if not os.path.lexists(target / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source / name, target / name)
            _prune(source, name)


def _prune(root: pathlib.Path, name: str) -> None:
    with contextlib.suppress(OSError):
        for parent in pathlib.PurePath(name).parents[:-1]:
            (root / parent).rmdir()


class Replacement:
    """The replacing of one folder's result. The caller holds that folder's lock."""

    def __init__(
        self,
        folder: pathlib.Path,
        private: pathlib.Path,
        own_files: Callable[[pathlib.Path], list[str]],
    ):
        """Looks up the step in progress.

        Args:
            folder: holds the result.
            private: where the step is noted.
            own_files: lists mrl's files below the folder, or below the place they are moved to.
        """
        self._folder, self._private, self._own_files = folder, private, own_files
        self.aside = folder / ASIDE
        self._step = next((step for step in _NEXT if (private / step).exists()), None)

    @property
    def marker(self) -> pathlib.Path | None:
        """The file that names the step, while an earlier result is set aside."""
        return self._private / self._step if self._step else None

    def recover(self) -> None:
        """Completes an unfinished step. A result without any successor is put back."""
        self._run(self._step)
        if self._step and not self._own_files(self._folder):
            self.undo()

    def begin(self) -> None:
        """Sets the result aside. If an earlier one is there already, this one is unfinished."""
        if not self._step and any(path.is_file() for path in self.aside.rglob("*")):
            raise errors.UsageError(f"{self.aside} is in the way; move it elsewhere")
        self._run("restarting" if self._step else "setting_aside")

    def undo(self) -> None:
        """Deletes the successor, and puts the earlier result back."""
        self._run(self._step and "undoing")

    def finish(self) -> None:
        """Deletes the earlier result."""
        self._run(self._step and "dropping")

    def _run(self, step: str | None) -> None:
        folder, aside = self._folder, self.aside
        with interrupts.held():
            while self._note(step) not in (None, "waiting"):
                source = aside if step in ("putting_back", "dropping") else folder
                if step in ("setting_aside", "putting_back"):
                    _move(source, folder if source is aside else aside, self._own_files(source))
                else:
                    remove(source, self._own_files(source))
                for parent, _, _ in os.walk(aside, topdown=False) if source is aside else ():
                    with contextlib.suppress(OSError):
                        os.rmdir(parent)
                step = _NEXT[str(step)]

    def _note(self, step: str | None) -> str | None:
        """Renaming needs no room, so a result can be put back on a full disk."""
        if self.marker and step:
            self.marker.rename(self._private / step)
        elif self.marker:
            self.marker.unlink()
        elif step:
            (self._private / step).touch()
        self._step = step
        return step
