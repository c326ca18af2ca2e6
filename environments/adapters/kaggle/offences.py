"""Finds the seats that are at fault in a step of one of Kaggle's engines.

The statuses after the step do not tell. The OpenSpiel and word games set every seat to ERROR when
one bot crashes, OpenSpiel's end an illegal move as DONE, and others let a crashed bot finish.
"""

from collections.abc import Sequence
from typing import Any

from mrl.environments.adapters.kaggle import engines
from mrl.environments.games import kaggle_game


def in_actions(engine: Any, joint: Sequence[Any], acting: Sequence[int]) -> list[int]:
    """Returns the seats whose actions are faults. Call it before the engine's step."""
    return [seat for seat in acting if _is_fault(engine, seat, joint[seat])]


def in_statuses(engine: Any, acting: Sequence[int], offenders: Sequence[int]) -> list[int]:
    """Returns the seats whose moves the engine has just refused, given those of `in_actions`."""
    statuses = [agent.status for agent in engine.state]
    is_void = bool(offenders) and set(statuses) <= {"ERROR", "TIMEOUT"}
    return [] if is_void else [seat for seat in acting if statuses[seat] in kaggle_game.OFFENCES]


def _is_fault(engine: Any, seat: int, action: Any) -> bool:
    if isinstance(action, BaseException):
        return True
    utils = engines.library().utils
    schema = {**utils.schemas.state.properties.action, **engine.specification.action}
    with engines.cached_schemas():
        error, checked = utils.process_schema(schema, action)
    return bool(error) or _is_illegal_in_open_spiel(engine, seat, checked)


def _is_illegal_in_open_spiel(engine: Any, seat: int, action: Any) -> bool:
    if not hasattr(engine, "os_state"):  # Another game, or the step that only sets this one up.
        return False
    if not isinstance(action, dict):
        return True
    has_extras = engine.configuration.get("strictMode") and action.keys() != {"submission"}
    return has_extras or action.get("submission") not in engine.os_state.legal_actions(seat)
