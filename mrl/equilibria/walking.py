"""Walks through a game one history at a time, whether its rules are in Python or compiled.

A *move* is a dict with the action of each seat that is to act.
"""

import abc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.base import errors
from mrl.rules import batch, dice, inspection, outcomes
from mrl.rules import game as rules_game

Move = dict[int, int]
#: The most sequences of random draws that one deal or one move may have.
MAX_OUTCOMES = 500_000


class History(NamedTuple):
    """A point in a game.

    Attributes:
        position: A `Position` of Python rules, or the states [1] of a compiled game.
        step: The number of moves that led to it.
        legal: For each seat that is to act, its legal actions in ascending order.
        scores: Each seat's cumulative reward.
    """

    position: Any
    step: int
    legal: dict[int, tuple[int, ...]]
    scores: Any


class Walker(abc.ABC):
    """Gives the histories that follow a history. `None` stands for the time before the start."""

    def __init__(self, game: interfaces.Game):
        self.game = game

    @abc.abstractmethod
    def seed(self, seed: int) -> None:
        """Seeds the chance of the following calls to `sample`."""

    @abc.abstractmethod
    def sample(self, history: History | None, move: Move) -> History:
        """Returns a history that follows a move, with random chance."""

    @abc.abstractmethod
    def outcomes(
        self, history: History | None, move: Move, check: Callable[[], None]
    ) -> list[tuple[float, Any]]:
        """Returns the probability of each position that can follow a move, with that position.

        `check` is called now and then, and may raise to stop the work.

        Raises:
            outcomes.UnlistedError: If the move's chance cannot be enumerated.
        """

    @abc.abstractmethod
    def history(self, position: Any, step: int) -> History:
        """Returns the history at a position from `outcomes`, after that many moves."""

    @abc.abstractmethod
    def observe(self, history: History, seat: int) -> Any:
        """Returns a seat's observation."""

    @abc.abstractmethod
    def states(self, histories: Sequence[History]) -> np.ndarray:
        """Returns B histories as the game's states, [B]."""

    def observation_bytes(self, history: History, seat: int) -> bytes:
        """Returns a seat's observation as float32 bytes, which are equal if its numbers are."""
        return (np.asarray(self.observe(history, seat), np.float32) + 0).tobytes()  # -0 + 0 is 0.


class _PythonWalker(Walker):
    game: rules_game.RulesGame

    def __init__(self, game: rules_game.RulesGame):
        super().__init__(game)
        self._valid: set[tuple[int, tuple[int, ...]]] = set()  # Seats with their legal actions.

    def seed(self, seed: int) -> None:
        self.game.dice.memory.raw = dice.seeded([seed], [0])[0]

    def sample(self, history: History | None, move: Move) -> History:
        rules, rng, given = self.game.rules, self.game.dice.rng, self._for_rules(move)
        try:
            state = rules.step(history.position.state, given, rng) if history else rules.start(rng)
        except rules_game.FAILURES as error:
            raise self._error(error, history, given) from error
        return self.history(self._after(history, given, state), history.step + 1 if history else 0)

    def outcomes(
        self, history: History | None, move: Move, check: Callable[[], None]
    ) -> list[tuple[float, Any]]:
        given, before = self._for_rules(move), history and history.position.state
        try:
            found = self.game.outcomes(before, given, MAX_OUTCOMES, check)
        except rules_game.FAILURES as error:
            raise self._error(error, history, given) from error
        return [(probability, self._after(history, given, state)) for probability, state in found]

    def history(self, position: batch.Position, step: int) -> History:
        game, state = self.game, position.state
        try:
            movers = inspection.legal_by_seat(game, state) if step < game.max_moves else {}
            legal = {
                int(seat): tuple(sorted({*actions})) for seat, actions in sorted(movers.items())
            }
            scores = [*map(float, game.rules.scores(state))]
            is_known = self._valid.issuperset(legal.items()) and len(scores) == game.num_seats
            if not (is_known and abs(sum(scores)) < np.inf):
                if fault := inspection.contract_fault(game, state):
                    raise game.fault(fault, position.moves())
                self._valid.update(legal.items() if len(self._valid) < 100_000 else ())
        except rules_game.FAILURES as error:
            raise game.rules_error(error, position.moves()) from error
        return History(position, step, legal, scores)

    def observe(self, history: History, seat: int) -> np.ndarray:
        position = history.position
        return self.game.observations([position.state], [seat], lambda _: position.moves())

    def states(self, histories: Sequence[History]) -> np.ndarray:
        states = self.game.blank.repeat(len(histories))
        states["step"] = [each.step for each in histories]
        self.game.kernels.store(states, np.arange(len(states)), [x.position for x in histories])
        return states

    def _for_rules(self, move: Move) -> Any:
        if self.game.takes_turns:
            return int(*move.values()) if move else None
        return {int(seat): int(action) for seat, action in move.items()} or None

    def _after(self, history: History | None, move: Any, state: Any) -> batch.Position:
        return (
            self.game.successor(history.position, move, state) if history else batch.Position(state)
        )

    def _error(self, error: BaseException, history: History | None, move: Any) -> errors.Error:
        return self.game.rules_error(error, [*history.position.moves(), move] if history else [])


class _CompiledWalker(Walker):
    def __init__(self, game: interfaces.Game):
        super().__init__(game)
        self._rng, self._rewards = np.random.default_rng(0), np.empty((1, game.num_seats))

    def seed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def sample(self, history: History | None, move: Move) -> History:
        states = self._after(history, move, self._rng.bit_generator.random_raw())
        return self.history(states, history.step + 1 if history else 0)

    def outcomes(
        self, history: History | None, move: Move, check: Callable[[], None]
    ) -> list[tuple[float, Any]]:
        if (states := self._after(history, move, 0))["rng"][0] != 0:
            raise outcomes.UnlistedError("the chance of compiled rules cannot be enumerated")
        return [(1.0, states)]

    def history(self, position: np.ndarray, step: int) -> History:
        masks = np.zeros((1, self.game.num_seats, self.game.num_actions), bool)
        self.game.kernels.legal_for_all(position, masks)
        listed = (tuple(mask.nonzero()[0].tolist()) for mask in masks[0])
        legal = {seat: actions for seat, actions in enumerate(listed) if actions}
        return History(position, step, legal, position["scores"][0].tolist())

    def observe(self, history: History, seat: int) -> np.ndarray:
        spec = self.game.observation_spec
        seen = np.zeros((1, *spec.shape), spec.dtype)
        self.game.kernels.observe(history.position, np.array([seat]), seen)
        return seen

    def states(self, histories: Sequence[History]) -> np.ndarray:
        content = bytearray().join(each.position.tobytes() for each in histories)
        return np.frombuffer(content, self.game.dtype)

    def _after(self, history: History | None, move: Move, seed: int) -> np.ndarray:
        if history is None:
            return self.game.start(seed)
        states, joint = self.states([history]), [move.get(x, 0) for x in range(self.game.num_seats)]
        states["rng"] = seed
        self.game.kernels.step(states, np.array([joint]), self._rewards)
        return states


def of(game: interfaces.Game) -> Walker:
    """Returns a walker for a game whose action is one integer."""
    game.vet()
    return _PythonWalker(game) if isinstance(game, rules_game.RulesGame) else _CompiledWalker(game)
