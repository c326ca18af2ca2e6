"""Opening an episode, and asking a fighter what it would have played there."""

import contextlib
import itertools
import json
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mrl import agents, environments, interfaces
from mrl.agents.opponents.bots import fighter as file_fighter
from mrl.agents.opponents.bots import runner
from mrl.base import errors, seeding
from mrl.environments import games, native
from mrl.environments.adapters.kaggle import engines, replays, tables
from mrl.environments.episodes import reading, transcript
from mrl.environments.reacher import recording
from mrl.interfaces import moves
from mrl.runs import files


class Move(NamedTuple):
    """In one of Kaggle's games, both actions are in its form."""

    step: int
    move: Any
    recorded: Any
    seconds: float
    fault: interfaces.Fault | None  # It is the last move if there is one.


def load(path: files.PathLike) -> Any:
    """Returns Kaggle's `Episode` or `Replay`, a game's `Transcript`, or a reacher's `Recording`."""
    content = reading.read_json(path)
    if isinstance(content, dict) and transcript.KEY in content:
        return transcript.Transcript.read(path, content)
    if isinstance(content, dict) and {"name", "steps"} <= content.keys():
        name = str(content["name"])
        if name not in games.GAMES and name != "reacher" and re.fullmatch(r"\w+", name):
            return replays.Replay.read(path, content)
    is_reacher = isinstance(content, dict) and content.get("name") == "reacher"
    return (recording.Recording if is_reacher else environments.Episode).read(path, content)


def second_guess(
    episode: environments.Episode | environments.Transcript, fighter: Any, seat: int, seed: int = 0
) -> Iterator[Move]:
    """Shows a fighter one seat's observations in order. The game goes on as it was recorded."""
    if isinstance(episode, replays.Replay):
        yield from _guess_json(episode, agents.fighter(fighter), seat, seed)
        return
    game: Any = episode.game if isinstance(episode, environments.Episode) else episode.rules()
    if not 0 <= seat < game.num_seats:
        raise errors.UsageError(f"the episode has seats 0 to {game.num_seats - 1}, not {seat}")
    seating, fighter = native.seating(game), agents.fighter(fighter)
    fighter.check(seating)
    fighter, reader = fighter.enter(), moves.Moves(seating.spec.actions)
    with contextlib.ExitStack() as stack:
        stack.callback(fighter.leave)
        for number, (states, views, recorded) in enumerate(_turns(episode, seating, seat, seed)):
            if game.acting(states)[0, seat] and not fighter.fault:
                started = time.perf_counter()
                action = np.asarray(reader.read(fighter.act(views)[0]))[()]
                seconds = time.perf_counter() - started
                move = (
                    game.recorded_action(states[0], seat, action)
                    if seating.kaggle
                    else action.tolist()
                )
                yield Move(number, move, recorded, seconds, fighter.fault)


def shown(episode: Any, seat: int) -> Iterator[tuple[int, Any, Any]]:
    """Yields each step at which a seat of Kaggle's was to act, what it saw, and what it did."""
    if not isinstance(episode, environments.Episode | replays.Replay):
        raise errors.UsageError("that needs an episode of one of Kaggle's games")
    if not 0 <= seat < len(episode.names):
        raise errors.UsageError(f"the episode has seats 0 to {len(episode.names) - 1}, not {seat}")
    for number, (step, after) in enumerate(itertools.pairwise(episode.steps)):
        if step[seat]["status"] == "ACTIVE":
            yield number, episode.observation(number, seat), after[seat].get("action")


def _shown_configuration(episode: Any) -> dict[str, Any]:
    """Returns the configuration as bots saw it. The record may also hold the seed of the deal."""
    if isinstance(episode, replays.Replay) and engines.has(episode.name):
        return engines.shown_configuration(episode.name, episode.configuration)
    return episode.configuration


def _guess_json(episode: Any, fighter: interfaces.Fighter, seat: int, seed: int) -> Iterator[Move]:
    fighter.check(seating := tables.seating_of(episode.name))
    fighter, configuration = fighter.enter(), _shown_configuration(episode)
    with contextlib.ExitStack() as stack:
        stack.callback(fighter.leave)
        for number, seen, recorded in shown(episode, seat):
            key, started = seeding.derive(seed, number), time.perf_counter()
            (sent,) = fighter.act(tables.JsonView(seating, seat, key, (seen, configuration)))
            move = sent and files.recordable(sent.action)
            yield Move(number, move, recorded, time.perf_counter() - started, fighter.fault)
            if fighter.fault:
                return


def debug(
    episode: Any, fighter: Any, seat: int, step: int | None, call: Callable[..., Any], seed: int = 0
) -> Move:
    """Loads a bot into this process, and shows it its seat's observations up to a step.

    Its exceptions are not caught. The last move is made by `call(agent, *arguments)`.
    """
    bot, turns = agents.fighter(fighter), list(shown(episode, seat))
    if not isinstance(bot, file_fighter.FileFighter):
        raise errors.UsageError("--debug needs a bot's file, folder or archive as the --fighter")
    if step is not None and step >= 0:
        if step not in [number for number, *_ in turns]:
            raise errors.UsageError(f"seat {seat} was not to act at step {step}")
        turns = [turn for turn in turns if turn[0] <= step]
    if not turns:
        raise errors.UsageError(f"seat {seat} never acted")
    setup = bot.setup(seed)
    agent = runner.load(setup)
    for number, seen, _ in turns:
        shown_now = {
            "observation": seen,
            "configuration": {**_shown_configuration(episode), "__raw_path__": setup["path"]},
        }
        request, started = (
            json.loads(json.dumps(shown_now), object_hook=runner.Struct),
            time.perf_counter(),
        )
        arguments = runner.arguments_of(agent, request)
        move = call(agent, *arguments) if number == turns[-1][0] else agent(*arguments)
    return Move(number, files.recordable(move), turns[-1][2], time.perf_counter() - started, None)


def _turns(episode: Any, seating: Any, seat: int, seed: int) -> Iterator[tuple[Any, Any, Any]]:
    """Yields each state but the last, with the seat's view of it and the action that it took."""
    steps = list(enumerate(episode.steps[1:]))
    if isinstance(episode, environments.Transcript):
        for (number, after), states in zip(steps, episode.replay(seating.game)):
            seeds = seeding.derive_each(seed, np.array([number]))
            yield (
                states,
                native.GameViews(seating, states, np.array([seat]), seeds),
                after["actions"][seat],
            )
        return
    for (number, after), (states, _) in zip(steps, episode.positions()):
        seen, key = episode.observation(number, seat), seeding.derive(seed, number)
        views = native.RecordedView(seating, states, seat, key, seen, episode.configuration)
        yield states, views, after[seat].get("action")
