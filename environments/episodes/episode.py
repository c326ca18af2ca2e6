"""A recorded game in the format of Kaggle's episode files."""

import contextlib
import dataclasses
import inspect
import itertools
import json
import pathlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.arena import match
from mrl.base import errors
from mrl.environments import games, native
from mrl.environments.episodes import reading, scenes, viewer
from mrl.environments.games import bridge, following, kaggle_game
from mrl.interfaces import notation
from mrl.runs import files

SCHEMA_VERSION = 1  # The version of Kaggle's episode format.


class Position(NamedTuple):
    """One step of an episode, replayed under the native rules.

    Attributes:
        states: The native state, as a batch of shape [1].
        differences: The fields in which the recorded step differs from what the rules compute from
            the previous step.
    """

    states: np.ndarray
    differences: list[str]


@dataclasses.dataclass(frozen=True, repr=False)
class Episode(viewer.Viewable):
    """A recorded game in Kaggle's format, for a game that has native rules.

    `kaggle_environments.make(name, configuration, steps=steps)` accepts the fields as they are.

    Attributes:
        game: The native rules of the game.
        configuration: The game's configuration, under Kaggle's keys.
        steps: The start and the result of each move. A step has a dict for each seat, with the
            seat's `action`, `observation`, `reward` and `status`.
        names: The name of the team in each seat.
    """

    game: interfaces.Game
    configuration: dict[str, Any]
    steps: list[list[dict[str, Any]]]
    names: list[str]

    @classmethod
    def of(cls, game: interfaces.Game, moves: Sequence[tuple[Any, Any]]) -> "Episode":
        """Builds an episode from a game that was played under the native rules.

        Args:
            game: The native rules.
            moves: Pairs of a joint action, [num_seats, ...], and the state after that action. The
                first pair holds `None` and the initial state.
        """
        rules, steps, before = bridge.Bridge(game), [], moves[0][1]
        idle = np.zeros(game.action_shape, np.int64)[()]
        for joint, state in moves:
            step, acted = rules.step_of(state), game.acting(game.copy(before))[0]
            for seat, agent in enumerate(step):
                if joint is not None and acted[seat]:
                    action = rules.recorded_action(before, seat, joint[seat])
                    agent["action"] = files.recordable(action)
                elif rules.has("to_kaggle"):  # Kaggle fills in its default action.
                    agent["action"] = rules.action_to_kaggle(before, seat, idle)
                else:
                    agent["action"] = None
            steps.append(step)
            before = state
        return cls(game, rules.configuration(before), steps, viewer.seat_names(game.num_seats))

    @classmethod
    def load(cls, path: files.PathLike, env: str | None = None) -> "Episode":
        """Reads an episode file of one of the games that have native rules.

        Args:
            path: A JSON file, optionally gzipped, written by Kaggle or by `save`.
            env: The registered rules to follow the episode with. By default they are the built-in
                ones, or else the only registered ones that name the episode's game.

        Raises:
            UsageError: If the file is unreadable, malformed, or of a game without native rules.
        """
        return cls.read(path, reading.read_json(path), env)

    @classmethod
    def read(cls, path: files.PathLike, content: Any, env: str | None = None) -> "Episode":
        """Builds an episode from the parsed JSON of an episode file.

        Args:
            path: The file's path, which is used only in error messages.
            content: The parsed JSON.
            env: The registered rules to follow the episode with, as for `load`.

        Raises:
            UsageError: If the content is malformed, or of a game without native rules.
        """
        if not isinstance(content, dict) or not {"name", "steps"} <= content.keys():
            raise errors.UsageError(f"{path} is not a Kaggle episode: it lacks a name or steps")
        name, version = str(content["name"]), content.get("schema_version", SCHEMA_VERSION)
        env = name if env is None and name in games.KAGGLE_GAMES else rules_name(path, name, env)
        if env is None:
            known = ", ".join(games.KAGGLE_GAMES)
            raise errors.UsageError(f"{path} is an episode of {name[:40]!r}; mrl has {known}")
        if version != SCHEMA_VERSION:
            raise errors.UsageError(f"{path} has schema version {version!r}, not {SCHEMA_VERSION}")
        with _as_usage_error(f"{path} is not an episode of {name}"):
            steps = content["steps"]
            if not isinstance(steps, list) or not steps:
                raise errors.UsageError("it has no steps")
            configuration = dict(content.get("configuration") or {})
            game = games.for_kaggle(env, configuration, len(steps[0]))
            rules = bridge.Bridge(game)
            teams = (content.get("info") or {}).get("TeamNames") or []
            names = viewer.seat_names(game.num_seats, teams)
        for number, step in enumerate(steps):
            with _as_usage_error(f"step {number} of {path} is not one of {name}"):
                kaggle_game.check_step(step, game.num_seats)
                if rules.has("check_step"):
                    game.definition.check_step(step)
        episode = cls(game, {**rules.configuration(), **configuration}, steps, names)
        with _as_usage_error(f"step 0 of {path} is not one of {name}"):
            episode.state(0)
        return episode

    @property
    def rewards(self) -> list[Any]:
        """The final reward of each seat, or `None` for a seat that forfeited."""
        return [agent["reward"] for agent in self.steps[-1]]

    def save(self, path: files.PathLike) -> None:
        """Writes the episode in Kaggle's JSON format.

        Args:
            path: The file to write.
        """
        content = {
            "name": self.game.kaggle_game,
            "title": getattr(self.game, "title", self.game.kaggle_game),
            "schema_version": SCHEMA_VERSION,
            "configuration": self.configuration,
            "info": {"TeamNames": self.names},
            **viewer.results(self.steps[-1]),
            "steps": self.steps,
        }
        files.write_text(path, json.dumps(content, separators=(",", ":")))

    def html(self) -> str:
        return self.page().html()

    def page(self) -> viewer.Page:
        """Returns the content of the replay page."""
        game, frames, names = self.game, [], dict[int, str]()
        rules, script = bridge.Bridge(game), _picture_script(game)
        table = native.GameTable(game)
        for step, after, table.states in zip(self.steps, [*self.steps[1:], None], self.states()):
            frame = {} if script and not scenes.hides(table.seating) else scenes.of_table(table)
            if script:
                frame |= _rounded(rules.step_of(table.states[0])[0]["observation"])
            actions = [names.get(seat, "") for seat in range(game.num_seats)]
            frames.append(frame | viewer.results(step) | {"actions": actions})
            sent = {seat: after[seat].get("action") for seat in table.acting()} if after else {}
            names = {seat: _action_text(table, seat, action) for seat, action in sent.items()}
        title = getattr(game, "title", game.name)
        return viewer.Page(title, self.names, frames, script, rules.configuration())

    def turns(self) -> match.Positions:
        """Yields a table at each position, and the choices nearest to the actions played there."""
        table, rules = native.GameTable(self.game), bridge.Bridge(self.game)
        for table.states, after in itertools.zip_longest(self.states(), self.steps[1:]):
            joint = rules.labels_in(table.states[0], after) if after else None
            yield table, {} if joint is None else {seat: joint[seat] for seat in table.acting()}

    def __repr__(self) -> str:
        return f"<Episode of {self.game.name}: {len(self.steps)} steps, rewards {self.rewards}>"

    def state(self, number: int) -> np.ndarray:
        """Returns the native state that a step records, as a batch of shape [1].

        Args:
            number: The index of the step. Step 0 is the initial position.
        """
        return bridge.Bridge(self.game).read(self.steps[number])

    def observation(self, number: int, seat: int) -> dict[str, Any]:
        """Returns the Kaggle observation that a seat's agent received at a step.

        Args:
            number: The index of the step. Step 0 is the initial position.
            seat: The index of the seat.
        """
        return bridge.Bridge(self.game).seen_in(self.steps[number], seat)

    def states(self) -> Iterator[np.ndarray]:
        """Yields the native state at each step, shape [1], even if the rules cannot play it."""
        return (states for states, _ in self._follow(is_strict=False))

    def positions(self) -> Iterator[Position]:
        """Replays the recorded actions and chance events under the native rules.

        After a mismatch, the replay continues from the recorded state, so that each discrepancy is
        reported once.

        Yields:
            A `Position` for each step, with the native state and its differences from the record.
        """
        return (Position(states, list(found)) for states, found in self._follow(is_strict=True))

    def mismatches(self) -> dict[int, list[str]]:
        """Returns the fields that differ, by step, where the native rules contradict the record."""
        return {number: list(found) for number, found in self.disagreements().items()}

    def disagreements(self) -> dict[int, following.Differences]:
        """Returns the `mismatches`, with a description of how each field differs."""
        return {n: found for n, (_, found) in enumerate(self._follow(is_strict=True)) if found}

    def _follow(self, is_strict: bool) -> Iterator[tuple[np.ndarray, following.Differences]]:
        """Implements `positions`. Unless `is_strict`, an action that is no choice is a mismatch."""
        states = self.state(0)
        yield self.game.copy(states), {}
        for number in range(1, len(self.steps)):
            with _as_usage_error(f"step {number} is not one of {self.game.name}"):
                try:
                    differences = following.follow(self.game, states, self.steps[number])
                except bridge.NoChoiceError:
                    if is_strict:
                        raise
                    differences = {"an action": "it is none of the choices"}
            if differences:
                # The recorded step may not be a valid position.
                with contextlib.suppress(errors.UsageError):
                    states = self.state(number)
            yield self.game.copy(states), differences


def rules_name(path: files.PathLike, name: str, env: str | None = None) -> str | None:
    """Returns the registered rules with which to follow an episode of the Kaggle game `name`.

    They are `env` if it is given, or else a user's rules, the built-in ones, or `None`.
    """
    if env is not None:
        if not games.has_rules(env) or games.GAMES[env].kaggle_game != name:
            raise errors.UsageError(f"{path} is an episode of {name[:40]}, not {env}")
        return env
    if len(found := games.users_rules_for(name)) > 1:
        raise errors.UsageError(f"{' and '.join(found)} are rules of {name}; choose one with --env")
    return found[0] if found else name if name in games.KAGGLE_GAMES else None


def _picture_script(game: interfaces.Game) -> pathlib.Path | None:
    """Returns the script that draws a game, if one is stored beside the game's rules."""
    for kind in type(game.definition).__mro__:
        with contextlib.suppress(TypeError, OSError):  # A notebook's class has no file.
            source = pathlib.Path(inspect.getfile(kind))
            stem = "picture" if source.stem == "__init__" else source.stem
            if (script := source.with_name(f"{stem}.js")).is_file():
                return script
    return None


@contextlib.contextmanager
def _as_usage_error(prefix: str) -> Iterator[None]:
    """Turns the errors that malformed data raise into a `UsageError` that starts with `prefix`."""
    try:
        yield
    except bridge.NoChoiceError:
        raise
    except kaggle_game.MALFORMED as error:
        cause = error if isinstance(error, errors.Error) else errors.summary(error)
        raise errors.UsageError(f"{prefix}: {cause}") from None


def _rounded(value: Any) -> Any:
    """Rounds nested floats to integers, because their digits would make up most of a page."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value) if isinstance(value, float) else value


def _action_text(table: native.GameTable, seat: int, action: Any) -> str:
    """Returns the name of an action in Kaggle's form, or else a few characters that describe it."""
    if action is not None and not table.game.action_shape:
        moves = notation.of(table.view(seat, 0))
        choice = bridge.Bridge(table.game).label(table.states[0], seat, action)
        if moves.is_legal(choice) and (name := moves.name(choice)) != str(choice):
            return name
    if isinstance(action, dict | list):
        return f"{len(action)} order{'s' * (len(action) != 1)}"
    return (action if isinstance(action, str) else json.dumps(action))[:20]
