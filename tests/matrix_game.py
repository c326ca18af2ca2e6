"""A zero-sum game of one round, whose equilibria are known. The payoffs may come by lottery."""

import dataclasses
import sys

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import settings
from mrl.kernels import chance
from mrl.kernels.jit import njit

ROCK_PAYS_DOUBLE = (0, -1, 2, 1, 0, -1, -2, 1, 0)


@njit
def start(state):
    pass


@njit
def acts(state, seat):
    return seat == 0 or not state.alone


@njit
def legal(state, seat, mask):
    mask[:] = True


@njit
def step(state, actions):
    payoff = state.payoffs[3 * actions[0] + (0 if state.alone else actions[1])]
    if state.odds[actions[0]] < 1 and chance.uniform(state) >= state.odds[actions[0]]:
        payoff = 0.0
    state.scores[0], state.scores[1] = payoff, -payoff


@njit
def observe(state, seat, out):
    out[seat] = 1


@njit
def redraw(state, seat):
    pass


@dataclasses.dataclass(frozen=True)
class MatrixConfig(settings.Settings):
    payoffs: tuple[float, ...] = ROCK_PAYS_DOUBLE  # Seat 0's, a row for each of its moves.
    odds: tuple[float, ...] = (1, 1, 1)  # That each row pays at all.
    alone: bool = False  # Whether only seat 0 moves, against the first column.


class Matrix(interfaces.Game):
    name = "matrix"
    Config = MatrixConfig
    hides = False

    def __init__(self, config):
        self.takes_turns = config.alone
        super().__init__(
            config,
            sys.modules[__name__],
            [("payoffs", np.float64, (9,)), ("odds", np.float64, (3,)), ("alone", np.bool_)],
            num_seats=2,
            num_actions=3,
            observation_spec=specs.Array((2,), np.float32),
            max_moves=1,
        )
        for name, value in config.as_dict().items():
            self.blank[name] = value

    def render(self, state):
        return str(state["scores"])


def make(**config):
    return Matrix(MatrixConfig(**config))
