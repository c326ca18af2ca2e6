"""`--overwrite`: an earlier result stays, set aside, until its successor is whole."""

import contextlib
import pathlib
import shutil
import time
import warnings
from collections.abc import Callable, Iterator

from mrl.process import interrupts

ASIDE = ".replaced"
_WORTH_KEEPING_SECONDS = 30  # Of a successor's work, which its failure then does not undo.


def _move(paths: list[pathlib.Path], source: pathlib.Path, target: pathlib.Path) -> None:
    for path in paths:
        (moved := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        path.replace(moved)


def _remove(paths: list[pathlib.Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def replaced(folder: pathlib.Path, own_files: Callable[[], list[pathlib.Path]]) -> Iterator[None]:
    """Sets a result's files aside, and puts them back if what follows soon fails.

    Args:
        folder: which the caller has locked.
        own_files: lists the files there that mrl wrote, its settings last.
    """
    aside, began = folder / ASIDE, time.monotonic()
    with interrupts.held():
        if aside.exists():  # That is the whole one, and this its unfinished successor.
            _remove(own_files())
        else:
            _move(own_files(), folder, aside)
    try:
        yield
    except BaseException as error:
        has_failed = isinstance(error, Exception)
        is_early = time.monotonic() - began < _WORTH_KEEPING_SECONDS
        if aside.exists() and ((has_failed and is_early) or not own_files()):
            with interrupts.held():
                _remove(own_files())
                _move([path for path in aside.rglob("*") if path.is_file()], aside, folder)
                shutil.rmtree(aside)
        elif aside.exists() and has_failed:
            warnings.warn(f"the result that was to be replaced is kept in {aside}", stacklevel=1)
        raise


def finish(folder: pathlib.Path) -> None:
    """Drops what was set aside. Call it once the successor is whole."""
    shutil.rmtree(folder / ASIDE, ignore_errors=True)
