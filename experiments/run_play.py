"""`mrl play`."""

import os
import time

from mrl import arena, settings
from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Shows a game in the terminal, with a --fighter for each seat. `human` is you."""
    contest_text.load_plugins()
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
    "play", main, "env fighter num_episodes delay force env_config plugin seed"
)

if __name__ == "__main__":
    COMMAND.run()
