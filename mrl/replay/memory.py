"""Refuses a replay buffer that would not fit in memory once it is full.

The operating system commits memory only as it is written. Without this check, such a run would be
killed hours after its start.
"""

import contextlib
import pathlib

import psutil

from mrl.base import errors

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def limit() -> int:
    """Returns the machine's RAM plus swap, or the container's limit if that is lower, in bytes."""
    limits = [psutil.virtual_memory().total + psutil.swap_memory().total]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(pathlib.Path(path).read_text()))
    return min(limits)


def check(count: int, bytes_each: int) -> None:
    """Raises `UsageError` unless `count` items of `bytes_each` bytes fit in memory."""
    if count * bytes_each > (most := limit()):
        raise errors.UsageError(
            f"a replay of {count:,} steps does not fit: it needs {count * bytes_each / 2**30:,.1f} "
            f"GiB of memory, and there are {most / 2**30:,.1f}; set max_replay_size "
            f"well below {most // bytes_each:,}"
        )
