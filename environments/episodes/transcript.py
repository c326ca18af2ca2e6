"""One recorded game that is not Kaggle's."""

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
KEY = "transcript"  # Of the game's name, by which such a file is known.


@dataclasses.dataclass(frozen=True, repr=False)
class Transcript(viewer.Viewable):
    """A game's seed and moves, with each position as text. Only playing it again needs the rules.

    Attributes:
        name, config: the game and its keys.
        seed: from which all of its chance follows.
        steps: for the start and each move, the seats' `actions` (`None` for one that made none),
            and then their `rewards` so far and `statuses`, and the `text` of the position.
        names: who had each seat.
    """

    name: str
    config: dict[str, Any]
    seed: int
    steps: list[dict[str, Any]]
    names: list[str]

    @classmethod
    def of(cls, game: interfaces.Game, seed: int, moves: Sequence[tuple[Any, Any]]) -> "Transcript":
        """Takes (joint action, state after it) pairs. The first has no action."""
        steps, acted = [], [False] * game.num_seats
        for joint, state in moves:
            actions = [joint[seat].tolist() if did else None for seat, did in enumerate(acted)]
            steps.append({"actions": actions, **_described(game, game.copy(state))})
            acted = game.acting(game.copy(state))[0].tolist()
        names = [f"seat {seat}" for seat in range(game.num_seats)]
        return cls(game.name, game.config.plain(), int(seed), steps, names)

    @classmethod
    def read(cls, path: files.PathLike, content: dict[str, Any]) -> "Transcript":
        """Takes the JSON values of a file that `save` wrote."""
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
        """Each seat's final score."""
        return self.steps[-1]["rewards"]

    def save(self, path: files.PathLike) -> None:
        """Writes it as JSON, which `mrl replay` reads."""
        content = {"format_version": VERSION, KEY: self.name, "config": self.config}
        content |= {"seed": self.seed, "names": self.names, "steps": self.steps}
        files.write_text(path, json.dumps(content, separators=(",", ":")))

    def rules(self) -> interfaces.Game:
        """Returns its game, which must be registered."""
        return games.make(self.name, self.config)

    def replay(self, game: interfaces.Game) -> Iterator[np.ndarray]:
        """Plays it again, and yields the state [1] at the start and after each move."""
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
        """Returns the steps whose scores, or whose seats to act, today's rules do not reproduce.

        The text is not compared, since that of a state without a `render` may differ every time.
        """
        game, found = self.rules(), {}
        for number, (step, states) in enumerate(zip(self.steps, self.replay(game))):
            is_same = {
                "rewards": np.allclose(step["rewards"], states["scores"][0]),
                "statuses": [x == "ACTIVE" for x in step["statuses"]]
                == game.acting(states)[0].tolist(),
            }
            found[number] = [name for name, same in is_same.items() if not same]
        return {number: fields for number, fields in found.items() if fields}

    def html(self) -> str:
        frames = [
            {**step, "actions": ["" if x is None else str(x)[:20] for x in step["actions"]]}
            for step in self.steps
        ]
        picture = pathlib.Path(__file__).with_suffix(".js")
        return viewer.fill(self.name, picture, self.names, {}, frames)

    def __repr__(self) -> str:
        return f"<Transcript of {self.name}: {len(self.steps)} steps, rewards {self.rewards}>"


def _described(game: interfaces.Game, states: np.ndarray) -> dict[str, Any]:
    idle = np.where(states["over"] | states["done"][0], "DONE", "INACTIVE")
    statuses = np.where(game.acting(states)[0], "ACTIVE", idle)
    return {
        "rewards": states["scores"][0].tolist(),
        "statuses": np.where(states["forfeits"][0], "INVALID", statuses).tolist(),
        "text": game.render(states[0]),
    }
