"""A person at the terminal."""

import dataclasses
import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, settings
from mrl.interfaces import moves

Prompt = tuple[str, Callable[[str], Any]]  # A hint, and what turns an answer into an action.


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def _choice(views: interfaces.Views) -> Prompt:
    """Actions go by Kaggle's names, of which the first letter will do."""
    game: Any = views.seating.game
    legal = np.flatnonzero(views.legal[0]) + int(views.seating.spec.actions.minimum)
    choices = {
        str(game.action_to_kaggle(None, 0, action) if views.seating.kaggle else action): action
        for action in legal.tolist()
    }
    names = list(choices)
    has_gaps = np.ptp(legal) >= len(legal)
    hint = " ".join(names) if len(names) <= 20 or has_gaps else f"{names[0]} to {names[-1]}"
    return hint, (
        {name[0]: action for name, action in choices.items() if name.isalpha()} | choices
    ).get


def _orders(views: interfaces.Views) -> Prompt:
    observation, configuration = views.kaggle(0)
    _, yards, ships = observation["players"][views.seats[0]]
    cells = yards | {name: cell for name, (cell, _) in ships.items()}
    for name, cell in cells.items():
        row, column = divmod(cell, configuration["size"])
        _say(f"  {'ship' if name in ships else 'shipyard'} {name} at row {row}, column {column}")

    def read(typed: str) -> Any:
        words = re.findall(r"[^\s,:]+", typed)
        orders = dict(zip(words[::2], words[1::2]))
        is_whole = len(words) == 2 * len(orders) and orders.keys() <= cells.keys()
        return views.from_kaggle(0, orders) if is_whole else None

    return "ID VERB, ID VERB, ...; nothing to wait", read


@dataclasses.dataclass(frozen=True)
class Human(settings.Settings, interfaces.Fighter):
    """Shows what its seat may see, and asks until it gets a legal move."""

    name = "human"
    needs_terminal = True
    reads_masks = True
    shows_view = True

    def refusal(self, seating: interfaces.Seating) -> str | None:
        is_choice = (
            seating.team_spec.numbered and getattr(seating.spec.actions, "shape", None) == ()
        )
        return None if seating.kaggle or is_choice else "it takes only discrete actions"

    def act(self, views: interfaces.Views) -> list[Any]:
        if self.shows_view:
            _say(views.text(0))
        hint, read = (_orders if views.seating.spec.actions.shape else _choice)(views)
        checker = moves.Moves(views.seating.spec.actions)
        while True:
            _say(f"Seat {views.seats[0]}, your move ({hint}; q quits): ", end="")
            line = sys.stdin.readline()
            if not line or line.strip().upper() in ("Q", "QUIT"):
                raise errors.Error("the game was abandoned")
            move = checker.read(read(line.strip().upper()))
            if checker.is_legal(move, views.legal[0]):
                return [move]
            _say("That is not a legal move.")


class Accompanied(Human):
    """A human whose view is printed by whoever runs the game, after every move."""

    shows_view = False
