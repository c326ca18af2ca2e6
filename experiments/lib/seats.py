"""Builds the environment that one seat (player) sees, with opponents in the other seats."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import acme
import dm_env

from mrl import agents, environments, interfaces
from mrl.agents import trained
from mrl.base import errors
from mrl.environments import catalogue
from mrl.experiments.lib import dependencies
from mrl.fighters import players
from mrl.interfaces import wrapper
from mrl.runs import files

#: What `agents.fighter` accepts: a fighter, a name or a path, a Kaggle-style function or an actor.
FighterLike: TypeAlias = interfaces.Fighter | files.PathLike | Callable[..., Any] | acme.Actor
#: The environment settings that say how opponents are drawn from a pool.
OPPONENT_POOL_KEYS = "opponent_weights", "prefer_losses"


def for_fighter(
    name: str, fighter: interfaces.Fighter, opponents: Sequence[str], config: Mapping[str, Any]
) -> "SeatFactory":
    """Returns the factory of the environment in which to evaluate a fighter.

    Args:
        name: The environment's name.
        fighter: The fighter. Without `opponents`, a trained run gets the same view of the
            environment as in its training.
        opponents: The names of the fighters for the other seats.
        config: The environment's settings, which override those of a trained run.
    """
    defaults, config = {}, dict(config)
    if isinstance(fighter, trained.RunFighter) and not opponents:
        defaults = catalogue.as_trained(name, fighter.env_config, config)
    elif isinstance(fighter, players.FunctionFighter) and catalogue.is_gymnasium(name, config):
        defaults = {"masks": False}  # A function is given the library's own observation.
    return SeatFactory(name, opponents, {**defaults, **config})


class SeatFactory:
    """Makes single-seat environments from an environment's name.

    In a game, the opponent has a default, and the learner is equally likely to take each seat
    unless `switch_seats` says otherwise.

    Attributes:
        opponents: The opponents' names, with the default filled in.
        config: The environment's settings, with defaults filled in.
        fighters: The opponents as `Fighter` objects.
        seating: The description of the seat, including its specs.
        depends_on: The version of the class that an adapter wraps, if there is one.
    """

    def __init__(
        self,
        name: str,
        opponents: Sequence[str | interfaces.Fighter] = (),
        config: Mapping[str, Any] | None = None,
        default: Callable[[interfaces.Seating], str] = lambda seating: "random",
        for_learning: bool = False,
    ):
        """Resolves the defaults and builds the opponents.

        Args:
            name: The environment's name.
            opponents: The fighters for the other seats, or their names.
            config: The environment's settings.
            default: Names the opponent in a game if none is given. A game whose rules mrl does not
                know uses `random` instead.
            for_learning: Whether to refuse a game that has no arrays for an agent to learn from.
        """
        self._name = name
        given = {each.name: each for each in opponents if isinstance(each, interfaces.Fighter)}
        self.opponents = [x.name if isinstance(x, interfaces.Fighter) else x for x in opponents]
        self.config = {**catalogue.RECORDED.get(name.partition(":")[0], {}), **(config or {})}
        for key in self.config.keys() & set(catalogue.ARGUMENTS):
            raise errors.UsageError(f"{key} is not a setting of the environment; see --help")
        source = catalogue.load(name, 0, 0, self.config)
        table = source if isinstance(source, interfaces.Table) else None
        if for_learning and table and table.seating.kaggle and not table.seating.is_known:
            raise errors.UsageError(
                f"{name} has only JSON, and an agent learns from arrays; register a KaggleEncoding "
                "of the game, or rules that name it as their kaggle_game, and train on that"
            )
        is_team_undecided = not opponents and "team" not in self.config
        if isinstance(source, wrapper.Masked):
            self.config["masks"] = True
        if table and is_team_undecided:
            if table.is_cooperative is None:
                raise errors.UsageError(
                    f"{name} does not say whether its agents are a team; give an --opponent or "
                    '--env_config=team=True, or add "is_cooperative" to its metadata'
                )
            self.config |= {"team": True} if table.is_cooperative else {}
        if table and not self.config.get("team"):
            is_known = table.seating.is_known
            self.opponents = self.opponents or [default(table.seating) if is_known else "random"]
            self.config.setdefault("switch_seats", 1 - 1 / table.num_seats)
        self.depends_on = dependencies.of_engine(name, source)
        source.close()
        made = {name: agents.fighter(given.get(name, name)) for name in self.opponents}
        self.fighters = [players.named(made[name], name) for name in self.opponents]
        with self(seed=0) as environment:
            self.seating = interfaces.Seating.of(environment)

    def against(self, opponents: Sequence[str]) -> "SeatFactory":
        """Returns a factory of the same seat with other opponents, drawn uniformly."""
        config = {key: value for key, value in self.config.items() if key not in OPPONENT_POOL_KEYS}
        return SeatFactory(self._name, opponents, config)

    def __call__(self, *, seed: int, first_episode: int = 0) -> dm_env.Environment:
        """Makes a new environment. `first_episode` is the number of the episode it starts with."""
        return environments.make(
            self._name,
            seed=seed,
            first_episode=first_episode,
            opponents=self.fighters or None,
            **self.config,
        )
