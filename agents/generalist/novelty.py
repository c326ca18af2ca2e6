"""A table of how much is left to be discovered after each action in each cell.

An action that was tried n times is new with the weight 1 / (1 + n)². Its promise is that, and
otherwise the best promise of where it leads (after the E-values of Choshen et al. 2018). Following
the highest promise therefore leads to what was tried least, however many steps away that is.
"""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit

_ENTRIES = 1 << 19  # Pairs of a cell and an action. A full table starts afresh.
_DISCOUNT = 0.99
_RATE = 0.6  # A promise's step size, which is below 1 because chance may lead elsewhere.
_FAMILIAR = 4  # Tries in a cell, from which on it is one that recurs.
_RECENT = 500  # The cells over which the share of those is taken.
_LONGEST_STAY = 24  # Steps in one cell, after which its action counts as tried.


@njit
def _back_up(table: np.ndarray, cell: int, action: int, later: int) -> None:
    """Updates a promise from the next cell, `later`, which is -1 at an episode's end.

    `table` [C, A, 2] holds each action's number of tries, and 1 minus its promise.
    """
    best = 0.0
    for other in range(table.shape[1] if later >= 0 else 0):
        best = max(best, 1 - table[later, other, 1])
    tries = table[cell, action, 0]
    new = 1 / (1 + tries) ** 2
    target = 1 - new - (1 - new) * _DISCOUNT * best
    table[cell, action, 1] += max(_RATE, 1 / tries) * (target - table[cell, action, 1])


@njit
def _visit(table: np.ndarray, cell: int, action: int, later: int) -> bool:
    """Counts a try, and returns whether the cell was familiar."""
    tries = 0.0
    for other in range(table.shape[1]):
        tries += table[cell, other, 0]
    table[cell, action, 0] += 1
    _back_up(table, cell, action, later)
    return tries >= _FAMILIAR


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
def _most_promising(table: np.ndarray, cell: int, mask: np.ndarray, uniform: float) -> int:
    best, ties = 0, 0
    for action in range(len(mask)):
        if mask[action] and (ties == 0 or table[cell, action, 1] <= table[cell, best, 1]):
            ties = ties + 1 if table[cell, action, 1] == table[cell, best, 1] else 1
            best = action
    skip = int(uniform * ties)
    for action in range(len(mask)):
        if mask[action] and table[cell, action, 1] == table[cell, best, 1]:
            if skip == 0:
                return action
            skip -= 1
    return best


class Novelty:
    """Counts the actions tried in each cell, and chooses the action that leads to what is new.

    Attributes:
        recurrence: the share of recent cells that were familiar. Where hardly any is, as among
            pictures or noise, counting tells nothing.
    """

    def __init__(self, num_actions: int):
        self._table = np.zeros((max(_ENTRIES // num_actions, 2), num_actions, 2), np.float32)
        self._places: dict[int, int] = {}
        self._trail: list[tuple[int, int, int]] = []
        self._place = self._stay = self._held = 0
        self.recurrence = 1.0

    def start(self, cell: int) -> None:
        """Begins an episode in a cell."""
        self._trail, self._place, self._stay = [], self._place_of(cell), 0

    def rule_out(self, mask: np.ndarray) -> None:
        """Takes the promise from the actions that are illegal in the present cell."""
        _rule_out(self._table, self._place, mask)

    def promise(self) -> float:
        """Returns the promise of the present cell's best action, from 0 to 1."""
        return 1 - float(self._table[self._place, :, 1].min())

    def choose(self, mask: np.ndarray, uniform: float) -> int:
        """Returns a legal action of the highest promise, and holds on to it within a cell."""
        if self._stay == 0 or not mask[self._held]:
            self._held = _most_promising(self._table, self._place, mask, uniform)
        return self._held

    def step(self, action: int, cell: int, is_last: bool, is_terminal: bool) -> None:
        """Records a step. An action counts as tried once it leaves its cell, or has long stayed."""
        place = self._place_of(cell)
        self._stay += 1
        if place != self._place or is_last or self._stay >= _LONGEST_STAY:
            self._trail.append(tried := (self._place, action, -1 if is_terminal else place))
            self.recurrence += (_visit(self._table, *tried) - self.recurrence) / _RECENT
            self._place, self._stay = place, 0
        if is_last:
            _sweep(self._table, np.array(self._trail))

    def forget(self) -> None:
        """Empties the table."""
        self._table[: len(self._places)] = 0
        self._places, self._trail = {}, []

    def save(self) -> dict[str, Any]:
        cells, entries = np.array(list(self._places), np.int64), self._table[: len(self._places)]
        return {"cells": cells, "entries": entries.copy(), "recurrence": self.recurrence}

    def restore(self, state: dict[str, Any]) -> None:
        self.forget()
        self._places = {cell: place for place, cell in enumerate(state["cells"].tolist())}
        self._table[: len(self._places)], self.recurrence = state["entries"], state["recurrence"]

    def _place_of(self, cell: int) -> int:
        if len(self._places) == len(self._table):
            self.forget()
        return self._places.setdefault(cell, len(self._places))
