"""Loads a saved episode, and asks a fighter what it would have played in it."""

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
from mrl.environments.episodes import episode as episode_lib
from mrl.environments.episodes import reading, transcript
from mrl.environments.games import bridge
from mrl.environments.reacher import recording
from mrl.experiments.lib import seats
from mrl.interfaces import moves, notation
from mrl.runs import files

#: An episode in Kaggle's format: an `Episode` if mrl has the game's rules, or else a `Replay`.
KaggleEpisode = environments.Episode | replays.Replay
#: An episode of any game. Games that are not Kaggle's are saved as a `Transcript`.
GameEpisode = KaggleEpisode | environments.Transcript
AnyEpisode = GameEpisode | recording.Recording


class Move(NamedTuple):
    """A fighter's move beside the recorded one. In a Kaggle game, both are in Kaggle's format.

    Attributes:
        step: The step of the episode at which the move was made.
        move: The action that the fighter chose.
        recorded: The action in the episode.
        seconds: The time that the fighter took.
        fault: The fighter's fault, if it had one. No moves follow a fault.
        names: The names of `move` and `recorded`, in a game that is not Kaggle's.
    """

    step: int
    move: Any
    recorded: Any
    seconds: float
    fault: interfaces.Fault | None
    names: tuple[str, ...] = ()


def load(path: files.PathLike, env: str | None = None, with_rules: bool = True) -> Any:
    """Reads an episode file of any kind that mrl or Kaggle writes.

    Args:
        path: The file.
        env: The registered rules with which to follow a Kaggle episode. By default they are those
            of a loaded plugin, or else the built-in ones. A name that has no rules is ignored.
        with_rules: Whether a Kaggle episode is read as an `Episode` if there are rules for it.

    Returns:
        An `Episode` or a `Replay` for a Kaggle game, a `Transcript` for any other game, or a
        `Recording` for the reacher.
    """
    content = reading.read_json(path)
    if isinstance(content, dict) and transcript.KEY in content:
        return transcript.Transcript.read(path, content)
    if isinstance(content, dict) and {"name", "steps"} <= content.keys():
        name = str(content["name"])
        if name != "reacher" and re.fullmatch(r"\w+", name):
            env = env if env is not None and games.has_rules(env) else None
            if with_rules and (env := episode_lib.rules_name(path, name, env)):
                return environments.Episode.read(path, content, env)
            return replays.Replay.read(path, content)
    is_reacher = isinstance(content, dict) and content.get("name") == "reacher"
    return (recording.Recording if is_reacher else environments.Episode).read(path, content)


def second_guess(
    episode: GameEpisode, fighter: seats.FighterLike, seat: int, seed: int = 0
) -> Iterator[Move]:
    """Yields the move that a fighter would have played at each turn of one seat.

    The fighter sees the seat's observations in order. The game continues as it was recorded,
    whatever the fighter chooses.

    Args:
        episode: The recorded game.
        fighter: The fighter, in any form that `agents.fighter` accepts.
        seat: The index of the seat that the fighter takes.
        seed: The seed of the fighter's random choices.
    """
    if isinstance(episode, replays.Replay):
        yield from _second_guess_json(episode, agents.fighter(fighter), seat, seed)
        return
    game: Any = episode.game if isinstance(episode, environments.Episode) else episode.rules()
    if not 0 <= seat < game.num_seats:
        raise errors.UsageError(f"the episode has seats 0 to {game.num_seats - 1}, not {seat}")
    seating, player = native.seating(game), agents.fighter(fighter)
    player.check(seating)
    player, reader = player.enter(), moves.of(seating)
    turns = _replay_turns(episode, game, seating, seat, seed)
    with contextlib.ExitStack() as stack:
        stack.callback(player.leave)
        for number, (states, views, recorded) in enumerate(turns):
            if game.acting(states)[0, seat] and not player.fault:
                started = time.perf_counter()
                action = reader.read(player.act(views)[0])
                seconds = time.perf_counter() - started
                if isinstance(episode, environments.Episode):
                    move = bridge.Bridge(game).recorded_action(states[0], seat, action)
                    yield Move(number, move, recorded, seconds, player.fault)
                else:
                    names = tuple(map(notation.of(views).name, (action, recorded)))
                    yield Move(number, moves.plain(action), recorded, seconds, player.fault, names)


def _kaggle_turns(episode: AnyEpisode, seat: int) -> Iterator[tuple[int, Any, Any]]:
    """Yields (step, observation, action) for each turn of a seat in a Kaggle episode."""
    if not isinstance(episode, KaggleEpisode):
        raise errors.UsageError("that needs an episode of one of Kaggle's games")
    if not 0 <= seat < len(episode.names):
        raise errors.UsageError(f"the episode has seats 0 to {len(episode.names) - 1}, not {seat}")
    for number, (step, after) in enumerate(itertools.pairwise(episode.steps)):
        if step[seat]["status"] == "ACTIVE":
            yield number, episode.observation(number, seat), after[seat].get("action")


def _bot_configuration(episode: KaggleEpisode) -> dict[str, Any]:
    """Returns the configuration as the bots saw it, without a seed that only the record holds."""
    if isinstance(episode, replays.Replay) and engines.has(episode.name):
        return engines.shown_configuration(episode.name, episode.configuration)
    return episode.configuration


def _second_guess_json(
    episode: replays.Replay, fighter: interfaces.Fighter, seat: int, seed: int
) -> Iterator[Move]:
    """Implements `second_guess` for a Kaggle game without native rules, on its JSON alone."""
    fighter.check(seating := tables.seating_of(episode.name))
    fighter, configuration = fighter.enter(), _bot_configuration(episode)
    with contextlib.ExitStack() as stack:
        stack.callback(fighter.leave)
        for number, seen, recorded in _kaggle_turns(episode, seat):
            key, started = seeding.derive(seed, number), time.perf_counter()
            (sent,) = fighter.act(tables.JsonView(seating, seat, key, (seen, configuration)))
            move = sent and files.recordable(sent.action)
            yield Move(number, move, recorded, time.perf_counter() - started, fighter.fault)
            if fighter.fault:
                return


def debug(
    episode: KaggleEpisode,
    fighter: seats.FighterLike,
    seat: int,
    step: int | None,
    call: Callable[..., Any],
    seed: int = 0,
) -> Move:
    """Runs a bot in this process on one seat's observations, and returns its last move.

    The bot's exceptions are not caught, so that a debugger can see them.

    Args:
        episode: The recorded game.
        fighter: The bot: a file, a folder or an archive.
        seat: The index of the seat that the bot takes.
        step: The last step to show the bot. `None` or a negative number shows it every turn.
        call: Makes the last move, as `call(agent, *arguments)`. A debugger passes its `runcall`.
        seed: The seed of the bot's random number generators.
    """
    bot, turns = agents.fighter(fighter), list(_kaggle_turns(episode, seat))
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
        inputs = {
            "observation": seen,
            "configuration": {**_bot_configuration(episode), "__raw_path__": setup["path"]},
        }
        request = json.loads(json.dumps(inputs), object_hook=runner.Struct)
        started = time.perf_counter()
        arguments = runner.arguments_of(agent, request)
        move = call(agent, *arguments) if number == turns[-1][0] else agent(*arguments)
    return Move(number, files.recordable(move), turns[-1][2], time.perf_counter() - started, None)


def _replay_turns(
    episode: Any, game: interfaces.Game, seating: interfaces.Seating, seat: int, seed: int
) -> Iterator[tuple[np.ndarray, interfaces.Views, Any]]:
    """Yields each state but the last, with the seat's view of it and the action that it took."""
    steps = list(enumerate(episode.steps[1:]))
    if isinstance(episode, environments.Transcript):
        for (number, after), states in zip(steps, episode.replay(game)):
            seeds = seeding.derive_each(seed, np.array([number]))
            views = native.GameViews(seating, states, np.array([seat]), seeds)
            yield states, views, after["actions"][seat]
        return
    for (number, after), states in zip(steps, episode.states()):
        seen, key = episode.observation(number, seat), seeding.derive(seed, number)
        views = native.RecordedView(seating, states, seat, key, (seen, episode.configuration))
        yield states, views, after[seat].get("action")
