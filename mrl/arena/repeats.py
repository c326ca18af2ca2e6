"""Repeated games, which an interval counts once.

In a game without chance or hidden information, a game that was played before tells nothing new. In
any other, small games repeat by luck and still are independent samples. There games count as
repeats only as long as all those of the same fighters in the same seats have been one and the same.
"""

import collections
from collections.abc import Hashable
from typing import Any

_MOST_REMEMBERED = 50_000  # Different games. Any further one counts as new.


class Repeats:
    """Counts how many of the games in each group are evidence. A group is one seating of fighters.

    Attributes:
        played: how many games each group has had.
    """

    def __init__(self, is_deterministic: bool):
        """`is_deterministic` says that the game has no chance, and hides nothing."""
        self._is_deterministic = is_deterministic
        self._seen: set[int] = set()
        self._different: collections.Counter[Hashable] = collections.Counter()
        self.played: collections.Counter[Any] = collections.Counter()

    def add(self, group: Hashable, game: Hashable) -> None:
        """Takes a game, as whole numbers that are equal for equal games."""
        self.played[group] += 1
        if (key := hash((group, game))) not in self._seen:
            self._different[group] += 1
            if len(self._seen) < _MOST_REMEMBERED:
                self._seen.add(key)

    def counted(self, group: Hashable) -> int:
        """Returns how many of a group's games count."""
        different = self._different[group]
        return different if self._is_deterministic or different == 1 else self.played[group]
