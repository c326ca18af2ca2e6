"""`mrl compare`: tests whether a new fighter is better than an old one."""

from mrl.base import errors
from mrl.experiments import command, contest_text, flags, lib
from mrl.reports import arena as reports

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Tests whether a new --fighter (given first) is better than an old --fighter (given second).

    The two play each other on paired seeds and seats, or each plays the same --opponent. The test
    stops as soon as the answer is known, or after --num_episodes games (default: 2,000). If the
    fighters would repeat the same games, each game starts with random moves.
    """
    if len(FLAGS.fighter) != 2:
        raise errors.UsageError(f"give two --fighter, new and then old; got {len(FLAGS.fighter)}")
    verdict, results = lib.compare(
        flags.required("env"),
        *FLAGS.fighter,
        opponents=FLAGS.opponent,
        margin=FLAGS.margin,
        by=FLAGS.by,
        num_episodes=flags.one("num_episodes", 2000),
        **contest_text.options(),
    )
    table = contest_text.result(results, FLAGS.out_dir, rated=False)
    text = f"{table.text}\n\n{reports.verdict_text(verdict)}"
    return command.Result(text, table.data | verdict._asdict())


COMMAND = command.Command("compare", main, f"{contest_text.FLAG_NAMES} opponent margin by")

if __name__ == "__main__":
    COMMAND.run()
