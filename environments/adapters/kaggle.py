"""Kaggle's own engines and agents.

The native rules follow the engine move by move, and give the array observations and masks.
"""

import ast
import contextlib
import copy
import functools
import importlib.util
import io
import os
import pathlib
import random
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from mrl import interfaces
from mrl.base import errors, lazy, seeding
from mrl.environments import games, native
from mrl.environments.games import kaggle_game
from mrl.fighters import players

NAMES = ("connectx", "halite", "hungry_geese", "mab", "rps")


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seeds all that Kaggle's code draws on. The bandits have the system's generator."""
    bandits: Any = sys.modules.get(
        "kaggle_environments.envs.mab.mab", types.SimpleNamespace(random=None)
    )
    system, bandits.random = bandits.random, random
    try:
        with seeding.global_generators(seed):
            yield
    finally:
        bandits.random = system


def _engine(name: str, configuration: dict[str, Any]) -> Any:
    with contextlib.redirect_stderr(io.StringIO()):  # With football comes Gym, and its notice.
        library = lazy.require("kaggle_environments", "kaggle")
    with _seeded(0):
        return library.make(name, configuration)


class KaggleTable(native.GameTable):
    """One game in Kaggle's engine."""

    def __init__(self, game: kaggle_game.KaggleGame):
        super().__init__(game)
        self.seating = native.seating(game, f"kaggle:{game.name}")
        self.batches = False
        self._rules = game
        self.engine = _engine(game.name, game.kaggle_configuration())
        self._seed = 0

    def __deepcopy__(self, memo: dict[int, Any]) -> "KaggleTable":
        twin = KaggleTable(self._rules)  # The engine's own `clone` rejects some of its states.
        twin.restore(self.snapshot())
        return twin

    def start(self, seed: int) -> None:
        self._seed, self.engine.logs = seed, []
        self._configure()
        with _seeded(seed):
            self.engine.reset(self.num_seats)
        self.states = self._rules.from_kaggle(self.engine.state, seed)

    def play(self, actions: Any) -> None:
        joint, acting = self.game.joint_actions(actions), self.acting()
        if not acting:
            return
        # The bandit engine crashes on the default action of a seat that has forfeited.
        moves: list[Any] = [-1 if has else None for has in self.forfeits()]
        for seat in acting:
            moves[seat] = self._rules.action_to_kaggle(self.states[0], seat, joint[seat])
        with _seeded(seeding.derive(self._seed, len(self.engine.steps))):
            step = self.engine.step(moves)
        if self._rules.follow(self.states, step):  # Should they ever differ, the engine is right.
            self.states = self._rules.from_kaggle(step, self._seed)

    play_and_look = interfaces.Table.play_and_look

    def view(self, seat: int, seed: int) -> native.GameViews:
        seen = self._rules.seen_in(self.engine.state, seat)
        return native.RecordedView(
            self.seating, self.states, seat, seed, seen, self.engine.configuration
        )

    def snapshot(self) -> Any:
        return super().snapshot(), tuple(self.engine.steps), self._seed  # Past steps never change.

    def restore(self, token: Any) -> None:
        states, steps, seed = token
        super().restore(states)
        self.engine.steps, self.engine.state = list(steps), steps[-1]
        if seed != self._seed:
            self._seed = seed
            self._configure()

    def _configure(self) -> None:
        """Left alone, Halite would play its first map again and again."""
        for key, value in self._rules.kaggle_configuration(self.game.start(self._seed)[0]).items():
            setattr(self.engine.configuration, key, value)  # `update` would miss the attribute.


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> interfaces.Table:
    if name == "tictactoe":
        raise errors.UsageError("Kaggle no longer has tictactoe; use the native 'tictactoe'")
    if name == "football":
        from mrl.environments.adapters.football import table

        return table.load(config)
    if name not in NAMES:
        raise errors.unknown("Kaggle game", name, [*NAMES, "football"])
    return KaggleTable(games.make(name, config))


class KaggleFighter(interfaces.Fighter):
    """One of the agents that come with Kaggle's engines.

    They keep their memory in module variables, so each seat of each game gets its own.
    """

    def __init__(self, agent: str):
        self.name = f"kaggle:{agent}"
        self._agent = agent
        self._functions: dict[str, Any] = {}
        self._memory: dict[str, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return KaggleFighter, (self._agent,), {"name": self.name, "_memory": self._memory}

    def refusal(self, seating: interfaces.Seating) -> str | None:
        if not seating.kaggle or seating.game is None or seating.game.name not in NAMES:
            return f"it needs one of {', '.join(NAMES)}"
        agents = _engine(seating.game.name, {}).agents
        if self._agent not in agents:
            return str(errors.unknown("Kaggle agent", self._agent, agents))
        self._functions[seating.game.name] = agents[self._agent]
        return None

    def enter(self) -> "KaggleFighter":
        fresh = KaggleFighter(self._agent)
        fresh._functions = self._functions
        return fresh

    def act(self, views: interfaces.Views) -> list[Any]:
        name = getattr(views.seating.game, "name", "")
        if name not in self._functions:
            self.check(views.seating)
        function = self._functions[name]
        scope = function.__globals__
        if self._memory is None:
            self._memory = copy.deepcopy(_first_memory(function.__code__.co_filename))
        theirs = {key: scope[key] for key in self._memory}
        arguments = map(players.structify, views.kaggle(0)[: function.__code__.co_argcount])
        scope.update(self._memory)
        try:
            with _seeded(int(views.seeds[0])):
                return [views.from_kaggle(0, function(*arguments))]
        finally:
            self._memory = {key: scope[key] for key in theirs}
            scope.update(theirs)


@functools.cache
def _first_memory(path: str) -> dict[str, Any]:
    """Returns the variables that a module starts as `None`, a number or `{}`, from its source.

    Their present values would not do: Kaggle's own runner may have played in this process.
    """
    memory = {}
    for node in ast.parse(pathlib.Path(path).read_bytes()).body:
        if isinstance(node, ast.Assign) and isinstance(name := node.targets[0], ast.Name):
            with contextlib.suppress(ValueError):
                memory[name.id] = ast.literal_eval(node.value)
    return {k: v for k, v in memory.items() if v is None or type(v) is int or v == {}}


class Rehearsal(NamedTuple):
    """How a bot file fared in one game in Kaggle's own runner."""

    seat: int
    opponent: str
    status: str
    reward: float | None
    first_seconds: float
    longest_seconds: float  # Of the moves after the first.
    error: str  # The last line that it wrote to standard error.


def can_rehearse(game: interfaces.Game) -> bool:
    return game.name in NAMES and importlib.util.find_spec("kaggle_environments") is not None


def rehearse(
    path: os.PathLike[str], game: Any, seat: int, opponent: str | None = None, seed: int = 0
) -> Rehearsal:
    """Plays a file in one seat, and one of the agents that come with the game in the others."""
    engine = _engine(game.name, game.kaggle_configuration())
    opponent, seat = opponent or next(iter(engine.agents)), seat % game.num_seats
    lineup = [os.fspath(path) if each == seat else opponent for each in range(game.num_seats)]
    with _seeded(seed):
        last = engine.run(lineup)[-1][seat]
    logs = [step[seat] for step in engine.logs if len(step) > seat and step[seat]]
    first, *later = [log["duration"] for log in logs] or [0.0]
    error = "".join(log["stderr"] for log in logs).strip().rpartition("\n")[2]
    return Rehearsal(
        seat, opponent, last["status"], last["reward"], first, max(later, default=0.0), error
    )
