"""`mrl sweep`: trains and compares several agents, settings and seeds."""

from mrl.base import settings
from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Trains each --agent with each value of --vary on all --seeds, and compares the groups.

    Groups are compared by their last test, and by the area under their learning curve.
    --agent and --env may be repeated. The budget is that of each run. The same command with the
    same --out_dir goes on where it was interrupted, and so does --resume with just that folder.
    """
    vary = {key: settings.literals(text) for key, text in flags.key_value_pairs("vary").items()}
    with flags.resumable_out_dir("sweep") as out_dir:
        options = {"seeds": flags.seeds(), "vary": vary, "resume": FLAGS.resume}
        result = lib.sweep(out_dir, FLAGS.env, FLAGS.agent, **options, **flags.training())
    lines = contest_text.group_lines(result["groups"])
    lines += [command.printable(f"failed: {name}: {why}") for name, why in result["failed"].items()]
    lines.append(f"Report: {command.printable(result['report'])}")
    return command.Result("\n".join(lines), result, 1 if result["failed"] else 0)


COMMAND = command.Command("sweep", main, f"env agent seeds vary out_dir {flags.TRAINING}")

if __name__ == "__main__":
    COMMAND.run()
