"""Implements `--overwrite`: moves the old result aside, and deletes it once the new one is done.

The replacement is a state machine. Every step is idempotent, and an empty marker file names the
step in progress, so the next command can complete a step that a kill interrupted.
"""

import contextlib
import os
import pathlib
import shutil
from collections.abc import Callable, Iterable

from mrl.base import errors
from mrl.process import interrupts

ASIDE = ".replaced"
#: The step that follows each step. `waiting` lasts while the new result is being written.
_NEXT_STEP = {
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
        _remove_empty_parents(root, name)


def _move(source: pathlib.Path, target: pathlib.Path, names: Iterable[str]) -> None:
    for name in names:
        if not os.path.lexists(target / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source / name, target / name)
            _remove_empty_parents(source, name)


def _remove_empty_parents(root: pathlib.Path, name: str) -> None:
    """Removes the empty folders between `root` and the file `name`."""
    with contextlib.suppress(OSError):
        for parent in pathlib.PurePath(name).parents[:-1]:
            (root / parent).rmdir()


class Replacement:
    """Replaces the result in one folder. The caller must hold the folder's lock."""

    def __init__(
        self,
        folder: pathlib.Path,
        private: pathlib.Path,
        own_files: Callable[[pathlib.Path], list[str]],
    ):
        """Reads which step is in progress, if any.

        Args:
            folder: The folder that holds the result.
            private: The folder that holds the marker file.
            own_files: Lists mrl's files below a root, which is either `folder` or `.replaced/`.
        """
        self._folder, self._private, self._own_files = folder, private, own_files
        self.aside = folder / ASIDE
        self._step = next((step for step in _NEXT_STEP if (private / step).exists()), None)

    @property
    def marker(self) -> pathlib.Path | None:
        """The marker file of the current step, or `None` if no old result is set aside."""
        return self._private / self._step if self._step else None

    def recover(self) -> None:
        """Completes an interrupted step, and restores the old result if there is no new one."""
        self._run(self._step)
        if self._step and not self._own_files(self._folder):
            self.undo()

    def begin(self) -> None:
        """Moves the folder's result to `.replaced/`.

        If an older result is already there, the folder's result is an unfinished replacement, and
        is deleted instead.
        """
        if not self._step and any(path.is_file() for path in self.aside.rglob("*")):
            raise errors.UsageError(f"{self.aside} is in the way; move it elsewhere")
        self._run("restarting" if self._step else "setting_aside")

    def undo(self) -> None:
        """Deletes the new result, and restores the old result."""
        self._run(self._step and "undoing")

    def finish(self) -> None:
        """Deletes the old result."""
        self._run(self._step and "dropping")

    def _run(self, step: str | None) -> None:
        folder, aside = self._folder, self.aside
        with interrupts.held():
            while self._mark_step(step) not in (None, "waiting"):
                source = aside if step in ("putting_back", "dropping") else folder
                if step in ("setting_aside", "putting_back"):
                    _move(source, folder if source is aside else aside, self._own_files(source))
                else:
                    remove(source, self._own_files(source))
                for parent, _, _ in os.walk(aside, topdown=False) if source is aside else ():
                    with contextlib.suppress(OSError):
                        os.rmdir(parent)
                step = _NEXT_STEP[str(step)]

    def _mark_step(self, step: str | None) -> str | None:
        """Records the current step in the name of the marker file, and returns the step.

        Renaming needs no disk space, so the old result can be restored even on a full disk.
        """
        if self.marker and step:
            self.marker.rename(self._private / step)
        elif self.marker:
            self.marker.unlink()
        elif step:
            (self._private / step).touch()
        self._step = step
        return step
