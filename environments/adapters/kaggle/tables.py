"""Any of Kaggle's games, with its JSON observations and actions. Only fighters can play it."""

from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, seeding, settings
from mrl.environments.adapters.kaggle import engines, offences, replays
from mrl.environments.games import kaggle_game
from mrl.interfaces import moves
from mrl.interfaces import observation as observation_lib


def seating_of(name: str) -> interfaces.Seating:
    nothing, action = specs.Array((0,), np.float32), specs.Array((), object, "JSON action")
    spec = observation_lib.seat_spec(nothing, action, (1,))
    return interfaces.Seating(f"kaggle:{name}", spec, kaggle=True)


class JsonView(interfaces.Views):
    def __init__(self, seating: interfaces.Seating, seat: int, seed: int, shown: tuple[Any, Any]):
        super().__init__(seating, np.array([seat]), np.array([seed], np.uint64))
        self._shown = shown

    def observation(self, index: int) -> Any:
        raise errors.UsageError(f"{self.seating.name} has only Kaggle's form, and no arrays")

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._shown

    def from_kaggle(self, index: int, action: Any) -> moves.Sent:
        return moves.Sent(action)


class JsonTable(interfaces.Table):
    """Each game has an engine of its own, since some keep a seed or a map from the one before."""

    always_ends = records = True

    def __init__(self, name: str, config: dict[str, Any]):
        """`players` chooses among the game's numbers of seats; by default the fewest above 1.

        A game that lists its `agents` has that many.
        """
        self._name, self._config = name, dict(config)
        specification = engines.sample(name).specification
        counts, keys = list(specification.agents), specification.configuration
        usual = min((count for count in counts if count > 1), default=1)
        cast = self._config.get("agents", engines.sample(name).configuration.get("agents"))
        usual = len(cast) if isinstance(cast, list) and len(cast) in counts else usual
        given = usual if "players" in keys else self._config.pop("players", usual)
        self.num_seats = settings.checked("players", given, int)
        if self.num_seats not in counts:
            raise errors.UsageError(f"{name} is for {counts} players, not {self.num_seats}")
        if "seed" in keys and "randomSeed" in self._config:  # `make` has a seed of its own.
            self._config["seed"] = self._config.pop("randomSeed")
        for key in sorted(self._config.keys() - keys.keys()):
            raise errors.unknown(f"{name} setting", key, [*keys, "players"])
        self._seed_keys = [
            key for key in engines.SEED_KEYS if key in keys and key not in self._config
        ]
        self.seating = seating_of(name)
        self._seed = -1
        self.engine: Any = None
        self.start(0)

    @property
    def configuration(self) -> dict[str, Any]:
        """The keys that the user chose, as Kaggle's `make` takes them."""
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
            move = (
                actions[seat]
                if isinstance(actions[seat], moves.Sent)
                else moves.Sent(actions[seat])
            )
            joint[seat] = faults[move.fault]() if move.fault else move.action
        offenders = offences.in_actions(self.engine, joint, acting)
        self._run(self.engine.step, joint, [{} for _ in joint])
        self._forfeits[offenders + offences.in_statuses(self.engine, acting, offenders)] = True
        for seat, agent in enumerate(self.engine.state):
            self._scores[seat] = self._scores[seat] if agent.reward is None else agent.reward

    def observe(self, seat: int) -> observation_lib.OLT:
        flags = np.array([[seat in self.acting()], [not self.acting()]], np.float32)
        return observation_lib.OLT(np.zeros(0, np.float32), *flags)

    def view(self, seat: int, seed: int) -> JsonView:
        return JsonView(self.seating, seat, seed, self.shown(seat))

    def shown(self, seat: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns what Kaggle gives a seat's agent."""
        seen = replays.seen_in(self.engine.state, seat, self.engine.specification.observation)
        return seen, engines.shown_configuration(self._name, self.engine.configuration)

    def scores(self) -> np.ndarray:
        return self._scores.copy()

    def forfeits(self) -> np.ndarray:
        """Returns the seats that committed a fault, whatever status the engine has given them."""
        return self._forfeits.copy()

    def has_left(self, seat: int) -> bool:
        return self.engine.state[seat].status == "DONE"

    def render(self) -> str:
        return replays.text_of(self.engine)

    def episode(self) -> replays.Replay:
        """Returns Kaggle's record, in which a seat that did no wrong ends as DONE."""
        replay = replays.Replay.of(self.engine)
        for seat, agent in enumerate(replay.steps[-1]):
            if agent["status"] in kaggle_game.OFFENCES and not self._forfeits[seat]:
                agent["status"] = replay.content["statuses"][seat] = "DONE"
                agent["reward"] = kaggle_game.plain(self._scores[seat])
                replay.content["rewards"][seat] = agent["reward"]
        return replay

    def snapshot(self) -> Any:
        raise errors.UsageError(f"Kaggle's engine of {self._name} cannot be rewound")

    def restore(self, token: Any) -> None:
        self.snapshot()

    def _run(self, function: Any, *arguments: Any) -> None:
        try:
            with engines.seeded(seeding.derive(self._seed, len(self.engine.steps))):
                function(*arguments)
        except Exception as error:
            cause = errors.located(error)
            raise errors.Error(f"Kaggle's engine of {self._name} failed ({cause})") from error
