"""The game `kaggle:football`: two teams, with Kaggle's observations, actions and rewards."""

import dataclasses
import functools
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, settings
from mrl.environments.adapters.football import engine, observations
from mrl.environments.games import kaggle_game
from mrl.interfaces import bodies, moves
from mrl.interfaces import observation as observation_lib

NAME = "kaggle:football"
_ACTIONS = engine.ACTIONS + 1  # The last action hands a player to the built-in AI.
_FORFEIT_PENALTY = 100.0


@dataclasses.dataclass(frozen=True)
class KaggleFootballConfig(kaggle_game.KaggleConfig, engine.Recording):
    """The settings of Kaggle's football game, under Kaggle's names.

    Attributes:
        episodeSteps: The maximum number of positions in a game, which is one more than the moves.
        actTimeout: The seconds allowed for each move.
        runTimeout: The seconds allowed for a whole game.
        scenario_name: The engine's scenario to play.
        team_1: The number of players that the left seat controls.
        team_2: The number of players that the right seat controls. It must equal `team_1`.
    """

    episodeSteps: int = settings.bounded(3002, 2, 1_000_000)
    actTimeout: float = settings.bounded(0.5, 0)
    runTimeout: float = settings.bounded(12000, 0)
    scenario_name: str = "11_vs_11_kaggle"
    team_1: int = settings.bounded(1, 1)
    team_2: int = settings.bounded(1, 1)


class _Views(interfaces.Views):
    def __init__(self, table: "FootballTable", seat: int, seed: int):
        super().__init__(table.seating, np.array([seat]), np.array([seed], np.uint64))
        self._table, self._seat = table, seat

    def observation(self, index: int) -> interfaces.OLT:
        return self._table.observe(self._seat)

    @functools.cached_property
    def scores(self) -> np.ndarray:
        return self._table.scores()[self.seats]

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        table = self._table
        raw = [
            {key: np.asarray(value).tolist() for key, value in player.items()}
            for player in table.players(self._seat)
        ]
        seen = {"players_raw": raw, "controlled_players": len(raw), "step": table.steps}
        mrl_keys = engine.Recording.names()
        configuration = {k: v for k, v in table.config.as_dict().items() if k not in mrl_keys}
        return {"remainingOverageTime": kaggle_game.OVERAGE_SECONDS, **seen}, configuration

    def from_kaggle(self, index: int, action: Any) -> int | list[int]:
        count = self._table.config.team_1
        fits = isinstance(action, list) and [type(each) for each in action] == [int] * count
        return -1 if not fits else action if count > 1 else action[0]


class FootballTable(interfaces.Table):
    """A football match between two seats.

    A seat's score is its lead in goals. A seat that forfeits scores -100, and the other 100.
    """

    num_seats = 2
    may_crash = True
    always_ends = True

    def __init__(self, config: KaggleFootballConfig):
        if config.team_1 != config.team_2:
            raise errors.UsageError("team_1 and team_2 must be equal, so that sides can be swapped")
        self.config, count = config, config.team_1
        self._match = engine.Match(config.scenario_name, count, count, config)
        # In an academy scenario the teams differ in size, and the smaller one's rows are padded.
        size = observations.vector_size(sorted(self._match.team_sizes, reverse=True))
        seen = specs.Array((size,), np.float32, "observation")
        action = specs.DiscreteArray(_ACTIONS)
        if count > 1:
            seen, action = bodies.stacked(seen, count), bodies.stacked(action, count)
        spec = observation_lib.seat_spec(seen, action, (*action.shape, _ACTIONS))
        self.seating = interfaces.Seating(NAME, spec, None, kaggle=True)
        self._moves = moves.Moves(action)
        self._forfeits, self.steps = np.zeros(2, bool), 0

    def __deepcopy__(self, memo: dict[int, Any]) -> "FootballTable":
        raise errors.UsageError(f"{NAME} cannot be copied; plan in a football:SCENARIO instead")

    def start(self, seed: int) -> None:
        self._match.start(seed)
        self._forfeits, self.steps = np.zeros(2, bool), 0
        self._players = self._match.players()

    def acting(self) -> list[int]:
        is_out_of_steps = self.steps >= self.config.episodeSteps - 1
        return [] if self._match.is_over or self._forfeits.any() or is_out_of_steps else [0, 1]

    def play(self, actions: Any) -> None:
        if self.acting():
            chosen = [np.ravel(self._moves.read(action)) for action in actions]
            self._forfeits = np.array([(each < 0).any() for each in chosen])
            self.steps += 1
            if not self._forfeits.any():
                self._match.step_both(np.concatenate(chosen).tolist())
                self._players = self._match.players()

    def players(self, seat: int) -> list[dict[str, Any]]:
        """Returns the raw observation of each player that a seat controls."""
        return self._players[seat * self.config.team_1 :][: self.config.team_1]

    def observe(self, seat: int) -> interfaces.OLT:
        players, spec = self.players(seat), self.seating.spec.observations
        active, sticky = ([each[key] for each in players] for key in ("active", "sticky_actions"))
        rows = observations.vectors(players[0], active, sticky, self._match.duration)
        rows = np.pad(rows, [(0, 0), (0, spec.observation.shape[-1] - rows.shape[1])])
        mask = np.full(spec.legal_actions.shape, bool(self.acting()), np.float32)
        return interfaces.OLT(rows.reshape(spec.observation.shape), mask, 1 - mask.ravel()[:1])

    def view(self, seat: int, seed: int) -> interfaces.Views:
        return _Views(self, seat, seed)

    def goals(self) -> np.ndarray:
        return np.array(self._match.field["score"])

    def scores(self) -> np.ndarray:
        if self._forfeits.any():
            return np.where(self._forfeits, -_FORFEIT_PENALTY, _FORFEIT_PENALTY)
        return (self.goals() - self.goals()[::-1]).astype(float)

    def forfeits(self) -> np.ndarray:
        return self._forfeits.copy()

    def render(self) -> str:
        return observations.text(self._match.field)

    def snapshot(self) -> Any:
        return self._match.snapshot(), self._forfeits, self.steps, self._players

    def restore(self, token: Any) -> None:
        state, self._forfeits, self.steps, self._players = token
        self._match.restore(state)

    def close(self) -> None:
        self._match.close()


def load(config: dict[str, Any]) -> FootballTable:
    """Returns the table of `kaggle:football`. `config` holds fields of `KaggleFootballConfig`."""
    settings.refuse_unknown(NAME, config, KaggleFootballConfig)
    return FootballTable(KaggleFootballConfig(**config))
