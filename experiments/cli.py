"""`mrl NAME` runs the binary `run_NAME.py`."""

import sys

import mrl
from mrl.base import errors, registry
from mrl.process import interrupts

COMMANDS = registry.Registry("command")
for _name, _summary in {
    "describe": "list environments, agents and fighters, or show one environment",
    "check": "play random games of an environment, and name what is wrong with it",
    "train": "train an agent, with tests, checkpoints and a report",
    "imitate": "teach an agent the moves of Kaggle's episodes, or of a fighter",
    "sweep": "train agents × settings × seeds, and compare them with intervals",
    "tune": "search for the best settings, and confirm them on fresh seeds",
    "evaluate": "score a fighter or a trained run",
    "battle": "play fighters against each other, with error bars",
    "compare": "say whether a new fighter is better than an old one, in few games",
    "tournament": "rate fighters in a round robin",
    "play": "watch a game, or play one yourself",
    "bsuite": "run an agent on the bsuite benchmark",
    "replay": "verify, show or second-guess an episode",
    "export": "write a fighter as one file that Kaggle accepts",
    "setup": "install a part that pip alone cannot",
    "report": "draw learning curves in an offline page",
}.items():
    COMMANDS.add(_name, f"mrl.experiments.run_{_name}:COMMAND", _summary)


@interrupts.quiet_on_closed_pipe()
def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("help", "--help", "-h", "--helpshort", "--helpfull"):
        print("usage: mrl COMMAND [--flag=value ...]\n")
        for command, summary in COMMANDS.summaries.items():
            print(f"  {command:<12}{summary}")
        print("\n`mrl COMMAND --help` lists a command's flags.")
    elif name == "--version":
        print(f"mrl {mrl.__version__}")
    elif name in COMMANDS:
        try:
            COMMANDS[name].run(arguments)
        except KeyboardInterrupt:  # While it was still being imported.
            print(f"mrl {name}: interrupted", file=sys.stderr)
            sys.exit(130)
    else:
        print(f"mrl: {errors.unknown('command', name, COMMANDS.summaries)}", file=sys.stderr)
        sys.exit(2)
