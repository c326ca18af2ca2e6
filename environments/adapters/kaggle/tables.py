"""Runs any of Kaggle's games with JSON observations and actions, which only fighters can play."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, settings
from mrl.environments import encodings
from mrl.environments.adapters.kaggle import engines, replays, runner
from mrl.environments.episodes import viewer
from mrl.environments.games import kaggle_game
from mrl.fighters import structs
from mrl.interfaces import moves
from mrl.interfaces import observation as observation_lib


def seating_of(name: str) -> interfaces.Seating:
    """Returns the seating of a JSON game, with empty array observations and object actions."""
    empty, action = specs.Array((0,), np.float32), specs.Array((), object, "JSON action")
    spec = observation_lib.seat_spec(empty, action, (1,))
    return interfaces.Seating(f"kaggle:{name}", spec, kaggle=True)


class JsonView(encodings.EncodedView):
    """One seat's view of a JSON game. It hands out copies, so a fighter cannot change the game."""

    def observation(self, index: int) -> observation_lib.OLT:
        if not self.seating.encoder:
            raise errors.UsageError(f"{self.seating.name} has only Kaggle's form, and no arrays")
        return self.seating.encoder.observe(self.kaggle(index))

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        observation, configuration = self._inputs
        return structs.structify(observation), structs.structify(configuration)

    def kaggle_uncopied(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._inputs


class JsonTable(interfaces.Table):
    """A table that runs any of Kaggle's games, with JSON observations and actions."""

    always_ends = records = has_large_records = True

    def __init__(self, name: str, config: dict[str, Any]):
        """Checks the settings and starts a first game.

        Args:
            name: The game's name in `kaggle_environments`.
            config: The game's configuration, and `players` for the number of seats. By default that
                number is the length of the configuration's `agents` list, if there is one, or else
                the smallest number above 1 that the game allows.
        """
        self._name, self._config = name, dict(config)
        specification = engines.sample(name).specification
        counts, keys = list(specification.agents), specification.configuration
        default = min((count for count in counts if count > 1), default=1)
        roles = self._config.get("agents", engines.sample(name).configuration.get("agents"))
        default = len(roles) if isinstance(roles, list) and len(roles) in counts else default
        given = default if "players" in keys else self._config.pop("players", default)
        self.num_seats = settings.checked("players", given, int)
        if self.num_seats not in counts:
            raise errors.UsageError(f"{name} is for {counts} players, not {self.num_seats}")
        if "seed" in keys and "randomSeed" in self._config:  # mrl's `make` takes `seed` itself.
            self._config["seed"] = self._config.pop("randomSeed")
        for key in sorted(self._config.keys() - keys.keys()):
            raise errors.unknown(f"{name} setting", key, [*keys, "players"])
        unset = keys.keys() - self._config.keys()
        self._seed_keys = [key for key in engines.SEED_KEYS if key in unset]
        self.seating = seating_of(name)
        self._seed = -1
        fields = specification.observation.items()
        self._fields = {k: x for k, x in fields if x.keys() & {"hidden", "shared", "properties"}}
        self._runner = runner.make(name, self.num_seats)
        self.start(0)

    @property
    def configuration(self) -> dict[str, Any]:
        """The settings that the user chose, as Kaggle's `make` takes them."""
        return dict(self._config)

    @property
    def engine(self) -> Any:
        """Kaggle's `Environment`. Its `state` is current, but its `steps` may lack the history."""
        return self._runner.engine

    def start(self, seed: int) -> None:
        if seed == self._seed and not self._runner.step_count:
            return
        seeds = dict.fromkeys(self._seed_keys, seed % (2**31 - 1) + 1)
        self._runner.start(self._config | seeds, seed)
        self._seed = seed
        self._read_engine()
        self._scores = np.zeros(self.num_seats)
        self._forfeits = np.zeros(self.num_seats, bool)

    def acting(self) -> list[int]:
        return list(self._acting)

    def play(self, actions: Any) -> None:
        if not self._acting:
            return
        joint: list[Any] = [None] * self.num_seats
        for seat in self._acting:
            joint[seat] = _action_or_exception(actions[seat])
        for seat in self._runner.step(joint):
            self._forfeits[seat] = True
        self._read_engine()
        for seat, agent in enumerate(self._state):
            if agent.reward is not None:
                self._scores[seat] = agent.reward

    def _read_engine(self) -> None:
        """Notes the state, the acting seats and the configuration that agents are shown."""
        engine = self._runner.engine
        self._state, self._acting = engine.state, self._runner.acting()
        self._shown = engines.shown_configuration(self._name, engine.configuration)

    def observe(self, seat: int) -> observation_lib.OLT:
        flags = np.array([[seat in self.acting()], [not self.acting()]], np.float32)
        return observation_lib.OLT(np.zeros(0, np.float32), *flags)

    def view(self, seat: int, seed: int) -> interfaces.Views:
        seen = replays.seen_in(self._state, seat, self._fields)
        return JsonView(self.seating, seat, seed, (seen, self._shown))

    def inputs(self, seat: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns copies of the observation and configuration that Kaggle passes to an agent."""
        return self.view(seat, 0).kaggle(0)

    def scores(self) -> np.ndarray:
        return self._scores.copy()

    def forfeits(self) -> np.ndarray:
        """Returns which seats committed a fault, bool [S], whatever status the engine gave them."""
        return self._forfeits.copy()

    def has_left(self, seat: int) -> bool:
        return self.engine.state[seat].status == "DONE"

    def render(self) -> str:
        return replays.text_of(self.engine)

    def episode(self) -> replays.Replay:
        """Returns Kaggle's record of the game, with DONE for each seat that committed no fault."""
        source = functools.partial(
            _absolved, self._runner.record(), self._scores.copy(), self.forfeits()
        )
        return replays.Replay(source, viewer.seat_names(self.num_seats))

    def snapshot(self) -> Any:
        raise errors.UsageError(f"Kaggle's engine of {self._name} cannot be rewound")

    def restore(self, token: Any) -> None:
        self.snapshot()


def _action_or_exception(move: Any) -> Any:
    """Returns a seat's JSON action, or the exception by which Kaggle denotes its fault."""
    if not isinstance(move, moves.EngineAction):
        return move
    if move.fault == "TIMEOUT":
        return engines.library().errors.DeadlineExceeded()
    return RuntimeError() if move.fault else move.action


def _absolved(
    record: Callable[[], dict[str, Any]], scores: np.ndarray, forfeits: np.ndarray
) -> dict[str, Any]:
    """Returns an episode's JSON in which the seats that committed no fault end as DONE."""
    content = record()
    for seat, agent in enumerate(content["steps"][-1]):
        if agent["status"] in kaggle_game.FORFEIT_STATUSES and not forfeits[seat]:
            agent["status"] = content["statuses"][seat] = "DONE"
            agent["reward"] = content["rewards"][seat] = kaggle_game.plain(scores[seat])
    return content
