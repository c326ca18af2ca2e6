"""A fighter is anything that can take a seat."""

import abc
import dataclasses
import functools
from typing import Any, NamedTuple

import acme
import dm_env
import numpy as np

from mrl.base import copying, errors, protocols
from mrl.interfaces import bodies
from mrl.interfaces import game as game_lib
from mrl.interfaces import observation as observation_lib


@dataclasses.dataclass(frozen=True)
class Seating(copying.Shared):
    """What a fighter is asked to play."""

    name: str
    spec: acme.specs.EnvironmentSpec  # Of one seat.
    game: game_lib.Game | None = None  # The native rules, where there are any.
    kaggle: bool = False  # Whether views come in Kaggle's form too.
    encoder: Any = None  # What makes arrays of that form, where there are no native rules.
    own_units: Any = None
    hides: bool | None = None  # As `Game.hides`, where there are no native rules.

    @property
    def hides_nothing(self) -> bool:
        """Whether the game is declared to show every seat its whole state."""
        return (self.game.hides if self.game else self.hides) is False

    @property
    def units(self) -> Any:
        """What makes bodies of a changing number of units, or `None`."""
        game = self.game
        return game.units if protocols.offers(game, protocols.HasUnits) else self.own_units

    def units_seeing(self, features: str) -> Any:
        """Returns the `units` whose observations are the feature set of that name."""
        sets = getattr(self.units, "feature_sets", {"default": self.units})
        if features not in sets:
            raise errors.unknown(f"feature set of {self.name}:", features, sets)
        return sets[features]

    @property
    def is_known(self) -> bool:
        """Whether mrl makes its arrays from the game itself, as it can for any seat."""
        return bool(self.game or self.encoder)

    @functools.cached_property
    def team_spec(self) -> bodies.MultiAgentSpec:
        """The seat's bodies, and their actions."""
        return bodies.MultiAgentSpec(self.spec)

    @classmethod
    def of(cls, environment: dm_env.Environment) -> "Seating":
        """Describes any one-seat environment."""
        is_named = protocols.offers(environment, protocols.Named)
        name = environment.name if is_named else type(environment).__name__
        kaggle = (table := table_of(environment)) is not None and table.seating.kaggle
        own = (table.seating.encoder, table.seating.own_units) if table else ()
        spec = acme.make_environment_spec(environment)
        return cls(str(name), spec, game_of(environment), kaggle, *own)


def game_of(source: Any) -> game_lib.Game | None:
    """Returns the rules that an environment or a model follows, or that it is."""
    game = source.game if protocols.offers(source, protocols.OfGame) else source
    return game if isinstance(game, game_lib.Game) else None


def table_of(environment: Any) -> Any:
    """Returns the `Table` that an environment is a view of, or `None`. Its own may be anything."""
    table = environment.table if protocols.offers(environment, protocols.AtTable) else None
    return table if protocols.offers(table, protocols.HasSeating) else None


class Views:
    """What one seat sees in each of B games. Each form is made only when it is asked for.

    Views hold until their games move on. This base class knows the array observation alone.

    Attributes:
        seating: what is played.
        seats: [B], the seat in each game.
        seeds: uint64 [B]. A fighter takes all its randomness from these, so that its move does not
            depend on which other games share the batch.
        deadline: the `time.monotonic()` by which a search should stop, where there is a clock.
    """

    deadline: float | None = None

    def __init__(self, seating: Seating, seats: np.ndarray, seeds: np.ndarray):
        self.seating = seating
        self.seats = seats
        self.seeds = seeds

    def __len__(self) -> int:
        return len(self.seats)

    def observation(self, index: int) -> Any:
        """Returns one game's observation, as the one-seat environment would."""
        raise NotImplementedError

    @functools.cached_property
    def legal(self) -> np.ndarray:
        """The legal actions, bool [B, A]."""
        spec = self.seating.spec
        is_masked = observation_lib.is_masked(spec.observations)
        count = 0 if is_masked else observation_lib.count_actions(spec.actions, "a mask")
        observations = map(self.observation, range(len(self)))
        return np.array([observation_lib.legal_actions(seen, count) for seen in observations])

    @functools.cached_property
    def scores(self) -> np.ndarray:
        """The seat's reward so far, [B]."""
        raise errors.UsageError(f"{self.seating.name} keeps no scores")

    @functools.cached_property
    def states(self) -> np.ndarray:
        """Native states, [B], in which all that the seat cannot know is redrawn."""
        raise errors.UsageError(f"{self.seating.name} has no native rules")

    @functools.cached_property
    def true_states(self) -> np.ndarray:
        """Native states, [B], with their hidden values, for an `oracle`. Future chance is new."""
        return self.states

    def text(self, index: int) -> str:
        """Returns what the seat may see of one game, for a person."""
        seen = self.observation(index)
        return game_lib.observation_text(
            seen.observation if observation_lib.is_masked(seen) else seen
        )

    def from_kaggle(self, index: int, action: Any) -> Any:
        """Returns the action that one in Kaggle's form stands for. An invalid one will forfeit."""
        raise errors.UsageError(f"{self.seating.name} has no Kaggle form")

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns one game's observation and configuration in Kaggle's form."""
        raise errors.UsageError(f"{self.seating.name} has no Kaggle form")


class Fault(NamedTuple):
    """Why a fighter could not move."""

    status: str  # ERROR or TIMEOUT, as Kaggle names them.
    message: str


class Fighter(abc.ABC):
    """Chooses moves for a seat.

    One that remembers nothing between moves sets `stateless`, and may then be shown any games in
    any order. For any other, `enter` gives the fighter that follows one seat of one game.
    """

    name = "fighter"
    stateless = False
    #: Whether it talks to the user, and so must stay in this process.
    needs_terminal = False
    #: Whether it is to be shown `OLT`s where an environment keeps its masks out of sight.
    reads_masks = False
    #: Whether it searches a game's states.
    plans = False
    #: Whether it was given `oracle=True`, and so reads what its seat cannot know.
    oracle = False
    #: Changes when its code or weights do, so that old games are not taken for its own.
    version = ""
    #: Set by a fighter in a game: why its move forfeits, and after `leave`, what it printed.
    fault: Fault | None = None
    output = ""

    def refusal(self, seating: Seating) -> str | None:
        """Returns why it cannot play there, or `None` if it can."""
        return None

    def is_oracle(self, seating: Seating) -> bool:
        """Whether its scores there must be labelled as an oracle's.

        That is so with `oracle=True`, and for any search in a game that is `Game.oracle`.
        """
        return self.oracle or bool(self.plans and seating.game and seating.game.oracle)

    def enter(self) -> "Fighter":
        """Returns the fighter that takes a seat in a new game: this one, or one with no memory."""
        return self

    @abc.abstractmethod
    def act(self, views: Views) -> Any:
        """Returns one action for each view."""

    def end(self, views: Views) -> None:  # noqa: B027
        """Sees how its game ended."""

    def leave(self) -> None:  # noqa: B027
        """Frees what it took for its game, which may be unfinished. It may be called again."""

    def actor(self, environment: dm_env.Environment, seed: int) -> acme.Actor | None:
        """Returns an actor of its own for a one-seat environment, if views will not do there."""
        return None

    def check(self, seating: Seating) -> None:
        """Raises the refusal, if there is one."""
        reason = self.refusal(seating)
        if reason:
            raise errors.UsageError(f"{self.name} cannot play {seating.name}: {reason}")
