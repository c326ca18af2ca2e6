"""Rules in Python behind the interface of a `Game`, which gives them all that one has."""

import contextlib
import dataclasses
import functools
import reprlib
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, settings
from mrl.rules import batch, dice, inspection, visibility

#: Returns the moves that led to the k-th of some states. It is called only for an error.
History = Callable[[int], list[Any]]

#: What a user's rules may raise. A call of `sys.exit()` there is a fault like any other.
FAILURES = Exception, SystemExit

_MOST_SEATS, _MOST_ACTIONS, _MOVES_SHOWN = 100, 1_000_000, 400

# The settings under which each class of rules has passed `vet`. A vector of environments makes
# hundreds of games of one class.
_vetted: "weakref.WeakKeyDictionary[type, set[str]]" = weakref.WeakKeyDictionary()


def fault(name: str, what: str, moves: Sequence[Any]) -> errors.RulesError:
    """Returns the error for something that went wrong in a game after some moves."""
    shown = "..., " * (len(moves) > _MOVES_SHOWN) + ", ".join(map(str, moves[-_MOVES_SHOWN:]))
    when = f"after the moves [{shown}]" if moves else "at the start"
    return errors.RulesError(f"{name}: {what}, {when}")


@dataclasses.dataclass(frozen=True)
class Keywords(settings.Settings):
    """The keywords that some rules were made with, defaults included."""

    values: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        return dict(self.values)


class RulesGame(interfaces.Game):
    """Calls a user's rules, checks what they return, and names their own line if they raise.

    A game's chance depends on its seed and the number of the move alone, so its seed and moves are
    all that must be stored of it. Shapes: K states, S seats, M movers, A actions.
    """

    rules: Any

    def __init__(self, name: str, rules: Any, keywords: Mapping[str, Any] | None = None):
        self.name, self.rules, self.dice = name, rules, dice.Dice()
        self.takes_turns = isinstance(rules, interfaces.Rules)
        with self.blamed([]):
            seats = settings.checked("num_seats", rules.num_seats, int, 1, _MOST_SEATS)
            actions = settings.checked("num_actions", rules.num_actions, int, 1, _MOST_ACTIONS)
            max_moves = settings.checked("max_moves", rules.max_moves, int, 1, 2**31 - 1)
            hides = settings.checked("hides", rules.hides, bool | None)
            self.redraws = rules.can_redraw()
            self.hides = self.redraws or hides
            seen = np.asarray(rules.observe(rules.start(self.dice.rng), 0))
        if seen.dtype.kind not in "biuf":
            raise self.fault(
                f"observe must return an array of numbers, not {reprlib.repr(seen)}", []
            )
        masks_shape = (1 if self.takes_turns else seats, actions)
        super().__init__(
            Keywords(dict(keywords or {})),
            rules,
            [("position", object), ("acting", bool, (seats,)), ("masks", bool, masks_shape)],
            num_seats=seats,
            num_actions=actions,
            observation_spec=specs.Array(seen.shape, np.float32, "observation"),
            max_moves=max_moves,
        )
        self._is_vetted = False
        self._prover = visibility.Prover(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.rules, self.config.as_dict())

    @functools.cached_property
    def features(self) -> interfaces.MaskedFeatures:
        def symmetries(observation: np.ndarray, policy: np.ndarray) -> list[Any]:
            with self.blamed([]):
                return [
                    (board, moves) for board, moves in self.rules.symmetries(observation, policy)
                ]

        return interfaces.MaskedFeatures(self, symmetries)

    def vet(self) -> None:
        if self._is_vetted:
            return
        scalars = {k: v for k, v in vars(self.rules).items() if isinstance(v, int | float | str)}
        key, passed = f"{self.config} {scalars}", _vetted.setdefault(type(self.rules), set())
        if key not in passed:
            inspection.check_purity(self, games=4, moves=60)
            passed.add(key)
        self._is_vetted = True

    def render(self, state: Any) -> str:
        with self.blamed(state["position"].moves):
            return str(self.rules.render(state["position"].state))

    def view(self, state: Any, seat: int) -> str:
        with self.blamed(state["position"].moves):
            text = self.rules.view(state["position"].state, seat)
        return super().view(state, seat) if text is None else str(text)

    def copy(self, states: Any) -> np.ndarray:
        return np.array(states, self.dtype, ndmin=1)

    def pack(self, states: np.ndarray) -> np.ndarray:
        """Each row has a seed, a number of moves, and their actions. It holds no Python object."""
        size, seats = self.num_movers, range(self.num_seats)
        packed = np.zeros((len(states), 2 + size * states["step"].max()), np.int64)
        packed[:, 0], packed[:, 1] = states["rng"].astype(np.int64), states["step"]
        for row, position in zip(packed, states["position"]):
            moves = position.moves()
            if not self.takes_turns:
                moves = [move.get(seat, -1) for move in moves for seat in seats]
            row[2 : 2 + len(moves)] = moves
        return packed

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        states, positions = self.start(packed[:, 0].astype(np.uint64)), []
        for row, seed, position in zip(packed, states["rng"], states["position"]):
            moves = self.joint_moves(row[2:].reshape(-1, self.num_movers)[: row[1]])
            lucks = dice.seeded(np.full(len(moves), seed), np.arange(1, len(moves) + 1))
            for move, luck in zip(moves, lucks):
                position = self.after(position, move, luck)
            positions.append(position)
        states["step"] = packed[:, 1]
        self.kernels.settle(states, np.arange(len(states)), positions)
        return states

    def joint_moves(self, actions: np.ndarray) -> list[Any]:
        """Returns actions [K, M], with -1 for a seat that makes none, as `step` takes them."""
        if self.takes_turns:
            return actions.ravel().tolist()
        return [{seat: x for seat, x in enumerate(row) if x >= 0} for row in actions.tolist()]

    def after(self, position: batch.Position, move: Any, luck: bytes) -> batch.Position:
        """Returns the position after a legal move, given the generator's state."""
        self.dice.memory.raw = luck
        try:
            state = self.rules.step(position.state, move, self.dice.rng)
        except FAILURES as error:
            raise self.blame(error, [*position.moves(), move]) from error
        unproven = (position.unproven, position.state) if self.hides is None else None
        return batch.Position(state, (position.trail, move), unproven)

    def describe(
        self, states: Sequence[Any], steps: Sequence[int], history: History
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns who acts in K states, bool [K, S]; their masks [K, M * A]; and scores [K, S]."""
        rules, last = self.rules, self.max_moves
        turns, actions, scores = [], list[Any](), []
        try:
            for k, (state, step) in enumerate(zip(states, steps)):
                scores.append(rules.scores(state))
                if not self.takes_turns:
                    for seat in rules.movers(state) if step < last else ():
                        actions.extend(rules.legal(state, seat))
                        turns.append((k, seat, len(actions)))
                elif step < last and (seat := rules.mover(state)) is not None:
                    actions.extend(rules.legal(state))
                    turns.append((k, seat, len(actions)))
        except FAILURES as error:
            raise self.blame(error, history(k)) from error
        try:
            return *self._masks(len(states), turns, actions), self._scores(scores)
        except (TypeError, ValueError, OverflowError):
            faults = (inspection.contract_fault(self, state) for state in states)
            k, fault = next(((k, x) for k, x in enumerate(faults) if x), (0, "the rules vary"))
            raise self.fault(fault, history(k)) from None

    def observations(
        self, states: Sequence[Any], seats: Sequence[int], history: History
    ) -> np.ndarray:
        """Returns what a seat sees in each of K states, float32 [K, ...]."""
        observe, shape = self.rules.observe, self.observation_spec.shape
        out = np.empty((len(states), *shape), np.float32)
        try:
            for k, (state, seat) in enumerate(zip(states, seats)):
                seen = np.asarray(observe(state, seat))
                if seen.shape != shape:
                    fault = (
                        f"observe changed its shape from {shape} to {seen.shape} for seat {seat}"
                    )
                    raise self.fault(fault, history(k))
                out[k] = seen
        except FAILURES as error:
            raise self.blame(error, history(k)) from error
        if not np.isfinite(out).all():
            k = int(np.isfinite(out.reshape(len(out), -1)).all(1).argmin())
            raise self.fault("observe gave a NaN or an infinity", history(k))
        return out

    def play_out(
        self, state: Any, most: int, uniform: Callable[[], float], played: list[Any]
    ) -> Any:
        """Returns the state after up to `most` random moves, which it adds to `played`."""
        rules, rng = self.rules, self.dice.rng

        def any_of(actions: Any) -> Any:
            actions = list(actions)
            if not actions:
                raise errors.UsageError("a seat that is to move has no legal move")
            return actions[int(uniform() * len(actions))]

        for _ in range(most):
            if self.takes_turns:
                move = None if rules.mover(state) is None else any_of(rules.legal(state))
            else:
                move = {
                    seat: any_of(rules.legal(state, seat)) for seat in rules.movers(state)
                } or None
            if move is None:
                break
            played.append(move)
            state = rules.step(state, move, rng)
        return state

    def fault(self, what: str, moves: Sequence[Any]) -> errors.RulesError:
        return fault(self.name, what, moves)

    def blame(self, error: BaseException, moves: Sequence[Any]) -> errors.RulesError:
        """Returns the error for an exception in the rules."""
        if isinstance(error, errors.RulesError):
            return errors.RulesError(str(error))
        if isinstance(error, SystemExit):
            return self.fault(f"the rules must not exit ({errors.located(error)})", moves)
        is_ours = isinstance(error, errors.Error)
        return self.fault(str(error) if is_ours else errors.located(error), moves)

    @contextlib.contextmanager
    def blamed(self, moves: list[Any] | Callable[[], list[Any]]) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            raise self.blame(error, moves() if callable(moves) else moves) from error

    def _implied_hides(self) -> None:
        return None

    def _doubt(self, states: np.ndarray | None) -> str | None:
        self.vet()
        if states is None:
            return self._prover.doubt_in_random_games
        return next(filter(None, map(self._prover.doubt, states["position"])), None)

    def _remedy(self) -> str:
        owner = type(self.rules).__name__
        declare = f"add `hides = False` to {owner} if it hides nothing, " * (not self.hides)
        return f"{declare}define `{owner}.redraw(self, state, seat, rng)`"

    def _batch_kernels(self) -> batch.Kernels:
        return batch.Kernels(self)

    def _masks(self, count: int, turns: list[Any], listed: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each turn is a state's number, a mover, and where its actions end in `listed`."""
        acting = np.zeros((count, self.num_seats), bool)
        masks = np.zeros((count, self.num_movers * self.num_actions), bool)
        if turns:
            rows, seats, ends = map(np.array, zip(*turns))
            actions, counts = np.array(listed), ends.copy()
            counts[1:] -= ends[:-1]
            if actions.dtype.kind not in "iu" or seats.dtype.kind not in "iub" or not counts.all():
                raise TypeError
            seats, actions = seats.astype(np.int64), actions.astype(np.int64)
            acting.put(np.ravel_multi_index((rows, seats), acting.shape), True)
            movers = (rows * self.num_movers + seats % self.num_movers).repeat(counts)
            shape = count * self.num_movers, self.num_actions
            masks.put(np.ravel_multi_index((movers, actions), shape), True)
        return acting, masks

    def _scores(self, scores: list[Any]) -> np.ndarray:
        array = np.array(scores, np.float64).reshape(len(scores), self.num_seats)
        if not np.isfinite(array).all():
            raise ValueError
        return array
