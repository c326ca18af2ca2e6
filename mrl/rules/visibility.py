"""Whether the seats of a game in Python know its state.

Rules that do not declare `hides` get a proof by induction, for each position that is searched. If
every seat knows a state, and every seat can tell apart all the states that may follow it, then
every seat knows the next state too. All moves and all throws of `rng.integers` are tried, so
nothing rests on a sample. Any other chance cannot be listed, and then nothing is proven.
"""

import functools
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mrl.rules import batch, dice, inspection

_MOST_OUTCOMES = 4096  # Of one state, over all moves and throws.
_MOST_REMEMBERED = 100_000  # Proven states.
_OTHER_CHANCE = "it draws numbers that no seat is known to see"

_contents = functools.partial(inspection.frozen, strict=True)


class _UnlistableError(BaseException):
    """The outcomes of a call cannot be listed. Rules that catch `Exception` let this one pass."""


class _ScriptedDice:
    """Stands in for `rng`, and gives its draws every combination of values in turn."""

    def __init__(self, real: dice.Dice) -> None:
        self._real = real
        self._draws: list[list[int]] = []  # Each draw's present value and its highest.
        self._used = 0

    def __getattr__(self, name: str) -> Any:
        raise _UnlistableError(f"it draws from rng.{name}, and no seat is known to see the result")

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        low, high = (0, low) if high is None else (low, high)
        if np.ndim(low) or np.ndim(high):
            raise _UnlistableError(_OTHER_CHANCE)
        values = np.empty(() if size is None else size, dtype)
        for place in np.ndindex(values.shape):
            if self._used == len(self._draws):
                self._draws.append([int(low), int(high) - (not endpoint)])
            if self._used > math.log2(_MOST_OUTCOMES):
                raise _UnlistableError("it draws too many numbers to try them all")
            values[place], self._used = self._draws[self._used][0], self._used + 1
        return values[()]

    def outcomes(self, call: Callable[[Any], Any]) -> Iterator[Any]:
        """Yields `call(rng)` for every sequence of draws that it can make."""
        while True:
            self._used, untouched = 0, self._real.memory.raw
            try:
                outcome = call(self)
            except Exception:
                call(self._real.rng)  # If this raises too, the fault is the rules' own.
                raise _UnlistableError(_OTHER_CHANCE) from None
            if self._real.memory.raw != untouched:  # The rules have kept an earlier `rng`.
                raise _UnlistableError(_OTHER_CHANCE)
            yield outcome
            while self._draws and self._draws[-1][0] >= self._draws[-1][1]:
                self._draws.pop()
            if not self._draws:
                return
            self._draws[-1][0] += 1


class Prover:
    """Proves of one game's positions that every seat knows their states."""

    def __init__(self, game: Any):
        self._game = game
        self._proven: set[Any] = set()  # States whose successors every seat can tell apart.
        self._move: Any = None  # The latest that was tried, for an error's message.

    def doubt(self, position: batch.Position) -> str | None:
        """Returns why a seat may not know a position's state, or `None` if all of them do."""
        if self._doubt_at_start:
            return self._doubt_at_start
        for count, state in enumerate(earlier := batch.unchained(position.unproven)):
            if (key := _contents(state)) in self._proven:
                continue
            back = len(earlier) - count
            with self._game.blamed(lambda back=back: [*position.moves()[:-back], self._move]):
                if cause := self._confusion(self._successors(state)):
                    return cause
            if len(self._proven) == _MOST_REMEMBERED:
                self._proven.clear()
            self._proven.add(key)
        position.unproven = None
        return None

    @functools.cached_property
    def doubt_in_random_games(self) -> str | None:
        """The first `doubt` in a few random games, so that a refusal comes before any work."""
        game, rng, moves = self._game, random.Random(0), 60
        for number in range(4):
            first, *lucks = dice.seeded([number] * (moves + 1), range(moves + 1))
            position = inspection.started(game, first)
            for luck in lucks[: game.max_moves]:
                if (move := inspection.any_move(game, position, rng)) is None:
                    break
                if cause := self.doubt(position):
                    return cause
                position = game.after(position, move, luck)
        return None

    @functools.cached_property
    def _doubt_at_start(self) -> str | None:
        with self._game.blamed([]):
            start, real = self._game.rules.start, self._game.dice
            cause = self._confusion(({}, state) for state in _ScriptedDice(real).outcomes(start))
            start(real.rng)  # Rules that keep their latest `rng` must not keep the stand-in.
        return cause

    def _successors(self, state: Any) -> Iterator[tuple[dict[int, int], Any]]:
        """Yields each state that may follow one, with the actions by seat that lead to it."""
        game, legal = self._game, inspection.legal_by_seat(self._game, state)
        for actions in itertools.product(*legal.values()):
            joint = dict(zip(map(int, legal), map(int, actions)))
            self._move = int(actions[0]) if game.takes_turns else joint
            step = functools.partial(game.rules.step, state, self._move)
            yield from ((joint, after) for after in _ScriptedDice(game.dice).outcomes(step))

    def _confusion(self, outcomes: Iterable[tuple[dict[int, int], Any]]) -> str | None:
        """Returns why some seat cannot tell which of the outcomes came about, if one cannot.

        A seat has its own action, its observation, and its legal actions to go by. States in which
        the game is over do not count, since nobody searches them.
        """
        game, rules, met = self._game, self._game.rules, dict[Any, Any]()
        try:
            for count, (joint, state) in enumerate(outcomes):
                if count == _MOST_OUTCOMES:
                    return "a move has too many outcomes to try them all"
                legal = inspection.legal_by_seat(game, state)
                for seat in range(game.num_seats if legal else 0):
                    seen = np.asarray(rules.observe(state, seat), np.float32).tobytes()
                    known = seat, joint.get(seat), seen, frozenset(legal.get(seat, ()))
                    other = met.setdefault(known, state)
                    if other is not state and _contents(other) != _contents(state):
                        return f"two different states give seat {seat} the same observation"
        except _UnlistableError as error:
            return str(error)
        return None


def seems_to_hide(game: Any, games: int = 48, moves: int = 4) -> bool:
    """Whether two openings look the same to a seat, and yet the same play and luck part them.

    It finds a shuffled deck or a secret choice, but not a deal too large for a hand to come twice.
    So it can refute `hides = False`, and never establishes it.
    """
    rng, met = random.Random(0), dict[Any, batch.Position]()
    for number in range(games):
        first, *lucks = dice.seeded([number] * (moves + 1), range(moves + 1))
        position, pasts = inspection.started(game, first), list[Any]([()] * game.num_seats)
        for luck in lucks[: game.max_moves]:
            if (move := inspection.any_move(game, position, rng)) is None:
                break
            for seat, legal in inspection.legal_by_seat(game, position.state).items():
                seen = game.observations(
                    [position.state], [seat], lambda _, at=position: at.moves()
                )
                pasts[seat] = (
                    *pasts[seat],
                    len(position.moves()),
                    seen.tobytes(),
                    inspection.frozen(legal),
                )
                other = met.setdefault((seat, pasts[seat]), position)
                differ = inspection.frozen(other.state) != inspection.frozen(position.state)
                if differ and _future(game, other) != _future(game, position):
                    return True
                pasts[seat] = (*pasts[seat], move if game.takes_turns else move[seat])
            position = game.after(position, move, luck)
    return False


def _future(game: Any, position: batch.Position, moves: int = 30) -> list[Any]:
    """Returns what each seat would gain, move by move, under one fixed play and luck."""
    rng, scores = random.Random(0), []
    for luck in dice.seeded([0] * moves, range(moves)):
        with game.blamed(position.moves):
            scores.append(np.array(game.rules.scores(position.state), float))
        if (move := inspection.any_move(game, position, rng)) is None:
            break
        position = game.after(position, move, luck)
    return np.diff(scores, axis=0).round(9).tolist()
