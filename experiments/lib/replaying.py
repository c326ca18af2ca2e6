"""Opening an episode, and asking a fighter what it would have played there."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from mrl import agents, environments, errors, interfaces, seeding
from mrl.environments import native
from mrl.environments.episodes import reading
from mrl.environments.reacher import recording
from mrl.interfaces import moves
from mrl.runs import files


class Move(NamedTuple):
    """Both actions are in Kaggle's form."""

    step: int
    move: Any
    recorded: Any
    seconds: float
    fault: interfaces.Fault | None  # It is the last move if there is one.


def load(path: files.PathLike) -> Any:
    """Returns an `Episode` of one of Kaggle's games, or a `Recording` of the reacher."""
    content = reading.read_json(path)
    is_reacher = isinstance(content, dict) and content.get("name") == "reacher"
    return (recording.Recording if is_reacher else environments.Episode).read(path, content)


def second_guess(
    episode: environments.Episode, fighter: Any, seat: int, seed: int = 0
) -> Iterator[Move]:
    """Shows a fighter one seat's observations in order. The game goes on as it was recorded."""
    game = episode.game
    if not 0 <= seat < game.num_seats:
        raise errors.UsageError(f"the episode has seats 0 to {game.num_seats - 1}, not {seat}")
    seating, fighter = native.seating(game), agents.fighter(fighter)
    fighter.check(seating)
    fighter, reader = fighter.enter(), moves.Moves(seating.spec.actions)
    with contextlib.ExitStack() as stack:
        stack.callback(fighter.leave)
        for number, (states, _) in zip(range(len(episode.steps) - 1), episode.positions()):
            if game.acting(states)[0, seat] and not fighter.fault:
                seen, key = episode.observation(number, seat), seeding.derive(seed, number)
                views = native.RecordedView(seating, states, seat, key, seen, episode.configuration)
                started = time.perf_counter()
                action = fighter.act(views)[0]
                seconds = time.perf_counter() - started
                move = game.recorded_action(states[0], seat, reader.read(action))
                recorded = episode.steps[number + 1][seat].get("action")
                yield Move(number, move, recorded, seconds, fighter.fault)
