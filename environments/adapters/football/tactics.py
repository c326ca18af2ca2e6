"""The observation `tactical`: the kicks that players have ordered, and masks for the situation.

The engine does not kick when it is told to. It keeps a player's first order for up to two seconds,
until a foot meets the ball, and ignores other kicks meanwhile. The engine's observation does not
show that order, so `pending_kicks` estimates it from the actions.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mrl.environments.adapters.football import observations

SIZE = 15  # The number of features that `features` adds.
_KICKS = np.arange(9, 13)  # The long pass, the high pass, the short pass and the shot.
_SHOT, _SLIDE, _DRIBBLE = 12, 16, 17
_ORDER_STEPS = 20  # The engine drops an order after this many steps.
_METRES = np.array([54.4, 83.6])  # The lengths of the engine's units of x and y.
_GOAL, _PENALTY_AREA = np.array([1, 0]), np.array([16.5, 20.2])  # Its depth and half its width.
# A player can reach a ball that is within so many metres now, or after any of so many steps. The
# taker of a set piece stands 2.3 metres from the ball.
_REACH, _STEPS_AHEAD = 2.5, np.arange(4)[:, None, None]
_NORMAL_PLAY = 0


def can_kick(field: Mapping[str, Any]) -> np.ndarray:
    """Returns whether each controlled player has the ball, or is about to reach a free one, [N]."""
    active = np.array(field["left_agent_controlled_player"])
    if field["ball_owned_team"] >= 0:
        return (field["ball_owned_team"] == 0) & (active == field["ball_owned_player"])
    offsets = field["ball"][:2] - field["left_team"][active]
    velocities = field["ball_direction"][:2] - field["left_team_direction"][active]
    distances = np.linalg.norm(_METRES * (offsets + _STEPS_AHEAD * velocities), axis=-1)
    return distances.min(0) < _REACH


def no_kicks(players: int) -> np.ndarray:
    """Returns the pending kicks of so many players at the start of an episode."""
    return np.zeros((players, len(_KICKS)), int)


def pending_kicks(before: np.ndarray, actions: np.ndarray, able: np.ndarray) -> np.ndarray:
    """Returns for how many steps each player has been waiting to make each kick, [N, 4].

    A row has at most one number that is not 0.

    Args:
        before: The result for the previous step, or `no_kicks`.
        actions: The actions just played, [N].
        able: The result of `can_kick` after those actions.
    """
    is_waiting = before.any(1, keepdims=True)
    ages = np.where(is_waiting, before + (before > 0), actions[:, None] == _KICKS)
    return ages * (able[:, None] & (ages <= _ORDER_STEPS))


def features(field: Mapping[str, Any], pending: np.ndarray, able: np.ndarray) -> np.ndarray:
    """Returns the features that follow those of `observations.vectors`, float32 [N, 15].

    They are the player's pending kick (4) and its age, whether it can kick, the pending kicks of
    the whole team (4), and the ball's offset from the goal (2), its distance and nearness to the
    goal, and whether it is in the penalty area.

    Args:
        field: The engine's raw observation.
        pending: The result of `pending_kicks`.
        able: The result of `can_kick`.
    """
    offset = _METRES * (_GOAL - field["ball"][:2]) / 10
    distance = np.hypot(*offset)
    ball = np.clip([*offset, distance, 2 * np.exp(-distance), _is_in_penalty_area(field)], -3, 3)
    out = np.empty((len(able), SIZE), np.float32)
    out[:, :4], out[:, 4], out[:, 5] = pending > 0, pending.max(1) / 10, able
    out[:, 6:10], out[:, 10:] = pending.any(0), ball
    return out


def masks(field: Mapping[str, Any], pending: np.ndarray, able: np.ndarray) -> np.ndarray:
    """Returns the actions that suit each player's situation, [N, 19].

    Beyond `observations.masks`, a player kicks and dribbles only at the ball, and orders no second
    kind of kick while one is pending. It shoots only in the penalty area or at a set piece, and
    slides only while an opponent has the ball. The arguments are those of `features`.
    """
    out = observations.masks(field["left_agent_sticky_actions"])
    out[:, _KICKS] = able[:, None] & ((pending > 0) | ~pending.any(1, keepdims=True))
    out[:, _SHOT] *= _is_in_penalty_area(field) or field["game_mode"] != _NORMAL_PLAY
    out[:, _SLIDE] = field["ball_owned_team"] == 1
    out[:, _DRIBBLE] *= able
    return out


def _is_in_penalty_area(field: Mapping[str, Any]) -> bool:
    return bool((_METRES * np.abs(_GOAL - field["ball"][:2]) < _PENALTY_AREA).all())
