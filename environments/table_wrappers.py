"""Wrappers that change a table's rewards or record its game."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import copying, errors
from mrl.environments.episodes import episode as episode_lib
from mrl.environments.episodes import transcript
from mrl.rules import game as rules_game

#: `reward(state_before, state_after, seat)` returns a seat's reward for one move of a native game.
RewardFunction = Callable[[Any, Any, int], float]


def _forwarded(name: str) -> Any:
    """Returns a property that gives the wrapped table's method or attribute of that name."""
    return property(operator.attrgetter(f"table.{name}"))


class TableWrapper(interfaces.Table):
    """Forwards every call to the table that it wraps.

    A subclass keeps its state in `wrapper_state`. Snapshots share that value, so a subclass must
    replace it and never mutate it.
    """

    is_cooperative = _forwarded("is_cooperative")
    states = _forwarded("states")
    start = _forwarded("start")
    acting = _forwarded("acting")
    play = _forwarded("play")
    observe = _forwarded("observe")
    look = _forwarded("look")
    view = _forwarded("view")
    scores = _forwarded("scores")
    forfeits = _forwarded("forfeits")
    standings = _forwarded("standings")
    has_left = _forwarded("has_left")
    goals = _forwarded("goals")
    close = _forwarded("close")
    was_cut_short = _forwarded("was_cut_short")
    discounts = _forwarded("discounts")
    last_mask = _forwarded("last_mask")
    render = _forwarded("render")
    episode = _forwarded("episode")

    def __init__(self, table: interfaces.Table):
        self.table = table
        self.seating, self.num_seats = table.seating, table.num_seats
        self.has_latecomers, self.always_ends = table.has_latecomers, table.always_ends
        self.may_crash = table.may_crash
        self.wrapper_state: Any = None

    def snapshot(self) -> Any:
        return self.table.snapshot(), self.wrapper_state

    def restore(self, token: Any) -> None:
        self.table.restore(token[0])
        self.wrapper_state = token[1]

    def _require_game(self, purpose: str) -> interfaces.Game:
        """Returns the native rules, or raises a `UsageError` saying that `purpose` needs them."""
        if self.seating.game is None or not hasattr(self.table, "states"):
            raise errors.UsageError(
                f"{purpose} needs one of Kaggle's games or rules, not {self.seating.name}"
            )
        return self.seating.game


class Ranked(TableWrapper):
    """Replaces the rewards with one final reward for each seat's rank.

    With S seats, the reward is (seats ranked below - seats ranked above) / (S - 1).
    """

    def scores(self) -> np.ndarray:
        if self.acting():
            return np.zeros(self.num_seats)
        standings = self.standings()
        beats = standings[:, None] > standings
        return (beats.sum(1) - beats.sum(0)) / max(self.num_seats - 1, 1)


class Rewarded(TableWrapper):
    """Replaces the rewards with those of a user's function. The game still decides who wins."""

    def __init__(self, table: interfaces.Table, function: RewardFunction):
        super().__init__(table)
        self.game = self._require_game("a reward function")
        self._function = function

    def start(self, seed: int) -> None:
        self.table.start(seed)
        self.wrapper_state = np.zeros(self.num_seats)

    def play(self, actions: Any) -> None:
        before = self._current_state()
        self.table.play(actions)
        after = self._current_state()
        rewards = [float(self._function(before, after, seat)) for seat in range(self.num_seats)]
        self.wrapper_state = self.wrapper_state + rewards

    def scores(self) -> np.ndarray:
        return self.wrapper_state

    def _current_state(self) -> Any:
        """Returns a copy of a compiled game's state, or the state object of a game in Python."""
        state = self.game.copy(self.states)[0]
        return state["position"].state if isinstance(self.game, rules_game.RulesGame) else state


class Recorded(TableWrapper):
    """Records the current game, so that `episode` can return it.

    The record is a linked list of (previous link, joint action, resulting state). The first link
    holds the seed in place of an action.
    """

    def __init__(self, table: interfaces.Table):
        super().__init__(table)
        self.game = self._require_game("recording")

    def __deepcopy__(self, memo: dict[int, Any]) -> "Recorded":
        clone = Recorded(copying.clone(self.table))
        clone.wrapper_state = self.wrapper_state  # Deep-copying a long list overflows the stack.
        return clone

    def start(self, seed: int) -> None:
        self.table.start(seed)
        self.wrapper_state = None, seed, self.game.copy(self.states)

    def play(self, actions: Any) -> None:
        self.table.play(actions)
        self.wrapper_state = self.wrapper_state, np.array(actions), self.game.copy(self.states)

    def episode(self) -> episode_lib.Episode | transcript.Transcript:
        """Returns the game so far: an `Episode` in Kaggle's format, or else a `Transcript`."""
        if self.wrapper_state is None:
            raise errors.UsageError("there is no episode before the first reset")
        moves, link = [], self.wrapper_state
        while link is not None:
            link, actions, state = link
            moves.append((actions, state[0]))
        (seed, start), *later = moves[::-1]
        if self.seating.kaggle and not self.seating.bot_refusal:
            return episode_lib.Episode.of(self.game, [(None, start), *later])
        return transcript.Transcript.of(self.game, seed, [(None, start), *later])
