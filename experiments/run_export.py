"""`mrl export`."""

import os

from mrl.experiments import command, flags, lib


def main() -> command.Result:
    """Writes a run or a built-in fighter as one file for Kaggle: --out (submission.py).

    --out may be a .tar.gz, and then the --fighter also a bot of yours, with any constants set.
    Where kaggle-environments is installed, the file first plays in Kaggle's own runner.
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
    size = os.path.getsize(out)
    lines = [f"Wrote {command.printable(out)} ({size / 1000:,.0f} kB)."]
    lines += [
        f"  In Kaggle's runner, seat {each.seat} against {each.opponent}: reward {each.reward:g}; "
        f"first move {each.first_seconds:.1f} s, longest after it {each.longest_seconds:.2f} s."
        for each in rehearsals
    ]
    if flags.FLAGS.rehearse and not rehearsals:
        lines.append("  Not rehearsed: that needs the kaggle extra, and an --env that Kaggle has.")
    data = {"out": out, "bytes": size, "rehearsals": [each._asdict() for each in rehearsals]}
    return command.Result("\n".join(lines), data)


COMMAND = command.Command("export", main, "fighter env out env_config rehearse overwrite")

if __name__ == "__main__":
    COMMAND.run()
