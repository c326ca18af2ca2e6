"""Hints for a person who is playing, which never use what that person's seat cannot know."""

from collections.abc import Sequence

from mrl import interfaces
from mrl.agents import trained
from mrl.agents.analysing import analyst as analyst_lib
from mrl.agents.opponents.scripted import random, rollouts
from mrl.arena import match as match_lib
from mrl.base import errors
from mrl.fighters import players


class NoHintError(errors.Error):
    """Raised where no hint can be given. The message says why, and holds nothing hidden."""


class Adviser:
    """Gives the hints in the games at one table.

    Args:
        table: The table.
        fighters: The fighters that play there. The first run among them gives the hints, or else
            `mcts` if it can search the game, or else the first scripted fighter or bot.
        chosen: The fighter to give the hints instead.

    Attributes:
        analyst: The analyst of that fighter, or `None` if no fighter can give hints.
    """

    def __init__(
        self,
        table: interfaces.Table,
        fighters: Sequence[interfaces.Fighter],
        chosen: interfaces.Fighter | None = None,
    ):
        seating, search = table.seating, rollouts.RolloutMCTS()
        runs = [each for each in fighters if isinstance(each, trained.RunFighter)]
        # A function may keep its seat's secrets in global variables, which a hint must not share.
        separate = [each for each in fighters if each.stateless or each.starts_process]
        others = [each for each in separate if not isinstance(each, random.Random)]
        fair = (x for x in (*runs, search, *others) if not (x.oracle or x.refusal(seating)))
        fighter = chosen or next(fair, None)
        if chosen and chosen.oracle and not seating.hides_nothing:
            raise errors.UsageError(
                f"{chosen.name} is an oracle, whose hints would give things away"
            )
        # A copy has a cache of its own, which the opponent's searches of its cards do not fill.
        copy = fighter and players.named(fighter.with_effort(1), fighter.name)
        self.analyst = analyst_lib.Analyst(copy, seating) if copy else None
        self._absence = (
            "There are no hints without a run, as an opponent or as the --analyst. The fighter "
            f"mcts cannot play {seating.name}: {search.refusal(seating)}."
        )

    def hint(self, match: match_lib.Match, seat: int) -> interfaces.Analysis:
        """Analyses the present position for a seat that is to act.

        The search always has the same seed, since the game's own seed also determines the deal.

        Raises:
            NoHintError: If there is no analyst, or its search might read hidden information.
        """
        if self.analyst is None:
            raise NoHintError(self._absence)
        with self.analyst:
            self.analyst.catch_up(match, seat)
            views = match.table.view(seat, 0)
            found = self.analyst.analyse(views, examine=())
        if found.oracle and not views.is_public(0):
            raise NoHintError(
                "There are no hints, as a search might read what you cannot know. The game needs "
                "`redraw`, or `hides = False` if it hides nothing."
            )
        return found._replace(moves=[x for x in found.moves if x.value is not None] or found.moves)
