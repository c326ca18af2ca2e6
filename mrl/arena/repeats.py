"""Detects repeated games, so that a confidence interval counts each of them once.

In a game without chance or hidden information, an exact repeat of an earlier game adds no evidence.
In any other game, short games can repeat by luck and still be independent samples. There, games
count as repeats only while all games of the same lineup have been identical.
"""

import collections
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

_MAX_REMEMBERED = 50_000  # Distinct games to remember. A game beyond these always counts as new.


class Repeats:
    """Counts the independent games in each group. A group is usually one lineup of fighters.

    Attributes:
        played: The number of games in each group, including repeats.
    """

    def __init__(self, is_deterministic: bool):
        """Starts the counts. Set `is_deterministic` if there is no chance or hidden information."""
        self._is_deterministic = is_deterministic
        self._seen: set[int] = set()
        self._distinct: collections.Counter[Hashable] = collections.Counter()
        self.played: collections.Counter[Any] = collections.Counter()

    def add(self, groups: Sequence[Hashable], games: Iterable[Hashable]) -> None:
        """Adds each game to its group. A game is an integer hash, or a tuple of hashes."""
        seen, distinct = self._seen, []
        for group, key in zip(groups, map(hash, zip(groups, games))):
            if key not in seen:
                distinct.append(group)
                if len(seen) < _MAX_REMEMBERED:
                    seen.add(key)
        self.played.update(groups)
        self._distinct.update(distinct)

    def counted(self, group: Hashable) -> int:
        """Returns how many of a group's games count as independent samples."""
        distinct = self._distinct[group]
        return distinct if self._is_deterministic or distinct == 1 else self.played[group]
