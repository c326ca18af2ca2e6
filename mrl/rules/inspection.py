"""Checks that inspect the states of Python rules for faults that return values do not show."""

import contextlib
import enum
import numbers
import random
import re
import reprlib
import types
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mrl.base import errors
from mrl.rules import batch, dice

if TYPE_CHECKING:
    from mrl.rules.game import RulesGame

_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, np.random.Generator)
_OWN_STATE = "the rules keep state of their own"
_KEEP_IN_STATE = "whatever changes during a game belongs in the state"


def hashable(value: Any, strict: bool = False, ancestors: tuple[int, ...] = ()) -> Any:
    """Returns a hashable copy of a value. Values with equal contents have equal copies.

    Args:
        value: Any Python value.
        strict: How to treat a part whose contents cannot be read, such as an engine written in C.
            If true, the part differs from everything. If false, it equals any other part of its
            class.
        ancestors: The ids of the containers that hold `value`, which stop the recursion at cycles.
    """
    if value is None or isinstance(value, numbers.Number | str | bytes | np.generic):
        return "NaN" if value != value else value
    if id(value) in ancestors:
        return type(value).__name__
    if isinstance(value, _OPAQUE):
        return object() if strict else type(value).__name__
    ancestors = (*ancestors, id(value))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.shape, value.tobytes()
    if isinstance(value, Mapping):
        return frozenset(hashable(item, strict, ancestors) for item in value.items())
    if isinstance(value, set | frozenset):
        return frozenset(hashable(item, strict, ancestors) for item in value)
    if isinstance(value, tuple | list | np.ndarray):
        return tuple(hashable(item, strict, ancestors) for item in value)
    try:
        _, _, *contents = value.__reduce_ex__(2)  # What `copy` would read, of any class.
    except (TypeError, ValueError):
        contents = []
    parts = [list(part) if isinstance(part, Iterator) else part for part in contents]
    if any(part is not None for part in parts):
        return hashable(parts, strict, ancestors)
    if strict and not isinstance(value, enum.Enum | range):
        return object()
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))


def legal_by_seat(game: "RulesGame", state: Any) -> dict[Any, Any]:
    """Returns the legal actions of each seat that is to move, or its mask if they have parts."""
    rules = game.rules
    if game.parts:
        return game.parts.masks(batch.Position(state))
    if game.takes_turns:
        return {} if (seat := rules.mover(state)) is None else {seat: list(rules.legal(state))}
    return {seat: list(rules.legal(state, seat)) for seat in rules.movers(state)}


def contract_fault(game: "RulesGame", state: Any) -> str | None:
    """Describes what is invalid in a state's movers, legal actions or scores, or returns `None`."""
    for seat, actions in legal_by_seat(game, state).items():
        if not isinstance(seat, numbers.Integral | np.bool_) or not 0 <= int(seat) < game.num_seats:
            ending = "; a finished game's is None" * game.takes_turns
            return f"the mover is {seat!r}, not a seat from 0 to {game.num_seats - 1}{ending}"
        if not actions:
            return f"seat {seat} is to move and has no legal move; add a pass, or end the game"
        is_whole = all(type(x) is not bool and isinstance(x, numbers.Integral) for x in actions)
        has_repeats = is_whole and len(set(actions)) < len(actions) == game.num_actions
        is_mask = has_repeats and set(actions) <= {0, 1}
        if is_mask or not is_whole or not 0 <= min(actions) <= max(actions) < game.num_actions:
            return (
                f"legal must list actions from 0 to {game.num_actions - 1} (not a mask of them), "
                f"but gave {reprlib.repr(actions)}"
            )
    scores = game.rules.scores(state)
    with contextlib.suppress(TypeError, ValueError):
        if np.isfinite(np.array(scores, np.float64).reshape(game.num_seats)).all():
            return None
    return f"scores must be {game.num_seats} finite numbers, not {scores!r}"


def _query_rules(game: "RulesGame", position: batch.Position) -> Any:
    """Returns a hashable copy of a position's legal actions, scores and observations."""
    state, seats = position.state, range(game.num_seats)
    seen = game.observations([state] * len(seats), seats, lambda _: position.moves())
    with game.reporting_errors(position.moves):
        legal = legal_by_seat(game, state)
        return hashable((legal, np.array(game.rules.scores(state), float), seen))


def random_move(game: "RulesGame", position: batch.Position, rng: random.Random) -> Any:
    """Returns a random legal move, or `None` if the game is over."""
    move: dict[int, Any]
    if game.parts:
        move = game.parts.random_moves(position, rng)
    else:
        with game.reporting_errors(position.moves):
            if fault := contract_fault(game, position.state):
                raise game.fault(fault, position.moves())
            movers = legal_by_seat(game, position.state)
        move = {int(seat): int(rng.choice(actions)) for seat, actions in movers.items()}
    return next(iter(move.values()), None) if game.takes_turns else move or None


class _Move(NamedTuple):
    """One move of a random game, with the rules' answers before it and the state after it."""

    position: batch.Position
    answers: Any
    move: Any
    rng_state: bytes
    outcome: Any


def check_purity(game: "RulesGame", games: int, moves: int, seed: int = 0) -> None:
    """Raises `RulesError` unless the rules' methods are pure functions of their arguments.

    Each move of some random games is played twice in a row, and again after all of the games.

    Args:
        game: The game to check.
        games: The number of random games.
        moves: The maximum number of moves in each game.
        seed: The seed of the random games.
    """
    rng = random.Random(seed)
    played = [step for _ in range(games) for step in _play_twice(game, moves, rng)]
    rng.shuffle(played)  # A search, too, goes back and forth between positions.
    _play_again(game, played, attributes(game.rules))
    # Caches and scratch space have settled after one pass. Real state, such as a counter, has not.
    settled = attributes(game.rules)
    _play_again(game, played, settled)
    if changed := _attribute_fault(game.rules, settled):
        raise errors.RulesError(f"{game.name}: {changed}")


def attributes(rules: Any) -> dict[str, Any]:
    """Returns a copy of the data on a rules object and on its classes."""
    owners = *reversed(type(rules).__mro__), rules
    values = {name: value for owner in owners for name, value in vars(owner).items()}
    return {
        name: hashable(value)
        for name, value in values.items()
        if not name.startswith(("__", "_abc_")) and not hasattr(type(value), "__get__")
    }


def _attribute_fault(rules: Any, before: dict[str, Any]) -> str | None:
    """Returns a message naming the attributes that differ from `before`, or `None` if none do."""
    names = [f"self.{k}" for k, value in attributes(rules).items() if before.get(k) != value]
    return f"{_OWN_STATE} in {', '.join(names)}; {_KEEP_IN_STATE}" if names else None


def _play_again(game: "RulesGame", played: list[_Move], before: dict[str, Any]) -> None:
    for step in played:
        if not _is_reproducible(game, step):
            cause = _attribute_fault(game.rules, before) or f"{_OWN_STATE}; {_KEEP_IN_STATE}"
            fault = f"{cause}. A state gave other answers when it was asked again later"
            raise game.fault(fault, step.position.moves())


def _play_twice(game: "RulesGame", moves: int, rng: random.Random) -> Iterator[_Move]:
    """Yields the moves of one random game, and raises if repeating one gives another result."""
    bypass = f"chance bypasses rng, or {_OWN_STATE}"
    first, *rng_states = dice.seeded([rng.getrandbits(64)] * (moves + 1), range(moves + 1))
    start = hashable(game.initial_position(first).state)
    if start != hashable((position := game.initial_position(first)).state):
        raise game.fault(f"{bypass}: start gave two states for one seed", [])
    for rng_state in rng_states[: game.max_moves]:
        before = hashable(position.state)
        if (move := random_move(game, position, rng)) is None:
            break
        if (answers := _query_rules(game, position)) != _query_rules(game, position):
            changed = before != hashable(position.state)
            cause = "looking at a state changes it in place" if changed else bypass
            raise game.fault(f"{cause}: it gave two answers", position.moves())
        before, after = hashable(position.state), game.after(position, move, rng_state)
        outcome, is_changed = hashable(after.state), before != hashable(position.state)
        step = _Move(position, answers, move, rng_state, outcome)
        # A state may fill an internal cache, so a change is a fault only if the answers change.
        if is_changed and not _is_reproducible(game, step):
            raise game.fault("step changed its state in place; copy it first", after.moves())
        if not is_changed and hashable(game.after(position, move, rng_state).state) != outcome:
            raise game.fault(f"{bypass}: step gave two states for one seed", after.moves())
        yield step
        position = after


def _is_reproducible(game: "RulesGame", step: _Move) -> bool:
    position, answers, move, rng_state, outcome = step
    try:
        is_same = _query_rules(game, position) == answers
        return is_same and hashable(game.after(position, move, rng_state).state) == outcome
    except ValueError:  # The rules raise an error on the modified state.
        return False
