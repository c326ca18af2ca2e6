"""`mrl train`: trains an agent."""

import pathlib

from mrl import runs
from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def _folder_stem() -> str:
    if FLAGS.init_from:
        return f"from_{pathlib.PurePath(FLAGS.init_from).name}"
    return f"{flags.required('env')}_{flags.required('agent')}"


def main() -> command.Result:
    """Trains an --agent on an --env.

    The run's settings, logs, checkpoints and report go to --run_dir (default: a new folder in
    runs/).
    """
    with flags.folder_or_new("run_dir", _folder_stem) as run_dir:
        options = flags.values("env agent seed resume init_from")
        summary = lib.train(run_dir, **options, **flags.training())
    if summary.interrupted:
        ending = "Interrupted and saved (--resume goes on)"
    else:
        ending = "Goal reached" if summary.goal_reached else "Budget spent"
    lines = [
        f"{ending} after {summary.steps:,} steps, {summary.episodes:,} episodes "
        f"and {summary.seconds / 60:.1f} minutes.",
        *[f"  last 100 episodes  {summary.train}"] * bool(summary.train),
        *(f"  each body          {line}" for line in contest_text.body_lines(summary.train)),
        f"  last test          {summary.test}",
        f"  best test          {summary.best_test}",
        *["  oracle             it planned with knowledge that an agent could not have"]
        * summary.oracle,
        f"  report             {runs.RunFolder(run_dir).report_path}",
    ]
    fields = "mean_return std_return win_rate draw_rate opponents body_returns counts"
    data = {
        "nash_conv": summary.test.nash_conv,
        "steps": summary.steps,
        "episodes": summary.episodes,
        "seconds": summary.seconds,
        **{name: getattr(summary.train, name, None) for name in fields.split()},
        "goal_reached": summary.goal_reached,
        "oracle": summary.oracle,
        "test": summary.test._asdict(),
        "best_test": summary.best_test._asdict(),
        "run_dir": run_dir,
    }
    return command.Result(
        "\n".join(map(command.printable, lines)), data, 130 if summary.interrupted else 0
    )


COMMAND = command.Command("train", main, f"env agent run_dir init_from {flags.TRAINING}")

if __name__ == "__main__":
    COMMAND.run()
