"""Replays the steps of a Kaggle game under native rules, and finds where the two disagree.

A result maps the name of each field that differs, such as "seat 0's board", to a description of its
first difference.
"""

import math
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.environments.games import bridge as bridge_lib
from mrl.environments.games import kaggle_game

Differences = dict[str, str]

_TOLERANCE = 1e-9  # Allows for another order of floating-point operations, and nothing more.
_BOOKKEEPING = {"rng", "scores", "stamp", "step", "max_moves", "over", "done", "forfeits"}


def follow(game: interfaces.Game, states: np.ndarray, step: kaggle_game.Step) -> Differences:
    """Plays a recorded step on `states` [1] in place, and compares the result with the record.

    Where the rules draw random numbers, the record supplies their outcomes: exactly through the
    game's `copy_chance`, or else by replacing the state if only its `kaggle_chance` fields differ.
    """
    bridge, before = bridge_lib.Bridge(game), game.copy(states)
    if before["over"][0]:
        return {"the game was over": "Kaggle's game goes on"}
    bridge.play(states, bridge.moves_in(before[0], step))
    if bridge.has("copy_chance"):
        bridge.call("copy_chance", before[0], states[0], step)
    found = differences(game, states[0], step)
    if not (found or bridge.has("kaggle_observation") or bridge.has("track")):
        for seat in kaggle_game.active_seats(step):
            read = bridge.read(seen := bridge.seen_in(step, seat))
            found = found or misreadings(game, states, seat, read, bridge.seat_in(seen))
    if not found or bridge.has("copy_chance") or not game.has_drawn(before, states):
        return found
    chance = getattr(game.definition, "kaggle_chance", ())
    chance = [chance] if isinstance(chance, str) else chance
    hint = "; the rules drew random numbers here, so if chance decides it, list it in kaggle_chance"
    found = {k: text + hint for k, text in found.items() if k.partition("'s ")[2] not in chance}
    if not found:
        states[:] = bridge.read(step, int(states["rng"][0]))
    return found


def differences(game: interfaces.Game, state: np.record, step: kaggle_game.Step) -> Differences:
    """Compares a state with a step of Kaggle's. Clocks are not compared."""
    bridge, found = bridge_lib.Bridge(game), Differences()
    is_whole, hidden = bridge.has("to_kaggle"), getattr(game.definition, "hidden", ())
    has_forfeit = any(agent["status"] in kaggle_game.FORFEIT_STATUSES for agent in step)
    for seat, (ours, theirs) in enumerate(zip(bridge.step_of(state), step, strict=True)):
        recorded = theirs["observation"] if is_whole else bridge.seen_in(step, seat)
        pairs: list[tuple[str, Any, Any]] = [
            (key, recorded.get(key), value)
            for key, value in ours["observation"].items()
            if key not in kaggle_game.FULL_CLOCK and (key in recorded or key not in hidden)
        ]
        statuses = [_status(agent, is_whole) for agent in (theirs, ours)]
        if is_whole or (not has_forfeit and (state["over"] or bridge.has("kaggle_rewards"))):
            pairs.append(("reward", theirs["reward"], ours["reward"]))
        elif has_forfeit and state["over"]:
            pairs = []  # Rules need not finish the step in which a forfeit ends their game.
        for key, kaggle, own in [*pairs, ("status", statuses[0], statuses[1])]:
            text = next(_differences(key, kaggle, own), None)
            if text and (is_whole or text not in found.values()):  # Every seat has shared fields.
                found.setdefault(f"seat {seat}'s {key}", text)
    return found


def misreadings(
    game: interfaces.Game, states: np.ndarray, seat: int, read: np.ndarray, read_seat: int
) -> Differences:
    """Compares what a seat can observe and do in two states, each of shape [1].

    Args:
        game: The rules.
        states: The state that the rules reached by themselves.
        seat: The seat, which is to act.
        read: The state that `from_kaggle` made of the seat's observation.
        read_seat: The seat's index in `read`, which is 0 if Kaggle does not tell agents their seat.

    Returns:
        Nothing if the seat sees the same, and otherwise the fields of the state that differ.
    """
    views = [
        {"observe": game.observe(each, index)[0], "legal": game.legal(each, index)[0]}
        for each, index in ((read, read_seat), (states, seat))
    ]
    keys = [key for key in views[0] if not np.allclose(views[0][key], views[1][key], atol=1e-5)]
    if not keys:
        return {}
    bridge = bridge_lib.Bridge(game)
    values = [_plain(bridge.value(each[0])) for each in (read, states)]
    if not all(isinstance(each, Mapping) for each in values):
        values = [{"state": each} for each in values]
    texts = {
        key: next(_differences(key, values[0].get(key), x), "") for key, x in values[1].items()
    }
    texts = {key: text for key, text in texts.items() if text}
    texts = texts or {key: next(_differences(key, *(x[key] for x in views)), "") for key in keys}
    return {f"seat {seat}'s {key}": text for key, text in texts.items()}


def _status(agent: Mapping[str, Any], is_whole: bool) -> str:
    """Returns a status. Only rules that write whole steps tell waiting from finished seats."""
    if agent["status"] in kaggle_game.FORFEIT_STATUSES:
        return "INVALID"
    return agent["status"] if is_whole or agent["status"] == "ACTIVE" else "INACTIVE or DONE"


def _plain(value: Any) -> Any:
    """Returns a record or an object as a dict of its fields, and an array or a tuple as a list."""
    if isinstance(value, np.void):
        return {name: value[name] for name in value.dtype.names or () if name not in _BOOKKEEPING}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, tuple):
        return value._asdict() if hasattr(value, "_asdict") else list(value)
    return value if isinstance(value, Mapping) else getattr(value, "__dict__", value)


def _differences(path: str, kaggle: Any, own: Any) -> Iterator[str]:
    """Yields a description of each place in which two nested values differ."""
    if type(kaggle) is type(own) is list and _are_equal(kaggle, own):
        return
    kaggle, own = _plain(kaggle), _plain(own)
    if isinstance(kaggle, Mapping) and isinstance(own, Mapping):
        for key in {**kaggle, **own}:
            yield from _differences(f"{path}[{key!r}]", kaggle.get(key), own.get(key))
    elif isinstance(kaggle, list) and isinstance(own, list):
        if len(kaggle) != len(own):
            yield f"{path} has the length {len(kaggle)} on Kaggle and {len(own)} in the rules"
        for index, pair in enumerate(zip(kaggle, own)):
            yield from _differences(f"{path}[{index}]", *pair)
    elif kaggle != own:
        are_reals = {type(kaggle), type(own)} in ({float}, {int, float})
        if not (are_reals and math.isclose(kaggle, own, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)):
            shown = reprlib.repr(kaggle), reprlib.repr(own)
            yield f"{path} is {shown[0]} on Kaggle and {shown[1]} in the rules"


def _are_equal(one: list[Any], other: list[Any]) -> bool:
    try:
        return one == other
    except ValueError:  # The lists hold arrays.
        return False
