"""`mrl tournament`: rates fighters in a round robin."""

from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Rates each --fighter in a round-robin tournament.

    Each pair of fighters meets --num_episodes times (default: 20). To continue an interrupted
    tournament, run the same command with the same --out_dir.
    """
    env, num_episodes = flags.required("env"), flags.one("num_episodes", 20)
    with flags.resumable_out_dir("tournament") as out_dir:
        options = contest_text.options() | {"out_dir": out_dir, "resume": True}
        results = lib.tournament(env, FLAGS.fighter, num_episodes, **options)
    return contest_text.result(results, out_dir, rated=True)


COMMAND = command.Command("tournament", main, contest_text.FLAG_NAMES)

if __name__ == "__main__":
    COMMAND.run()
