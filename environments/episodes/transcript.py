"""A recorded game that has no Kaggle format."""

import dataclasses
import json
import pathlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, settings
from mrl.environments import games
from mrl.environments.episodes import viewer
from mrl.runs import files

VERSION = 1
KEY = "transcript"  # This JSON key holds the game's name, and marks a file as a transcript.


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
            and the `text` of the position.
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
        steps, acted = [], [False] * game.num_seats
        for joint, state in moves:
            actions = [
                np.asarray(joint[x]).tolist() if acts else None for x, acts in enumerate(acted)
            ]
            steps.append({"actions": actions, **_step_fields(game, game.copy(state))})
            acted = game.acting(game.copy(state))[0].tolist()
        names = viewer.seat_names(game.num_seats)
        return cls(game.name, game.config.plain(), int(seed), steps, names)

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
                step["rewards"] = list(map(float, step["rewards"]))
                if {len(step[key]) for key in ("actions", "rewards", "statuses")} != {len(names)}:
                    raise ValueError("a step does not have every seat")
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
        frames = [
            {**step, "actions": ["" if x is None else str(x)[:20] for x in step["actions"]]}
            for step in self.steps
        ]
        script = pathlib.Path(__file__).with_suffix(".js")
        return viewer.fill(self.name, script, self.names, {}, frames)

    def __repr__(self) -> str:
        return f"<Transcript of {self.name}: {len(self.steps)} steps, rewards {self.rewards}>"


def _step_fields(game: interfaces.Game, states: np.ndarray) -> dict[str, Any]:
    """Returns the `rewards`, `statuses` and `text` of a step, given a batch of one state."""
    idle = np.where(states["over"] | states["done"][0], "DONE", "INACTIVE")
    statuses = np.where(game.acting(states)[0], "ACTIVE", idle)
    return {
        "rewards": states["scores"][0].tolist(),
        "statuses": np.where(states["forfeits"][0], "INVALID", statuses).tolist(),
        "text": game.render(states[0]),
    }
