"""The conformance test of a game."""

import abc

from mrl import interfaces
from mrl.rules import checking
from mrl.rules import game as rules_game


class GameTestMixin(abc.ABC):
    """Runs the checks of `mrl check`. Mix it into a `unittest.TestCase` or a pytest class.

    Attributes:
        num_games: The number of random games that each check plays.
        seed: The seed of the random games.
    """

    num_games = 50
    seed = 0

    @abc.abstractmethod
    def make_game(self) -> interfaces.Rules | interfaces.SimultaneousRules | interfaces.Game:
        """Returns the game to test."""

    def test_random_games_show_no_fault(self) -> None:
        """Plays random games, and reports each kind of fault with the moves that led to it."""
        game = self.make_game()
        if not isinstance(game, interfaces.Game):
            game = rules_game.RulesGame(type(game).__name__, game)
        if faults := checking.faults(game, self.num_games, self.seed):
            raise AssertionError("\n".join(faults))
