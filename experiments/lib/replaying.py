"""Opening an episode, and asking a fighter what it would have played there."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mrl import agents, environments, interfaces
from mrl.base import errors, seeding
from mrl.environments import native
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
    """Returns a Kaggle `Episode`, another game's `Transcript`, or a reacher's `Recording`."""
    content = reading.read_json(path)
    if isinstance(content, dict) and transcript.KEY in content:
        return transcript.Transcript.read(path, content)
    is_reacher = isinstance(content, dict) and content.get("name") == "reacher"
    return (recording.Recording if is_reacher else environments.Episode).read(path, content)


def second_guess(
    episode: environments.Episode | environments.Transcript, fighter: Any, seat: int, seed: int = 0
) -> Iterator[Move]:
    """Shows a fighter one seat's observations in order. The game goes on as it was recorded."""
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
