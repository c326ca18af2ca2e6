"""A game in the terminal, in which people play with hints and may take moves back."""

import sys
import time
from collections.abc import Sequence
from typing import Any

from mrl import interfaces
from mrl.agents.analysing import hints
from mrl.agents.opponents.scripted import human
from mrl.arena import match as match_lib
from mrl.experiments import analysis_text, command

_MOVES_HINTED = 5
_CLEAR_SCREEN = "\033[H\033[2J"


class Terminal(interfaces.Fighter):
    """The fighter of every seat that a person plays. `show` must watch each of its matches.

    Args:
        fighters: The other fighters, among which the one for hints is chosen.
        analyst: The fighter that gives the hints instead, or `None`.
        delay: The seconds to wait after each step.
    """

    name = human.Human.name
    needs_terminal = True

    def __init__(
        self,
        fighters: Sequence[interfaces.Fighter],
        analyst: interfaces.Fighter | None,
        delay: float,
    ):
        self._fighters, self._analyst, self._delay = fighters, analyst, delay
        self._adviser: hints.Adviser | None = None
        self._match: Any = None
        self._step, self._texts = 0, list[str]()

    def refusal(self, seating: interfaces.Seating) -> str | None:
        return human.Human().refusal(seating)

    def show(self, match: match_lib.Match) -> None:
        """Prints the latest moves and the position, as far as the people may see them."""
        table, seats = match.table, [n for n, x in enumerate(match.fighters) if x is self]
        self._adviser = self._adviser or hints.Adviser(table, self._fighters, self._analyst)
        is_public = table.view(0, 0).is_public(0)
        if match is not self._match:
            lineup = (f"Seat {seat} is {each.name}." for seat, each in enumerate(match.fighters))
            command.say(command.printable(" ".join(lineup)))
        elif is_public and len(match.turns) > self._step:
            for seat, name in match.turns[-1].names.items():
                command.say(command.printable(f"Seat {seat} plays {name}."))
        is_fresh = match is not self._match or len(match.turns) <= self._step
        self._match, self._step = match, len(match.turns)
        if len(seats) > 1 and (is_public or table.acting()):
            movers = [seat for seat in seats if seat in table.acting()]
            seats = (movers or seats)[:1] if is_public else []
        texts = [table.view(seat, 0).text(0) for seat in seats]
        if is_public or is_fresh or texts != self._texts:  # A repeat would count hidden steps.
            for seat, text in zip(seats, texts):
                command.say(f"Seat {seat}:\n" * (len(seats) > 1) + f"{text}\n")
            time.sleep(self._delay)
        self._texts = texts

    def act(self, views: interfaces.Views) -> list[Any]:
        if self._match.fighters.count(self) > 1 and not views.is_public(0):
            if sys.stdin.isatty():
                command.say(f"{_CLEAR_SCREEN}Seat {views.seats[0]}, press Enter to see your view.")
                sys.stdin.readline()
            command.say(f"Seat {views.seats[0]}:\n{views.text(0)}\n")
        commands = {
            "hint": human.Command("Show the best moves.", self._hint),
            "undo": human.Command("Take back your previous move.", self._undo),
        }
        return [human.ask(views, commands)]

    def _hint(self, views: interfaces.Views) -> str:
        assert self._adviser
        try:
            found = self._adviser.hint(self._match, int(views.seats[0]))
        except hints.NoHintError as error:
            return str(error)
        return "\n".join(analysis_text.of_analysis(found, _MOVES_HINTED))

    def _undo(self, views: interfaces.Views) -> str:
        if self._match.previous_turn([int(views.seats[0])]) is None:
            return "You have no move to take back."
        raise match_lib.TakeBack
