"""Tables that add something to another: other rewards, or a record of the game."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import copying, errors, protocols
from mrl.environments.episodes import episode as episode_lib
from mrl.environments.episodes import transcript
from mrl.environments.games import kaggle_game
from mrl.rules import game as rules_game

#: Takes the native state before a move, the one after it, and a seat; returns that seat's reward.
RewardFunction = Callable[[Any, Any, int], float]


class TableWrapper(interfaces.Table):
    """Forwards everything. Its own state is `memo`, which is replaced and never changed."""

    def __init__(self, table: Any):
        self.table = table
        self.seating, self.num_seats = table.seating, table.num_seats
        self.has_latecomers, self.always_ends = table.has_latecomers, table.always_ends
        self.may_crash = table.may_crash
        self.memo: Any = None

    @property
    def is_cooperative(self) -> bool | None:  # type: ignore[override]
        return self.table.is_cooperative

    @property
    def states(self) -> np.ndarray:
        return self.table.states

    def start(self, seed: int) -> None:
        self.table.start(seed)

    def acting(self) -> list[int]:
        return self.table.acting()

    def play(self, actions: Any) -> None:
        self.table.play(actions)

    def observe(self, seat: int) -> interfaces.OLT:
        return self.table.observe(seat)

    def look(self) -> interfaces.OLT:
        return self.table.look()

    def view(self, seat: int, seed: int) -> interfaces.Views:
        return self.table.view(seat, seed)

    def scores(self) -> np.ndarray:
        return self.table.scores()

    def forfeits(self) -> np.ndarray:
        return self.table.forfeits()

    def standings(self) -> np.ndarray:
        return self.table.standings()

    def has_left(self, seat: int) -> bool:
        return self.table.has_left(seat)

    def goals(self) -> np.ndarray | None:
        return self.table.goals()

    def close(self) -> None:
        self.table.close()

    def was_cut_short(self) -> bool:
        return self.table.was_cut_short()

    def discounts(self) -> np.ndarray:
        return self.table.discounts()

    def last_mask(self, seat: int) -> np.ndarray | None:
        return self.table.last_mask(seat)

    def render(self) -> str:
        return self.table.render()

    def snapshot(self) -> Any:
        return self.table.snapshot(), self.memo

    def restore(self, token: Any) -> None:
        self.table.restore(token[0])
        self.memo = token[1]

    def episode(self) -> Any:
        return self.table.episode()

    def _game(self, purpose: str) -> interfaces.Game:
        if self.seating.game is None or not protocols.offers(self.table, protocols.HasStates):
            raise errors.UsageError(
                f"{purpose} needs one of Kaggle's games or rules, not {self.seating.name}"
            )
        return self.seating.game


class Ranked(TableWrapper):
    """Pays only at the end: the share of the other seats that were beaten, less that which won."""

    def scores(self) -> np.ndarray:
        if self.acting():
            return np.zeros(self.num_seats)
        standings = self.standings()
        beats = standings[:, None] > standings
        return (beats.sum(1) - beats.sum(0)) / max(self.num_seats - 1, 1)


class Rewarded(TableWrapper):
    """Pays what a function says. Who wins is still up to the game."""

    def __init__(self, table: Any, function: RewardFunction):
        super().__init__(table)
        self.game = self._game("a reward function")
        self._function = function

    def start(self, seed: int) -> None:
        self.table.start(seed)
        self.memo = np.zeros(self.num_seats)

    def play(self, actions: Any) -> None:
        before = self._state()
        self.table.play(actions)
        after = self._state()
        rewards = [float(self._function(before, after, seat)) for seat in range(self.num_seats)]
        self.memo = self.memo + rewards

    def scores(self) -> np.ndarray:
        return self.memo

    def _state(self) -> Any:
        """Returns a copy of a compiled game's record, or the state itself of one in Python."""
        state = self.game.copy(self.states)[0]
        return state["position"].state if isinstance(self.game, rules_game.RulesGame) else state


class Recorded(TableWrapper):
    """Keeps the current game, as a chain of (earlier moves, actions, state after them).

    The first link has the seed in place of actions.
    """

    def __init__(self, table: Any):
        super().__init__(table)
        self.game = self._game("recording")

    def __deepcopy__(self, memo: dict[int, Any]) -> "Recorded":
        twin = Recorded(copying.clone(self.table))
        twin.memo = self.memo  # Copying a long chain would overflow the stack.
        return twin

    def start(self, seed: int) -> None:
        self.table.start(seed)
        self.memo = None, seed, self.game.copy(self.states)

    def play(self, actions: Any) -> None:
        self.table.play(actions)
        self.memo = self.memo, np.array(actions), self.game.copy(self.states)

    def episode(self) -> episode_lib.Episode | transcript.Transcript:
        """Returns the game so far: in Kaggle's format, if it is one of Kaggle's."""
        if self.memo is None:
            raise errors.UsageError("there is no episode before the first reset")
        moves, link = [], self.memo
        while link is not None:
            link, actions, state = link
            moves.append((actions, state[0]))
        (seed, start), *later = moves[::-1]
        if isinstance(self.game, kaggle_game.KaggleGame):
            return episode_lib.Episode.of(self.game, [(None, start), *later])
        return transcript.Transcript.of(self.game, seed, [(None, start), *later])
