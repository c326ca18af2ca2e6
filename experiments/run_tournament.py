"""`mrl tournament`."""

from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Rates each --fighter in a round robin, in which each pair meets --num_episodes (20) times.

    The same command with the same --out_dir goes on where it was interrupted.
    """
    env = flags.required("env")
    given = flags.required("out_dir") if FLAGS.resume else FLAGS.out_dir
    with flags.folder_or_new(given, lambda: f"{env}_tournament") as out_dir:
        try:
            results = lib.tournament(
                env,
                FLAGS.fighter,
                flags.one("num_episodes", 20),
                num_steps=FLAGS.num_steps,
                out_dir=out_dir,
                **contest_text.options(),
            )
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                f"interrupted; the same command with --out_dir={out_dir} goes on"
            ) from None
    return contest_text.result(results, out_dir, rated=True)


COMMAND = command.Command("tournament", main, contest_text.FLAG_NAMES)

if __name__ == "__main__":
    COMMAND.run()
