"""What one seat sees of a batch of games, which is all that a fighter is shown."""

import functools
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.interfaces import game as game_lib
from mrl.interfaces import grid as grid_lib
from mrl.interfaces import observation as observation_lib
from mrl.interfaces import seating as seating_lib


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

    def __init__(self, seating: seating_lib.Seating, seats: np.ndarray, seeds: np.ndarray):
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
