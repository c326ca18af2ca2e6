"""`mrl replay`: shows, verifies or re-examines a saved episode."""

import itertools
import json
import operator
import os
import pdb
import sys
import types
from typing import Any

from mrl import agents, environments
from mrl.agents.opponents.bots import bundles
from mrl.agents.opponents.bots import fighter as file_fighter
from mrl.base import errors
from mrl.environments.adapters.kaggle import engines, replays
from mrl.experiments import command, flags
from mrl.experiments.lib import replaying
from mrl.reports import pages

FLAGS = flags.FLAGS
_MISMATCHES_SHOWN = 10


def _position_text(episode: replaying.AnyEpisode, count: int, number: int) -> str:
    """Returns step `number` of an episode of `count` steps as text. -1 is the last step."""
    if not -count <= number < count:
        raise errors.UsageError(f"the episode has steps 0 to {count - 1}, not {number}")
    if isinstance(episode, environments.Transcript):
        return "\n".join(map(command.printable, episode.steps[number]["text"].splitlines()))
    if isinstance(episode, replays.Replay):
        return "\n".join(map(command.printable, episode.render(number).splitlines()))
    if isinstance(episode, environments.Episode):
        states = next(itertools.islice(episode.states(), number % count, None))
        return episode.game.render(states[0])
    return next(itertools.islice(episode.positions(), number % count, None)).render()


def _outline(episode: replaying.AnyEpisode) -> tuple[str, list[str], int, list[str]]:
    """Returns the environment's name, the players, the number of positions and the statuses."""
    if isinstance(episode, environments.Episode | replays.Replay):
        statuses = [agent["status"] for agent in episode.steps[-1]]
        name = episode.name if isinstance(episode, replays.Replay) else episode.game.name
        return name, episode.names, len(episode.steps), statuses
    if isinstance(episode, environments.Transcript):
        return episode.name, episode.names, len(episode.steps), episode.steps[-1]["statuses"]
    if FLAGS.fighter:
        raise errors.UsageError("--fighter needs an episode of a game")
    steps, arms = episode.hits.shape
    return "reacher", [f"arm {arm}" for arm in range(arms)], steps + 1, ["DONE"] * arms


class _Debugger(pdb.Pdb):
    """A debugger that first stops in the bot's own code, skipping any library's decorators."""

    def __init__(self, bundle: bundles.Bundle):
        super().__init__()
        folders = bundle.folder(), os.path.join(bundle.alias(), "agent")
        self._files = {os.path.join(folder, name) for folder in folders for name in bundle.files}
        self._has_entered_bot = False

    def stop_here(self, frame: types.FrameType) -> bool:
        self._has_entered_bot |= frame.f_code.co_filename in self._files
        return self._has_entered_bot and super().stop_here(frame)


def _debug_move(episode: replaying.KaggleEpisode, seat: int, seed: int) -> replaying.Move:
    """Runs the bot in this process. At a terminal, pdb stops at the start of its last move."""
    bot = agents.fighter(flags.one("fighter"))
    call: Any = operator.call
    if sys.stdin.isatty() and isinstance(bot, file_fighter.FileFighter):
        call = _Debugger(bot.bundle).runcall
    return replaying.debug(episode, bot, seat, FLAGS.step, call, seed)


def _verification(episode: Any) -> tuple[int, list[str]]:
    """Returns the number of steps at which the rules contradict an episode, and a report."""
    is_kaggles, lines = isinstance(episode, environments.Episode), []
    mismatches = episode.disagreements() if is_kaggles else episode.mismatches()
    for step, fields in itertools.islice(mismatches.items(), _MISMATCHES_SHOWN):
        lines.append(f"step {step} differs: {', '.join(fields)}")
        lines += [f"  {command.printable(next(iter(fields.values())))}"] if is_kaggles else []
    seeds = [episode.configuration.get(key) for key in engines.SEED_KEYS] if is_kaggles else []
    of_game = "".join(f", with seed {x}" for x in seeds if mismatches and isinstance(x, int))
    return len(mismatches), [*lines, f"{len(mismatches)} mismatching steps{of_game}"]


def main() -> command.Result:
    """Summarises the episode in a --file, and optionally examines it.

    --step shows one position, --html writes a replay page, and --verify checks the episode against
    mrl's rules. With a --fighter, it prints the move that the fighter would have played at each
    turn of a --seat, beside the recorded move.
    """
    episode = replaying.load(flags.required("file"), env := flags.one("env"))
    name, teams, count, statuses = _outline(episode)
    kaggle_name = episode.game.kaggle_game if isinstance(episode, environments.Episode) else name
    if env not in (None, name, f"kaggle:{kaggle_name}"):
        raise errors.UsageError(f"{FLAGS.file} is an episode of {name}, not {env}")
    if (FLAGS.seat is not None or FLAGS.debug) and not FLAGS.fighter:
        flag = "debug" if FLAGS.debug else "seat"
        raise errors.UsageError(f"--{flag} needs a --fighter to take it")
    if FLAGS.verify and isinstance(episode, replays.Replay):
        raise errors.UsageError(
            f"--verify needs native rules, and mrl has none of {name}; "
            f"give a --plugin whose rules have kaggle_game = {name!r}"
        )
    data: dict[str, Any] = {"name": name, "teams": teams, "steps": count}
    data |= {"rewards": episode.rewards, "mismatches": None}
    lines = [f"{command.printable(name)}, {count} steps"]
    for team, reward, status in zip(teams, episode.rewards, statuses):
        lines.append(f"  {command.printable(team)}: {reward} ({command.printable(status)})")
    if FLAGS.step is not None:
        data["position"] = _position_text(episode, count, FLAGS.step)
        lines += [f"step {FLAGS.step}:", data["position"]]
    if FLAGS.fighter:
        seat, seed = flags.one("seat", 0), flags.one("seed", 0)
        if FLAGS.debug:
            moves = [_debug_move(episode, seat, seed)]
        else:
            moves = list(replaying.second_guess(episode, flags.one("fighter"), seat, seed))
        data["moves"] = [move._asdict() for move in moves]
        for step, move, recorded, seconds, fault, names in moves:
            both = command.printable(", recorded ".join(names or map(json.dumps, (move, recorded))))
            lines.append(f"step {step}: {both}, {1000 * seconds:.2f} ms")
            lines += map(command.printable, ": ".join(fault or ()).splitlines())
        lines.append(f"{sum(m.move == m.recorded for m in moves)} of {len(moves)} moves agree")
    if FLAGS.html:
        pages.write(FLAGS.html, episode.html())
        lines.append(f"Page: {FLAGS.html}")
    if FLAGS.verify:
        data["mismatches"], report = _verification(episode)
        lines += report
    return command.Result("\n".join(lines), data, 1 if data["mismatches"] else 0)


COMMAND = command.Command("replay", main, "file verify step fighter seat debug html env seed")

if __name__ == "__main__":
    COMMAND.run()
