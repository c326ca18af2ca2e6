"""The conformance test of a game."""

import abc
from typing import Any

from mrl import interfaces
from mrl.rules import checking
from mrl.rules import game as rules_game


class GameTestMixin(abc.ABC):
    """Does what `mrl check` does, in a `unittest.TestCase` or a class of pytest's.

    Attributes:
        num_games, seed: of the random games.
    """

    num_games = 50
    seed = 0

    @abc.abstractmethod
    def make_game(self) -> Any:
        """Returns an instance of `Rules`, `SimultaneousRules` or `Game`."""

    def test_random_games_show_no_fault(self) -> None:
        """Fails with a line for each kind of fault, and the moves that led to it."""
        game = self.make_game()
        if not isinstance(game, interfaces.Game):
            game = rules_game.RulesGame(type(game).__name__, game)
        if faults := checking.faults(game, self.num_games, self.seed):
            raise AssertionError("\n".join(faults))
