import itertools

import numpy as np
import pytest

from mrl import agents, environments
from mrl.environments import native
from mrl.environments.games import torus
from mrl.environments.games.connectx import features as lines
from mrl.environments.games.hungry_geese import features as prospects


def play(game, fighter, count, moves):
    """Yields unfinished games after each move, with the joint actions that led there."""
    states, rng = game.start(range(count)), np.random.default_rng(0)
    for _ in range(moves):
        joint = np.zeros((count, game.num_seats), int)
        places, seats = np.nonzero(game.acting(states))
        if not len(places):
            return
        seeds = rng.integers(2**63, size=len(places)).astype(np.uint64)
        views = native.GameViews(native.seating(game), states[places], seats, seeds)
        joint[places, seats] = agents.fighter(fighter).act(views)
        game.step(states, joint)
        yield states, joint


def rows_of(game, states):
    places, seats = (np.ascontiguousarray(each) for each in np.nonzero(game.acting(states)))
    return game.features.rows(states, places, seats), places, seats


@pytest.mark.parametrize(
    ("rows", "columns", "inarow"), [(6, 7, 4), (7, 8, 5), (3, 4, 3), (1, 9, 3)]
)
def test_open_lines_equal_those_counted_one_by_one(rows, columns, inarow):
    game = environments.game("connectx", rows=rows, columns=columns, inarow=inarow)
    windows = [
        tuple(np.transpose([(row + i * down, column + i * right) for i in range(inarow)]))
        for row, column in np.ndindex(rows, columns)
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
        if row + (inarow - 1) * down < rows and 0 <= column + (inarow - 1) * right < columns
    ]
    for states, _ in play(game, "random", 2, 40):
        for row, place, seat in zip(*rows_of(game, states)):
            board, expected = game.board(states[place]), np.zeros(game.features.board)
            below = np.vstack([board[1:], np.ones(columns)])
            expected[..., lines.PLAYABLE] = (board == 0) & (below != 0)
            for side, mark in enumerate((seat + 1, 2 - seat)):
                expected[..., lines.STONES + side] = board == mark
                for window, (lack, plane) in itertools.product(
                    windows, ((1, lines.LACKS_ONE), (2, lines.LACKS_TWO))
                ):
                    cells = board[window]
                    if (cells == mark).sum() == inarow - lack and (cells == 0).sum() == lack:
                        expected[(*window, plane + side)] += cells == 0
            np.testing.assert_array_equal(row, np.append(expected > 0, seat))


@pytest.mark.parametrize(("name", "count"), [("connectx", 2), ("tictactoe", 8)])
def test_a_turned_row_is_that_of_the_turned_game(name, count):
    game = environments.game(name)
    symmetries = game.features.symmetries()
    assert len({tuple(order) for order in symmetries.actions}) == count
    for columns, actions in zip(*symmetries):
        turned = game.start(range(10))
        for states, joint in play(game, "random", 10, 7):
            game.step(turned, np.argsort(actions)[joint])
            np.testing.assert_array_equal(
                rows_of(game, states)[0][:, columns], rows_of(game, turned)[0]
            )


@pytest.mark.parametrize("size", [(7, 11), (6, 8)])
def test_a_turned_row_is_that_of_the_mirrored_geese(size):
    game = environments.game("hungry_geese", rows=size[0], columns=size[1])
    cells = np.arange(size[0] * size[1]).reshape(size)
    mirrors = [each.ravel() for each in (cells, cells[::-1], cells[:, ::-1], cells[::-1, ::-1])]
    for states, _ in itertools.islice(play(game, "flood_fill", 8, 120), 0, None, 17):
        for mirror, columns, actions in zip(mirrors, *game.features.symmetries()):
            turned = game.copy(states)
            turned["bodies"], turned["food"] = mirror[states["bodies"]], mirror[states["food"]]
            turned["headings"] = actions[states["headings"]]
            np.testing.assert_array_equal(
                rows_of(game, states)[0][:, columns], rows_of(game, turned)[0]
            )


def test_a_move_is_sensible_unless_it_is_sure_to_kill():
    game, checked = environments.game("hungry_geese", min_food=12, hunger_rate=1000), 0
    for states, _ in itertools.islice(play(game, "flood_fill", 6, 60), 0, None, 5):
        for row, place, seat in zip(*rows_of(game, states)):
            state, mask = states[place], np.zeros(4, bool)
            geese = game.kaggle_observation(state, seat)["geese"]
            walls = {cell for goose in geese for cell in goose[:-1]}
            ahead = [torus.neighbour(geese[seat][0], way, 7, 11) for way in range(4)]
            legal = game.legal(states[place : place + 1], seat)[0]
            expected = legal & [cell not in walls for cell in ahead]
            game.rules.sensible(state, seat, mask)
            assert mask.tolist() == (expected if expected.any() else legal).tolist()
            moves = row[7 * 11 * prospects.PLANES : -prospects.PER_STATE].reshape(4, -1)
            assert moves[:, prospects.SENSIBLE].tolist() == expected.tolist()
            checked += (expected != legal).any()
    assert checked > 30


def test_a_dead_end_has_little_room():
    game = environments.game("hungry_geese", players=2)
    wall = [24, 13, 2, 1, 0, 11, 22, 21, 20, 19, 18, 17, 16, 15]  # Round the cell 12.
    states = game.from_kaggle({"step": 5, "geese": [[23, 34, 45, 56, 57], wall], "food": [60, 70]})
    row = rows_of(game, states)[0][0]
    north = row[7 * 11 * prospects.PLANES :][: prospects.PER_MOVE]
    assert north[prospects.SENSIBLE] == 1 and north[prospects.ROOM] * 32 == 1
    assert north[prospects.LIFE] * prospects.HORIZON == pytest.approx(1)


@pytest.mark.parametrize("players", [2, 3, 4])
def test_ranks_pay_a_sum_of_zero_and_most_to_the_first(players):
    game = environments.game("hungry_geese", players=players)
    scores = np.array(list(itertools.product(range(players), repeat=players)))
    states, worth = game.start(range(len(scores))), np.empty(scores.shape)
    states["scores"], states["over"] = scores, True
    game.lookahead.worths(states, True, worth)
    np.testing.assert_allclose(worth.sum(1), 0, atol=1e-12)
    order = np.sign(scores[:, :, None] - scores[:, None])
    assert (np.sign(worth[:, :, None] - worth[:, None]) == order).all() and worth.max() == 1


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("hungry_geese", ["headings"]),
        ("rps", ["history", "counts", "lead"]),
        ("mab", ["pulls", "left", "latest"]),
    ],
)
def test_tracking_recovers_what_one_observation_leaves_out(name, fields):
    game = environments.game(name)
    tracked = game.track(None, None, game.kaggle_observation(game.start(0)[0], 0), 1)
    for states, joint in play(game, "greedy" if name == "hungry_geese" else "random", 1, 8):
        tracked = game.track(tracked, joint[0, 0], game.kaggle_observation(states[0], 0), 1)
        for field in fields:
            np.testing.assert_array_equal(tracked[field], states[field])
        np.testing.assert_array_equal(game.observe(tracked, 0), game.observe(states, 0))
