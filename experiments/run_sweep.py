"""`mrl sweep`."""

from mrl.base import settings
from mrl.experiments import command, contest_text, flags, lib
from mrl.experiments.lib import reporting

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Trains each --agent with each value of --vary on all --seeds, and compares the groups.

    Groups are compared by their last test, and by the area under their learning curve.
    --agent and --env may be repeated. The budget is that of each run. The same command with the
    same --out_dir goes on where it was interrupted, and so does --resume with just that folder.
    """
    vary = {key: settings.literals(text) for key, text in flags.key_value_pairs("vary").items()}
    given = flags.required("out_dir") if FLAGS.resume else FLAGS.out_dir
    with flags.folder_or_new(given, lambda: f"{flags.required('env')}_sweep") as out_dir:
        try:
            result = lib.sweep(
                out_dir,
                flags.every("env"),
                flags.every("agent"),
                seeds=flags.seeds(),
                vary=vary,
                resume=FLAGS.resume,
                **flags.training(),
            )
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                f"interrupted; the same command with --out_dir={out_dir} goes on"
            ) from None
    lines = reporting.group_lines(result["groups"], contest_text.columns)
    lines += [command.printable(f"failed: {name}: {why}") for name, why in result["failed"].items()]
    lines.append(f"Report: {command.printable(result['report'])}")
    return command.Result("\n".join(lines), result, 1 if result["failed"] else 0)


COMMAND = command.Command("sweep", main, f"env agent seeds vary out_dir {flags.TRAINING}")

if __name__ == "__main__":
    COMMAND.run()
