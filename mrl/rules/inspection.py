"""Looking into the states of Python rules, for faults that their answers alone do not show."""

import enum
import numbers
import random
import re
import reprlib
import types
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors
from mrl.rules import batch, dice

_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, np.random.Generator)
_OWN_STATE = "the rules keep state of their own"
_KEEP_IN_STATE = "whatever changes during a game belongs in the state"


def frozen(value: Any, strict: bool = False, within: tuple[int, ...] = ()) -> Any:
    """Returns a hashable copy of a value, which equals that of any value with the same contents.

    Args:
        value: anything.
        strict: whether a part whose contents cannot be read, such as an engine in C, differs from
            every other. If not, it equals any other of its class.
        within: the ids of the values that hold this one.
    """
    if value is None or isinstance(value, numbers.Number | str | bytes | np.generic):
        return "NaN" if value != value else value
    if id(value) in within:
        return type(value).__name__
    if isinstance(value, _OPAQUE):
        return object() if strict else type(value).__name__
    within = (*within, id(value))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.shape, value.tobytes()
    if isinstance(value, Mapping):
        return frozenset(frozen(item, strict, within) for item in value.items())
    if isinstance(value, set | frozenset):
        return frozenset(frozen(item, strict, within) for item in value)
    if isinstance(value, tuple | list | np.ndarray):
        return tuple(frozen(item, strict, within) for item in value)
    try:
        _, _, *contents = value.__reduce_ex__(2)  # What `copy` would read, of any class.
    except (TypeError, ValueError):
        contents = []
    parts = [list(part) if isinstance(part, Iterator) else part for part in contents]
    if any(part is not None for part in parts):
        return frozen(parts, strict, within)
    if strict and not isinstance(value, enum.Enum | range):
        return object()
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))


def legal_by_seat(game: Any, state: Any) -> dict[Any, list[Any]]:
    """Returns the legal actions of each seat that is to move."""
    rules = game.rules
    if game.takes_turns:
        return {} if (seat := rules.mover(state)) is None else {seat: list(rules.legal(state))}
    return {seat: list(rules.legal(state, seat)) for seat in rules.movers(state)}


def contract_fault(game: Any, state: Any) -> str | None:
    """Says what is wrong with the movers, actions or scores of a state, if anything is."""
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
    try:
        fits = np.isfinite(np.array(scores, np.float64).reshape(game.num_seats)).all()
    except (TypeError, ValueError):
        fits = False
    return None if fits else f"scores must be {game.num_seats} finite numbers, not {scores!r}"


def _look(game: Any, position: batch.Position) -> Any:
    """Returns all that the rules say of a position."""
    state, seats = position.state, range(game.num_seats)
    seen = game.observations([state] * len(seats), seats, lambda _: position.moves())
    with game.blamed(position.moves):
        return frozen((legal_by_seat(game, state), np.array(game.rules.scores(state), float), seen))


def any_move(game: Any, position: batch.Position, rng: random.Random) -> Any:
    """Returns a random legal move, or `None` if the game is over."""
    with game.blamed(position.moves):
        if fault := contract_fault(game, position.state):
            raise game.fault(fault, position.moves())
        movers = legal_by_seat(game, position.state)
    move = {int(seat): int(rng.choice(actions)) for seat, actions in movers.items()}
    return next(iter(move.values()), None) if game.takes_turns else move or None


def started(game: Any, luck: bytes) -> batch.Position:
    game.dice.memory.raw = luck
    with game.blamed([]):
        return batch.Position(game.rules.start(game.dice.rng))


class _Played(NamedTuple):
    """One move of a random game, with all that the rules said before it and the state after it."""

    position: batch.Position
    look: Any
    move: Any
    luck: bytes
    outcome: Any


def check_purity(game: Any, games: int, moves: int, seed: int = 0) -> None:
    """Raises unless the rules' answers depend on nothing but their arguments.

    Each move of some random games is played twice in a row, and again after all of the games.
    """
    rng = random.Random(seed)
    played = [step for _ in range(games) for step in _played_twice(game, moves, rng)]
    rng.shuffle(played)  # A search, too, goes back and forth between positions.
    attributes = _attributes(game.rules)
    _play_again(game, played, attributes)
    # By now any cache is full and any scratch space holds the last answer. A count still grows.
    attributes = _attributes(game.rules)
    _play_again(game, played, attributes)
    if changed := _changed(game.rules, attributes):
        raise errors.RulesError(f"{game.name}: {changed}")


def _attributes(rules: Any) -> dict[str, Any]:
    """Returns a copy of the data on a rules object and on its classes."""
    owners = *reversed(type(rules).__mro__), rules
    values = {name: value for owner in owners for name, value in vars(owner).items()}
    return {
        name: frozen(value)
        for name, value in values.items()
        if not name.startswith(("__", "_abc_")) and not hasattr(type(value), "__get__")
    }


def _changed(rules: Any, before: dict[str, Any]) -> str | None:
    """Names the attributes that differ from `before`, as a fault."""
    names = [f"self.{k}" for k, value in _attributes(rules).items() if before.get(k) != value]
    return f"{_OWN_STATE} in {', '.join(names)}; {_KEEP_IN_STATE}" if names else None


def _play_again(game: Any, played: list[_Played], attributes: dict[str, Any]) -> None:
    for step in played:
        if not _repeats(game, *step):
            cause = _changed(game.rules, attributes) or f"{_OWN_STATE}; {_KEEP_IN_STATE}"
            fault = f"{cause}. A state gave other answers when it was asked again later"
            raise game.fault(fault, step.position.moves())


def _played_twice(game: Any, moves: int, rng: random.Random) -> Iterator[_Played]:
    """Yields the moves of one random game, and raises if repeating one gives another result."""
    bypass = f"chance bypasses rng, or {_OWN_STATE}"
    first, *lucks = dice.seeded([rng.getrandbits(64)] * (moves + 1), range(moves + 1))
    if frozen(started(game, first).state) != frozen((position := started(game, first)).state):
        raise game.fault(f"{bypass}: start gave two states for one seed", [])
    for luck in lucks[: game.max_moves]:
        held = frozen(position.state)
        if (move := any_move(game, position, rng)) is None:
            break
        if (look := _look(game, position)) != _look(game, position):
            changed = held != frozen(position.state)
            cause = "looking at a state changes it in place" if changed else bypass
            raise game.fault(f"{cause}: it gave two answers", position.moves())
        held, after = frozen(position.state), game.after(position, move, luck)
        outcome, is_changed = frozen(after.state), held != frozen(position.state)
        # A state may fill a cache of its own, so a change counts only if it shows.
        if is_changed and not _repeats(game, position, look, move, luck, outcome):
            raise game.fault("step changed its state in place; copy it first", after.moves())
        if not is_changed and frozen(game.after(position, move, luck).state) != outcome:
            raise game.fault(f"{bypass}: step gave two states for one seed", after.moves())
        yield _Played(position, look, move, luck, outcome)
        position = after


def _repeats(game: Any, position: Any, look: Any, move: Any, luck: bytes, outcome: Any) -> bool:
    try:
        is_same = _look(game, position) == look
        return is_same and frozen(game.after(position, move, luck).state) == outcome
    except ValueError:  # The rules themselves fail on what is left of the state.
        return False
