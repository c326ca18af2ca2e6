"""The fighter that asks a person at the terminal for each move."""

import dataclasses
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from mrl import interfaces
from mrl.base import errors, settings
from mrl.interfaces import notation


class Command(NamedTuple):
    """A word that a person may type in place of a move. `run` returns the text to print."""

    summary: str
    run: Callable[[interfaces.Views], str]


def _print(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def _quit(views: interfaces.Views) -> str:
    raise errors.Error("the game was abandoned")


def _help(commands: dict[str, Command], moves: notation.Notation) -> str:
    listed = [f"  {word:<6}{command.summary}" for word, command in commands.items()]
    heading = "Or type a command. Put a / before it if a move has the same name."
    return "\n".join(["Type a move:", *(f"  {x}" for x in moves.listing()), heading, *listed])


def ask(views: interfaces.Views, commands: dict[str, Command]) -> Any:
    """Prompts until the person types a legal move, and returns it.

    Args:
        views: What the person's seat sees.
        commands: What else may be typed, beside `help` and `quit`.
    """
    moves = notation.of(views)
    commands = commands | {
        "help": Command("Show this text.", lambda _: _help(commands, moves)),
        "quit": Command("Abandon the game.", _quit),
    }
    while True:
        _print(f"Seat {views.seats[0]}, your move ({moves.summary()}; or help): ", end="")
        line = sys.stdin.readline() or "/quit"
        word = line.strip().lower().removeprefix("/")
        command = commands.get({"q": "quit", "?": "help"}.get(word, word))
        if command and not (isinstance(moves, notation.Listed) and moves.find(line) is not None):
            _print(command.run(views))
            continue
        try:
            return moves.parse(line.strip())
        except errors.IllegalMoveError as error:
            _print(str(error))


@dataclasses.dataclass(frozen=True)
class Human(settings.Settings, interfaces.Fighter):
    """Prints what the seat may see, and prompts until the person enters a legal move."""

    name = "human"
    needs_terminal = True
    reads_masks = True

    def refusal(self, seating: interfaces.Seating) -> str | None:
        return notation.refusal(seating)

    def act(self, views: interfaces.Views) -> list[Any]:
        _print(views.text(0))
        return [ask(views, {})]
