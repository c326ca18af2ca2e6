"""OpenSpiel's games as `Rules`."""

import contextlib
import importlib
import os
import sys
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, lazy
from mrl.environments import native
from mrl.interfaces import rules as rules_lib
from mrl.rules import game as rules_game

pyspiel = lazy.require("pyspiel", "openspiel")
observation = lazy.require("open_spiel.python.observation", "openspiel")

_TEXT_FEATURES = 512  # Into which a game without tensors has its text hashed.


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """OpenSpiel prints each error to standard error as well as raising it."""
    sys.stderr.flush()
    kept, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(null)


class _Spiel(rules_lib.BaseRules):
    """A state is OpenSpiel's own, but never a chance node: a move includes the chance after it."""

    def __init__(self, game: Any, name: str, parameters: Mapping[str, Any]):
        """`name` and `parameters` load the game. Its own type does not always say the same."""
        self._game, kind = game, game.get_type()
        self.name, self.parameters = name, dict(parameters)
        self.num_seats, self.num_actions = game.num_players(), game.num_distinct_actions()
        self.max_moves = 2**31 - 1  # Each game ends by its own rules.
        self.hides = kind.information == pyspiel.GameType.Information.IMPERFECT_INFORMATION
        # Where something is hidden, a seat needs its memory as well as what it sees now.
        self._recalls = kind.provides_information_state_tensor and (
            self.hides or not kind.provides_observation_tensor
        )
        self._observer = self._shape = None
        if self._recalls:
            self._shape = game.information_state_tensor_shape()
        elif kind.provides_observation_tensor:
            with contextlib.suppress(pyspiel.SpielError), _quiet():  # Some only claim to have one.
                self._shape = game.observation_tensor_shape()
                self._observer = observation.make_observation(game)  # It writes into an array.
                self._seen = self._observer.tensor.reshape(self._shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rules, (self.name, self.parameters)

    def start(self, rng: np.random.Generator) -> Any:
        return self._after_chance(self._game.new_initial_state(), rng)

    def scores(self, state: Any) -> list[float]:
        return state.returns()

    def observe(self, state: Any, seat: int) -> np.ndarray:
        if self._observer:
            self._observer.set_from(state, seat)
            return self._seen
        if self._recalls:
            return np.array(state.information_state_tensor(seat), np.float32).reshape(self._shape)
        has_memory = self._game.get_type().provides_information_state_string
        text = (
            state.information_state_string(seat) if has_memory else state.observation_string(seat)
        )
        places = [zlib.crc32(f"{at}{x}".encode()) % _TEXT_FEATURES for at, x in enumerate(text)]
        return np.bincount(places, minlength=_TEXT_FEATURES) > 0

    def view(self, state: Any, seat: int) -> str | None:
        kind = self._game.get_type()
        if self.hides and kind.provides_observation_string:
            return state.observation_string(seat)
        if self.hides and kind.provides_information_state_string:
            return state.information_state_string(seat)
        return None

    def redraw(self, state: Any, seat: int, rng: np.random.Generator) -> Any:
        return state.resample_from_infostate(seat, rng.random)

    def can_redraw(self) -> bool:
        rng = np.random.default_rng(0)
        with contextlib.suppress(pyspiel.SpielError, AttributeError), _quiet():
            return bool(self.hides) and self.redraw(self.start(rng), 0, rng) is not None
        return False

    def _after_chance(self, state: Any, rng: np.random.Generator) -> Any:
        while state.is_chance_node():  # Even a deterministic type may have one, as chess960 does.
            left = rng.random()
            for action, probability in state.chance_outcomes():  # noqa: B007
                if (left := left - probability) < 0:
                    break
            state.apply_action(action)
        return state


class _Turns(_Spiel, interfaces.Rules):
    def mover(self, state: Any) -> int | None:
        return seat if (seat := state.current_player()) >= 0 else None

    def legal(self, state: Any) -> list[int]:
        return state.legal_actions()

    def step(self, state: Any, action: int, rng: np.random.Generator) -> Any:
        return self._after_chance(state.child(action), rng)


class _AtOnce(_Spiel, interfaces.SimultaneousRules):
    def movers(self, state: Any) -> list[int]:
        if state.is_simultaneous_node():
            return [seat for seat in range(self.num_seats) if state.legal_actions(seat)]
        return [] if state.is_terminal() else [state.current_player()]

    def legal(self, state: Any, seat: int) -> list[int]:
        return state.legal_actions(seat)

    def step(self, state: Any, actions: Mapping[int, int], rng: np.random.Generator) -> Any:
        state = state.clone()
        if state.is_simultaneous_node():
            state.apply_actions([actions.get(seat, 0) for seat in range(self.num_seats)])
        else:
            state.apply_action(*actions.values())
        return self._after_chance(state, rng)


class _SpielGame(rules_game.RulesGame):
    """Its rules are the library's, so a user can neither break them nor add to them."""

    def vet(self) -> None:
        pass

    def _remedy(self) -> str:
        return "OpenSpiel cannot redraw this game, so write it as Rules with `redraw`"


def _rules(name: str, config: Mapping[str, Any]) -> _Spiel:
    if "python_" in f"{name} {config}" or name.startswith("chat_game"):
        importlib.import_module("open_spiel.python.games")  # These register on import.
    kinds = {kind.short_name: kind for kind in pyspiel.registered_games()}
    if (short := name.partition("(")[0]) not in kinds:
        raise errors.unknown("OpenSpiel game", short, kinds)
    defaults = kinds[short].parameter_specification
    for key in config.keys() - defaults.keys():
        raise errors.unknown(f"openspiel:{short} setting", key, defaults)
    try:
        with _quiet():
            values = pyspiel.game_parameters_from_string(name) | dict(config)
            values = {k: _typed(v, defaults.get(k)) for k, v in values.items() if k != "name"}
            game = pyspiel.load_game(short, values)
            _check_kind(short, game.get_type())  # A wrapper has its true type only once loaded.
            game.new_initial_state()
    except errors.Error:
        raise
    except (pyspiel.SpielError, TypeError, ValueError, IndexError, RuntimeError) as error:
        raise errors.UsageError(f"cannot make openspiel:{name} ({errors.summary(error)})") from None
    # A game may report the parameters of another that it is built on, or none.
    reported = {key: value for key, value in game.get_parameters().items() if key in defaults}
    at_once = game.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS
    return (_AtOnce if at_once else _Turns)(game, short, values | reported)


def _typed(value: Any, default: Any) -> Any:
    """OpenSpiel takes no whole number for a real one, and no name for a wrapped game."""
    if isinstance(default, dict) and isinstance(value, str):
        return pyspiel.game_parameters_from_string(value)
    return float(value) if type(default) is float and type(value) is int else value


def _check_kind(name: str, kind: Any) -> None:
    if kind.dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD:
        raise errors.UsageError(f"openspiel:{name} is a mean-field game, which has no seats")
    if kind.chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC:
        raise errors.UsageError(f"openspiel:{name} draws its own chance, which mrl cannot seed")


def game(name: str, config: Mapping[str, Any]) -> interfaces.Game:
    """The keys are the game's parameters, which the name may hold too: `hex(board_size=7)`."""
    rules = _rules(name, config)
    return _SpielGame(f"openspiel:{rules.name}", rules, rules.parameters)


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> interfaces.Table:
    return native.GameTable(game(name, config))
