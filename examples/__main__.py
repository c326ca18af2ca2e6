"""Prints the path of an example: `python -m mrl.examples orbit_bot`, or `... othello.py`."""

import pathlib
import sys

folder = pathlib.Path(__file__).resolve().parent
names = sorted(path.name for path in folder.glob("[!_]*"))
if len(sys.argv) != 2 or sys.argv[1] not in names:
    sys.exit(f"usage: python -m mrl.examples NAME, where NAME is one of {', '.join(names)}")
print(folder / sys.argv[1])
