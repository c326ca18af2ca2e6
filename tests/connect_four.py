"""A user's plugin: Kaggle's ConnectX as Python rules, with the fewest members that name it."""

from typing import NamedTuple

import numpy as np

from mrl import environments, interfaces


class State(NamedTuple):
    board: tuple
    winner: int | None = None


@environments.register("four")
class Four(interfaces.Rules):
    kaggle_game, num_seats, hides = "connectx", 2, False
    directions = (0, 1), (1, 0), (1, 1), (1, -1)

    def __init__(self, rows=4, columns=5, inarow=3):
        self.rows, self.num_actions, self.inarow = rows, columns, inarow

    def start(self, rng):
        return State((0,) * self.rows * self.num_actions)

    def mover(self, state):
        is_over = state.winner is not None or all(state.board)
        return None if is_over else sum(map(bool, state.board)) % 2

    def legal(self, state):
        return [column for column in range(self.num_actions) if not state.board[column]]

    def step(self, state, action, rng):
        seat, board = self.mover(state), np.reshape(state.board, (self.rows, -1))
        row = np.flatnonzero(board[:, action] == 0)[-1]
        board[row, action] = seat + 1
        own = set(map(tuple, np.argwhere(board == seat + 1).tolist()))
        wins = any(
            all((y + k * down, x + k * right) in own for k in range(self.inarow))
            for y, x in own
            for down, right in self.directions
        )
        return State(tuple(board.ravel().tolist()), seat if wins else None)

    def scores(self, state):
        return (0, 0) if state.winner is None else (1 - 2 * state.winner, 2 * state.winner - 1)

    def observe(self, state, seat):
        return [[mark == 1 + seat, mark == 2 - seat] for mark in state.board]

    def from_kaggle(self, observation):
        return State(tuple(observation["board"]))

    def action_to_kaggle(self, state, seat, action):
        return action


@environments.register("four_for_bots")
class FourForBots(Four):
    def kaggle_observation(self, state, seat):
        return {"board": list(state.board), "mark": seat + 1}
