"""`mrl tournament`: rates fighters in a round robin."""

from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Rates each --fighter in a round-robin tournament.

    Each pair of fighters meets --num_episodes times (default: 20). To continue an interrupted
    tournament, run the same command with the same --out_dir.
    """
    env = flags.required("env")
    with flags.resumable_out_dir(f"{env}_tournament") as out_dir:
        results = lib.tournament(
            env,
            FLAGS.fighter,
            flags.one("num_episodes", 20),
            num_steps=FLAGS.num_steps,
            out_dir=out_dir,
            **contest_text.options(),
        )
    return contest_text.result(results, out_dir, rated=True)


COMMAND = command.Command("tournament", main, contest_text.FLAG_NAMES)

if __name__ == "__main__":
    COMMAND.run()
