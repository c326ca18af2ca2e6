"""`mrl replay`."""

import itertools
import json
from typing import Any

from mrl import environments, errors
from mrl.experiments import command, flags
from mrl.experiments.lib import replaying
from mrl.reports import pages

FLAGS = flags.FLAGS
_MISMATCHES_SHOWN = 10


def _position(episode: environments.Episode, number: int) -> str:
    count = len(episode.steps)
    if not -count <= number < count:
        raise errors.UsageError(f"the episode has steps 0 to {count - 1}, not {number}")
    states, _ = next(itertools.islice(episode.positions(), number % count, None))
    return episode.game.render(states[0])


def main() -> command.Result:
    """Reads a Kaggle episode. Verifies it, shows a --step, or has a --fighter take a --seat."""
    episode = environments.Episode.load(flags.required("file"))
    if FLAGS.env not in (None, episode.game.name, f"kaggle:{episode.game.name}"):
        raise errors.UsageError(
            f"{FLAGS.file} is an episode of {episode.game.name}, not {FLAGS.env}"
        )
    if FLAGS.seat is not None and not FLAGS.fighter:
        raise errors.UsageError("--seat needs a --fighter to take it")
    data: dict[str, Any] = {
        "name": episode.game.name,
        "teams": episode.names,
        "steps": len(episode.steps),
        "rewards": episode.rewards,
        "mismatches": None,
    }
    lines = [f"{episode.game.name}, {len(episode.steps)} steps"]
    for name, agent in zip(episode.names, episode.steps[-1]):
        lines.append(f"  {command.printable(name)}: {agent['reward']} ({agent['status']})")
    if FLAGS.step is not None:
        data["position"] = _position(episode, FLAGS.step)
        lines += [f"step {FLAGS.step}:", data["position"]]
    if FLAGS.fighter:
        seat, seed = flags.one("seat", 0), flags.one("seed", 0)
        moves = list(replaying.second_guess(episode, flags.one("fighter"), seat, seed))
        data["moves"] = [move._asdict() for move in moves]
        for step, move, recorded, seconds, fault in moves:
            both = f"{json.dumps(move)}, recorded {json.dumps(recorded)}"
            lines.append(f"step {step}: {both}, {1000 * seconds:.2f} ms")
            lines += map(command.printable, ": ".join(fault or ()).splitlines())
        lines.append(f"{sum(m.move == m.recorded for m in moves)} of {len(moves)} moves agree")
    if FLAGS.html:
        pages.write(FLAGS.html, episode.html())
        lines.append(f"Page: {FLAGS.html}")
    if FLAGS.verify:
        mismatches = episode.mismatches()
        data["mismatches"] = len(mismatches)
        for step, fields in itertools.islice(mismatches.items(), _MISMATCHES_SHOWN):
            lines.append(f"step {step} differs: {', '.join(fields)}")
        lines.append(f"{len(mismatches)} mismatching steps")
    return command.Result("\n".join(lines), data, 1 if data["mismatches"] else 0)


COMMAND = command.Command("replay", main, "file verify step fighter seat html env seed")

if __name__ == "__main__":
    COMMAND.run()
