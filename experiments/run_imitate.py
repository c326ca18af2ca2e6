"""`mrl imitate`: trains an agent to copy demonstrated moves."""

from mrl import runs
from mrl.experiments import command, flags, lib

FLAGS = flags.FLAGS


def _folder_stem() -> str:
    return f"{flags.required('env')}_{flags.required('agent')}_clone"


def main() -> command.Result:
    """Trains an --agent to copy the moves in a folder of --episodes, or those of a --teacher.

    The result is an ordinary run, which `mrl train --init_from` can train further.
    """
    names = "env agent episodes winners teacher dagger reuse seed resume init_from"
    with flags.folder_or_new("run_dir", _folder_stem) as run_dir:
        options = flags.values(names) | flags.training()
        stats, summary = lib.imitate(run_dir, teams=FLAGS.team, **options)
    ending = "Interrupted and saved (--resume goes on)" if summary.interrupted else "Budget spent"
    share = stats["agreement"]
    agreement = "no game was held out" if share is None else f"{share:.1%}"
    skipped = ", ".join(f"{count:,} {cause}" for cause, count in stats["skipped"].items())
    lines = [
        f"{ending} after {summary.steps:,} moves and {summary.seconds / 60:.1f} minutes.",
        f"  agreement  {agreement}",
        f"  episodes   {stats['episodes']:,}",
        *[f"  skipped    {skipped}"] * bool(skipped),
        *[f"  not read   {stats['unread']:,} files"] * bool(stats["unread"]),
        f"  its games  {summary.best_test}",
        f"  report     {runs.RunFolder(run_dir).report_path}",
    ]
    data = {"steps": summary.steps, "seconds": summary.seconds, "run_dir": run_dir}
    data |= stats | {"test": summary.best_test._asdict()}
    return command.Result("\n".join(lines), data, 130 if summary.interrupted else 0)


_FLAG_NAMES = "env agent run_dir episodes team winners teacher dagger reuse init_from"
COMMAND = command.Command("imitate", main, f"{_FLAG_NAMES} {flags.TRAINING}")

if __name__ == "__main__":
    COMMAND.run()
