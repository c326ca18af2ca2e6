"""One-seat environments from names alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import dm_env

from mrl import agents, environments, interfaces
from mrl.agents import trained
from mrl.base import errors
from mrl.environments import catalogue
from mrl.experiments.lib import dependencies
from mrl.fighters import players
from mrl.interfaces import wrapper

OF_THE_POOL = "opponent_weights", "prefer_losses"


def for_fighter(
    name: str, fighter: interfaces.Fighter, opponents: Sequence[str], config: Mapping[str, Any]
) -> "SeatFactory":
    """Returns the seat of one fighter. A run gets the view of it that it was trained in."""
    own = {}
    if isinstance(fighter, trained.RunFighter) and not opponents:
        own = catalogue.as_trained(name, fighter.env_config, dict(config))
    elif isinstance(fighter, players.FunctionFighter) and catalogue.is_gymnasium(
        name, dict(config)
    ):
        own = {"masks": False}  # A function is given the library's own observation.
    return SeatFactory(name, opponents, {**own, **config})


class SeatFactory:
    """Makes one seat of a named environment.

    In a game the opponent has a default, and every seat is equally likely unless
    `switch_seats` says otherwise.

    Attributes:
        opponents, config: as given, with those defaults filled in.
        fighters: the opponents, made.
        depends_on: the version of the class that an adapter wraps, if there is one.
    """

    def __init__(
        self,
        name: str,
        opponents: Sequence[str] = (),
        config: Mapping[str, Any] | None = None,
        default: str = "random",
    ):
        self._name = name
        self.opponents, self.config = list(opponents), dict(config or {})
        for key in self.config.keys() & set(catalogue.ARGUMENTS):
            raise errors.UsageError(f"{key} is not a setting of the environment; see --help")
        source = catalogue.load(name, 0, 0, self.config)
        is_open = not opponents and "team" not in self.config
        if isinstance(source, wrapper.Masked):
            self.config["masks"] = True
        if isinstance(source, interfaces.Table) and is_open:
            if source.is_cooperative is None:
                raise errors.UsageError(
                    f"{name} does not say whether its agents are a team; give an --opponent or "
                    '--env_config=team=True, or add "is_cooperative" to its metadata'
                )
            self.config |= {"team": True} if source.is_cooperative else {}
        if isinstance(source, interfaces.Table) and not self.config.get("team"):
            self.opponents = self.opponents or [default if source.seating.is_known else "random"]
            self.config.setdefault("switch_seats", 1 - 1 / source.num_seats)
        self.depends_on = dependencies.of_engine(name, source)
        source.close()
        made = {name: agents.fighter(name) for name in self.opponents}
        self.fighters = [players.named(made[name], name) for name in self.opponents]
        with self(seed=0) as environment:
            self.seating = interfaces.Seating.of(environment)

    def against(self, opponents: Sequence[str]) -> "SeatFactory":
        """Returns the same seat with other opponents, who are all drawn equally often."""
        config = {key: value for key, value in self.config.items() if key not in OF_THE_POOL}
        return SeatFactory(self._name, opponents, config)

    def __call__(self, *, seed: int, first_episode: int = 0) -> dm_env.Environment:
        return environments.make(
            self._name,
            seed=seed,
            first_episode=first_episode,
            opponents=self.fighters or None,
            **self.config,
        )
