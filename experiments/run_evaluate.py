"""`mrl evaluate`: measures the score of a fighter."""

from mrl.base import errors
from mrl.experiments import command, contest_text, flags, lib


def _grade() -> command.Result:
    for name in ("opponent", "num_episodes", "max_episode_steps", "out"):
        if flags.FLAGS[name].present:
            raise errors.UsageError(f"--{name} does not apply with --positions")
    grades = lib.grade(
        flags.FLAGS.positions,
        flags.required("fighter"),
        env=flags.one("env", "connectx"),
        env_config=flags.env_config(),
        seed=flags.one("seed", 0),
        show_progress=True,
    )
    text = "{1:.1%} perfect and {2:.1%} good moves in {0:,} positions".format(*grades)
    return command.Result(text, grades._asdict())


def main() -> command.Result:
    """Measures the score of a --fighter in an --env over --num_episodes episodes (default: 100).

    In a game, the fighter is equally likely to take each seat. --out saves the last episode for
    `mrl replay`.

    With --positions, the fighter's moves are graded on solved positions instead. They are positions
    of connectx, unless --env names another game.
    """
    if flags.FLAGS.positions is not None:
        return _grade()
    scores = lib.evaluate(
        flags.required("env"),
        flags.required("fighter"),
        opponents=flags.FLAGS.opponent,
        num_episodes=flags.one("num_episodes", 100),
        env_config=flags.env_config(),
        seed=flags.one("seed", 0),
        out=flags.FLAGS.out,
        show_progress=True,
    )
    return contest_text.scored(scores)


COMMAND = command.Command(
    "evaluate",
    main,
    "env fighter opponent positions num_episodes max_episode_steps env_config out seed",
)

if __name__ == "__main__":
    COMMAND.run()
