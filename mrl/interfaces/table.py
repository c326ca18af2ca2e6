"""A table is one many-seat game in progress, whichever engine runs it."""

import abc
from typing import Any

import numpy as np
import tree

from mrl.base import errors
from mrl.interfaces import fighter
from mrl.interfaces import observation as observation_lib


class Table(abc.ABC):
    """All that an adapter implements: both dm_env views are built on it."""

    seating: fighter.Seating
    num_seats: int
    #: Whether it is just `seating.game`, so that many of its games can be played at once.
    batches = False
    #: Whether its seats work together, so that the commands make them one team.
    is_cooperative = False
    #: Whether a seat that is not to act at the start may join later, rather than wait for its turn.
    has_latecomers = False
    #: Whether `episode` returns the game so far, without a wrapper to record it.
    records = False
    #: Whether its games are known to end, however they are played.
    always_ends = False
    #: Whether its engine can take the process down, so that learners keep it in other ones.
    may_crash = False

    @abc.abstractmethod
    def start(self, seed: int) -> None:
        """Starts a new game."""

    @abc.abstractmethod
    def acting(self) -> list[int]:
        """Returns the seats that are to act. There are none once the game is over."""

    @abc.abstractmethod
    def play(self, actions: Any) -> None:
        """Plays a joint action, [S]. An illegal one forfeits; idle seats' are ignored."""

    @abc.abstractmethod
    def observe(self, seat: int) -> observation_lib.OLT:
        """Returns what a seat sees."""

    @abc.abstractmethod
    def view(self, seat: int, seed: int) -> fighter.Views:
        """Returns what a seat sees, for a fighter."""

    @abc.abstractmethod
    def scores(self) -> np.ndarray:
        """Returns each seat's reward so far, [S]."""

    @abc.abstractmethod
    def forfeits(self) -> np.ndarray:
        """Returns which seats have forfeited, bool [S]."""

    @abc.abstractmethod
    def render(self) -> str:
        """Returns the position as text."""

    @abc.abstractmethod
    def snapshot(self) -> Any:
        """Returns a token for the position, which a copy of the table can restore too."""

    @abc.abstractmethod
    def restore(self, token: Any) -> None:
        """Returns to a token's position, as often as asked."""

    def views(self, states: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> fighter.Views:
        """Returns views of other games under the same rules, if it `batches`."""
        raise NotImplementedError

    def has_left(self, seat: int) -> bool:
        """Whether a seat is out of a game that may still go on."""
        return False

    def goals(self) -> np.ndarray | None:
        """Returns each seat's goals, [S], in a game that has them."""
        return None

    def episode(self) -> Any:
        """Returns the game so far, if the table records it."""
        raise errors.UsageError("there is no record; make the environment with record=True")

    def close(self) -> None:  # noqa: B027
        """Frees its engine. It may be started again."""

    def was_cut_short(self) -> bool:
        """Whether the game is over only because of a time limit that is no part of its rules."""
        return False

    def discounts(self) -> np.ndarray:
        """Returns float32 [S]: 0 for a seat that is out for good, and 1 for one cut short."""
        if acting := self.acting():
            return np.isin(np.arange(self.num_seats), acting).astype(np.float32)
        return np.full(self.num_seats, self.was_cut_short(), np.float32)

    def last_mask(self, seat: int) -> np.ndarray | None:
        """Returns what a seat that was cut short could have done next, if that is known."""
        return None

    def look(self) -> observation_lib.OLT:
        """Returns what all seats see, stacked on a leading axis."""
        seen = [self.observe(seat) for seat in range(self.num_seats)]
        return tree.map_structure(lambda *parts: np.stack(parts), *seen)

    def play_and_look(self, actions: Any) -> tuple[np.ndarray, observation_lib.OLT, bool]:
        """Plays, and returns the rewards [S], what all seats see, and whether the game is over."""
        before = self.scores()
        self.play(actions)
        return self.scores() - before, self.look(), not self.acting()

    def standings(self) -> np.ndarray:
        """Returns numbers [S] by which the seats are ranked."""
        return standings(self.scores(), self.forfeits())

    def outcomes(self) -> np.ndarray:
        """Returns [S]: 1 for a sole first place, 0 for a shared one, and -1 for any other."""
        return outcomes(self.standings())


def standings(scores: np.ndarray, forfeits: np.ndarray) -> np.ndarray:
    """Returns the scores, with a forfeit below every one of them."""
    return np.where(forfeits, -np.inf, scores)


def outcomes(standings: np.ndarray) -> np.ndarray:
    """Returns [..., S]: 1 for a sole first place, 0 for a shared one, and -1 for any other."""
    first = (standings == standings.max(-1, keepdims=True)) & (standings > -np.inf)
    return np.where(first, first.sum(-1, keepdims=True) == 1, -1)
