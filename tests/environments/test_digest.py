"""The digest of Hungry Geese, against the same things counted with sets of cells."""

import itertools

import numpy as np
import pytest

from mrl import environments, interfaces
from mrl.environments.games.hungry_geese import digest, floods
from tests.environments.test_features import play

BOARDS = [(7, 11, 4), (6, 8, 2), (3, 20, 3), (9, 4, 5)]


def positions(rows, columns, players):
    """Yields crowded games, and each acting seat's four parts of a row."""
    sizes = {"rows": rows, "columns": columns, "players": players}
    game = environments.game("hungry_geese", min_food=6, **sizes)
    for states, _ in itertools.islice(play(game, "flood_fill", 4, 70), 0, None, 7):
        places, seats = map(np.ascontiguousarray, np.nonzero(game.acting(states)))
        yield game, states, places, seats, game.feature_sets["digest"].rows(states, places, seats)


class Board:
    def __init__(self, game, state):
        seen = game.kaggle_observation(state, 0)
        self.geese, self.food, self.headings = seen["geese"], set(seen["food"]), state["headings"]
        self.shape = game.config.rows, game.config.columns
        self.opens = {cell: i for body in self.geese for i, cell in enumerate(reversed(body))}

    def around(self, cell):
        row, column = divmod(cell, self.shape[1])
        steps = [row - 1, row, row + 1, row], [column, column + 1, column, column - 1]
        return np.ravel_multi_index(steps, self.shape, "wrap").tolist()

    def moves(self, goose):
        cells = self.around(self.geese[goose][0]) if self.geese[goose] else []
        ways = (x for x in enumerate(cells) if x[0] != self.headings[goose] ^ 2)
        return {way: cell for way, cell in ways if self.opens.get(cell, 0) == 0}

    def times(self, cells, allows):
        found = dict.fromkeys(cells, 0)
        for time in range(1, floods.HORIZON):
            cells = {x for cell in cells for x in self.around(cell) if allows(x, time)} - {*found}
            found |= dict.fromkeys(cells, time)
        return found

    def limits(self, seat, start):
        """Returns whether a cell is in a move's room at a time, and whether in its territory."""
        opens, claims = dict(self.opens), []
        for goose, body in enumerate(self.geese):
            first = [start] if goose == seat else self.moves(goose).values()
            opens |= {cell: opens[cell] + bool(self.food & {*first}) for cell in body}
            if goose != seat:
                claims.append(self.times(first, lambda x, time: self.opens.get(x, 0) <= time))

        def room(cell, time):
            return opens.get(cell, 0) <= time

        return room, lambda x, time: room(x, time) and all(c.get(x, 99) > time for c in claims)

    def longest(self, way, allows):
        best = len(way)
        for cell in self.around(way[-1]):
            if best < digest.WAY and cell not in way and allows(cell, len(way)):
                best = max(best, self.longest([*way, cell], allows))
        return best


@pytest.mark.parametrize("board", BOARDS)
def test_floods_equal_those_counted_with_sets(board):
    lives = set()
    for game, states, places, seats, rows in positions(*board):
        for place, seat, moves in zip(places, seats, game.feature_sets["digest"].parts(rows)[1]):
            plain = Board(game, states[place])
            assert np.flatnonzero(moves[:, digest.SENSIBLE]).tolist() == list(plain.moves(seat))
            for way, cell in plain.moves(seat).items():
                move, (room, territory) = moves[way], plain.limits(seat, cell)
                for part, allows in (digest.ROOM, room), (digest.TERRITORY, territory):
                    assert move[part + digest.DIRECT] * 32 == len(plain.times([cell], allows))
                lives.add(life := plain.longest([cell], room))
                assert move[digest.ROOM + digest.LIFE] * digest.WAY == life
                assert move[digest.TAIL] == (not room(cell, 0)) or cell in plain.food
                rivals = (plain.moves(x).values() for x in range(board[2]) if x != seat)
                hazard = sum(1 / len(cells) for cells in rivals if cell in cells)
                assert move[digest.HAZARD] == pytest.approx(hazard)
    assert digest.WAY in lives and len(lives) > 1


@pytest.mark.parametrize("board", BOARDS)
def test_the_window_and_the_leads_are_those_of_the_position(board):
    for game, states, places, seats, rows in positions(*board):
        windows, _, geese, _ = game.feature_sets["digest"].parts(rows)
        for place, seat, window, summaries in zip(places, seats, windows, geese):
            plain, heads = Board(game, states[place]), np.zeros(board[0] * board[1])
            own, others = plain.geese[seat], [x for i, x in enumerate(plain.geese) if i != seat]
            heads[[body[0] for body in others if body]] = 1
            down, across = (np.arange(-2, 3) + at for at in divmod(own[0], board[1]))
            cells = np.ravel_multi_index(np.ix_(down, across), board[:2], "wrap")
            np.testing.assert_array_equal(window[..., digest.HEADS], heads[cells])
            np.testing.assert_array_equal(window[..., digest.OWN_STAY] > 0, np.isin(cells, own))
            leads = sorted(len(own) - len(body) for body in others if body)[:3]
            shown = summaries[1 : 1 + len(leads), digest.LEADS + 2] * 6
            np.testing.assert_allclose(shown, np.clip(leads, -12, 12), atol=1e-5)


@pytest.mark.parametrize("board", BOARDS)
def test_a_turned_row_is_that_of_the_mirrored_geese(board):
    cells = np.arange(board[0] * board[1]).reshape(board[:2])
    mirrors = [each.ravel() for each in (cells, cells[::-1], cells[:, ::-1], cells[::-1, ::-1])]
    for game, states, places, seats, rows in positions(*board):
        for mirror, columns, actions in zip(mirrors, *game.feature_sets["digest"].symmetries()):
            turned = game.copy(states)
            turned["bodies"], turned["food"] = mirror[states["bodies"]], mirror[states["food"]]
            turned["headings"] = actions[states["headings"]]
            np.testing.assert_array_equal(
                rows[:, columns], game.feature_sets["digest"].rows(turned, places, seats)
            )


def test_a_board_past_two_words_has_no_digest():
    assert "digest" not in environments.game("hungry_geese", rows=9, columns=11).feature_sets


def test_a_subclass_with_features_of_its_own_has_no_digest():
    usual = environments.game("hungry_geese")
    own = type("Own", (type(usual),), {"features": property(interfaces.Features)})
    assert "digest" in usual.feature_sets and "digest" not in own(usual.config).feature_sets
