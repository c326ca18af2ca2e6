"""Tests of whether every seat of a Python game knows the full state.

For rules that do not declare `hides`, each searched position is proven by induction. If every seat
knows a state, and every seat can tell apart all the states that may follow it, then every seat
knows the next state too. The proof enumerates all moves and all outcomes of chance, so it does not
rely on sampling. Where the outcomes cannot be enumerated, nothing is proven.
"""

import functools
import itertools
import random
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from mrl.rules import batch, dice, inspection, outcomes

if TYPE_CHECKING:
    from mrl.rules.game import RulesGame

_MAX_OUTCOMES = 4096  # The limit on successors of one state, over all moves and random draws.
_MAX_PROVEN_STATES = 100_000

_contents = functools.partial(inspection.hashable, strict=True)


class Prover:
    """Proves, for positions of one game, that every seat knows the state."""

    def __init__(self, game: "RulesGame"):
        self._game = game
        self._proven: set[Any] = set()  # States whose successors every seat can tell apart.
        self._move: Any = None  # The latest move that was tried, for error messages.

    def why_unproven(self, position: batch.Position) -> str | None:
        """Returns why a seat may not know a position's state, or `None` if every seat knows it."""
        if self._why_start_unproven:
            return self._why_start_unproven
        for count, state in enumerate(earlier := batch.chain_to_list(position.unproven)):
            if (key := _contents(state)) in self._proven:
                continue
            moves = functools.partial(self._moves_tried, position, len(earlier) - count)
            with self._game.reporting_errors(moves):
                if cause := self._ambiguity(self._successors(state)):
                    return cause
            if len(self._proven) == _MAX_PROVEN_STATES:
                self._proven.clear()
            self._proven.add(key)
        position.unproven = None
        return None

    @functools.cached_property
    def why_unproven_in_random_games(self) -> str | None:
        """The first failure of the proof in a few random games, so that a refusal comes early."""
        rng = random.Random(0)
        for number in range(4):
            for position, _ in _random_opening(self._game, number, 60, rng):
                if cause := self.why_unproven(position):
                    return cause
        return None

    @functools.cached_property
    def _why_start_unproven(self) -> str | None:
        with self._game.reporting_errors([]):
            start, real = self._game.rules.start, self._game.dice
            cause = self._ambiguity(self._results({}, start))
            start(real.rng)  # Rules that keep their latest `rng` must not keep the stand-in.
        return cause

    def _moves_tried(self, position: batch.Position, back: int) -> list[Any]:
        """Returns a position's moves without the last `back`, and then the move being tried."""
        return [*position.moves()[:-back], self._move]

    def _successors(self, state: Any) -> Iterator[tuple[dict[int, int], Any]]:
        """Yields each possible pair of a joint action (a dict by seat) and a next state."""
        game, legal = self._game, inspection.legal_by_seat(self._game, state)
        for actions in itertools.product(*legal.values()):
            joint = dict(zip(map(int, legal), map(int, actions)))
            self._move = int(actions[0]) if game.takes_turns else joint
            step = functools.partial(game.rules.step, state, self._move)
            yield from self._results(joint, step)

    def _results(self, joint: dict[int, int], call: Any) -> Iterator[tuple[dict[int, int], Any]]:
        for _, state in outcomes.of(call, self._game.dice, _MAX_OUTCOMES):
            yield joint, state

    def _ambiguity(self, results: Iterable[tuple[dict[int, int], Any]]) -> str | None:
        """Returns why some seat cannot tell the outcomes apart, or `None` if every seat can.

        A seat knows its own action, its observation and its legal actions. Terminal states are
        ignored, since they are never searched.
        """
        game, states_seen = self._game, dict[Any, Any]()
        try:
            for count, (joint, state) in enumerate(results):
                if count == _MAX_OUTCOMES:
                    return "a move has too many outcomes to try them all"
                legal = inspection.legal_by_seat(game, state)
                for seat in range(game.num_seats if legal else 0):
                    seen = game.observation(state, seat).astype(np.float32).tobytes()
                    known = seat, joint.get(seat), seen, frozenset(legal.get(seat, ()))
                    other = states_seen.setdefault(known, state)
                    if other is not state and _contents(other) != _contents(state):
                        return f"two different states give seat {seat} the same observation"
        except outcomes.UnlistedError as error:
            return str(error)
        return None


def _random_opening(
    game: "RulesGame", seed: int, moves: int, rng: random.Random
) -> Iterator[tuple[batch.Position, Any]]:
    """Yields up to `moves` positions of a random game, each with the move that is played there."""
    first, *rng_states = dice.seeded([seed] * (moves + 1), range(moves + 1))
    position = game.initial_position(first)
    for rng_state in rng_states[: game.max_moves]:
        if (move := inspection.random_move(game, position, rng)) is None:
            break
        yield position, move
        position = game.after(position, move, rng_state)


def seems_to_hide(game: "RulesGame", games: int = 48, moves: int = 4) -> bool:
    """Returns whether random openings reveal hidden information.

    The test looks for two openings that are identical to one seat, yet give different rewards under
    the same later moves and random draws. It detects a shuffled deck or a secret choice, but not a
    deal so large that no hand occurs twice. It can therefore refute `hides = False`, but never
    confirm it.

    Args:
        game: The game to test.
        games: The number of random openings.
        moves: The length of each opening.
    """
    rng, states_seen = random.Random(0), dict[Any, batch.Position]()
    for number in range(games):
        histories = list[Any]([()] * game.num_seats)
        for position, move in _random_opening(game, number, moves, rng):
            played = position.moves()
            for seat, legal in inspection.legal_by_seat(game, position.state).items():
                seen = game.observations([position.state], [seat], [played].__getitem__)
                histories[seat] += len(played), seen.tobytes(), inspection.hashable(legal)
                other = states_seen.setdefault((seat, histories[seat]), position)
                differ = inspection.hashable(other.state) != inspection.hashable(position.state)
                if differ and _future_rewards(game, other) != _future_rewards(game, position):
                    return True
                histories[seat] += (move if game.takes_turns else move[seat],)
    return False


def _future_rewards(game: "RulesGame", position: batch.Position, moves: int = 30) -> list[Any]:
    """Returns every seat's reward at each move of a playout with fixed seeds."""
    rng, scores = random.Random(0), []
    for rng_state in dice.seeded([0] * moves, range(moves)):
        with game.reporting_errors(position.moves):
            scores.append(np.array(game.rules.scores(position.state), float))
        if (move := inspection.random_move(game, position, rng)) is None:
            break
        position = game.after(position, move, rng_state)
    return np.diff(scores, axis=0).round(9).tolist()
