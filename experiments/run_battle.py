"""`mrl battle`: plays fighters against each other."""

from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Plays fighters against each other, and reports their scores with error bars.

    Give one --fighter for each seat (player). The fighters rotate through the seats. The battle
    lasts --num_episodes games (default: 100), or --num_steps steps.
    """
    env = flags.required("env")
    num_episodes = flags.one("num_episodes", 100 if FLAGS.num_steps is None else None)
    results = lib.battle(env, FLAGS.fighter, num_episodes, **contest_text.options())
    return contest_text.result(results, FLAGS.out_dir, rated=False)


COMMAND = command.Command("battle", main, contest_text.FLAG_NAMES)

if __name__ == "__main__":
    COMMAND.run()
