"""Steps a Kaggle game by calling its interpreter directly, with the results of Kaggle's runner.

Kaggle's runner copies the whole state many times a step, and compiles a schema for every action.
`Runner` makes only the two copies that an interpreter could notice. `InPlaceRunner` makes none.
"""

import copy
import functools
import hashlib
import io
import pathlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

from mrl.base import errors, seeding
from mrl.environments.adapters.kaggle import actions, engines, offences, replays
from mrl.environments.games import kaggle_game

#: The start of the SHA-256 hash of each interpreter's file that is known to meet the conditions
#: of `InPlaceRunner`, and whose agents keep no state, only read their arguments and use no NumPy.
#: A release of Kaggle's that changes a file gets `Runner` for that game.
IN_PLACE = {
    "kaggriculture": "bc8a54879ef02c7e",
    "orbit_wars": "f60e06d325108cc3",
    "planet_wars": "3af441bcf4626ba4",
}


class Runner:
    """Runs the games of any interpreter, one at a time.

    The interpreter gets a copy of the state, and may read every earlier step from `env.steps`.

    Attributes:
        engine: Kaggle's `Environment`, which holds the state and is passed to the interpreter.
        step_count: The number of steps played in the current game.
    """

    def __init__(self, name: str, num_seats: int):
        self._name, self._num_seats = name, num_seats
        specification = engines.sample(name).specification
        self._actions = actions.ActionSchema(specification)
        inherited = engines.library().utils.schemas.state.properties.status
        self._statuses = {**inherited, **specification.status}["enum"]
        self.engine: Any = None
        self.step_count = 0

    def start(self, configuration: dict[str, Any], seed: int) -> None:
        """Starts a game.

        Args:
            configuration: The game's settings, as Kaggle's `make` takes them.
            seed: The seed of the global generators from which the interpreter may draw.
        """
        self.engine = self._fresh_engine(configuration, seed)
        self._seed, self.step_count = seed, 0
        try:
            with engines.seeded(seeding.derive(seed, 1)):
                self._reset()
        except Exception as error:
            raise self._failure(error) from error

    def step(self, joint: Sequence[Any]) -> list[int]:
        """Plays one step, and returns the seats that crashed, timed out or moved illegally.

        Args:
            joint: Each seat's action, or an exception in its place. A waiting seat's is `None`.
        """
        acting = self.acting()
        moves = [self._actions.read(action) for action in joint]
        offenders = offences.in_actions(self.engine, moves, acting)
        self._advance(moves)
        return offenders + offences.in_statuses(self.engine, acting, offenders)

    def acting(self) -> list[int]:
        """Returns the seats that are to act."""
        return [seat for seat, agent in enumerate(self.engine.state) if agent.status == "ACTIVE"]

    def record(self) -> Callable[[], dict[str, Any]]:
        """Returns a picklable function that gives the game so far, as Kaggle's episode JSON."""
        return functools.partial(dict, replays.content_of(self.engine, self.engine.steps))

    def _fresh_engine(self, configuration: dict[str, Any], seed: int) -> Any:
        """Makes a new engine, because some engines keep the previous game's seed or map."""
        return engines.make(self._name, configuration, seed)

    def _reset(self) -> None:
        self.engine.reset(self._num_seats)

    def _advance(self, moves: Sequence[actions.Move]) -> None:
        """Plays the results of `ActionSchema.read`, and applies the rules that all games share."""
        engine, streams = self.engine, (sys.stdout, sys.stderr)
        sys.stdout = sys.stderr = io.StringIO()
        try:
            state = self._interpret(moves)
        except Exception as error:
            raise self._failure(error) from error
        finally:
            sys.stdout, sys.stderr = streams
        self.step_count += 1
        state[0].observation.step = self.step_count
        is_last = self.step_count >= engine.configuration.episodeSteps - 1
        for agent in state:
            if agent.status not in self._statuses:
                agent.status = "INVALID"
            if agent.status in kaggle_game.FORFEIT_STATUSES:
                agent.reward = None
            elif is_last and agent.status in ("ACTIVE", "INACTIVE"):
                agent.status = "DONE"
        engine.state = state

    def _seats(self, moves: Sequence[actions.Move]) -> list[dict[str, Any]]:
        """Returns new records of the seats, so that `env.done` still describes the last step."""
        return [
            {**agent, "action": action, "status": fault or agent["status"]}
            for agent, (fault, action) in zip(self.engine.state, moves)
        ]

    def _interpret(self, moves: Sequence[actions.Move]) -> list[Any]:
        """Returns the state that the interpreter makes of the moves, and adds it to the history."""
        engine = self.engine
        logs: list[dict[str, Any]] = [{} for _ in moves]
        arguments = engines.structify(self._seats(moves)), engine, logs
        with engines.seeded(seeding.derive(self._seed, self.step_count + 1)):
            state = engine.interpreter(*arguments[: engine.interpreter.__code__.co_argcount])
        engine.steps.append(engines.structify(state))
        engine.logs.append(logs)
        return engine.steps[-1]

    def _failure(self, error: Exception) -> errors.Error:
        return errors.Error(f"Kaggle's engine of {self._name} failed ({errors.located(error)})")


class InPlaceRunner(Runner):
    """Lets the interpreter change a single state, and keeps the moves instead of a history.

    This gives the same games as `Runner` if the interpreter meets these conditions:

    - It uses nothing of `env` but `configuration`, `info` and, before any change of status, `done`.
    - It keeps no state elsewhere, and draws on no global generator once the game is set up.
    - It leaves the actions unchanged.
    - It sets up a state that is complete and valid, and leaves the first statuses to the schema.
    - It needs no copy between steps, whether to separate objects or to turn dicts into structs.
    """

    def __init__(self, name: str, num_seats: int):
        super().__init__(name, num_seats)
        idle = copy.copy(engines.sample(name))
        idle.interpreter, idle.logs = lambda state: state, []
        with engines.seeded(0):
            self._defaults = idle.reset(num_seats)  # The state before the interpreter's first call.
        self._configuration: dict[str, Any] = {}
        self._moves: list[Any] = []

    def start(self, configuration: dict[str, Any], seed: int) -> None:
        super().start(configuration, seed)
        self._configuration, self._moves = configuration, []

    def record(self) -> Callable[[], dict[str, Any]]:
        game = self._name, self._num_seats, self._configuration, self._seed
        return functools.partial(self._replayed, *game, tuple(self._moves))

    @classmethod
    def _replayed(
        cls, name: str, num_seats: int, configuration: dict[str, Any], seed: int, moves: Any
    ) -> dict[str, Any]:
        """Plays a game again from its moves, and returns Kaggle's episode JSON."""
        runner = cls(name, num_seats)
        runner.start(configuration, seed)

        def states() -> Any:
            yield runner.engine.state
            for each in moves:
                runner._advance(each)
                yield runner.engine.state

        return replays.content_of(runner.engine, states())

    def _fresh_engine(self, configuration: dict[str, Any], seed: int) -> Any:
        """Clears the previous game's engine, if only the seed has changed."""
        engine = self.engine
        seeds = {key: configuration[key] for key in engines.SEED_KEYS if key in configuration}
        if engine is None or self._configuration | seeds != configuration:
            return super()._fresh_engine(configuration, seed)
        engine.configuration = engines.structify(engine.configuration | seeds)
        engine.info = {}
        return engine

    def _reset(self) -> None:
        """Lets the interpreter set up a game, without the runner's validation of the result."""
        engine = self.engine
        engine.state = engines.structify([x | {"status": "INACTIVE"} for x in self._defaults])
        engine.state = engines.structify(engine.interpreter(engine.state, engine))
        for agent, default in zip(engine.state, self._defaults):
            agent.status = default.status

    def _interpret(self, moves: Sequence[actions.Move]) -> list[Any]:
        self._moves.append(moves)
        state = self.engine.state
        for agent, (fault, action) in zip(state, moves):
            if fault:
                state = list(map(engines.to_struct, self._seats(moves)))
                break
            agent.action = action
        return self.engine.interpreter(state, self.engine)


@functools.cache
def is_in_place(name: str) -> bool:
    """Returns whether the installed version of a game is the one in `IN_PLACE`."""
    if name not in IN_PLACE:
        return False
    path = pathlib.Path(engines.sample(name).interpreter.__code__.co_filename)
    digest = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
    return digest.startswith(IN_PLACE[name])


def make(name: str, num_seats: int) -> Runner:
    """Returns the fastest runner that is known to be exact for the installed version of a game."""
    return (InPlaceRunner if is_in_place(name) else Runner)(name, num_seats)
