"""The interface of a multi-player game in progress, whichever engine runs the game."""

import abc
from typing import Any

import numpy as np
import tree

from mrl.base import errors
from mrl.interfaces import observation as observation_lib
from mrl.interfaces import seating as seating_lib
from mrl.interfaces import views as views_lib


class Table(abc.ABC):
    """One game in progress between S seats (player indices).

    This is the only class that an adapter for a multi-player library implements. mrl builds both of
    its `dm_env` environments, for one seat and for all seats, on top of a table.

    Attributes:
        seating: The description of the game, for fighters.
        num_seats: The number of players, S.
        batches: Whether the table only runs `seating.game`, so that many games can be played as one
            batch of states.
        is_cooperative: Whether the seats work together, so that the commands treat them as one
            team.
        has_latecomers: Whether a seat that does not act at the start may join later, as opposed to
            waiting for its turn.
        records: Whether `episode` returns the game so far without a recording wrapper.
        has_large_records: Whether a recorded game may take megabytes, so that the arena keeps few.
        always_ends: Whether every game is known to end, however it is played.
        may_crash: Whether the engine can crash its process, so that learners run it in worker
            processes.
    """

    seating: seating_lib.Seating
    num_seats: int
    batches = False
    is_cooperative = False
    has_latecomers = False
    records = False
    has_large_records = False
    always_ends = False
    may_crash = False

    @abc.abstractmethod
    def start(self, seed: int) -> None:
        """Starts a new game.

        Args:
            seed: The seed for all of the game's randomness.
        """

    @abc.abstractmethod
    def acting(self) -> list[int]:
        """Returns the seats that are to act, or an empty list if the game is over."""

    @abc.abstractmethod
    def play(self, actions: Any) -> None:
        """Plays one joint action.

        Args:
            actions: One action for each seat, shape [S, ...]. An illegal action forfeits. The
                actions of seats that are not to act are ignored.
        """

    @abc.abstractmethod
    def observe(self, seat: int) -> observation_lib.OLT:
        """Returns one seat's observation, with its legal actions.

        Args:
            seat: The observing seat.
        """

    @abc.abstractmethod
    def view(self, seat: int, seed: int) -> views_lib.Views:
        """Returns what one seat sees, as a batch of one game for a fighter.

        Args:
            seat: The fighter's seat.
            seed: The seed for the fighter's move.
        """

    @abc.abstractmethod
    def scores(self) -> np.ndarray:
        """Returns each seat's cumulative reward, shape [S]."""

    @abc.abstractmethod
    def forfeits(self) -> np.ndarray:
        """Returns which seats have forfeited, bool [S]."""

    @abc.abstractmethod
    def render(self) -> str:
        """Returns the position as text."""

    @abc.abstractmethod
    def snapshot(self) -> Any:
        """Returns a token for the current position, which a copy of the table can also restore."""

    @abc.abstractmethod
    def restore(self, token: Any) -> None:
        """Restores an earlier position.

        Args:
            token: A result of `snapshot`. It stays valid and can be restored again.
        """

    def views(self, states: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> views_lib.Views:
        """Returns views of other games with the same rules. Only a table that `batches` has them.

        Args:
            states: States of `seating.game`, shape [B].
            seats: The fighter's seat in each game, shape [B].
            seeds: The seed for the fighter's move in each game, uint64 [B].
        """
        raise NotImplementedError

    def score(self, seat: int) -> float:
        """Returns one seat's cumulative reward.

        Args:
            seat: The seat to ask about.
        """
        return float(self.scores()[seat])

    def has_left(self, seat: int) -> bool:
        """Returns whether a seat is out of a game that may still go on.

        Args:
            seat: The seat to ask about.
        """
        return False

    def statuses(self) -> list[str]:
        """Returns each seat's status: `ACTIVE`, `INACTIVE`, `DONE`, or `INVALID` (a forfeit)."""
        acting = self.acting()
        statuses = ["INACTIVE" if acting else "DONE"] * self.num_seats
        for seat, forfeited in enumerate(self.forfeits()):
            if forfeited:
                statuses[seat] = "INVALID"
            elif seat in acting:
                statuses[seat] = "ACTIVE"
            elif self.has_left(seat):
                statuses[seat] = "DONE"
        return statuses

    def goals(self) -> np.ndarray | None:
        """Returns each seat's number of goals, shape [S], or `None` in a game without goals."""
        return None

    def episode(self) -> Any:
        """Returns the record of the game so far.

        Raises:
            UsageError: If the table does not record its games.
        """
        raise errors.UsageError("there is no record; make the environment with record=True")

    def close(self) -> None:  # noqa: B027
        """Frees the engine's resources. The table may be started again afterwards."""

    def was_cut_short(self) -> bool:
        """Returns whether the game was truncated by a time limit that is not part of its rules."""
        return False

    def discounts(self) -> np.ndarray:
        """Returns each seat's discount, float32 [S].

        By default it is 1 for a seat that is to act, 1 for all seats of a game that was truncated,
        and 0 otherwise. A discount of 0 means that the seat is out for good.
        """
        if acting := self.acting():
            return np.isin(np.arange(self.num_seats), acting).astype(np.float32)
        return np.full(self.num_seats, self.was_cut_short(), np.float32)

    def last_mask(self, seat: int) -> np.ndarray | None:
        """Returns the legal actions that a seat had when it was truncated, or `None` if unknown.

        Args:
            seat: The seat to ask about.
        """
        return None

    def look(self) -> observation_lib.OLT:
        """Returns the observations of all seats, stacked on a leading axis of size S."""
        seen = [self.observe(seat) for seat in range(self.num_seats)]
        return tree.map_structure(lambda *parts: np.stack(parts), *seen)

    def play_and_look(self, actions: Any) -> tuple[np.ndarray, observation_lib.OLT, bool]:
        """Plays one joint action and observes the result.

        Args:
            actions: One action for each seat, as for `play`.

        Returns:
            The rewards [S], the observations of all seats as from `look`, and whether the game is
            over.
        """
        before = self.scores()
        self.play(actions)
        return self.scores() - before, self.look(), not self.acting()

    def standings(self) -> np.ndarray:
        """Returns the numbers [S] that rank the seats: their scores, or -inf after a forfeit."""
        return standings(self.scores(), self.forfeits())

    def outcomes(self) -> np.ndarray:
        """Returns each seat's outcome [S]: 1 for sole first place, 0 for shared first, else -1."""
        return outcomes(self.standings())


def standings(scores: np.ndarray, forfeits: np.ndarray) -> np.ndarray:
    """Returns the scores, with -inf for each seat that has forfeited."""
    return np.where(forfeits, -np.inf, scores)


def outcomes(standings: np.ndarray) -> np.ndarray:
    """Converts standings [..., S] to 1 for sole first place, 0 for shared first, and else -1."""
    first = (standings == standings.max(-1, keepdims=True)) & (standings > -np.inf)
    return np.where(first, first.sum(-1, keepdims=True) == 1, -1)
