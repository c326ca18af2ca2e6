"""Runs any of Kaggle's games with JSON observations and actions, which only fighters can play."""

from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, seeding, settings
from mrl.environments import encodings
from mrl.environments.adapters.kaggle import engines, offences, replays
from mrl.environments.games import kaggle_game
from mrl.interfaces import moves
from mrl.interfaces import observation as observation_lib


def seating_of(name: str) -> interfaces.Seating:
    """Returns the seating of a JSON game, with empty array observations and object actions."""
    empty, action = specs.Array((0,), np.float32), specs.Array((), object, "JSON action")
    spec = observation_lib.seat_spec(empty, action, (1,))
    return interfaces.Seating(f"kaggle:{name}", spec, kaggle=True)


class JsonView(encodings.EncodedView):
    """One seat's view of a JSON game: Kaggle's observation and configuration, and no arrays."""

    def observation(self, index: int) -> observation_lib.OLT:
        raise errors.UsageError(f"{self.seating.name} has only Kaggle's form, and no arrays")


class JsonTable(interfaces.Table):
    """A table that runs any of Kaggle's games, with JSON observations and actions.

    Each game gets a new engine, because some engines keep the previous game's seed or map.
    """

    always_ends = records = True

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
        self.engine: Any = None
        self.start(0)

    @property
    def configuration(self) -> dict[str, Any]:
        """The settings that the user chose, as Kaggle's `make` takes them."""
        return dict(self._config)

    def start(self, seed: int) -> None:
        if seed == self._seed and len(self.engine.steps) == 1:
            return
        seeds = dict.fromkeys(self._seed_keys, seed % (2**31 - 1) + 1)
        self._seed, self.engine = seed, engines.make(self._name, self._config | seeds, seed)
        self._run(self.engine.reset, self.num_seats)
        self._scores = np.zeros(self.num_seats)
        self._forfeits = np.zeros(self.num_seats, bool)

    def acting(self) -> list[int]:
        return [seat for seat, agent in enumerate(self.engine.state) if agent.status == "ACTIVE"]

    def play(self, actions: Any) -> None:
        if not (acting := self.acting()):
            return
        faults = {"TIMEOUT": engines.library().errors.DeadlineExceeded, "ERROR": RuntimeError}
        joint: list[Any] = [None] * self.num_seats
        for seat in acting:
            action = actions[seat]
            move = action if isinstance(action, moves.EngineAction) else moves.EngineAction(action)
            joint[seat] = faults[move.fault]() if move.fault else move.action
        offenders = offences.in_actions(self.engine, joint, acting)
        self._run(self.engine.step, joint, [{} for _ in joint])
        self._forfeits[offenders + offences.in_statuses(self.engine, acting, offenders)] = True
        for seat, agent in enumerate(self.engine.state):
            self._scores[seat] = self._scores[seat] if agent.reward is None else agent.reward

    def observe(self, seat: int) -> observation_lib.OLT:
        flags = np.array([[seat in self.acting()], [not self.acting()]], np.float32)
        return observation_lib.OLT(np.zeros(0, np.float32), *flags)

    def view(self, seat: int, seed: int) -> interfaces.Views:
        return JsonView(self.seating, seat, seed, self.inputs(seat))

    def inputs(self, seat: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns the observation and configuration that Kaggle passes to a seat's agent."""
        seen = replays.seen_in(self.engine.state, seat, self.engine.specification.observation)
        return seen, engines.shown_configuration(self._name, self.engine.configuration)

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
        replay = replays.Replay.of(self.engine)
        for seat, agent in enumerate(replay.steps[-1]):
            if agent["status"] in kaggle_game.FORFEIT_STATUSES and not self._forfeits[seat]:
                agent["status"] = replay.content["statuses"][seat] = "DONE"
                agent["reward"] = kaggle_game.plain(self._scores[seat])
                replay.content["rewards"][seat] = agent["reward"]
        return replay

    def snapshot(self) -> Any:
        raise errors.UsageError(f"Kaggle's engine of {self._name} cannot be rewound")

    def restore(self, token: Any) -> None:
        self.snapshot()

    def _run(self, function: Any, *arguments: Any) -> None:
        """Calls an engine method under this step's seed, and reports any failure as an `Error`."""
        try:
            with engines.seeded(seeding.derive(self._seed, len(self.engine.steps))):
                function(*arguments)
        except Exception as error:
            cause = errors.located(error)
            raise errors.Error(f"Kaggle's engine of {self._name} failed ({cause})") from error
