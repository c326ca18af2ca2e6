"""Builds a controlled player's observation from the engine's raw one, with its team on the left.

The pitch runs from -1 to 1 in x, with the goal to attack at (1, 0), and from -0.42 to 0.42 in y. A
sticky action, such as a direction or sprinting, stays in force until it is released.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from mrl.environments.adapters.football import engine

MINIMAP = (72, 96, 4)
_NUM_MODES, _NUM_STICKY = 7, 10
# These factors scale one step's movement, and a typical distance between players, to about 1.
_SPEED_SCALE, _OFFSET_SCALE = 60.0, 4.0
_SPRINT, _RELEASE_DIRECTION, _RELEASE_SPRINT, _DRIBBLE, _RELEASE_DRIBBLE = 13, 14, 15, 17, 18


def vector_size(sizes: Sequence[int]) -> int:
    """Returns the length D of a feature vector, given the sizes of the own and the other team."""
    return 6 * (sum(sizes) + 1) + 11 + _NUM_STICKY + _NUM_MODES + sizes[0] + 5


def vectors(
    field: Mapping[str, Any], active: Sequence[int], sticky: npt.ArrayLike, duration: int
) -> np.ndarray:
    """Returns the feature vectors of N controlled players, float32 [N, D].

    A vector starts with six features for the ball, then for each opponent, and then for each player
    of the own team: the offset from the controlled player (2), its length d, exp(-5 d), and the
    velocity (2). Next come the player's position and velocity, its offset from and nearness to the
    goal, its sticky actions, its one-hot index, and whether it or a teammate has the ball. Last
    come the ball's position, height and vertical speed, the one-hot game mode, whether an opponent
    has the ball, the lead in goals, and the fraction of time left.

    Args:
        field: The engine's raw observation, with the players' team on the left.
        active: Each controlled player's index in its team, [N].
        sticky: Each controlled player's sticky actions, [N, 10].
        duration: The maximum number of steps in an episode.
    """
    team, count, ball = field["left_team"], len(active), field["ball"]
    positions = np.concatenate([ball[None, :2], field["right_team"], team])
    moves = [
        field["ball_direction"][None, :2],
        field["right_team_direction"],
        field["left_team_direction"],
    ]
    own_positions, movement = team[active], _SPEED_SCALE * np.concatenate(moves)
    others = np.empty((count, len(positions), 6))
    others[..., :2] = np.clip(_OFFSET_SCALE * (positions - own_positions[:, None]), -3, 3)
    others[..., 2] = np.hypot(others[..., 0], others[..., 1])
    others[..., 3], others[..., 4:] = np.exp(-5 * others[..., 2]), movement
    has_ball = (field["ball_owned_team"] == 0) & (np.array(active) == field["ball_owned_player"])
    shared = np.zeros(4 + _NUM_MODES + 3)
    shared[:4] = *ball[:2], ball[2] / 3, field["ball_direction"][2]
    shared[4 + field["game_mode"]] = 1
    lead = np.clip(field["score"][0] - field["score"][1], -3, 3)
    shared[-3:] = field["ball_owned_team"] == 1, lead / 3, field["steps_left"] / duration
    to_goal = _OFFSET_SCALE * ([1, 0] - own_positions)
    parts = [
        others.reshape(count, -1),
        own_positions,
        movement[len(positions) - len(team) :][active],
        np.clip(to_goal, -3, 3),
        np.exp(-np.hypot(*to_goal.T))[:, None],
        sticky,
        np.eye(len(team))[active],
        np.column_stack([has_ball, ~has_ball & (field["ball_owned_team"] == 0)]),
        np.broadcast_to(shared, (count, len(shared))),
    ]
    return np.concatenate(parts, 1, dtype=np.float32)


def minimaps(field: Mapping[str, Any], active: Sequence[int]) -> np.ndarray:
    """Returns float32 [N, 72, 96, 4], with planes for the team, opponents, ball and player."""
    out, size = np.zeros((len(active), *MINIMAP), np.float32), np.array(MINIMAP[1::-1])

    def cells(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        column, row = np.clip(((points * [1, 2.25] + 1) / 2 * size).astype(int), 0, size - 1).T
        return row, column

    planes = field["left_team"], field["right_team"], field["ball"][None, :2]
    for plane, points in enumerate(planes):
        out[(slice(None), *cells(points), plane)] = 1
    out[(np.arange(len(active)), *cells(field["left_team"][active]), 3)] = 1
    return out


def masks(sticky: npt.ArrayLike) -> np.ndarray:
    """Returns the legal actions [N, 19], given the players' sticky actions [N, 10].

    The only illegal actions are sprinting or dribbling while already doing so, and releasing a
    sticky action that is not set.
    """
    held = np.array(sticky, bool)
    out = np.ones((len(held), engine.ACTIONS), np.float32)
    out[:, _RELEASE_DIRECTION] = held[:, :8].any(1)
    out[:, [_RELEASE_SPRINT, _RELEASE_DRIBBLE]] = held[:, 8:]
    out[:, [_SPRINT, _DRIBBLE]] = ~held[:, 8:]
    return out


def text(field: Mapping[str, Any]) -> str:
    """Draws the pitch as text: x for the left team, o for the right, and * for the ball."""
    rows = [["."] * 61 for _ in range(15)]
    marks = {"x": field["left_team"], "o": field["right_team"], "*": [field["ball"]]}
    for mark, points in marks.items():
        for x, y, *_ in points:
            row, column = np.clip(round(7 + y * 16), 0, 14), np.clip(round(30 + x * 30), 0, 60)
            rows[row][column] = mark
    score = "{}:{}".format(*field["score"])
    return "\n".join([*map("".join, rows), f"{score}, {field['steps_left']} steps left"])
