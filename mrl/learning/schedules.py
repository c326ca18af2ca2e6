"""When to update, and how much to explore."""

from collections.abc import Iterator

_LATER_RATE = 1 / 8


class UpdateCounter:
    """Counts gradient steps, which are taken a fixed number at a time.

    Args:
        per_call: the number of steps in one compiled call.

    Attributes:
        updates: the number of steps taken so far.
    """

    def __init__(self, per_call: int):
        self.per_call, self.updates = per_call, 0

    def calls_until(self, due: float) -> Iterator[None]:
        """Yields once for each whole call that fits into `due` steps in total, and counts it."""
        while due - self.updates >= self.per_call - 1e-6:
            self.updates += self.per_call
            yield


def thinned(steps: int, full_rate_steps: int | None) -> float:
    """Returns the steps that earn updates, where each one after `full_rate_steps` counts 1/8."""
    if full_rate_steps is None or steps <= full_rate_steps:
        return steps
    return full_rate_steps + _LATER_RATE * (steps - full_rate_steps)


def epsilon(final: float, steps: int, decay_steps: int) -> float:
    """Returns an exploration rate that falls linearly from 1 to `final` over `decay_steps`."""
    return final if steps >= decay_steps else 1 - (1 - final) * steps / decay_steps
