"""What a controlled player is shown, from the engine's raw observation with its team on the left.

The pitch runs from -1 to 1 in x, with the goal to attack at (1, 0), and from -0.42 to 0.42 in y.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mrl.environments.adapters.football import engine

MINIMAP = (72, 96, 4)
_MODES, _STICKY = 7, 10
_SPEED, _OFFSET = 60.0, 4.0  # Bring a step's movement, and a distance that matters, to about 1.
_SPRINT, _RELEASE_DIRECTION, _RELEASE_SPRINT, _DRIBBLE, _RELEASE_DRIBBLE = 13, 14, 15, 17, 18


def vector_size(sizes: Sequence[int]) -> int:
    return 6 * (sum(sizes) + 1) + 11 + _STICKY + _MODES + sizes[0] + 5


def vectors(
    field: Mapping[str, Any], active: Sequence[int], sticky: Any, duration: int
) -> np.ndarray:
    """Returns [N, D] for the players whose places in their team are `active`.

    A row has, for the ball, the goal-side opponents first, and then the team: the offset from the
    player, its length, a nearness, and the movement. Then come the player's place and movement, its
    offset from the goal, the ball's place and height, sticky actions, the game mode, its number,
    who has the ball (it, a teammate, an opponent), the lead, and the time left.
    """
    team, count, ball = field["left_team"], len(active), field["ball"]
    places = np.concatenate([ball[None, :2], field["right_team"], team])
    moves = [
        field["ball_direction"][None, :2],
        field["right_team_direction"],
        field["left_team_direction"],
    ]
    own, movement = team[active], _SPEED * np.concatenate(moves)
    others = np.empty((count, len(places), 6))
    others[..., :2] = np.clip(_OFFSET * (places - own[:, None]), -3, 3)
    others[..., 2] = np.hypot(others[..., 0], others[..., 1])
    others[..., 3], others[..., 4:] = np.exp(-5 * others[..., 2]), movement
    has_ball = (field["ball_owned_team"] == 0) & (np.array(active) == field["ball_owned_player"])
    shared = np.zeros(4 + _MODES + 3)
    shared[:4] = *ball[:2], ball[2] / 3, field["ball_direction"][2]
    shared[4 + field["game_mode"]] = 1
    lead = np.clip(field["score"][0] - field["score"][1], -3, 3)
    shared[-3:] = field["ball_owned_team"] == 1, lead / 3, field["steps_left"] / duration
    to_goal = _OFFSET * ([1, 0] - own)
    parts = [
        others.reshape(count, -1),
        own,
        movement[len(places) - len(team) :][active],
        np.clip(to_goal, -3, 3),
        np.exp(-np.hypot(*to_goal.T))[:, None],
        sticky,
        np.eye(len(team))[active],
        np.column_stack([has_ball, ~has_ball & (field["ball_owned_team"] == 0)]),
        np.broadcast_to(shared, (count, len(shared))),
    ]
    return np.concatenate(parts, 1, dtype=np.float32)


def minimaps(field: Mapping[str, Any], active: Sequence[int]) -> np.ndarray:
    """Returns [N, 72, 96, 4], with a 1 for each of the team, the opponents, the ball and itself."""
    out, size = np.zeros((len(active), *MINIMAP), np.float32), np.array(MINIMAP[1::-1])

    def cells(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        across, down = np.clip(((points * [1, 2.25] + 1) / 2 * size).astype(int), 0, size - 1).T
        return down, across

    for plane, points in enumerate(
        (field["left_team"], field["right_team"], field["ball"][None, :2])
    ):
        out[(slice(None), *cells(points), plane)] = 1
    out[(np.arange(len(active)), *cells(field["left_team"][active]), 3)] = 1
    return out


def masks(sticky: Any, size: int = engine.ACTIONS) -> np.ndarray:
    """Returns [N, size]. It rules out only setting what is set, and releasing what is not."""
    held = np.array(sticky, bool)
    out = np.ones((len(held), size), np.float32)
    out[:, _RELEASE_DIRECTION] = held[:, :8].any(1)
    out[:, [_RELEASE_SPRINT, _RELEASE_DRIBBLE]] = held[:, 8:]
    out[:, [_SPRINT, _DRIBBLE]] = ~held[:, 8:]
    return out


def text(field: Mapping[str, Any]) -> str:
    """Returns the pitch: x for the left team, o for the right, and * for the ball."""
    rows = [["."] * 61 for _ in range(15)]
    for mark, points in (
        ("x", field["left_team"]),
        ("o", field["right_team"]),
        ("*", [field["ball"]]),
    ):
        for x, y, *_ in points:
            rows[int(np.clip(round(7 + y * 16), 0, 14))][
                int(np.clip(round(30 + x * 30), 0, 60))
            ] = mark
    score = "{}:{}".format(*field["score"])
    return "\n".join([*map("".join, rows), f"{score}, {field['steps_left']} steps left"])
