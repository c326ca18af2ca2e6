"""`mrl export`: writes a fighter as a Kaggle submission, or its strategy as a table."""

import os
import tarfile

from mrl.experiments import command, flags, lib
from mrl.runs import files

_NAMES_SHOWN = 20


def main() -> command.Result:
    """Writes a trained run or a built-in --fighter as one file to submit to Kaggle.

    The file is --out (default: submission.py). If --out is a .tar.gz, the --fighter may also be
    your own bot, with new values for its constants, as in bot.py:MARGIN=12. The submission first
    plays in Kaggle's own runner, and is written only if it finishes its games.

    If --out is a .csv, it gets the fighter's strategy in any game with native rules: the
    probability of each action at each information set.
    """
    out = flags.one("out", "submission.py")
    rehearsals = lib.export(
        flags.required("fighter"),
        out,
        env=flags.one("env"),
        env_config=flags.env_config(),
        rehearse=flags.FLAGS.rehearse,
        overwrite=flags.FLAGS.overwrite,
    )
    size = os.path.getsize(path := files.path_of(out))
    lines = [f"Wrote {command.printable(out)} ({size / 1000:,.0f} kB)."]
    if not out.endswith((".py", ".csv")):
        with tarfile.open(path) as archive:
            names = [command.printable(member.name) for member in archive if member.isfile()]
        more = f", and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
        lines.append(f"  It holds {', '.join(names[:_NAMES_SHOWN])}{more}.")
    lines += [
        f"  In Kaggle's runner, seat {each.seat} against {each.opponent}: "
        f"reward {each.reward or 0:g}; first move {each.first_seconds:.1f} s, "
        f"longest after it {each.longest_seconds:.2f} s."
        for each in rehearsals
    ]
    data = {"out": out, "bytes": size, "rehearsals": [each._asdict() for each in rehearsals]}
    return command.Result("\n".join(lines), data)


COMMAND = command.Command("export", main, "fighter env out env_config rehearse overwrite")

if __name__ == "__main__":
    COMMAND.run()
