"""Adapts OpenSpiel's games to mrl's `Rules` and `SimultaneousRules`."""

import contextlib
import functools
import hashlib
import importlib
import os
import re
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, lazy
from mrl.environments import native
from mrl.environments.adapters import openspiel_chess
from mrl.interfaces import grid as grid_lib
from mrl.interfaces import rules as rules_lib
from mrl.rules import game as rules_game
from mrl.rules import outcomes
from mrl.runs import migrations

if TYPE_CHECKING:
    from pyspiel import Game, GameType, State

pyspiel = lazy.require("pyspiel", "openspiel")
observation = lazy.require("open_spiel.python.observation", "openspiel")

_TEXT_FEATURES = 1024  # The size of the observation of a game that has only texts.
_MAX_RECALLED_MOVES = 100  # The information-state text of a longer game is too long to learn from.
_TEXT_KEY = "text_features"  # The setting by which a stored run names its encoding of texts.


def _word_counts(text: str) -> np.ndarray:
    """Returns a text as a vector, in which each word adds 1 at three places.

    The places depend on the word, on its line and on the column where it begins. With three places,
    two texts that differ in a word have the same vector with a probability below 1e-8.
    """
    hashes = [
        hashlib.blake2b(f"{row} {word.start()} {word[0]}".encode(), digest_size=6).digest()
        for row, line in enumerate(text.splitlines())
        for word in re.finditer(r"\w+|\S", line)
    ]
    places = np.frombuffer(b"".join(hashes), "<u2") % _TEXT_FEATURES
    return np.bincount(places, minlength=_TEXT_FEATURES)


@contextlib.contextmanager
def _silence_stderr() -> Iterator[None]:
    """Silences standard error, where OpenSpiel prints each error in addition to raising it."""
    sys.stderr.flush()
    with open(os.dup(2), "wb") as saved, open(os.devnull, "wb") as null:
        os.dup2(null.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved.fileno(), 2)


class _OpenSpielRules(rules_lib.BaseRules):
    """The part of the rules that turn-based and simultaneous games share.

    A state is a `pyspiel.State` that is never a chance node: each move also samples the chance
    events that follow it.
    """

    def __init__(self, game: "Game", name: str, parameters: Mapping[str, Any]):
        """Wraps a loaded OpenSpiel game.

        Args:
            game: The loaded game.
            name: The short name that loads the game again. The game's type may report another.
            parameters: The parameters that load the game again.
        """
        self._game, game_type = game, game.get_type()
        self.name, self.parameters = name, dict(parameters)
        self.num_seats, self.num_actions = game.num_players(), game.num_distinct_actions()
        self.max_moves = 2**31 - 1  # Each game ends by its own rules.
        self.hides = game_type.information == pyspiel.GameType.Information.IMPERFECT_INFORMATION
        # With imperfect information a seat needs its information state, which includes its history.
        self._uses_information_state = game_type.provides_information_state_tensor and (
            self.hides or not game_type.provides_observation_tensor
        )
        self._observer = self._shape = None
        if self._uses_information_state:
            self._shape = game.information_state_tensor_shape()
        elif game_type.provides_observation_tensor:
            # Some games claim an observation tensor, and then fail to give one.
            with contextlib.suppress(pyspiel.SpielError), _silence_stderr():
                self._shape = game.observation_tensor_shape()
                self._observer = observation.make_observation(game)  # Fills `tensor` in place.
                self._observation = self._observer.tensor.reshape(self._shape)
        self._encode_text: Callable[[str], np.ndarray] = _word_counts
        is_long = game.max_game_length() > _MAX_RECALLED_MOVES
        self._uses_information_text = game_type.provides_information_state_string and not (
            is_long and game_type.provides_observation_string
        )
        if not self._shape and _TEXT_KEY in parameters:
            self._encode_text = migrations.text_features(parameters[_TEXT_KEY])
            self._uses_information_text = game_type.provides_information_state_string
        else:
            self.parameters.pop(_TEXT_KEY, None)
        uses = self._uses_information_state if self._shape else self._uses_information_text
        self.observes_information_state = uses and not name.endswith("_ir")  # Imperfect recall.

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_rules, (self.name, self.parameters)

    def start(self, rng: np.random.Generator) -> "State":
        return self._resolve_chance(self._game.new_initial_state(), rng)

    def step(self, state: "State", move: Any, rng: np.random.Generator) -> "State":
        return self._resolve_chance(self.before_chance(state, move), rng)

    def before_chance(self, state: "State", move: Any) -> "State":
        """Returns the state just after a move, or for `None` the first one. Chance may be next."""
        if move is None:
            return self._game.new_initial_state()
        if not isinstance(move, Mapping):
            return state.child(move)
        if not state.is_simultaneous_node():
            return state.child(*move.values())
        state = state.clone()
        state.apply_actions([move.get(seat, 0) for seat in range(self.num_seats)])
        return state

    def scores(self, state: "State") -> list[float]:
        return state.returns()

    def observe(self, state: "State", seat: int) -> np.ndarray:
        if self._observer:
            self._observer.set_from(state, seat)
            return self._observation
        if self._uses_information_state:
            return np.array(state.information_state_tensor(seat), np.float32).reshape(self._shape)
        if self._uses_information_text:
            return self._encode_text(state.information_state_string(seat))
        return self._encode_text(state.observation_string(seat))

    def view(self, state: "State", seat: int) -> str | None:
        """Returns a seat's observation and, in a short game, its history, if the game hides any."""
        if grid := self.grid_view(state, seat):
            return grid_lib.as_text(grid)
        texts = {}
        if self.hides and self._game.get_type().provides_observation_string:
            texts["Observation"] = state.observation_string(seat)
        if self.hides and self._uses_information_text:
            texts["Information state"] = state.information_state_string(seat)
        return "\n".join(f"{title}:\n{text}" for title, text in texts.items()) or None

    def grid_view(self, state: "State", seat: int) -> interfaces.Grid | None:
        if self.name != "chess":
            return None
        board, is_960 = state.board(), bool(self.parameters.get("chess960"))
        moves = [
            (action, pyspiel.chess.action_to_move(action, board).to_lan(is_960, board))
            for action in state.legal_actions()
        ]
        return openspiel_chess.grid(str(state), moves, seat)

    def render(self, state: "State") -> str:
        return str(state)

    def redraw(self, state: "State", seat: int, rng: np.random.Generator) -> "State":
        return state.resample_from_infostate(seat, rng.random)

    def can_redraw(self) -> bool:
        """Returns whether the game has hidden information that OpenSpiel can resample."""
        rng = np.random.default_rng(0)
        with contextlib.suppress(pyspiel.SpielError, AttributeError), _silence_stderr():
            return bool(self.hides) and self.redraw(self.start(rng), 0, rng) is not None
        return False

    def _resolve_chance(self, state: "State", rng: np.random.Generator) -> "State":
        """Samples and applies chance outcomes, in place, until a player's or a terminal node."""
        while state.is_chance_node():  # Even a deterministic type may have one, as chess960 does.
            remaining = rng.random()
            for action, probability in state.chance_outcomes():  # noqa: B007
                if (remaining := remaining - probability) < 0:
                    break
            state.apply_action(action)
        return state


class _TurnBasedRules(_OpenSpielRules, interfaces.Rules):
    def mover(self, state: "State") -> int | None:
        return seat if (seat := state.current_player()) >= 0 else None

    def legal(self, state: "State") -> list[int]:
        return state.legal_actions()


class _SimultaneousRules(_OpenSpielRules, interfaces.SimultaneousRules):
    def movers(self, state: "State") -> list[int]:
        if state.is_simultaneous_node():
            return [seat for seat in range(self.num_seats) if state.legal_actions(seat)]
        return [] if state.is_terminal() else [state.current_player()]

    def legal(self, state: "State", seat: int) -> list[int]:
        return state.legal_actions(seat)


class _OpenSpielGame(rules_game.RulesGame):
    """An OpenSpiel game. It skips the checks of users' rules, since a user cannot edit it."""

    @property
    def observes_information_state(self) -> bool:  # type: ignore[override]
        return self.rules.observes_information_state

    @functools.cached_property
    def identity(self) -> Hashable:
        return self.name, repr(self.config)

    def vet(self) -> None:
        pass

    def action_name(self, state: Any, seat: int, action: int) -> str:
        return state["position"].state.action_to_string(seat, action)

    def outcomes(
        self, state: "State", move: Any, limit: int, check: Callable[[], None]
    ) -> list[tuple[float, "State"]]:
        first = self.rules.before_chance(state, move)
        if not first.is_chance_node():
            return [(1.0, first)]
        found: list[tuple[float, State]] = []
        pending = [(1.0, 1, first)]  # The middle number counts the branches so far.
        while pending:
            check()
            probability, count, state = pending.pop()
            if max(count, len(found)) > limit:
                raise outcomes.too_many(limit)
            if not state.is_chance_node():
                found.append((probability, state))
                continue
            listed = [pair for pair in reversed(state.chance_outcomes()) if pair[1] > 0]
            pending += [(probability * p, count * len(listed), state.child(x)) for x, p in listed]
        return found

    def _remedy(self) -> str:
        return "OpenSpiel cannot redraw this game, so write it as Rules with `redraw`"


def _load_rules(name: str, config: Mapping[str, Any]) -> _OpenSpielRules:
    """Loads an OpenSpiel game with the parameters in `name` and `config`, and returns its rules."""
    if "python_" in f"{name} {config}" or name.startswith("chat_game"):
        importlib.import_module("open_spiel.python.games")  # These register on import.
    game_types = {game_type.short_name: game_type for game_type in pyspiel.registered_games()}
    if (short := name.partition("(")[0]) not in game_types:
        raise errors.unknown("OpenSpiel game", short, game_types)
    defaults = game_types[short].parameter_specification
    own = {key: value for key, value in config.items() if key == _TEXT_KEY}
    config = {key: value for key, value in config.items() if key != _TEXT_KEY}
    for key in config.keys() - defaults.keys():
        raise errors.unknown(f"openspiel:{short} setting", key, defaults)
    try:
        with _silence_stderr():
            values = pyspiel.game_parameters_from_string(name) | dict(config)
            values = {k: _cast(v, defaults.get(k)) for k, v in values.items() if k != "name"}
            game = pyspiel.load_game(short, values)
            # The type of a game that wraps another is known only once it is loaded.
            _check_supported(short, game.get_type())
            game.new_initial_state()
    except errors.Error:
        raise
    except (pyspiel.SpielError, TypeError, ValueError, IndexError, RuntimeError) as error:
        raise errors.UsageError(f"cannot make openspiel:{name} ({errors.summary(error)})") from None
    # A game may report no parameters, or those of another game that it is built on.
    reported = {key: value for key, value in game.get_parameters().items() if key in defaults}
    is_simultaneous = game.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS
    rules_class = _SimultaneousRules if is_simultaneous else _TurnBasedRules
    return rules_class(game, short, values | reported | own)


def _cast(value: Any, default: Any) -> Any:
    """Converts a parameter to its default's type: an int to a float, or a game's name to a dict."""
    if isinstance(default, dict) and isinstance(value, str):
        return pyspiel.game_parameters_from_string(value)
    return float(value) if type(default) is float and type(value) is int else value


def _check_supported(name: str, game_type: "GameType") -> None:
    if game_type.dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD:
        raise errors.UsageError(f"openspiel:{name} is a mean-field game, which has no seats")
    if game_type.chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC:
        raise errors.UsageError(f"openspiel:{name} draws its own chance, which mrl cannot seed")


def game(name: str, config: Mapping[str, Any]) -> interfaces.Game:
    """Returns an OpenSpiel game as a `Game`.

    Args:
        name: The game's short name, optionally with parameters, as in `hex(board_size=7)`.
        config: Further parameters of the game, which override those in `name`.
    """
    rules = _load_rules(name, config)
    return _OpenSpielGame(f"openspiel:{rules.name}", rules, rules.parameters)


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> interfaces.Table:
    """Returns the table of `openspiel:<name>`. The table is seeded when each game starts."""
    return native.GameTable(game(name, config))
