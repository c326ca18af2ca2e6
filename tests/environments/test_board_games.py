"""ConnectX and tic-tac-toe against Kaggle's engine, OpenSpiel, and a known count."""

import pickle

import kaggle_environments
import numpy as np
import pyspiel
import pytest

import mrl
from mrl import environments

BOARDS = [
    (6, 7, 4),
    (7, 8, 4),
    (8, 8, 5),
    (1, 32, 3),
    (31, 2, 3),
    (62, 1, 2),
    (3, 3, 4),
    (1, 1, 1),
    (4, 12, 2),
]


@pytest.mark.parametrize(("rows", "columns", "inarow"), BOARDS)
def test_connectx_is_kaggles_game(rows, columns, inarow):
    config = {"rows": rows, "columns": columns, "inarow": inarow}
    game, real = (
        environments.game("connectx", **config),
        kaggle_environments.make("connectx", config),
    )
    rng = np.random.default_rng(rows)
    for _ in range(8):
        states = game.start(0)
        real.reset()
        while not real.done:
            seat = [agent.status for agent in real.state].index("ACTIVE")
            assert game.acting(states)[0].tolist() == [seat == 0, seat == 1]
            free = [mark == 0 for mark in real.state[0].observation.board[:columns]]
            assert game.legal(states, seat)[0].tolist() == free
            seen = game.observe(states, seat)
            np.testing.assert_array_equal(game.observe(game.locate(seen[0]), seat), seen)
            column = int(rng.choice(np.flatnonzero(free)))
            real.step([column, column])
            rewards = game.step(states, [[column, column]])
            assert game.kaggle_observation(states[0], 0)["board"] == real.state[0].observation.board
            assert rewards[0].tolist() == [agent.reward for agent in real.state]
        assert states[0]["over"]


def test_episode_steps_cut_a_game_where_kaggle_does():
    real = kaggle_environments.make("connectx", {"episodeSteps": 5})
    real.run([lambda _: 0, lambda _: 1])
    game = environments.game("connectx", episodeSteps=5)
    states = game.start(0)
    while not states[0]["over"]:
        game.step(states, [[0, 1]])
    assert states[0]["step"] == len(real.steps) - 1
    assert states[0]["scores"].tolist() == [agent.reward for agent in real.state]


@pytest.mark.parametrize(
    ("name", "peer"), [("connectx", "connect_four"), ("tictactoe", "tic_tac_toe")]
)
def test_a_batch_of_games_follows_openspiel(name, peer):
    game, rng = environments.game(name), np.random.default_rng(0)
    states = game.start(range(500))
    twins = [pyspiel.load_game(peer).new_initial_state() for _ in states]
    while not states["over"].all():
        masks = game.legal(states, game.acting(states).argmax(1))
        assert [np.flatnonzero(mask).tolist() for mask in masks] == [
            t.legal_actions() for t in twins
        ]
        moves = (rng.random(masks.shape) * masks).argmax(1)
        game.step(states, np.stack([moves, moves], 1))
        for twin, move in zip(twins, moves):
            if not twin.is_terminal():
                twin.apply_action(move)
    assert states["scores"].tolist() == [twin.returns() for twin in twins]


def test_tictactoe_has_its_255168_games():
    game = environments.game("tictactoe")
    states, results = game.start(0), []
    while len(states):
        rows, moves = np.nonzero(game.legal(states, game.acting(states).argmax(1)))
        states = states[rows]
        game.step(states, np.stack([moves, moves], 1))
        results += states["scores"][states["over"], 0].tolist()
        states = states[~states["over"]]
    assert [results.count(score) for score in (1, 0, -1)] == [131184, 46080, 77904]


@pytest.mark.parametrize("config", [{"rows": 1}, {"rows": 1, "columns": 40}])
@pytest.mark.parametrize("action", [0, -1, 40, 2**32 + 1, np.uint64(2**64 - 1)])
def test_an_illegal_move_forfeits(config, action):
    game = environments.game("connectx", **config)
    states = game.start(0)
    game.step(states, [[0, 0]])
    assert game.step(states, np.full((1, 2), action)).tolist() == [[1, -1]]
    assert states[0]["forfeits"].tolist() == [0, 1]
    assert game.step(states, [[1, 1]]).tolist() == [[0, 0]]


def test_observations_are_from_the_seats_own_side():
    game = environments.game("connectx")
    states = game.start(0)
    game.step(states, [[2, 0]])
    assert np.argwhere(game.observe(states, 0)[0]).tolist() == [[5, 2, 0]]
    assert np.argwhere(pickle.loads(pickle.dumps(game)).observe(states, 1)[0]).tolist() == [
        [5, 2, 1]
    ]
    assert game.render(states[0]).splitlines()[-1] == ". . X . . . ."


@pytest.mark.parametrize(
    "call",
    [
        lambda game: game.step(game.start(0), [[0]]),
        lambda game: game.step(game.start(0), [[0.5, 0]]),
        lambda game: game.observe(game.start(0), 2),
        lambda game: game.legal(game.start(0), -1),
        lambda game: game.acting(np.zeros(1)),
        lambda game: game.observe(environments.game("connectx", rows=7, columns=8).start(0), 0),
        lambda game: game.from_board([1] + [0] * 41),
        lambda game: game.from_board([0] * 41 + [2]),
        lambda game: game.from_board([0] * 41),
    ],
)
def test_what_a_kernel_cannot_take_is_refused(call):
    with pytest.raises(mrl.UsageError):
        call(environments.game("connectx"))
