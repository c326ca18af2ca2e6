"""The description of a game that a fighter is given before it takes a seat."""

import dataclasses
import functools
from typing import Any

import acme
import dm_env

from mrl.base import copying, errors, protocols
from mrl.interfaces import bodies
from mrl.interfaces import game as game_lib


@dataclasses.dataclass(frozen=True)
class Seating(copying.Shared):
    """A description of the game that a fighter is asked to play.

    Attributes:
        name: The name of the game or environment, for messages.
        spec: The specs of one seat.
        game: The native rules, or `None` if the environment has none.
        kaggle: Whether `Views` can also give observations in Kaggle's JSON form.
        encoder: The object that converts Kaggle's JSON to arrays in a game without native rules, or
            `None`.
        own_units: The value of `units` in a game whose units do not come from native rules.
        hides: Whether the game has hidden information, as in `Game.hides`. It is used only if there
            are no native rules.
        fixed_opponents: Whether a learner in this seat meets only fighters that do not learn, so
            that its aim is to beat them and not to reach an equilibrium.
    """

    name: str
    spec: acme.specs.EnvironmentSpec
    game: game_lib.Game | None = None
    kaggle: bool = False
    encoder: Any = None
    own_units: Any = None
    hides: bool | None = None
    fixed_opponents: bool = False

    @property
    def needs_mixed_play(self) -> bool:
        """Whether the game has native rules, imperfect information and one integer as an action."""
        game = self.game
        return bool(game and not game.action_shape and game.has_imperfect_information)

    @property
    def hides_nothing(self) -> bool:
        """Whether the game is declared to show every seat its whole state."""
        return (self.game.hides if self.game else self.hides) is False

    @property
    def bot_refusal(self) -> str | None:
        """The reason why rules that name a Kaggle game cannot show bots its JSON, or `None`."""
        if not (self.game and self.game.kaggle_game):
            return None
        return self.game.lacks("kaggle_observation(self, state, seat)", "bots")

    @property
    def units(self) -> Any:
        """The object that presents a seat's varying number of units as bodies, or `None`."""
        return getattr(self.game, "units", self.own_units)

    def units_with_features(self, features: str) -> Any:
        """Returns the variant of `units` whose observations are a given feature set.

        Args:
            features: The name of the feature set.

        Raises:
            UsageError: If the game has no feature set of that name.
        """
        sets = getattr(self.units, "feature_sets", {"default": self.units})
        if features not in sets:
            raise errors.unknown(f"feature set of {self.name}:", features, sets)
        return sets[features]

    @property
    def is_known(self) -> bool:
        """Whether mrl can build any seat's observations itself, from native rules or an encoder."""
        return bool(self.game or self.encoder)

    @functools.cached_property
    def team_spec(self) -> bodies.MultiAgentSpec:
        """The specs of the seat as a team of bodies."""
        return bodies.MultiAgentSpec(self.spec)

    @classmethod
    def of(cls, environment: dm_env.Environment) -> "Seating":
        """Returns the seating of a one-seat environment.

        Args:
            environment: Any `dm_env` environment in which the caller controls one seat.
        """
        name = getattr(environment, "name", type(environment).__name__)
        kaggle = (table := table_of(environment)) is not None and table.seating.kaggle
        encoder, units = (table.seating.encoder, table.seating.own_units) if table else (None, None)
        spec = acme.make_environment_spec(environment)
        opponents = protocols.declared(environment).opponents if table else ()
        is_fixed = bool(opponents) and not any(each.is_learner for each in opponents)
        return cls(
            str(name), spec, game_of(environment), kaggle, encoder, units, fixed_opponents=is_fixed
        )


def game_of(source: object) -> game_lib.Game | None:
    """Returns the `Game` of an environment or a model, `source` if it is a `Game`, or `None`."""
    game = getattr(source, "game", source)
    return game if isinstance(game, game_lib.Game) else None


def table_of(environment: object) -> Any:
    """Returns the `Table` behind an environment, or `None`.

    A user's environment may have an unrelated attribute `table`, which is ignored.
    """
    table = getattr(environment, "table", None)
    return table if hasattr(table, "seating") else None
