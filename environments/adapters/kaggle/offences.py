"""Finds the seats that crashed, timed out or moved illegally in a step of a Kaggle engine.

The statuses after the step are not enough. The OpenSpiel and word games set every seat to ERROR
when one bot crashes, the OpenSpiel games end with DONE after an illegal move, and other games let a
crashed bot finish.
"""

from collections.abc import Sequence
from typing import Any

from mrl.environments.games import kaggle_game


def in_actions(
    engine: Any, moves: Sequence[tuple[str | None, Any]], acting: Sequence[int]
) -> list[int]:
    """Returns the acting seats whose actions are faults. Call this before the engine's step.

    A fault is an exception in place of an action, a violation of the action schema, or an illegal
    OpenSpiel move.

    Args:
        engine: The engine, before the step.
        moves: The result of `ActionSchema.read` for each seat.
        acting: The seats that act in the step.
    """
    return [x for x in acting if moves[x][0] or _is_illegal_in_open_spiel(engine, x, moves[x][1])]


def in_statuses(engine: Any, acting: Sequence[int], offenders: Sequence[int]) -> list[int]:
    """Returns the acting seats whose moves the engine rejected in its latest step.

    Args:
        engine: The engine, after the step.
        acting: The seats that acted in the step.
        offenders: The result of `in_actions`. If the engine answered these faults by marking every
            seat, the statuses identify nobody, and the result is empty.
    """
    state = engine.state
    if offenders and all(agent.status in ("ERROR", "TIMEOUT") for agent in state):
        return []
    return [seat for seat in acting if state[seat].status in kaggle_game.FORFEIT_STATUSES]


def _is_illegal_in_open_spiel(engine: Any, seat: int, action: Any) -> bool:
    if not hasattr(engine, "os_state"):  # Another game, or the step that only sets this one up.
        return False
    if not isinstance(action, dict):
        return True
    has_extras = engine.configuration.get("strictMode") and action.keys() != {"submission"}
    return has_extras or action.get("submission") not in engine.os_state.legal_actions(seat)
