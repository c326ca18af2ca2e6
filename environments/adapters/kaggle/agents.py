"""Runs the agents that come with Kaggle's games as fighters."""

import ast
import contextlib
import copy
import functools
import inspect
import pathlib
import random
import types
from collections.abc import Callable
from typing import Any

from mrl import interfaces
from mrl.base import errors
from mrl.environments.adapters.kaggle import engines, runner
from mrl.fighters import structs


def _game_name(seating: interfaces.Seating) -> str:
    if seating.encoder:
        return seating.encoder.game
    return str(seating.game.kaggle_game) if seating.game else seating.name.removeprefix("kaggle:")


@functools.cache
def _with_own_generator(function: Callable[..., Any]) -> tuple[random.Random, Callable[..., Any]]:
    """Returns a generator, and a copy of a function that takes it for the module `random`."""
    rng = random.Random()
    vars(rng)["Random"] = lambda: rng  # An agent that makes its own generator gets this one too.
    scope = {**function.__globals__, "random": rng}
    return rng, types.FunctionType(function.__code__, scope, argdefs=function.__defaults__)


class KaggleFighter(interfaces.Fighter):
    """A fighter that plays as one of the agents that come with Kaggle's engines.

    These agents keep their state in module globals. The fighter swaps its own copy of the globals
    in for each move, so that seats and games do not share state.
    """

    def __init__(self, agent: str, in_football: interfaces.Fighter | None = None):
        """Selects an agent by name.

        Args:
            agent: The agent's name in the game's engine, such as `random` or `negamax`.
            in_football: The fighter that plays instead in football, which does not run on Kaggle's
                engine.
        """
        self.name = f"kaggle:{agent}"
        self._agent, self._in_football = agent, in_football
        self._functions: dict[str, Any] = {}
        self._memory: dict[str, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self._agent, self._in_football
        return KaggleFighter, arguments, {"name": self.name, "_memory": self._memory}

    def refusal(self, seating: interfaces.Seating) -> str | None:
        if self._in_football and not self._in_football.refusal(seating):
            return None
        if not seating.kaggle or _game_name(seating) not in set(engines.names()) - {"football"}:
            return "it needs one of Kaggle's games"
        agents = engines.sample(_game_name(seating)).agents
        if self._agent not in agents:
            return str(errors.unknown("Kaggle agent", self._agent, agents))
        self._functions[_game_name(seating)] = agents[self._agent]
        return seating.bot_refusal

    def enter(self) -> "KaggleFighter":
        fresh = KaggleFighter(self._agent, self._in_football)
        fresh._functions = self._functions
        return fresh

    def act(self, views: interfaces.Views) -> list[Any]:
        if self._in_football and not self._in_football.refusal(views.seating):
            return list(self._in_football.act(views))
        name = _game_name(views.seating)
        if name not in self._functions:
            self.check(views.seating)
        function = self._functions[name]
        if not inspect.isfunction(function):  # A callable object holds its own state.
            self._memory = self._memory or {"agent": copy.deepcopy(function)}
            with engines.seeded(int(views.seeds[0])):
                action = self._memory["agent"](*map(structs.structify, views.kaggle_uncopied(0)))
            return [views.from_kaggle(0, action)]
        arguments: Any = views.kaggle_uncopied(0)[: function.__code__.co_argcount]
        if runner.is_in_place(name):  # Its agents need no copies, no memory and no NumPy.
            rng, seeded_function = _with_own_generator(function)
            rng.seed(int(views.seeds[0]))
            return [views.from_kaggle(0, seeded_function(*arguments))]
        scope = function.__globals__
        if self._memory is None:
            self._memory = copy.deepcopy(_initial_globals(function.__code__.co_filename))
        saved = {key: scope[key] for key in self._memory}
        arguments = map(structs.structify, arguments)
        scope.update(self._memory)
        try:
            with engines.seeded(int(views.seeds[0])):
                return [views.from_kaggle(0, function(*arguments))]
        finally:
            self._memory = {key: scope[key] for key in saved}
            scope.update(saved)


@functools.cache
def _initial_globals(path: str) -> dict[str, Any]:
    """Returns the globals that a module's source initialises to `None`, an integer or `{}`.

    The values are parsed from the source, because Kaggle's runner may have changed the live ones by
    playing in this process.
    """
    memory = {}
    for node in ast.parse(pathlib.Path(path).read_bytes()).body:
        if isinstance(node, ast.Assign) and isinstance(name := node.targets[0], ast.Name):
            with contextlib.suppress(ValueError):
                memory[name.id] = ast.literal_eval(node.value)
    return {k: v for k, v in memory.items() if v is None or type(v) is int or v == {}}
