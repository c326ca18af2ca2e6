"""A strategy as a table of information sets, and the fighter that plays it.

The table is a dict. For I information sets with Q legal actions in all, it holds:

- `seats`, `previous`, `previous_actions` and `digests` [I]: each information set's seat, and the
  arguments of its `information.key`;
- `starts` [I + 1]: where each one's entries begin in `actions` and `probabilities` [Q];
- `is_complete`: whether it has all of the game's information sets. Any other is played uniformly;
- `observations_recall`: whether a seat's observation alone is known to determine its set;
- `is_symmetric`: whether one seat's strategy is known to serve the other as well.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents import predictions
from mrl.base import copying, errors, seeding
from mrl.equilibria import information


@dataclasses.dataclass(frozen=True, eq=False)
class StrategyFighter(copying.Shared, interfaces.Fighter):
    """Samples its moves from a `table` of information sets."""

    name = "cfr"

    table: Mapping[str, Any]

    @property
    def stateless(self) -> bool:  # type: ignore[override]
        return self.table["observations_recall"]

    def enter(self) -> interfaces.Fighter:
        return self if self.stateless else _InOneGame(self)

    def act(self, views: interfaces.Views) -> np.ndarray:
        return seeding.choose(self.probabilities_after(views, None, None)[0], views.seeds)

    def probabilities_after(
        self, views: interfaces.Views, memory: np.ndarray | None, previous_actions: Any
    ) -> tuple[np.ndarray, np.ndarray | None]:
        seen, legal, _ = views.observations
        before = (views.seats, 0 * views.seats) if memory is None else (memory, previous_actions)
        keys = information.key(*before, information.digests(seen, legal))
        known, order = self._by_key
        places = np.minimum(known.searchsorted(keys), len(known) - 1)
        rows = np.where(known[places] == keys, order[places], -1) if len(known) else places
        return self._probabilities(rows, legal > 0), None if self.stateless else keys

    def predict(
        self, seen: interfaces.OLT, state: Any, seats: Any, previous_actions: Any
    ) -> predictions.Prediction:
        """Looks up B observations for `Run.predict`. A state is a key and an action, [B, 2]."""
        digests, legal = information.digests(seen[0], seen[1]), seen.legal_actions > 0
        count = len(legal)
        if state is not None and self.stateless:
            raise errors.UsageError("this agent has no state; pass state=None")
        if state is not None:
            state = predictions.checked("state", state, (count, 2)).astype(np.uint64)
            state[:, 1] = state[:, 1] if previous_actions is None else previous_actions
        each = (
            [None] * count if x is None else np.broadcast_to(x, (count, *np.shape(x)[1:]))
            for x in (state, seats)
        )
        rows = np.array(list(map(self._row, digests, *each)))
        probabilities = self._probabilities(rows, legal)
        actions = probabilities.argmax(1)
        if self.stateless:
            return predictions.Prediction(actions, probabilities)
        keys = np.append(self._keys, np.uint64(2**64 - 1))[rows]  # Nothing follows an unknown set.
        state = np.stack([keys, actions.astype(np.uint64)], 1)
        return predictions.Prediction(actions, probabilities, state=state)

    @functools.cached_property
    def _keys(self) -> np.ndarray:
        """The key of each row. Without a memory, each turn is looked up as if it were the first."""
        table = self.table
        before = table["previous"], table["previous_actions"]
        first = table["seats"], 0 * table["seats"]
        return information.key(*(first if self.stateless else before), table["digests"])

    @functools.cached_property
    def _by_key(self) -> tuple[np.ndarray, np.ndarray]:
        return self._keys[order := np.argsort(self._keys)], order

    @functools.cached_property
    def _by_digest(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.lexsort((self.table["seats"], self.table["digests"]))
        return self.table["digests"][order], order

    def _row(self, digest: np.uint64, state: Any, seat: Any) -> int:
        """Returns the row of an observation whose seat may be unknown, or -1 if there is none."""
        table, (known, order) = self.table, self._by_digest
        rows = order[known.searchsorted(digest) : known.searchsorted(digest, "right")]
        rows = rows if seat is None else rows[table["seats"][rows] == seat]
        if state is not None:
            rows = rows[table["previous"][rows] == state[0]]
            preferred = rows[table["previous_actions"][rows] == state[1]]
        else:
            is_first = table["previous"][rows] == table["seats"][rows].astype(np.uint64)
            preferred = rows if self.stateless else rows[is_first]
        rows = preferred if len(preferred) else rows
        if not len(rows) and table["is_complete"]:
            raise errors.UsageError("no seat that is to act has such an observation and mask")
        if len(set(table["seats"][rows])) < len(rows):
            raise errors.UsageError("this observation needs its past; give the previous state")
        if len(rows) > 1 and not table["is_symmetric"]:
            raise errors.UsageError("several seats can have this observation; give seats=")
        return rows[0] if len(rows) else -1

    def _probabilities(self, rows: np.ndarray, legal: np.ndarray) -> np.ndarray:
        """Returns the strategy [B, A] at some rows, and the uniform one where a row is -1."""
        table, found = self.table, legal / np.maximum(legal.sum(1, keepdims=True), 1)
        known = np.flatnonzero(rows >= 0)
        places, entries = information.spans(table["starts"], rows[known])
        found[known[places], table["actions"][entries]] = table["probabilities"][entries]
        return found


class _InOneGame(interfaces.Fighter):
    """Follows one seat of one game from information set to information set."""

    def __init__(self, fighter: StrategyFighter):
        self.name, self._fighter = fighter.name, fighter
        self.memory: tuple[Any, Any] = None, None

    def act(self, views: interfaces.Views) -> np.ndarray:
        probabilities, keys = self._fighter.probabilities_after(views, *self.memory)
        self.memory = keys, seeding.choose(probabilities, views.seeds)
        return self.memory[1]
