"""`mrl battle`."""

from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Plays one --fighter a seat for --num_episodes (100) or --num_steps, rotating the seats."""
    results = lib.battle(
        flags.required("env"),
        FLAGS.fighter,
        flags.one("num_episodes", 100 if FLAGS.num_steps is None else None),
        num_steps=FLAGS.num_steps,
        out_dir=FLAGS.out_dir,
        resume=FLAGS.resume,
        **contest_text.options(),
    )
    return contest_text.result(results, FLAGS.out_dir, rated=False)


COMMAND = command.Command("battle", main, contest_text.FLAG_NAMES)

if __name__ == "__main__":
    COMMAND.run()
