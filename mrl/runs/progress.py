"""Progress bars, on standard error."""

import sys
import threading
from typing import Any

import tqdm

# Its own lock is a semaphore, which a worker that is ended would leave behind with a warning.
tqdm.tqdm.set_lock(threading.RLock())


def bar(description: str, total: float | None, *, show: bool, **options: Any) -> tqdm.tqdm:
    """Returns a bar with the time passed and left. Outside a terminal it is redrawn rarely."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm.tqdm(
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
