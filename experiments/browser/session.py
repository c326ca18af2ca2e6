"""The games of one `mrl play --browser`, and all that its page is told of them."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents.analysing import hints
from mrl.agents.analysing import review as review_lib
from mrl.agents.opponents.scripted import random
from mrl.arena import match as match_lib
from mrl.base import errors
from mrl.environments import native
from mrl.environments.episodes import scenes
from mrl.experiments import command
from mrl.experiments.browser import finished, strengths
from mrl.experiments.lib import tables
from mrl.fighters import players
from mrl.interfaces import notation

_TURNS_LISTED, _MOVES_HINTED = 200, 5


class RefusedError(errors.Error):
    """Raised for a request that does not fit the game. Its message holds nothing hidden."""


class Session:
    """Holds the game in progress, so that any number of pages can show it.

    Where a game hides something, a page gets only its own seat's view, moves and score until the
    game is over. It is not told how many steps the other seats have taken.

    Args:
        table: The table to play on.
        make_table: Makes another such table, on which a review replays the game.
        fighters: The fighter of each seat. Those that `needs_terminal` stand for the people.
        analyst: The fighter that gives hints and reviews, or `None` for the default.
        seed: The seed of all games.
        force: Whether to seat a fighter that refuses the game.

    Attributes:
        version: A number that rises with every change, by which a page notices that it is behind.
        games: The number of games started.
        title: The game's name.
        hides_nothing: Whether the game declares that it hides nothing.
    """

    def __init__(
        self,
        table: interfaces.Table,
        make_table: Callable[[], interfaces.Table],
        fighters: Sequence[interfaces.Fighter],
        analyst: interfaces.Fighter | None,
        seed: int,
        force: bool = False,
    ):
        for fighter in () if force else fighters:
            fighter.check(table.seating)
        self._table, self._make_table, self._fighters = table, make_table, list(fighters)
        self._adviser, self._seed = hints.Adviser(table, fighters, analyst), seed
        self._strengths = strengths.available(fighters, table.seating)
        self.title, self.version, self.games = table.seating.name, 0, 0
        self.hides_nothing = table.seating.hides_nothing
        self._match: Any = None
        self._chosen: dict[int, Any] = {}  # The people's moves that wait for the other seats'.
        self._latest_mover: int | None = None
        self._has_values = False  # Whether the analyst can fill the evaluation bar.
        self._hint: dict[str, Any] | None = None
        self._review: finished.Review | None = None
        self._warm_up()
        self._scale = review_lib.Scale.of(table.seating) if self._has_values else None
        self._start(self._fighters, strengths.FULL)

    def close(self) -> None:
        self._match.__exit__()
        self._table.close()

    # Changes.

    def new_game(self, seat: Any, strength: Any) -> None:
        """Starts a game in which the first person has a seat, and the fighters have a strength."""
        strength = strength or self._strength
        if strength not in self._strengths:
            raise RefusedError(f"The strengths are {', '.join(self._strengths)}.")
        first = next((n for n, each in enumerate(self._fighters) if each.needs_terminal), None)
        count = len(self._fighters)
        if first is not None and not (type(seat) is int and 0 <= seat < count):
            raise RefusedError(f"The seats go from 0 to {count - 1}.")
        shift = 0 if first is None else first - seat
        self._start([self._fighters[(n + shift) % count] for n in range(count)], strength)

    def move(self, seat: int | None, typed: str) -> None:
        """Plays a person's move. Where seats move at once, it waits for the other seats' moves."""
        if (seat := self._viewer(seat)) is None or seat != self._due():
            raise RefusedError("It is not your move.")
        try:
            self._chosen[seat] = notation.of(self._table.view(seat, 0)).parse(typed)
        except errors.IllegalMoveError as error:
            raise RefusedError(str(error)) from None
        self._latest_mover = seat
        self._note_change()
        if self._chosen.keys() >= set(self._table.acting()):
            self._step()

    def advance(self, seat: int | None) -> None:
        """Lets the fighters play until a person is to move, or the page has something to show."""
        before = self._shown(self._viewer(seat))
        while self._table.acting() and self._due() is None:
            self._step()
            if self._shown(self._viewer(seat)) != before:
                break
        self._note_change()

    def undo(self) -> None:
        """Takes back the latest move of a person, and all that followed it."""
        if self._chosen:
            self._chosen.popitem()
        elif (step := self._match.previous_turn(self._people)) is not None:
            self._match.rewind(step)
        else:
            raise RefusedError("There is no move to take back.")
        self._note_change()

    # What a page is told.

    def state(self, seat: int | None) -> dict[str, Any]:
        """Returns all that the page shows to the person who asks to see a seat."""
        table, viewer, due = self._table, self._viewer(seat), self._due()
        is_over, analyst = not table.acting(), self._adviser.analyst
        is_open = self.is_public or is_over or not self._people
        moves = notation.of(table.view(due, 0)) if due is not None and due == viewer else None
        history = [
            {"seat": mover, "name": name}
            for turn in (self._match.turns[-_TURNS_LISTED:] if is_open else self._own_turns(viewer))
            for mover, name in turn.names.items()
            if is_open or mover == viewer
        ]
        return {
            "version": self.version,
            "seats": [
                {
                    "name": fighter.name + " (oracle)" * fighter.is_oracle(table.seating),
                    "is_person": fighter.needs_terminal,
                    "score": table.score(index) if is_open or index == viewer else None,
                }
                for index, fighter in enumerate(self._match.fighters)
            ],
            "viewer": viewer,
            "due": due,
            "ending": self._match.ending() if is_over else None,
            "scene": self._scene(viewer, moves.names if isinstance(moves, notation.Listed) else ()),
            "choices": moves and _choices(moves),
            "history": history,
            "is_open": is_open,
            "can_undo": bool(self._chosen) or self._match.previous_turn(self._people) is not None,
            "can_save": is_over and isinstance(table, native.GameTable),
            "analyst": analyst and analyst.fighter.name,
            "has_bar": self._has_values and bool(self._people),
            "strength": self._strength,
            "strengths": self._strengths,
        }

    @property
    def is_public(self) -> bool:
        """Whether every seat sees the whole position."""
        return self._table.view(0, 0).is_public(0)

    def hint(self, seat: int | None) -> dict[str, Any]:
        """Returns the analyst's best moves for the person to move, and the evaluation."""
        if (seat := self._viewer(seat)) is None or seat != self._due():
            raise RefusedError("It is not your move.")
        if self._hint is None:
            try:
                found = self._adviser.hint(self._match, seat)
            except hints.NoHintError as error:
                raise RefusedError(str(error)) from None
            expected = review_lib.expected_score(self._table.view(seat, 0), found.value)
            moves = [move._asdict() | {"line": None} for move in found.moves[:_MOVES_HINTED]]
            self._hint = {"expected": expected, "scale": self._scale, "proven": found.proven}
            self._hint |= {"moves": moves, "seat": seat}
        return self._hint

    def review(self) -> finished.Review:
        """Returns the review of the finished game."""
        self._require_over()
        analyst = self._adviser.analyst
        self._review = self._review or finished.Review(self._match, analyst, self._make_table)
        return self._review

    def record(self) -> bytes:
        """Returns the finished game as a transcript or an episode file."""
        self._require_over()
        if not isinstance(self._table, native.GameTable):
            raise RefusedError(f"{self.title} has no file format for its games.")
        return finished.record(self._match, self._table.game)

    def _start(self, fighters: Sequence[interfaces.Fighter], strength: str) -> None:
        effort, seating = strengths.LEVELS[strength].effort, self._table.seating
        scaled = [
            x if effort == 1 else players.named(x.with_effort(effort), x.name) for x in fighters
        ]
        if self._match:
            self._match.__exit__()
        seeds = tables.seeds(self._table, self._seed, self.games)
        forced = [seat for seat, each in enumerate(scaled) if each.refusal(seating)]
        match = match_lib.Match(self._table, scaled, *seeds, forced=forced, records_names=True)
        self._match, self._strength, self.games = match.__enter__(), strength, self.games + 1
        self._people = [seat for seat, each in enumerate(scaled) if each.needs_terminal]
        self._chosen, self._latest_mover = {}, self._people[0] if self._people else None
        self._note_change()

    def _warm_up(self) -> None:
        """Loads the kernels and networks, which would delay the first moves by seconds."""
        self._table.start(0)  # Not the real deal, of which no trace may reach a hint.
        unplayed = match_lib.Match(self._table, self._fighters, 0, 0)
        for seat in self._table.acting()[:1]:
            for fighter in self._fighters:
                if fighter.stateless and not fighter.refusal(self._table.seating):
                    fighter.with_effort(0.01).act(self._table.view(seat, 0))
            with contextlib.suppress(hints.NoHintError):
                self._has_values = self._adviser.hint(unplayed, seat).value is not None

    def _note_change(self) -> None:
        self.version += 1
        if self._review:
            self._review.close()
        self._hint = self._review = None

    def _step(self) -> None:
        """Plays the people's chosen moves, together with those of any fighters that are to act."""
        match, chosen = self._match, self._chosen
        match.play({x: chosen[x] if x in chosen else self._ask(x) for x in self._table.acting()})
        self._chosen = {}
        if not self._table.acting():
            match.finish()
            for seat, fault in match.faults.items():
                lines = [f"Seat {seat} forfeits with {fault.status}:", *fault.message.splitlines()]
                print(*map(command.printable, lines), sep="\n", file=sys.stderr)

    def _ask(self, seat: int) -> Any:
        move, views = self._match.ask(seat), self._match.views(seat)
        epsilon = strengths.LEVELS[self._strength].epsilon
        errs = np.random.default_rng(views.seeds).random() < epsilon
        return random.Random().act(views)[0] if errs and seat not in self._match.faults else move

    def _due(self) -> int | None:
        """Returns the seat of the person who is to move, or `None`."""
        waiting = set(self._table.acting()) - self._chosen.keys()
        return next((seat for seat in self._people if seat in waiting), None)

    def _viewer(self, wanted: int | None) -> int | None:
        """Returns the seat whose view is shown.

        It is `None` for a spectator, and for people who share the screen in a game with hidden
        information, until the one who is to move asks for that seat.
        """
        due = self._due()
        if len(self._people) < 2 or self.is_public or not self._table.acting():
            return self._latest_mover if due is None else due
        return wanted if wanted in self._people and due in (None, wanted) else None

    def _scene(self, viewer: int | None, legal: Any = ()) -> dict[str, Any] | None:
        if viewer is not None:
            return scenes.of(self._table.view(viewer, 0), legal)
        return None if self._people else scenes.of_table(self._table)

    def _shown(self, viewer: int | None) -> Any:
        """Returns a value that changes whenever the page has something new to show."""
        is_open = self.is_public or not self._people
        return len(self._match.turns) if is_open else (self._scene(viewer), bool(self._chosen))

    def _own_turns(self, viewer: int | None) -> list[match_lib.Turn]:
        return [turn for turn in self._match.turns if viewer in turn.names][-_TURNS_LISTED:]

    def _require_over(self) -> None:
        if self._table.acting():
            raise RefusedError("The game is not over yet.")


def _choices(moves: notation.Notation) -> dict[str, Any]:
    """Returns what the page offers: `moves` to click, `parts` to choose for, or only a `prompt`."""
    found: dict[str, Any] = {"prompt": moves.summary()}
    if isinstance(moves, notation.Listed):
        found["moves"] = [{"action": action, "name": name} for action, name in moves.names.items()]
    elif isinstance(moves, notation.InParts):
        found["parts"] = [[each.name, [*each.choices.values()]] for each in moves.choosers.values()]
    return found
