"""The entry point of the `mrl` command: `mrl NAME` runs the binary `run_NAME.py`."""

import sys

import mrl
from mrl.base import errors, registry
from mrl.process import interrupts

COMMANDS = registry.Registry("command")
for _name, _summary in {
    "describe": "List the environments, agents and fighters, or describe one of them.",
    "check": "Play random games of an environment and report any faults in it.",
    "train": "Train an agent, with tests, checkpoints and a report.",
    "imitate": "Train an agent to copy the moves in Kaggle episodes, or those of a fighter.",
    "sweep": "Train several agents, settings and seeds, and compare them.",
    "tune": "Search for the best settings, and confirm them on new seeds.",
    "evaluate": "Measure the score of a fighter or a trained run.",
    "exploit": "Measure how much a best response gains against a fighter.",
    "battle": "Play fighters against each other, and report scores with error bars.",
    "compare": "Test whether a new fighter is better than an old one.",
    "tournament": "Rate fighters in a round-robin tournament.",
    "play": "Watch a game, or play one yourself, in the terminal or the browser.",
    "analyse": "Show what a fighter thinks of a position, or review a recorded game.",
    "bsuite": "Run an agent on the bsuite benchmark.",
    "replay": "Show or verify a saved episode, or ask a fighter what it would have played.",
    "export": "Write a fighter as a Kaggle submission, or its strategy as a CSV file.",
    "setup": "Install an optional component that pip cannot install.",
    "report": "Write an offline HTML report with learning curves.",
}.items():
    COMMANDS.add(_name, f"mrl.experiments.run_{_name}:COMMAND", _summary)


@interrupts.quiet_on_closed_pipe()
def main() -> None:
    """Runs the command that `sys.argv` names, or prints the list of commands."""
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
        except KeyboardInterrupt:  # Ctrl-C came while the command was being imported.
            print(f"mrl {name}: interrupted", file=sys.stderr)
            sys.exit(130)
    else:
        print(f"mrl: {errors.unknown('command', name, COMMANDS.summaries)}", file=sys.stderr)
        sys.exit(2)
