"""`mrl play`."""

import os
import time
from typing import Any

from mrl import arena
from mrl.base import errors, protocols, settings
from mrl.environments import catalogue
from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def _alone(env: str, fighter: str) -> command.Result:
    delay = settings.checked("delay", flags.one("delay", 0), float, 0, 3600)

    def show(environment: Any) -> None:
        if FLAGS.render and protocols.offers(environment, protocols.Rendering):
            command.say(environment.render())
        time.sleep(delay)

    scores = lib.watch(
        env,
        fighter,
        num_episodes=flags.one("num_episodes", 1),
        env_config=flags.env_config(),
        seed=flags.one("seed", 0),
        html=FLAGS.html,
        show=show,
    )
    return contest_text.scored(scores)


def main() -> command.Result:
    """Shows a game in the terminal, with a --fighter for each seat. `human` is you.

    In an environment of one seat the --fighter plays without exploration: a Unity build in its
    window, and the reacher into an --html page.
    """
    if not catalogue.has_sides(flags.required("env"), flags.env_config(), len(FLAGS.fighter)):
        return _alone(FLAGS.env, flags.required("fighter"))
    if FLAGS.html:
        raise errors.UsageError("a game's pages come from mrl battle --out_dir; leave out --html")
    commentator = contest_text.Commentator(render=True, verbose=True)
    is_live = os.isatty(1) and "human" not in FLAGS.fighter
    delay = settings.checked("delay", flags.one("delay", 0.3 * is_live), float, 0, 3600)
    endings = []

    def watch(step: arena.Step) -> None:
        commentator(step)
        if "ACTIVE" in step.statuses:
            time.sleep(delay)
            return
        winners = [seat for seat, outcome in enumerate(step.table.outcomes()) if outcome > 0]
        said = [f"Seat {seat} ({FLAGS.fighter[step.lineup[seat]]}) wins." for seat in winners]
        endings.append(command.printable(said[0]) if said else "Nobody wins.")

    results = lib.battle(
        flags.required("env"),
        FLAGS.fighter,
        flags.one("num_episodes", 1),
        env_config=flags.env_config(),
        seed=flags.one("seed", 0),
        force=FLAGS.force,
        watch=watch,
    )
    table = contest_text.result(results, None, rated=False)
    return table if results.games > 1 or results.incidents else table._replace(text=endings[0])


COMMAND = command.Command(
    "play", main, "env fighter num_episodes delay render html force env_config seed"
)

if __name__ == "__main__":
    COMMAND.run()
