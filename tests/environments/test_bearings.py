import numpy as np
import pytest

from mrl.environments.games.halite import bearings, rules

SIDE = 15
STEPS = np.array([(0, 0), (-1, 0), (0, 1), (1, 0), (0, -1)])


def apart(one, others):
    gaps = np.abs(np.asarray(one) - others) % SIDE
    return np.minimum(gaps, SIDE - gaps).sum(-1)


def moves_of(planes, places):
    side, rows = len(planes), np.zeros((len(places), bearings.SIZE), np.float32)
    cells, chart = planes.reshape(side**2, -1), np.empty(side**2, bearings.CELL)
    bearings.fill_chart(cells, side, chart)
    for start, row in zip(places @ [side, 1], rows):
        bearings.show(cells, side, 100.0, chart, start, row)
    return rows[:, : -bearings.PER_UNIT].reshape(len(places), bearings.MOVES, -1)


@pytest.fixture(scope="module")
def boards():
    rng, planes = np.random.default_rng(0), np.zeros((12, SIDE, SIDE, rules.PLANES), np.float32)
    planes[..., rules.HALITE] = rng.random(planes.shape[:3])
    for yards, board in enumerate(planes.reshape(12, SIDE**2, -1)):
        own, others, theirs = rng.permutation(SIDE**2)[:45].reshape(3, 15)
        board[own, rules.OWN_SHIPS] = board[others, rules.OTHER_SHIPS] = 1
        board[own, rules.OWN_CARGO] = rng.integers(3, size=15)
        board[others, rules.OTHER_CARGO] = rng.integers(3, size=15)
        board[own[: yards % 2], rules.OWN_YARDS] = board[theirs[:3], rules.OTHER_YARDS] = 1
    return planes


def test_dangers_and_the_way_home_are_those_of_plain_distances(boards):
    dangers = 0
    for planes in boards:
        kinds = rules.OWN_SHIPS, rules.OTHER_SHIPS, rules.OWN_YARDS
        ships, enemies, yards = (np.argwhere(planes[..., kind]) for kind in kinds)
        theirs = planes[(*enemies.T, rules.OTHER_CARGO)]
        for place, moves in zip(ships, moves_of(planes, ships)):
            cargo = planes[(*place, rules.OWN_CARGO)]
            for move, cell in zip(moves, (place + STEPS) % SIDE):
                near = theirs[apart(cell, enemies) <= 1]
                assert move[bearings.LIGHTER] == (near < cargo).any()
                assert move[bearings.HEAVIER] == (near > cargo).any()
                gain = apart(place, yards).min() - apart(cell, yards).min() if len(yards) else 0
                assert move[bearings.HOMEWARD] == gain
                dangers += move[bearings.LIGHTER]
    assert dangers > 10


def test_bearings_turn_and_slide_with_the_board(boards):
    for planes in boards:
        ships = np.argwhere(planes[..., rules.OWN_SHIPS])
        other = np.roll(planes.transpose(1, 0, 2), (4, 9), (0, 1))
        turned = moves_of(np.ascontiguousarray(other), (ships[:, ::-1] + (4, 9)) % SIDE)
        order = [rules.MINE, rules.WEST, rules.SOUTH, rules.EAST, rules.NORTH]
        np.testing.assert_allclose(turned[:, order], moves_of(planes, ships), atol=1e-5)


def test_the_best_goal_marks_the_moves_towards_it_across_the_edge():
    planes = np.zeros((SIDE, SIDE, rules.PLANES), np.float32)
    planes[1, 1, rules.OWN_SHIPS], planes[13, 4, rules.HALITE] = 1, 0.5
    goals = moves_of(planes, np.array([[1, 1]]))[0, :, bearings.GOALS + bearings.AWAY]
    assert np.flatnonzero(goals).tolist() == [rules.NORTH, rules.EAST]
