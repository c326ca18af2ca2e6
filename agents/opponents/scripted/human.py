"""The fighter that asks a person at the terminal for each move."""

import dataclasses
import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, settings
from mrl.environments.games import kaggle_game
from mrl.interfaces import moves

Prompt = tuple[str, Callable[[str], Any]]  # A hint, and a parser from an answer to an action.


def _print(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def _discrete_prompt(views: interfaces.Views) -> Prompt:
    """Returns the prompt for a discrete action.

    An action is typed as its number or Kaggle name. The first letter of a name is enough.
    """
    game: Any = views.seating.game
    legal = np.flatnonzero(views.legal[0]) + int(views.seating.spec.actions.minimum)
    is_named = isinstance(game, kaggle_game.KaggleGame)
    choices = {
        str(game.action_to_kaggle(None, 0, action) if is_named else action): action
        for action in legal.tolist()
    }
    names = list(choices)
    has_gaps = np.ptp(legal) >= len(legal)
    hint = " ".join(names) if len(names) <= 20 or has_gaps else f"{names[0]} to {names[-1]}"
    initials = {name[0]: action for name, action in choices.items() if name.isalpha()}
    return hint, (initials | choices).get


def _halite_prompt(views: interfaces.Views) -> Prompt:
    """Lists a Halite seat's units, and returns the prompt for their orders."""
    observation, configuration = views.kaggle(0)
    _, yards, ships = observation["players"][views.seats[0]]
    cells = yards | {name: cell for name, (cell, _) in ships.items()}
    for name, cell in cells.items():
        row, column = divmod(cell, configuration["size"])
        _print(f"  {'ship' if name in ships else 'shipyard'} {name} at row {row}, column {column}")

    def parse(typed: str) -> Any:
        words = re.findall(r"[^\s,:]+", typed)
        orders = dict(zip(words[::2], words[1::2]))
        is_valid = len(words) == 2 * len(orders) and orders.keys() <= cells.keys()
        return views.from_kaggle(0, orders) if is_valid else None

    return "ID VERB, ID VERB, ...; nothing to wait", parse


@dataclasses.dataclass(frozen=True)
class Human(settings.Settings, interfaces.Fighter):
    """Prints what the seat may see, and prompts until the person enters a legal move."""

    name = "human"
    needs_terminal = True
    reads_masks = True
    shows_view = True

    def refusal(self, seating: interfaces.Seating) -> str | None:
        is_choice = (
            seating.team_spec.numbered and getattr(seating.spec.actions, "shape", None) == ()
        )
        return (
            None
            if is_choice or (seating.game and seating.game.kaggle_game == "halite")
            else "it takes only discrete actions"
        )

    def act(self, views: interfaces.Views) -> list[Any]:
        if self.shows_view:
            _print(views.text(0))
        spec = views.seating.spec.actions
        hint, parse = _halite_prompt(views) if spec.shape else _discrete_prompt(views)
        checker = moves.Moves(spec)
        while True:
            _print(f"Seat {views.seats[0]}, your move ({hint}; q quits): ", end="")
            line = sys.stdin.readline()
            if not line or line.strip().upper() in ("Q", "QUIT"):
                raise errors.Error("the game was abandoned")
            move = checker.read(parse(line.strip().upper()))
            if checker.is_legal(move, views.legal[0]):
                return [move]
            _print("That is not a legal move.")


class HumanWithoutView(Human):
    """A `Human` that does not print its view, because the caller prints it after every move."""

    shows_view = False
