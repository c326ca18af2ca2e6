"""A table of how much is left to be discovered after each action in each cell.

An action that was tried n times is new with the weight 1 / (1 + n)². Its promise is that, and
otherwise the best promise of where it leads (after the E-values of Choshen et al. 2018). Following
the highest promise therefore leads to what was tried least, however many steps away that is.
"""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit

_ENTRIES = 1 << 19  # Pairs of a cell and an action. Cells that share a place count as one.
_DISCOUNT = 0.99
_RATE = 0.6  # Of a promise, towards what followed the latest try. Chance may lead elsewhere.
_LONGEST_STAY = 24  # Steps in one cell, after which its action counts as tried.


@njit
def _back_up(table: np.ndarray, cell: int, action: int, later: int) -> None:
    """`table` [C, A, 2] has the tries, and 1 less the promise. `later` is -1 at an end."""
    best = 0.0
    for other in range(table.shape[1] if later >= 0 else 0):
        best = max(best, 1 - table[later, other, 1])
    tries = table[cell, action, 0]
    new = 1 / (1 + tries) ** 2
    target = 1 - new - (1 - new) * _DISCOUNT * best
    table[cell, action, 1] += max(_RATE, 1 / tries) * (target - table[cell, action, 1])


@njit
def _visit(table: np.ndarray, cell: int, action: int, later: int) -> None:
    table[cell, action, 0] += 1
    _back_up(table, cell, action, later)


@njit
def _sweep(table: np.ndarray, trail: np.ndarray) -> None:
    for step in range(len(trail) - 1, -1, -1):
        _back_up(table, trail[step, 0], trail[step, 1], trail[step, 2])


@njit
def _rule_out(table: np.ndarray, cell: int, mask: np.ndarray) -> None:
    for action in range(len(mask)):
        if not mask[action] and table[cell, action, 0] == 0:
            table[cell, action, 1] = 1


@njit
def _most_promising(table: np.ndarray, cell: int, mask: np.ndarray, out: np.ndarray) -> int:
    least, count = np.inf, 0
    for action in range(len(mask)):
        if mask[action]:
            least = min(least, table[cell, action, 1])
    for action in range(len(mask)):
        out[action] = mask[action] and table[cell, action, 1] <= least
        count += out[action] > 0
    return count


class Novelty:
    """Follows the cells of each episode."""

    def __init__(self, num_actions: int):
        self._table = np.zeros((max(_ENTRIES // num_actions, 1) | 1, num_actions, 2), np.float32)
        self._trail: list[tuple[int, int, int]] = []
        self._cell = self._stay = 0
        self._best = np.zeros(num_actions, np.float32)

    def start(self, cell: int) -> None:
        self._trail, self._cell, self._stay = [], cell % len(self._table), 0

    def rule_out(self, mask: np.ndarray) -> None:
        """Takes the promise from the actions that are illegal in the present cell."""
        _rule_out(self._table, self._cell, mask)

    def promise(self) -> float:
        """Returns that of the present cell's best action, from 0 to 1."""
        return 1 - float(self._table[self._cell, :, 1].min())

    def most_promising(self, mask: np.ndarray) -> np.ndarray:
        """Returns the mask of the legal actions that share the highest promise."""
        _most_promising(self._table, self._cell, mask, self._best)
        return self._best

    def step(self, action: int, cell: int, is_last: bool, is_dead: bool) -> None:
        """An action counts as tried once it has left its cell, so that exploring holds on to it."""
        cell %= len(self._table)
        self._stay += 1
        if cell != self._cell or is_last or self._stay >= _LONGEST_STAY:
            self._trail.append(tried := (self._cell, action, -1 if is_dead else cell))
            _visit(self._table, *tried)
            self._cell, self._stay = cell, 0
        if is_last:
            _sweep(self._table, np.array(self._trail))

    def forget(self) -> None:
        self._table[:] = 0

    def save(self) -> dict[str, Any]:
        cells = np.flatnonzero(self._table.any((1, 2)))
        return {"cells": cells, "entries": self._table[cells]}

    def restore(self, state: dict[str, Any]) -> None:
        self.forget()
        self._table[state["cells"]] = state["entries"]
