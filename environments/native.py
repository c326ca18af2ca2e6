"""Native games at a table, and as fighters see them."""

import functools
from typing import Any

import acme
import numpy as np
from dm_env import specs

from mrl import errors, interfaces
from mrl.interfaces import observation as observation_lib


def seating(game: interfaces.Game) -> interfaces.Seating:
    """Describes one seat of a game."""
    spec = acme.specs.EnvironmentSpec(
        observations=observation_lib.olt_spec(game.observation_spec, (game.num_actions,)),
        actions=specs.DiscreteArray(game.num_actions, np.int32, "action"),
        rewards=specs.Array((), np.float32, "reward"),
        discounts=specs.BoundedArray((), np.float32, 0, 1, "discount"),
    )
    return interfaces.Seating(game.name, spec, game)


def _observe(game: interfaces.Game, states: np.ndarray, seats: np.ndarray) -> interfaces.OLT:
    """Returns what one seat sees of one state. Both arrays have length 1."""
    seen = np.zeros((1, *game.observation_spec.shape), game.observation_spec.dtype)
    mask = np.zeros((1, game.num_actions), np.float32)
    game.kernels.observe(states, seats, seen)
    game.kernels.legal(states, seats, mask)
    return interfaces.OLT(seen[0], mask[0], states["over"].astype(np.float32))


class GameViews(interfaces.Views):
    """Views of native states."""

    def __init__(
        self, seating: interfaces.Seating, states: np.ndarray, seats: np.ndarray, seeds: np.ndarray
    ):
        super().__init__(seating, seats, seeds)
        assert seating.game is not None
        self._game = seating.game
        self._states = states

    def observation(self, index: int) -> interfaces.OLT:
        one = slice(index, index + 1)
        return _observe(self._game, self._states[one], self.seats[one])

    @functools.cached_property
    def legal(self) -> np.ndarray:
        masks = np.zeros((len(self), self._game.num_actions), bool)
        self._game.kernels.legal(self._states, self.seats, masks)
        return masks

    @functools.cached_property
    def scores(self) -> np.ndarray:
        return self._states["scores"][np.arange(len(self)), self.seats]

    @functools.cached_property
    def states(self) -> np.ndarray:
        return self._game.redraw(self._states, self.seats, self.seeds)

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        observation = self._game.kaggle_observation(self._states[index], int(self.seats[index]))
        return observation, self._game.config.as_dict()


class GameTable(interfaces.Table):
    """One game under native rules. Its methods call the kernels directly: they run every step."""

    def __init__(self, game: interfaces.Game):
        self.game = game
        self.seating = seating(game)
        self.num_seats = game.num_seats
        self._states = game.blank.copy()

    def start(self, seed: int) -> None:
        self.game.kernels.start(self.game.blank, np.array([seed], np.uint64), self._states)

    def acting(self) -> list[int]:
        out = np.empty((1, self.num_seats), bool)
        self.game.kernels.acting(self._states, out)
        return [seat for seat, acts in enumerate(out[0].tolist()) if acts]

    def play(self, actions: Any) -> None:
        joint = self.game.joint_actions(actions)[None]
        self.game.kernels.step(self._states, joint, np.empty((1, self.num_seats)))

    def observe(self, seat: int) -> interfaces.OLT:
        return _observe(self.game, self._states, self._seats(seat))

    def view(self, seat: int, seed: int) -> GameViews:
        return GameViews(self.seating, self._states, self._seats(seat), np.array([seed], np.uint64))

    def scores(self) -> np.ndarray:
        return self._states["scores"][0].copy()

    def forfeits(self) -> np.ndarray:
        return self._states["forfeits"][0].astype(bool)

    def render(self) -> str:
        return self.game.render(self._states[0])

    def play_and_look(self, actions: Any) -> tuple[np.ndarray, interfaces.OLT, bool]:
        game, seats = self.game, self.num_seats
        rewards = np.empty(seats)
        seen = np.zeros((seats, *game.observation_spec.shape), game.observation_spec.dtype)
        masks = np.zeros((seats, game.num_actions), np.float32)
        joint = game.joint_actions(actions)
        over = game.kernels.step_and_look(self._states, joint, rewards, seen, masks)
        terminal = (np.ones if over else np.zeros)((seats, 1), np.float32)
        return rewards, interfaces.OLT(seen, masks, terminal), over

    def snapshot(self) -> bytes:
        return self._states.tobytes()

    def restore(self, token: bytes) -> None:
        self._states = np.frombuffer(bytearray(token), self.game.dtype)

    def _seats(self, seat: int) -> np.ndarray:
        if not 0 <= seat < self.num_seats:
            raise errors.UsageError(f"{self.game.name} has no seat {seat}")
        return np.array([seat], np.int64)
