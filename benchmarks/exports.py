"""Compares an exported submission's speed with the package's, and plays it in Kaggle's runner.

Usage: `python -m benchmarks.exports RUN PYTHON [GAMES]`

PYTHON is an interpreter that should have only NumPy and Kaggle's runner. The games are played while
another process keeps a core busy.
"""

import json
import pathlib
import subprocess
import sys
import tempfile

from benchmarks import harness
from mrl import agents, environments
from mrl.experiments import lib

SIMULATIONS = 4000
RATE = """
import json, sys, time
scope, shown = {}, json.load(open(sys.argv[2]))
exec(open(sys.argv[1]).read(), scope)
scope["agent"](*shown[0])
started = time.process_time()
for arguments in shown[1:]:
    scope["agent"](*arguments)
print(time.process_time() - started)
"""
GAMES = """
import json, sys, kaggle_environments
bot, name, seats, found = *sys.argv[1:3], int(sys.argv[3]), []
for number in range(int(sys.argv[4])):
    game, seat = kaggle_environments.make(name), number % seats
    other = "negamax" if name == "connectx" else "greedy"
    steps = game.run([bot if each == seat else other for each in range(seats)])
    logs = [step[seat] for step in game.logs if len(step) > seat and step[seat]]
    found.append([steps[-1][seat].status, logs[0]["duration"], "".join(x["stderr"] for x in logs)])
print(json.dumps(found))
"""


def output(python, *arguments):
    done = subprocess.run([python, "-c", *map(str, arguments)], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1])


def main(run, python, games=20):
    name, folder = agents.fighter(run).trained_on["game"], pathlib.Path(tempfile.mkdtemp())
    fixed, other = f"{run}:simulations={SIMULATIONS}", f"{run}:simulations=0"
    environment = environments.make(name, seed=0, opponents=agents.fighter(other), actTimeout=100)
    fighter, shown, timestep = agents.fighter(fixed), [], environment.reset()
    fighter.act(environment.view(0))
    seconds = []
    while not timestep.last() and len(shown) < 12:
        shown.append(environment.view(0).kaggle(0))
        moves = []
        seconds.append(
            1 / harness.rate(lambda x=moves: x.extend(fighter.act(environment.view(0))) or 1)
        )
        timestep = environment.step(moves[0])
    (folder / "shown.json").write_text(json.dumps(shown))
    lib.export(fixed, folder / "fixed.py", rehearse=False)
    theirs = output(python, RATE, folder / "fixed.py", folder / "shown.json")
    rates = [SIMULATIONS * (len(shown) - 1) / each for each in (theirs, sum(seconds[1:]))]
    what = "simulations a CPU-second: {:,.0f} against the package's {:,.0f}; ratio"
    harness.check(what.format(*rates), rates[0] / rates[1], 0.5)

    lib.export(run, folder / "bot.py", rehearse=False)
    with subprocess.Popen([python, "-c", "while True: pass"]) as busy:
        try:
            found = output(
                python, GAMES, folder / "bot.py", name, environment.game.num_seats, games
            )
        finally:
            busy.kill()
    harness.check("the slowest first move, seconds", max(each[1] for each in found), ceiling=5)
    harness.check("games with a fault", sum(x[0] != "DONE" or x[2] != "" for x in found), ceiling=0)


if __name__ == "__main__":
    main(*sys.argv[1:])
    harness.finish()
