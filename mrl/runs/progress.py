"""Progress bars, on standard error."""

import sys
import threading
from typing import Any

import tqdm


class _Bar(tqdm.tqdm):
    _lock = threading.RLock()  # The default is a semaphore, which a killed worker would leak.


def bar(description: str, total: float | None, *, show: bool, **options: Any) -> tqdm.tqdm:
    """Returns a tqdm progress bar. Outside a terminal it is redrawn at most every 15 seconds."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return _Bar(
        desc=description,
        total=total,
        disable=not show,
        mininterval=interval,
        maxinterval=60,
        miniters=0,
        delay=0.2,
        dynamic_ncols=True,
        **options,
    )
