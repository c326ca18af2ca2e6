"""The adapter that makes Python rules a `Game`, so that they work wherever compiled games do."""

import contextlib
import dataclasses
import functools
import math
import reprlib
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, settings
from mrl.interfaces import grid as grid_lib
from mrl.process import interrupts
from mrl.rules import batch, dice, inspection, outcomes, parts, visibility

#: Maps an index k to the moves that led to the k-th state. It is called only to report an error.
History = Callable[[int], list[Any]]

#: The exceptions that count as faults in a user's rules. They include a call of `sys.exit()`.
FAILURES = Exception, SystemExit

_MAX_SEATS, _MAX_ACTIONS, _MOVES_SHOWN = 100, 1_000_000, 400

# The settings under which each class of rules has passed `vet`. This is cached because a vector
# environment makes hundreds of games of one class.
_vetted: "weakref.WeakKeyDictionary[type, set[str]]" = weakref.WeakKeyDictionary()


def fault(name: str, what: str, moves: Sequence[Any]) -> errors.RulesError:
    """Returns the error for the fault `what` in the game `name`, listing the moves before it."""
    shown = "..., " * (len(moves) > _MOVES_SHOWN) + ", ".join(map(str, moves[-_MOVES_SHOWN:]))
    when = f"after the moves [{shown}]" if moves else "at the start"
    return errors.RulesError(f"{name}: {what}, {when}")


@dataclasses.dataclass(frozen=True)
class Keywords(settings.Settings):
    """The keyword arguments with which a rules object was constructed, including defaults."""

    values: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        return dict(self.values)


class RulesGame(interfaces.Game):
    """A `Game` that calls a user's Python rules and validates what they return.

    If the rules raise an exception, the error names the line in the user's code. A game's random
    draws depend only on its seed and the move number, so the seed and the moves are enough to store
    a game. Shapes: K states, S seats, M movers, A actions.
    """

    rules: Any
    #: Whether an observation holds all that its seat has seen and done, if the library says so.
    observes_information_state: bool | None = None

    def __init__(self, name: str, rules: Any, keywords: Mapping[str, Any] | None = None):
        self.name, self.rules, self.dice = name, rules, dice.Dice()
        self.takes_turns = isinstance(rules, interfaces.Rules)
        with self.reporting_errors([]):
            layout = rules.layout if isinstance(rules.layout, interfaces.EntityLayout) else None
            self.layout, self.parts = layout, parts.Parts(self) if layout and layout.parts else None
            *shape, actions = layout.mask_shape if layout and layout.parts else [rules.num_actions]
            seats = settings.checked("num_seats", rules.num_seats, int, 1, _MAX_SEATS)
            actions = settings.checked("num_actions", actions, int, 1, _MAX_ACTIONS)
            self.kaggle_game = settings.checked("kaggle_game", rules.kaggle_game, str | None)
            self.kaggle_actions_fit = getattr(rules, "kaggle_actions_fit", False)
            max_moves = settings.checked("max_moves", rules.max_moves, int, 1, 2**31 - 1)
            hides = settings.checked("hides", rules.hides, bool | None)
            self.redraws = rules.can_redraw()
            self.hides = self.redraws or hides
            seen = self.observation(rules.start(self.dice.rng), 0)
        if seen.dtype.kind not in "biuf":
            raise self.fault(
                f"observe must return an array of numbers, not {reprlib.repr(seen)}", []
            )
        masks_shape = (1 if self.takes_turns else seats, math.prod(shape) * actions)
        spec = specs.Array(seen.shape, np.float32, "observation")
        super().__init__(
            Keywords(dict(keywords or {})),
            rules,
            [("position", object), ("acting", bool, (seats,)), ("masks", bool, masks_shape)],
            num_seats=seats,
            num_actions=actions,
            observation_spec=layout.observation_spec if layout else spec,
            max_moves=max_moves,
            action_shape=tuple(shape),
        )
        self._is_vetted = False
        self._prover = visibility.Prover(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.rules, self.config.as_dict())

    @property
    def definition(self) -> Any:
        return self.rules

    @functools.cached_property
    def identity(self) -> Hashable:
        kind: Any = type(self.rules)
        shared = frozenset(inspection.attributes(self.rules).items())
        return self.name, kind, shared, inspection.hashable(vars(self.rules), strict=True)

    @functools.cached_property
    def features(self) -> interfaces.MaskedFeatures:
        def symmetries(observation: np.ndarray, policy: np.ndarray) -> list[Any]:
            with self.reporting_errors([]):
                pairs = self.rules.symmetries(observation, policy)
                return [(board, moves) for board, moves in pairs]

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

    def states_of(self, values: Sequence[Any], step: int = 0) -> np.ndarray:
        """Returns the game's states [B] for B states of the user's rules, to search or predict.

        Their moves are unknown, so they cannot be stored with `pack`, and count as `step` moves.
        """
        states = self.blank.repeat(len(values))
        states["rng"], states["step"] = range(len(values)), step
        self.kernels.store(states, np.arange(len(states)), list(map(batch.Position, values)))
        return states

    def render(self, state: Any) -> str:
        is_default = type(self.rules).render is interfaces.Rules.render
        if is_default and (grid := self.checked_grid(state, 0)) and self.is_public(state):
            return grid_lib.as_text(grid)
        with self.reporting_errors(state["position"].moves):
            return str(self.rules.render(state["position"].state))

    def view(self, state: Any, seat: int) -> str:
        with self.reporting_errors(state["position"].moves):
            text = self.rules.view(state["position"].state, seat)
        return super().view(state, seat) if text is None else str(text)

    def grid_view(self, state: Any, seat: int) -> interfaces.Grid | None:
        with self.reporting_errors(state["position"].moves):
            return self.rules.grid_view(state["position"].state, seat)

    def action_name(self, state: Any, seat: int, action: int) -> str:
        with self.reporting_errors(state["position"].moves):
            return str(self.rules.action_name(state["position"].state, action))

    def copy(self, states: Any) -> np.ndarray:
        return np.array(states, self.dtype, ndmin=1)

    def pack(self, states: np.ndarray) -> np.ndarray:
        """Serialises each state as a row of integers: the seed, the move count and the actions."""
        size, seats = self.num_movers * math.prod(self.action_shape), range(self.num_seats)
        idle = np.full(self.action_shape, -1).tolist()
        packed = np.zeros((len(states), 2 + size * states["step"].max()), np.int64)
        packed[:, 0], packed[:, 1] = states["rng"].astype(np.int64), states["step"]
        for row, position in zip(packed, states["position"]):
            moves = position.moves()
            if not self.takes_turns:
                moves = [move.get(seat, idle) for move in moves for seat in seats]
            row[2 : 2 + np.size(moves)] = np.ravel(moves)
        return packed

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        states, positions = self.start(packed[:, 0].astype(np.uint64)), []
        for row, seed, position in zip(packed, states["rng"], states["position"]):
            moves = self.joint_moves(
                row[2:].reshape(-1, self.num_movers, *self.action_shape)[: row[1]]
            )
            rng_states = dice.seeded(np.full(len(moves), seed), np.arange(1, len(moves) + 1))
            for move, rng_state in zip(moves, rng_states):
                position = self.after(position, move, rng_state)
            positions.append(position)
        states["step"] = packed[:, 1]
        self.kernels.store(states, np.arange(len(states)), positions)
        return states

    def joint_moves(self, actions: np.ndarray) -> list[Any]:
        """Converts actions [K, M], with -1 for an idle seat, to the form `rules.step` takes.

        Actions of several parts, [K, M, P], become tuples, which `after` converts further.
        """
        if self.parts:
            moves = [{s: (*x,) for s, x in enumerate(row) if x[0] >= 0} for row in actions.tolist()]
            return [move[0] for move in moves] if self.takes_turns else moves
        if self.takes_turns:
            return actions.ravel().tolist()
        return [{seat: x for seat, x in enumerate(row) if x >= 0} for row in actions.tolist()]

    def initial_position(self, rng_state: bytes) -> batch.Position:
        """Returns the position in which a game starts, drawing any chance from `rng_state`."""
        self.dice.memory.raw = rng_state
        with self.reporting_errors([]):
            return batch.Position(self.rules.start(self.dice.rng))

    def after(
        self, position: batch.Position, move: Any, rng_state: bytes, step: Any = None
    ) -> batch.Position:
        """Returns the position after a legal move, drawing any chance from `rng_state`.

        `step` is a method of the rules to call in place of their `step`, with the move as it is.
        """
        given = self.parts.for_rules(position, move) if self.parts and not step else move
        self.dice.memory.raw = rng_state
        try:
            state = (step or self.rules.step)(position.state, given, self.dice.rng)
        except FAILURES as error:
            raise self.rules_error(error, [*position.moves(), move]) from error
        return self.successor(position, move, state)

    def successor(self, position: batch.Position, move: Any, state: Any) -> batch.Position:
        """Returns the position that holds the `state` to which a move has led."""
        unproven = (position.unproven, position.state) if self.hides is None else None
        return batch.Position(state, (position.move_chain, move), unproven)

    def outcomes(
        self, state: Any, move: Any, limit: int, check: Callable[[], None]
    ) -> list[tuple[float, Any]]:
        """Returns each state that can follow a move, with its probability, as `outcomes.of` does.

        With the move `None` it returns the states in which a game can start.
        """
        rules = self.rules
        call = rules.start if move is None else functools.partial(rules.step, state, move)
        return outcomes.of(call, self.dice, limit, check)

    def play_kaggle_actions(self, states: np.ndarray, actions: Mapping[int, Any]) -> None:
        """Advances `states` [1] by the rules' `kaggle_step`. An action of `None` forfeits."""
        states["step"] += 1
        offends = np.array([[actions.get(seat, 0) is None for seat in range(self.num_seats)]])
        if offends.any():
            return self.kernels.forfeit(states, offends)
        move = next(iter(actions.values())) if self.takes_turns else dict(actions)
        (rng_state,) = dice.seeded(states["rng"], states["step"])
        position = self.after(states["position"][0], move, rng_state, self.rules.kaggle_step)
        self.kernels.store(states, np.arange(1), [position])

    def has_drawn(self, before: np.ndarray, states: np.ndarray) -> bool:
        if states["position"][0] is before["position"][0]:  # A forfeit ended the game.
            return False
        return self.dice.memory.raw != dice.seeded(states["rng"], states["step"])[0]

    def observation(self, state: Any, seat: int) -> np.ndarray:
        """Returns a seat's observation of a state of the user's rules, as an array."""
        seen = self.rules.observe(state, seat)
        return self.packed(self.layout.pack, seen) if self.layout else np.asarray(seen)

    def packed(self, pack: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        """Calls a method of the layout. Its error is raised in a form that gains the moves."""
        try:
            return pack(*arguments)
        except errors.RulesError as error:
            raise errors.UsageError(str(error)) from None

    def describe(
        self, states: Sequence[Any], steps: Sequence[int], history: History
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Asks the rules for the movers, legal actions and scores of K states.

        Args:
            states: K states of the user's rules.
            steps: The number of moves played in each state. No seat acts after `max_moves`.
            history: Gives the moves that led to each state, for error messages.

        Returns:
            The acting seats, bool [K, S]; their masks, bool [K, M * A]; and the scores, [K, S].
        """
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
            raise self.rules_error(error, history(k)) from error
        try:
            return *self._masks(len(states), turns, actions), self._scores(scores)
        except (TypeError, ValueError, OverflowError):
            faults = (inspection.contract_fault(self, state) for state in states)
            k, fault = next(((k, x) for k, x in enumerate(faults) if x), (0, "the rules vary"))
            raise self.fault(fault, history(k)) from None

    def observations(
        self, states: Sequence[Any], seats: Sequence[int], history: History
    ) -> np.ndarray:
        """Returns the observation of `seats[k]` in `states[k]` for each k, float32 [K, ...]."""
        observe = self.observation if self.layout else self.rules.observe
        shape = self.observation_spec.shape
        out = np.empty((len(states), *shape), np.float32)
        try:
            for k, (state, seat) in enumerate(zip(states, seats)):
                seen = np.asarray(observe(state, seat))
                if seen.shape != shape:
                    change = f"from {shape} to {seen.shape} for seat {seat}"
                    raise self.fault(f"observe changed its shape {change}", history(k))
                out[k] = seen
        except FAILURES as error:
            raise self.rules_error(error, history(k)) from error
        if not np.isfinite(out).all():
            k = int(np.isfinite(out.reshape(len(out), -1)).all(1).argmin())
            raise self.fault("observe gave a NaN or an infinity", history(k))
        return out

    def play_out(
        self, state: Any, limit: int, uniform: Callable[[], float], played: list[Any]
    ) -> Any:
        """Plays uniformly random moves from a state of the user's rules; returns the last state.

        Args:
            state: The state from which to start.
            limit: The maximum number of moves.
            uniform: Returns a random number in [0, 1) at each call, which chooses the moves.
            played: A list to which the moves are appended, so that an error can name them.
        """
        rules, rng = self.rules, self.dice.rng

        def random_action(actions: Any) -> Any:
            actions = list(actions)
            if not actions:
                raise errors.UsageError("a seat that is to move has no legal move")
            return actions[int(uniform() * len(actions))]

        for count in range(limit):
            if not count % 32:
                interrupts.check()
            if self.takes_turns:
                move = None if rules.mover(state) is None else random_action(rules.legal(state))
            else:
                movers = rules.movers(state)
                move = {seat: random_action(rules.legal(state, seat)) for seat in movers} or None
            if move is None:
                break
            played.append(move)
            state = rules.step(state, move, rng)
        return state

    def fault(self, what: str, moves: Sequence[Any]) -> errors.RulesError:
        return errors.RulesError(f"{fault(self.name, what, moves)}{self._names_of(moves)}")

    def _names_of(self, moves: Sequence[Any]) -> str:
        """Returns the names of a game's first moves in brackets, or an empty string.

        A name depends on its state, and the moves determine the states only without chance.
        """
        rules, rng, names = self.rules, np.random.default_rng(0), []
        if not self.takes_turns or type(rules).action_name is interfaces.Rules.action_name:
            return ""
        unused = rng.bit_generator.state
        with contextlib.suppress(*FAILURES):  # The last move may be the one that fails.
            state = rules.start(rng)
            for move in moves[: _MOVES_SHOWN + 1]:
                if rng.bit_generator.state != unused or move not in list(rules.legal(state)):
                    break
                names.append(str(rules.action_name(state, move)))
                state = rules.step(state, move, rng)
        return f" ({', '.join(names)})" if 0 < len(moves) == len(names) <= _MOVES_SHOWN else ""

    def rules_error(self, error: BaseException, moves: Sequence[Any]) -> errors.RulesError:
        """Converts an exception that the rules raised after `moves` to a `RulesError`."""
        if isinstance(error, errors.RulesError):
            return errors.RulesError(str(error))
        if isinstance(error, SystemExit):
            return self.fault(f"the rules must not exit ({errors.located(error)})", moves)
        is_ours = isinstance(error, errors.Error)
        return self.fault(str(error) if is_ours else errors.located(error), moves)

    @contextlib.contextmanager
    def reporting_errors(self, moves: list[Any] | Callable[[], list[Any]]) -> Iterator[None]:
        """Re-raises exceptions as `RulesError`s that list `moves`, or the result of `moves()`."""
        try:
            yield
        except FAILURES as error:
            raise self.rules_error(error, moves() if callable(moves) else moves) from error

    def _implied_hides(self) -> None:
        return None

    def _why_it_may_hide(self, states: np.ndarray | None) -> str | None:
        if self.parts:  # The proof would have to try every combination of choices.
            return super()._why_it_may_hide(states)
        self.vet()
        if states is None:
            return self._prover.why_unproven_in_random_games
        return next(filter(None, map(self._prover.why_unproven, states["position"])), None)

    def _remedy(self) -> str:
        owner = type(self.rules).__name__
        declare = f"add `hides = False` to {owner} if it hides nothing, " * (not self.hides)
        return f"{declare}define `{owner}.redraw(self, state, seat, rng)`"

    def _batch_kernels(self) -> batch.Kernels:
        return batch.Kernels(self)

    def _masks(self, count: int, turns: list[Any], listed: Any) -> tuple[np.ndarray, np.ndarray]:
        """Builds the acting flags [K, S] and the masks [K, M * A] from lists of legal actions.

        Args:
            count: The number of states, K.
            turns: For each mover, the state's index, the seat, and the end of its slice of
                `listed`.
            listed: The legal actions of all movers, concatenated.
        """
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
