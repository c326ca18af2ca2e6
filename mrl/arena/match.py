"""One game between fighters, played move by move, in which moves can be taken back."""

import contextlib
import time
import traceback
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mrl import interfaces
from mrl.base import errors, seeding
from mrl.interfaces import moves, notation
from mrl.process import interrupts

#: A game's positions in order. Each is a table at that position, and the action that each seat then
#: played. The table moves on with the iterator.
Positions = Generator[tuple[interfaces.Table, Mapping[int, Any]], None, None]


class TakeBack(BaseException):
    """Raised by a person's fighter to return the game to its seat's previous turn."""


class Turn(NamedTuple):
    """One step that has been played.

    Attributes:
        joint: The joint action, [S, ...].
        actions: The action of each seat that acted.
        names: The names of those actions, if the match records names.
        rewards: What the step paid each seat, [S].
    """

    joint: np.ndarray
    actions: dict[int, Any]
    names: dict[int, str]
    rewards: np.ndarray


def random_moves(views: interfaces.Views, seeds: Any, key: Any) -> np.ndarray:
    """Returns a random legal move for each view, determined by its game's seed and by `key`."""
    totals = views.legal.cumsum(1).astype(np.uint64)
    drawn = seeding.derive_each(seeds, np.array(key, ndmin=1)) % np.maximum(totals[:, -1], 1)
    return (totals > drawn[:, None]).argmax(1)


class Match:
    """A game in progress, with a fighter in each seat. It starts when it is entered as a context.

    Args:
        table: The table, which must give the same game for the same seed and moves.
        fighters: The fighter of each seat.
        seed: The seed of the game's chance.
        key: The seed of the fighters' choices.
        forced: The seats whose fighters refused the game, so that any error of theirs forfeits.
        opening_moves: The number of first steps at which random moves replace the fighters' own.
        records_names: Whether each `Turn` gets the names of its actions.

    Attributes:
        turns: The steps so far.
        players: What each seat's fighter returned from `enter`.
        faults: The first fault of each seat that has had one.
        forfeited_at: The step at which each such seat, or one that moved illegally, forfeited.
        durations: The seconds that each move of each seat's fighter took.
    """

    def __init__(
        self,
        table: interfaces.Table,
        fighters: Sequence[interfaces.Fighter],
        seed: int,
        key: int,
        *,
        forced: Collection[int] = (),
        opening_moves: int = 0,
        records_names: bool = False,
    ):
        self.table, self.fighters, self.seed, self._key = table, fighters, seed, key
        self._forced, self._opening_moves = forced, opening_moves
        self._records_names, self._moves = records_names, moves.of(table.seating)
        self.turns: list[Turn] = []
        self.players: list[interfaces.Fighter] = []
        self.faults: dict[int, interfaces.Fault] = {}
        self.forfeited_at: dict[int, int] = {}
        self.durations: list[list[float]] = [[] for _ in fighters]

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.callback(self.__exit__)
            for fighter in self.fighters:
                self.players.append(fighter.enter())
            self.table.start(self.seed)
            stack.pop_all()
        return self

    def __exit__(self, *_: Any) -> None:
        with contextlib.ExitStack() as stack:
            for player in self.players:
                stack.callback(player.leave)

    def views(self, seat: int, step: int | None = None) -> interfaces.Views:
        """Returns what a seat sees, with the seed of its move at a step; by default this one."""
        place = (len(self.turns) if step is None else step) * self.table.num_seats + seat
        return self.table.view(seat, seeding.derive(self._key, place))

    def ask(self, seat: int) -> Any:
        """Returns the move of a seat's fighter. If the fighter fails, the move forfeits."""
        views, step, started = self.views(seat), len(self.turns), time.perf_counter()
        move, fault = self._act(seat, views)
        self.durations[seat].append(time.perf_counter() - started)
        if fault:
            self.faults.setdefault(seat, fault)
            return self._moves.forfeit(fault.status)
        if step < self._opening_moves:
            place = step * self.table.num_seats + seat
            return random_moves(views, np.uint64(self.seed), place).item()
        return move

    def play(self, actions: Mapping[int, Any]) -> None:
        """Plays a step, given the move of every seat that is to act."""
        table, joint = self.table, self._moves.idle(self.table.num_seats)
        for seat, move in actions.items():
            joint[seat] = move
        joint, names = self._moves.packed(joint), {}
        for seat, move in actions.items() if self._records_names else ():
            has_failed = seat in self.faults and seat not in self.forfeited_at
            name = notation.of(self.views(seat)).name
            names[seat] = self.faults[seat].status if has_failed else name(move)
        before = table.scores()
        table.play(joint)
        for seat in {*self.faults, *table.forfeits().nonzero()[0].tolist()}:
            self.forfeited_at.setdefault(seat, len(self.turns))
        played = {seat: joint[seat] for seat in actions}
        self.turns.append(Turn(joint, played, names, np.subtract(table.scores(), before)))

    def finish(self) -> None:
        """Shows the fighters how the game ended."""
        for seat, player in enumerate(self.players):
            if seat not in self.faults:
                player.end(self.table.view(seat, self._key))

    def play_out(self, watch: Callable[["Match"], Any] | None = None) -> None:
        """Plays to the end. `watch` is called at the start, after each step and each take-back."""
        while True:
            if watch:
                watch(self)
            if not (acting := self.table.acting()):
                return self.finish()
            interrupts.check()
            actions = {}
            try:
                for seat in acting:
                    actions[seat] = self.ask(seat)
            except TakeBack:
                self.rewind(self.previous_turn([seat]) or 0)
            else:
                self.play(actions)

    def previous_turn(self, seats: Collection[int]) -> int | None:
        """Returns the latest step played at which one of some seats acted, or `None`."""
        steps = reversed(range(len(self.turns)))
        return next((x for x in steps if not self.turns[x].actions.keys().isdisjoint(seats)), None)

    def rewind(self, step: int) -> None:
        """Returns to an earlier step. Fighters with a memory are shown the game up to it again."""
        del self.turns[step:]
        self.forfeited_at = {seat: at for seat, at in self.forfeited_at.items() if at < step}
        self.faults = {seat: x for seat, x in self.faults.items() if seat in self.forfeited_at}
        seats = [n for n, x in enumerate(self.fighters) if not (x.stateless or x.needs_terminal)]
        for seat in seats:
            self.players[seat].leave()
            self.players[seat] = self.fighters[seat].enter()
        for number, (_, actions) in enumerate(self.positions()):
            for seat in actions.keys() & seats:
                self._act(seat, self.views(seat, number))

    def positions(self, table: interfaces.Table | None = None) -> Positions:
        """Plays the game again, and yields each position up to the present one.

        Args:
            table: Where to play it. By default it is this match's own table, which is back at the
                present position once the iterator has ended or been closed.
        """
        table, joints = table or self.table, iter([turn.joint for turn in self.turns])
        table.start(self.seed)
        try:
            for turn in self.turns:
                yield table, turn.actions
                table.play(next(joints))
        finally:
            for joint in joints if table is self.table else ():
                table.play(joint)
        yield table, {}

    def statuses(self) -> list[str]:
        """Returns the table's `statuses`, with `ERROR` or `TIMEOUT` where a fault forfeited."""
        return [
            self.faults[seat].status if status == "INVALID" and seat in self.faults else status
            for seat, status in enumerate(self.table.statuses())
        ]

    def ending(self) -> str:
        """Returns a sentence on the result of the finished game."""
        table = self.table
        if table.num_seats == 1:
            return f"The game is over, with a score of {table.score(0):g}."
        winners = np.flatnonzero(table.outcomes() > 0).tolist()
        sentences = [f"Seat {seat} forfeits." for seat in np.flatnonzero(table.forfeits())]
        sentences += [f"Seat {seat} ({self.fighters[seat].name}) wins." for seat in winners]
        return " ".join(sentences + ["Nobody wins."] * (not winners))

    def _act(self, seat: int, views: interfaces.Views) -> tuple[Any, interfaces.Fault | None]:
        """Asks a seat's player to move, and returns the move and any fault that forfeits."""
        player = self.players[seat]
        try:
            return self._moves.read(player.act(views)[0]), player.fault
        except (Exception, SystemExit) as error:
            if interrupts.was_received():
                raise KeyboardInterrupt from None  # A library turned Ctrl-C into another error.
            is_trusted = (player.stateless or player.needs_terminal) and seat not in self._forced
            if is_trusted and isinstance(error, errors.Error):
                raise  # This is the user's mistake, and must not count as a forfeit.
            return self._moves.read(None), interfaces.Fault("ERROR", traceback.format_exc())
