"""Looking into the states of Python rules, for faults that their answers alone do not show."""

import numbers
import random
import reprlib
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mrl.rules import batch, dice

_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, np.random.Generator)


def frozen(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Returns a hashable copy of a value, which equals that of any value with the same contents."""
    if value is None or isinstance(value, numbers.Number | str | bytes | np.generic):
        return "NaN" if value != value else value
    if id(value) in within or isinstance(value, _OPAQUE):
        return type(value).__name__
    within = (*within, id(value))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.shape, value.tobytes()
    if isinstance(value, Mapping):
        return frozenset(frozen(item, within) for item in value.items())
    if isinstance(value, set | frozenset):
        return frozenset(frozen(item, within) for item in value)
    if isinstance(value, tuple | list | np.ndarray):
        return tuple(frozen(item, within) for item in value)
    try:
        _, _, *contents = value.__reduce_ex__(2)  # What `copy` would read, of any class.
    except (TypeError, ValueError):
        return repr(value)
    parts = [list(part) if isinstance(part, Iterator) else part for part in contents]
    return frozen(parts, within) if any(part is not None for part in parts) else repr(value)


def _movers(game: Any, state: Any) -> dict[Any, list[Any]]:
    """Returns the legal actions of each seat that is to move."""
    rules = game.rules
    if game.takes_turns:
        return {} if (seat := rules.mover(state)) is None else {seat: list(rules.legal(state))}
    return {seat: list(rules.legal(state, seat)) for seat in rules.movers(state)}


def contract_fault(game: Any, state: Any) -> str | None:
    """Says what is wrong with the movers, actions or scores of a state, if anything is."""
    for seat, actions in _movers(game, state).items():
        if not isinstance(seat, numbers.Integral | np.bool_) or not 0 <= int(seat) < game.num_seats:
            ending = "; a finished game's is None" * game.takes_turns
            return f"the mover is {seat!r}, not a seat from 0 to {game.num_seats - 1}{ending}"
        if not actions:
            return f"seat {seat} is to move and has no legal move; add a pass, or end the game"
        is_whole = all(type(x) is not bool and isinstance(x, numbers.Integral) for x in actions)
        is_mask = is_whole and len(actions) == game.num_actions > 2 and set(actions) <= {0, 1}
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
        return frozen((_movers(game, state), np.array(game.rules.scores(state), float), seen))


def _any_move(game: Any, position: batch.Position, rng: random.Random) -> Any:
    """Returns a random legal move, or `None` if the game is over."""
    with game.blamed(position.moves):
        if fault := contract_fault(game, position.state):
            raise game.fault(fault, position.moves())
        movers = _movers(game, position.state)
    move = {int(seat): int(rng.choice(actions)) for seat, actions in movers.items()}
    return next(iter(move.values()), None) if game.takes_turns else move or None


def _started(game: Any, luck: bytes) -> batch.Position:
    game.dice.memory.raw = luck
    with game.blamed([]):
        return batch.Position(game.rules.start(game.dice.rng))


def check_purity(game: Any, games: int, moves: int, seed: int = 0) -> None:
    """Plays each move of some random games twice, and raises unless both times are the same."""
    rng, bypass = random.Random(seed), "chance bypasses rng, or the rules keep state of their own"
    for _ in range(games):
        first, *lucks = dice.seeded([rng.getrandbits(64)] * (moves + 1), range(moves + 1))
        if frozen(_started(game, first).state) != frozen((position := _started(game, first)).state):
            raise game.fault(f"{bypass}: start gave two states for one seed", [])
        for luck in lucks[: game.max_moves]:
            held = frozen(position.state)
            if (move := _any_move(game, position, rng)) is None:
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
            position = after


def _repeats(game: Any, position: Any, look: Any, move: Any, luck: bytes, outcome: Any) -> bool:
    try:
        is_same = _look(game, position) == look
        return is_same and frozen(game.after(position, move, luck).state) == outcome
    except ValueError:  # The rules themselves fail on what is left of the state.
        return False


def seems_to_hide(game: Any, games: int = 48, moves: int = 4) -> bool:
    """Whether two openings look the same to a seat, and yet the same play and luck part them.

    It finds a shuffled deck or a secret choice, but not a deal too large for a hand to come twice.
    """
    rng, met = random.Random(0), dict[Any, batch.Position]()
    for number in range(games):
        first, *lucks = dice.seeded([number] * (moves + 1), range(moves + 1))
        position, pasts = _started(game, first), list[Any]([()] * game.num_seats)
        for luck in lucks[: game.max_moves]:
            if (move := _any_move(game, position, rng)) is None:
                break
            for seat, legal in _movers(game, position.state).items():
                seen = game.observations(
                    [position.state], [seat], lambda _, at=position: at.moves()
                )
                pasts[seat] = (*pasts[seat], len(position.moves()), seen.tobytes(), frozen(legal))
                other = met.setdefault((seat, pasts[seat]), position)
                differ = frozen(other.state) != frozen(position.state)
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
        if (move := _any_move(game, position, rng)) is None:
            break
        position = game.after(position, move, luck)
    return np.diff(scores, axis=0).round(9).tolist()
