"""A recorded game that has no Kaggle format."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.arena import match
from mrl.base import errors, settings
from mrl.environments import games, native
from mrl.environments.episodes import scenes, viewer
from mrl.interfaces import moves as moves_lib
from mrl.interfaces import notation
from mrl.runs import files

VERSION = 1
KEY = "transcript"  # This JSON key holds the game's name, and marks a file as a transcript.
_BY_SEAT = "actions", "moves", "rewards", "statuses"


@dataclasses.dataclass(frozen=True, repr=False)
class Transcript(viewer.Viewable):
    """A game's seed and moves, with each position as text.

    A transcript can be read and viewed without the game's rules. Only replaying it needs them.

    Attributes:
        name: The game's registered name.
        config: The game's settings.
        seed: The seed that determines all of the game's chance events.
        steps: A dict for the start and for each move. It holds each seat's `actions` (`None` for a
            seat that did not act), each seat's cumulative `rewards` and `statuses` after the move,
            and the `text` of the position. It may also hold the names of the actions in `moves`,
            the position's `grid`, and with hidden information each seat's view in `views`.
        names: The name of the player in each seat.
    """

    name: str
    config: dict[str, Any]
    seed: int
    steps: list[dict[str, Any]]
    names: list[str]

    @classmethod
    def of(cls, game: interfaces.Game, seed: int, moves: Sequence[tuple[Any, Any]]) -> "Transcript":
        """Builds a transcript from a game that was played.

        Args:
            game: The game's rules.
            seed: The seed with which the game started.
            moves: Pairs of a joint action, [num_seats, ...], and the state after that action. The
                first pair holds `None` and the initial state.
        """

        def positions() -> match.Positions:
            table = native.GameTable(game)
            for (_, state), (joint, _) in itertools.pairwise([*moves, (None, None)]):
                table.states = game.copy(state)
                yield table, {} if joint is None else {seat: joint[seat] for seat in table.acting()}

        names = viewer.seat_names(game.num_seats)
        return cls(game.name, game.config.plain(), int(seed), steps_of(positions()), names)

    @classmethod
    def read(cls, path: files.PathLike, content: dict[str, Any]) -> "Transcript":
        """Builds a transcript from the parsed JSON of a file that `save` wrote.

        Args:
            path: The file's path, which is used only in error messages.
            content: The parsed JSON.

        Raises:
            UsageError: If the content is not a valid transcript.
        """
        files.check_version(path, content, VERSION)
        try:
            names, steps = list(map(str, content["names"])), list(content["steps"])
            for step in steps or [{}]:
                step["text"], step["statuses"] = str(step["text"]), list(map(str, step["statuses"]))
                step["moves"] = list(step.get("moves", step["actions"]))  # Names are optional.
                step["rewards"] = list(map(float, step["rewards"]))
                if {len(step[key]) for key in _BY_SEAT} != {len(names)}:
                    raise ValueError("a step does not have every seat")
                scenes.check(step, len(names))
                np.array([action for action in step["actions"] if action is not None], np.int64)
            seed = settings.checked("seed", content["seed"], int, 0, 2**64 - 1)
            return cls(str(content[KEY]), dict(content["config"]), seed, steps, names)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise errors.UsageError(f"{path} is no transcript ({errors.summary(error)})") from None

    @property
    def rewards(self) -> list[float]:
        """The final score of each seat."""
        return self.steps[-1]["rewards"]

    def save(self, path: files.PathLike) -> None:
        """Writes the transcript as JSON, which `mrl replay` reads.

        Args:
            path: The file to write.
        """
        content = {"format_version": VERSION, KEY: self.name, "config": self.config}
        content |= {"seed": self.seed, "names": self.names, "steps": self.steps}
        files.write_text(path, json.dumps(content, separators=(",", ":")))

    def rules(self) -> interfaces.Game:
        """Returns the game that was played, which must be registered under `name`."""
        if ":" not in self.name and self.name not in games.GAMES:
            raise errors.UsageError(f"unknown game {self.name[:40]!r}; give its --plugin")
        return games.make(self.name, self.config)

    def replay(self, game: interfaces.Game) -> Iterator[np.ndarray]:
        """Replays the recorded actions from the recorded seed.

        Args:
            game: The rules to play under, usually from `rules()`.

        Yields:
            The state at the start and after each move, as a batch of shape [1].

        Raises:
            UsageError: If `game` has a different number of seats than the transcript.
        """
        if game.num_seats != len(self.names):
            raise errors.UsageError(
                f"{self.name} has {game.num_seats} seats now, not {len(self.names)}"
            )
        states, idle = game.start(self.seed), np.zeros(game.action_shape, np.int64)
        yield game.copy(states)
        for step in self.steps[1:]:
            game.step(states, [[idle if each is None else each for each in step["actions"]]])
            yield game.copy(states)

    def turns(self) -> match.Positions:
        """Yields a table at each position under the current rules, and the actions played there."""
        table = native.GameTable(self.rules())
        for states, after in itertools.zip_longest(self.replay(table.game), self.steps[1:]):
            table.states = states
            sent = {seat: after["actions"][seat] for seat in table.acting()} if after else {}
            yield table, {seat: action for seat, action in sent.items() if action is not None}

    def redrawn(self) -> "Transcript":
        """Returns the transcript with the names and the scenes that the current rules give it."""
        steps = steps_of(self.turns())
        steps[-1]["statuses"] = self.steps[-1]["statuses"]  # They hold the cause of a forfeit.
        return dataclasses.replace(self, steps=steps)

    def mismatches(self) -> dict[int, list[str]]:
        """Returns the fields that differ, by step, where the current rules contradict the record.

        The scores and the seats to act are compared. The text is not, because a game without a
        `render` method may print the same state differently each time.
        """
        game, found = self.rules(), {}
        for number, (step, states) in enumerate(zip(self.steps, self.replay(game))):
            acting = game.acting(states)[0].tolist()
            if not np.allclose(step["rewards"], states["scores"][0]):
                found[number] = ["rewards"]
            if [status == "ACTIVE" for status in step["statuses"]] != acting:
                found.setdefault(number, []).append("statuses")
        return found

    def html(self) -> str:
        return self.page().html()

    def page(self) -> viewer.Page:
        """Returns the content of the replay page."""
        return page_of(self.name, self.names, self.steps)

    def __repr__(self) -> str:
        return f"<Transcript of {self.name}: {len(self.steps)} steps, rewards {self.rewards}>"


def steps_of(positions: match.Positions) -> list[dict[str, Any]]:
    """Returns the `steps` of a transcript for the positions of a game on any table."""
    steps, played, names = [], dict[int, Any](), dict[int, str]()
    for table, actions in positions:
        seats = range(table.num_seats)
        steps.append(
            {
                "actions": [moves_lib.plain(played.get(seat)) for seat in seats],
                "moves": [names.get(seat) for seat in seats],
                "rewards": table.scores().tolist(),
                "statuses": table.statuses(),
                **scenes.of_table(table),
            }
        )
        names = {seat: notation.of(table.view(seat, 0)).name(x) for seat, x in actions.items()}
        played = dict(actions)
    return steps


def page_of(title: str, names: list[str], steps: list[dict[str, Any]]) -> viewer.Page:
    """Returns the replay page of a transcript's `steps`."""
    frames = [
        {**step, "actions": ["" if x is None else str(x) for x in step["moves"]]} for step in steps
    ]
    return viewer.Page(title, names, frames)
