"""The interface of a fighter, which is any player that can take a seat in a game."""

import abc
import dataclasses
import functools
from collections.abc import Collection
from typing import Any, NamedTuple

import acme
import dm_env
import numpy as np

from mrl.base import copying, errors, protocols
from mrl.interfaces import analysis, bodies
from mrl.interfaces import game as game_lib
from mrl.interfaces import grid as grid_lib
from mrl.interfaces import observation as observation_lib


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


class Views:
    """What one seat sees in each of B games, in the several forms that fighters need.

    Each form is computed only when a fighter asks for it, and is valid until the games move on. A
    subclass implements `observation`, from which this base class derives `legal` and `text`. The
    other forms raise `UsageError` unless the subclass provides them.

    Attributes:
        seating: The description of the game.
        seats: The fighter's seat in each game, shape [B].
        seeds: One seed for each game, uint64 [B]. A fighter takes all its randomness from these, so
            that its move does not depend on which other games share the batch.
        deadline: The value of `time.monotonic()` by which a search should stop, or `None` if there
            is no time limit.
    """

    deadline: float | None = None

    def __init__(self, seating: Seating, seats: np.ndarray, seeds: np.ndarray):
        """Creates the views of B games.

        Args:
            seating: The description of the game.
            seats: The fighter's seat in each game, shape [B].
            seeds: One seed for each game, uint64 [B].
        """
        self.seating = seating
        self.seats = seats
        self.seeds = seeds

    def __len__(self) -> int:
        return len(self.seats)

    def observation(self, index: int) -> Any:
        """Returns the observation in one game, as the one-seat environment would give it.

        Args:
            index: The game's index in the batch.
        """
        raise NotImplementedError

    @functools.cached_property
    def observations(self) -> observation_lib.OLT:
        """All B observations of a game, as one `OLT` whose arrays have a leading axis."""
        return observation_lib.stacked(list(map(self.observation, range(len(self)))))

    @functools.cached_property
    def legal(self) -> np.ndarray:
        """The masks of legal actions, bool [B, A]."""
        spec = self.seating.spec
        is_masked = observation_lib.is_masked(spec.observations)
        count = 0 if is_masked else observation_lib.count_actions(spec.actions, "a mask")
        observations = map(self.observation, range(len(self)))
        return np.array([observation_lib.legal_actions(seen, count) for seen in observations])

    @functools.cached_property
    def scores(self) -> np.ndarray:
        """The seat's cumulative reward in each game, shape [B]."""
        raise errors.UsageError(f"{self.seating.name} keeps no scores")

    @functools.cached_property
    def states(self) -> np.ndarray:
        """Native states, shape [B], in which everything that the seat cannot know is resampled."""
        raise errors.UsageError(f"{self.seating.name} has no native rules")

    @functools.cached_property
    def true_states(self) -> np.ndarray:
        """Native states for an oracle, shape [B], with true hidden values but new future chance."""
        return self.states

    def text(self, index: int) -> str:
        """Returns what the seat may see of one game, as text for a human player.

        Args:
            index: The game's index in the batch.
        """
        if game := self.seating.game:
            return game.view(*self._turn(index))
        seen = self.observation(index)
        return game_lib.observation_text(
            seen.observation if observation_lib.is_masked(seen) else seen
        )

    def grid(self, index: int) -> grid_lib.Grid | None:
        """Returns what the seat may see of one game as a grid, or `None` if the game has no grid.

        Args:
            index: The game's index in the batch.
        """
        game = self.seating.game
        return game.checked_grid(*self._turn(index)) if game else None

    def is_public(self, index: int) -> bool:
        """Returns whether every seat is known to see the whole position of one game.

        Args:
            index: The game's index in the batch.
        """
        game = self.seating.game
        return game.is_public(self._turn(index)[0]) if game else self.seating.hides_nothing

    def action_name(self, index: int, action: int) -> str:
        """Returns the name of a legal action that is one integer.

        Args:
            index: The game's index in the batch.
            action: The action.
        """
        game = self.seating.game
        return str(game.action_name(*self._turn(index), action) if game else action)

    def part_name(self, index: int, part: int) -> str:
        """Returns the name of one part of an action that is an array.

        Args:
            index: The game's index in the batch.
            part: The index of the part in the flattened action.
        """
        game = self.seating.game
        return str(game.part_name(*self._turn(index), part) if game else part)

    def choice_name(self, index: int, part: int, choice: int) -> str:
        """Returns the name of a legal choice for one part of an action that is an array.

        Args:
            index: The game's index in the batch.
            part: The index of the part in the flattened action.
            choice: The choice.
        """
        game = self.seating.game
        return str(game.choice_name(*self._turn(index), part, choice) if game else choice)

    def _turn(self, index: int) -> tuple[Any, int]:
        """Returns the native state of one game, to be described to its seat, and that seat."""
        return self.states[index], int(self.seats[index])

    def from_kaggle(self, index: int, action: Any) -> Any:
        """Converts an action from Kaggle's form. An invalid action becomes one that forfeits.

        Args:
            index: The game's index in the batch.
            action: The action as a Kaggle agent returns it.
        """
        raise errors.UsageError(f"{self.seating.name} has no Kaggle form")

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns the observation and the configuration of one game in Kaggle's form.

        Args:
            index: The game's index in the batch.
        """
        raise errors.UsageError(f"{self.seating.name} has no Kaggle form")

    def kaggle_uncopied(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns what `kaggle` does, but faster, to a caller that neither changes nor keeps it.

        Args:
            index: The game's index in the batch.
        """
        return self.kaggle(index)


class Fault(NamedTuple):
    """The reason why a fighter could not move.

    Attributes:
        status: `"ERROR"` or `"TIMEOUT"`, which are Kaggle's names for the two causes.
        message: A description of what went wrong.
    """

    status: str
    message: str


class Fighter(abc.ABC):
    """A player: it chooses the moves of one seat.

    A fighter that remembers nothing between moves sets `stateless`, and `act` may then be given any
    games in any order. Any other fighter overrides `enter` to return a separate fighter for each
    seat of each game.

    Attributes:
        name: The fighter's name in results and messages.
        stateless: Whether the fighter remembers nothing between moves.
        needs_terminal: Whether the fighter talks to the user, and so must stay in the main process.
        starts_process: Whether each seat that the fighter enters takes a process, so that a learner
            should play only a few games against it at once.
        reads_masks: Whether the fighter needs `OLT` observations from an environment that keeps its
            masks out of its observations.
        is_learner: Whether the fighter stands for the agent that is learning, as `self` does.
        plans: Whether the fighter searches the game's states.
        oracle: Whether the fighter was given `oracle=True`, and so reads hidden information.
        version: A string that changes with the fighter's code or weights, so that stored games of
            another version are not attributed to this one.
        fault: The reason why the latest move forfeits, or `None`. The fighter sets it during a
            game.
        output: The text that the fighter printed during its game, available after `leave`.
    """

    name = "fighter"
    stateless = False
    needs_terminal = False
    starts_process = False
    reads_masks = False
    is_learner = False
    plans = False
    oracle = False
    version = ""
    fault: Fault | None = None
    output = ""

    def refusal(self, seating: Seating) -> str | None:
        """Returns the reason why the fighter cannot play a game, or `None` if it can.

        Args:
            seating: The description of the game.
        """
        return None

    def is_oracle(self, seating: Seating) -> bool:
        """Returns whether the fighter's scores in a game must be labelled as an oracle's.

        They must be if the fighter has `oracle=True`, or if it searches a game whose `Game.oracle`
        is true.

        Args:
            seating: The description of the game.
        """
        return self.oracle or bool(self.plans and seating.game and seating.game.oracle)

    def enter(self) -> "Fighter":
        """Returns the fighter that plays one seat of a new game.

        The default is this fighter. A fighter with memory returns one whose memory is empty.
        """
        return self

    @abc.abstractmethod
    def act(self, views: Views) -> Any:
        """Returns one action for each game in `views`, as a sequence or an array of length B.

        Args:
            views: What the fighter's seat sees in each of B games.
        """

    def probabilities(self, views: Views) -> np.ndarray | None:
        """Returns the probabilities [B, A] with which `act` chooses, or by default `None`.

        With them `mrl exploit` is exact, and without them it samples `act`. A fighter whose choice
        depends on its earlier turns overrides `probabilities_after` instead.

        Args:
            views: What the fighter's seat sees in each of B games, whose action is one integer.
        """
        return None

    def probabilities_after(
        self, views: Views, memory: np.ndarray | None, previous_actions: np.ndarray | None
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Returns `probabilities`, and a memory [B, ...] of this turn or `None` if none is needed.

        Args:
            views: What the fighter's seat sees in each of B games.
            memory: What the call for the seat's previous turn returned; `None` at its first turn.
            previous_actions: The action that the seat took then, [B]; `None` at its first turn.
        """
        return self.probabilities(views), None

    def analyse(self, views: Views, examine: Collection[int]) -> analysis.Analysis | None:
        """Returns what the fighter's search finds in one position, or by default `None`.

        `mrl analyse` fills in the names. Without this method it shows a run's network, or else the
        fighter's `probabilities`, or else its move.

        Args:
            views: What the fighter's seat sees in one game, whose action is one integer.
            examine: The legal actions whose values are wanted even if the search neglects them.
        """
        return None

    def with_effort(self, factor: float) -> "Fighter":
        """Returns a fighter that searches `factor` times as much, or this one if it has no search.

        Args:
            factor: A positive number.
        """
        return self

    def end(self, views: Views) -> None:  # noqa: B027
        """Shows the fighter how its game ended.

        Args:
            views: What the fighter's seat sees in the final position.
        """

    def leave(self) -> None:  # noqa: B027
        """Frees the resources held for a game, finished or not. It may be called more than once."""

    def actor(self, environment: dm_env.Environment, seed: int) -> acme.Actor | None:
        """Returns an Acme actor to play in place of `act`, or `None` if `act` is sufficient.

        Override this method if the fighter needs more from an environment than `Views` give.

        Args:
            environment: The one-seat environment in which the actor will play.
            seed: The seed for the actor's random choices.
        """
        return None

    def check(self, seating: Seating) -> None:
        """Checks that the fighter can play a game.

        Args:
            seating: The description of the game.

        Raises:
            UsageError: If `refusal` gives a reason.
        """
        reason = self.refusal(seating)
        if reason:
            raise errors.UsageError(f"{self.name} cannot play {seating.name}: {reason}")
