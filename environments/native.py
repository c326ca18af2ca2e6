"""The `Table` and the `Views` of native games, which are those whose rules are a `Game`."""

import functools
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors
from mrl.environments.games import bridge
from mrl.interfaces import observation as observation_lib


def seating(game: interfaces.Game, name: str | None = None) -> interfaces.Seating:
    """Returns the description of one seat of a game, under `name` or else the game's name."""
    actions = specs.DiscreteArray(game.num_actions, np.int32, "action")
    if game.action_shape:
        actions = specs.BoundedArray(game.action_shape, np.int32, 0, game.num_actions - 1, "action")
    spec = observation_lib.seat_spec(game.observation_spec, actions, game.mask_shape)
    if is_kaggle := game.kaggle_game is not None:
        bridge.Bridge(game)  # Refuses rules that lack a required member.
    return interfaces.Seating(name or game.name, spec, game, is_kaggle)


def _observe(game: interfaces.Game, states: np.ndarray, seats: np.ndarray) -> interfaces.OLT:
    """Returns the observations of `seats` [B] in `states` [B], with a leading axis."""
    seen = np.zeros((len(seats), *game.observation_spec.shape), game.observation_spec.dtype)
    masks = np.zeros((len(seats), *game.mask_shape), np.float32)
    game.kernels.observe(states, seats, seen)
    game.kernels.legal(states, seats, masks)
    return interfaces.OLT(seen, masks, states["over"][:, None].astype(np.float32))


def _observe_one(game: interfaces.Game, states: np.ndarray, seats: np.ndarray) -> interfaces.OLT:
    seen, masks, terminal = _observe(game, states, seats)
    return interfaces.OLT(seen[0], masks[0], terminal[0])


class GameViews(interfaces.Views):
    """What one seat sees in each of a batch of native states."""

    def __init__(
        self, seating: interfaces.Seating, states: np.ndarray, seats: np.ndarray, seeds: np.ndarray
    ):
        super().__init__(seating, seats, seeds)
        self._game: Any = seating.game
        self._states = states

    def observation(self, index: int) -> interfaces.OLT:
        one = slice(index, index + 1)
        return _observe_one(self._game, self._states[one], self.seats[one])

    @functools.cached_property
    def observations(self) -> interfaces.OLT:
        return _observe(self._game, self._states, self.seats)

    @functools.cached_property
    def legal(self) -> np.ndarray:
        masks = np.zeros((len(self), *self._game.mask_shape), bool)
        self._game.kernels.legal(self._states, self.seats, masks)
        return masks

    @functools.cached_property
    def scores(self) -> np.ndarray:
        return self._states["scores"][np.arange(len(self)), self.seats]

    @functools.cached_property
    def states(self) -> np.ndarray:
        return self._game.redraw(self._states, self.seats, self.seeds)

    @functools.cached_property
    def true_states(self) -> np.ndarray:
        return self._game.reseed(self._states, self.seeds)

    def _turn(self, index: int) -> tuple[Any, int]:
        return self._states[index], int(self.seats[index])

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        (state, seat), rules = self._turn(index), bridge.Bridge(self._game)
        return rules.observation(state, seat), rules.configuration(state)

    def from_kaggle(self, index: int, action: Any) -> Any:
        return bridge.Bridge(self._game).move(*self._turn(index), action)


class RecordedView(GameViews):
    """A view of one native state that keeps Kaggle's original observation and configuration.

    This pair, `inputs`, comes from Kaggle's engine or from an episode file, and so includes the
    real remaining time.
    """

    def __init__(
        self, seating: interfaces.Seating, states: np.ndarray, seat: int, seed: int, inputs: Any
    ):
        super().__init__(seating, states, np.array([seat]), np.array([seed], np.uint64))
        self._inputs = inputs

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._inputs


class GameTable(interfaces.Table):
    """One native game in progress.

    The methods run at every step, so they call the kernels directly and skip the checks in `Game`.
    """

    always_ends = True

    def __init__(self, game: interfaces.Game, position: np.ndarray | None = None):
        """Creates the table.

        Args:
            game: The rules.
            position: The state, [1], from which every game starts, each time with a new random
                seed. By default a game starts from its usual initial state.
        """
        game.vet()
        self.game = game
        self._position = position
        self.batches = position is None
        self.seating = seating(game)
        self.num_seats = game.num_seats
        self.states = game.start(0)
        spec = game.observation_spec
        self._observations_layout = (game.num_seats, *spec.shape), spec.dtype
        self._masks_shape = (game.num_seats, *game.mask_shape)

    def start(self, seed: int) -> None:
        if self._position is None:
            self.states = self.game.start(seed)
        else:
            self.states = self.game.copy(self._position)
            self.states["rng"] = seed

    def acting(self) -> list[int]:
        out = np.empty((1, self.num_seats), bool)
        self.game.kernels.acting(self.states, out)
        return [seat for seat, acts in enumerate(out[0].tolist()) if acts]

    def play(self, actions: Any) -> None:
        if getattr(actions, "dtype", None) == np.dtype(object) and self.seating.kaggle:
            return bridge.Bridge(self.game).play(self.states, actions)  # It may hold bots' actions.
        joint = self.game.joint_actions(actions)[None]
        self.game.kernels.step(self.states, joint, np.empty((1, self.num_seats)))

    def observe(self, seat: int) -> interfaces.OLT:
        return _observe_one(self.game, self.states, self._as_seats(seat))

    def view(self, seat: int, seed: int) -> GameViews:
        return GameViews(
            self.seating, self.states, self._as_seats(seat), np.array([seed], np.uint64)
        )

    def views(self, states: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> GameViews:
        return GameViews(self.seating, states, seats, seeds)

    def has_left(self, seat: int) -> bool:
        return bool(self.states["done"][0, seat])

    def scores(self) -> np.ndarray:
        return self.states["scores"][0].copy()

    def forfeits(self) -> np.ndarray:
        return self.states["forfeits"][0].astype(bool)

    def render(self) -> str:
        return self.game.render(self.states[0])

    def look(self) -> interfaces.OLT:
        seen, masks = self._zeroed_outputs()
        self.game.kernels.look(self.states, seen, masks)
        return self._with_terminal(seen, masks, self.states[0]["over"])

    def play_and_look(self, actions: Any) -> tuple[np.ndarray, interfaces.OLT, bool]:
        rewards, (seen, masks) = np.empty(self.num_seats), self._zeroed_outputs()
        joint = self.game.joint_actions(actions)
        over = self.game.kernels.step_and_look(self.states, joint, rewards, seen, masks)
        return rewards, self._with_terminal(seen, masks, over), over

    def snapshot(self) -> np.ndarray | bytes:
        # Copying to bytes is fastest, but is only valid if the state holds no Python object.
        return self.states.copy() if self.states.dtype.hasobject else self.states.tobytes()

    def restore(self, token: Any) -> None:
        is_bytes = isinstance(token, bytes)
        self.states = np.frombuffer(bytearray(token), self.game.dtype) if is_bytes else token.copy()

    def reseed_chance(self, seed: int) -> None:
        """Reseeds the game's future random events. A `Simulator` calls this on its copy."""
        self.states["rng"] = seed

    def _as_seats(self, seat: int) -> np.ndarray:
        if not 0 <= seat < self.num_seats:
            raise errors.UsageError(f"{self.game.name} has no seat {seat}")
        return np.array([seat], np.int64)

    def _zeroed_outputs(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(*self._observations_layout), np.zeros(self._masks_shape, np.float32)

    def _with_terminal(self, seen: np.ndarray, masks: np.ndarray, over: bool) -> interfaces.OLT:
        terminal = (np.ones if over else np.zeros)((self.num_seats, 1), np.float32)
        return interfaces.OLT(seen, masks, terminal)
