"""The interface of a fighter, which is any player that can take a seat in a game."""

import abc
from collections.abc import Collection
from typing import Any, NamedTuple

import acme
import dm_env
import numpy as np

from mrl.base import errors
from mrl.interfaces import analysis
from mrl.interfaces import seating as seating_lib
from mrl.interfaces import views as views_lib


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

    def refusal(self, seating: seating_lib.Seating) -> str | None:
        """Returns the reason why the fighter cannot play a game, or `None` if it can.

        Args:
            seating: The description of the game.
        """
        return None

    def is_oracle(self, seating: seating_lib.Seating) -> bool:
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
    def act(self, views: views_lib.Views) -> Any:
        """Returns one action for each game in `views`, as a sequence or an array of length B.

        Args:
            views: What the fighter's seat sees in each of B games.
        """

    def probabilities(self, views: views_lib.Views) -> np.ndarray | None:
        """Returns the probabilities [B, A] with which `act` chooses, or by default `None`.

        With them `mrl exploit` is exact, and without them it samples `act`. A fighter whose choice
        depends on its earlier turns overrides `probabilities_after` instead.

        Args:
            views: What the fighter's seat sees in each of B games, whose action is one integer.
        """
        return None

    def probabilities_after(
        self, views: views_lib.Views, memory: np.ndarray | None, previous_actions: np.ndarray | None
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Returns `probabilities`, and a memory [B, ...] of this turn or `None` if none is needed.

        Args:
            views: What the fighter's seat sees in each of B games.
            memory: What the call for the seat's previous turn returned; `None` at its first turn.
            previous_actions: The action that the seat took then, [B]; `None` at its first turn.
        """
        return self.probabilities(views), None

    def analyse(self, views: views_lib.Views, examine: Collection[int]) -> analysis.Analysis | None:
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

    def end(self, views: views_lib.Views) -> None:  # noqa: B027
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

    def check(self, seating: seating_lib.Seating) -> None:
        """Checks that the fighter can play a game.

        Args:
            seating: The description of the game.

        Raises:
            UsageError: If `refusal` gives a reason.
        """
        reason = self.refusal(seating)
        if reason:
            raise errors.UsageError(f"{self.name} cannot play {seating.name}: {reason}")
