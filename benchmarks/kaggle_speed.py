"""Measures battles and learning in Kaggle's JSON games beside loops around Kaggle's runner.

Usage: `python -m benchmarks.kaggle_speed NAME [GAME ...]`, where NAME is `battles`, `files`,
`learning`, `command` or `replays`. The games are `kaggriculture` and `planet_wars`.
"""

import itertools
import json
import pathlib
import resource
import subprocess
import sys
import tempfile

import numpy as np

from benchmarks import harness
from mrl import agents, environments
from mrl.environments.adapters.kaggle import engines
from mrl.experiments import lib

FLOOR = 10
AGENTS = {"kaggriculture": ["starter", "random"], "planet_wars": ["nearest_enemy", "random"]}
BOT = """
from kaggle_environments.envs.{game}.{game} import agents
def agent(observation):
    return agents["{name}"](observation)
"""
#: Prints the CPU time of the start-up, and of a step in a sample of games.
LOOP = """
import sys, time, kaggle_environments
steps, started = 0, time.process_time()
for seed in range(int(sys.argv[1])):
    steps += len(kaggle_environments.make(sys.argv[2], {"seed": seed}).run(sys.argv[3:])) - 1
print(started, (time.process_time() - started) / steps)
"""


@environments.register("carrot_farm")
class CarrotFarm(environments.KaggleEncoding):
    """kaggriculture with one farmer, who grows carrots and sells them at once."""

    ORDERS = ["PASS"], ["NORTH"], ["SOUTH"], ["EAST"], ["WEST"], ["WATER"], ["HARVEST"]
    ORDERS += (["PLANT", "CARROT"],)
    game, num_actions = "kaggriculture", len(ORDERS)

    def observe(self, observation, configuration):
        farm = observation["farms"][observation["player"]]
        x, y = farm["farmer"]
        tile = farm["tiles"][y][x]
        plant = tile if isinstance(tile, dict) else {}
        age = observation["day"] - plant.get("planted_day", observation["day"])
        here = [x / 10, y / 10, tile is None, age / 4, plant.get("watered_today", False)]
        prices = [price / 100 for price in observation["market"]["prices"].values()]
        return [*here, *prices, observation["hour"] / 24, farm["money"] / 3000]

    def decode(self, choice, observation, configuration):
        own, market = observation["private"], []
        if own["shed"]["CARROT"]:
            market.append(["SELL", "CARROT", own["shed"]["CARROT"]])
        if not own["seeds"]["CARROT"]:
            market.append(["BUY_SEED", "CARROT", 1])
        return {"farmer": self.ORDERS[choice], "hands": [], "market": market}

    def progress(self, observation, configuration):
        return observation["farms"][observation["player"]]["money"]


@environments.register("one_target")
class OneTarget(environments.KaggleEncoding):
    """planet_wars in which the seat's fullest planet sends half its ships to a chosen planet."""

    game, num_actions = "planet_wars", 30

    def observe(self, observation, configuration):
        rows = np.zeros((self.num_actions, 6))
        rows[: len(observation["planets"])] = observation["planets"]
        rows[:, 0] = rows[:, 3] == observation["player"]
        return rows / 30

    def decode(self, choice, observation, configuration):
        planets = observation["planets"]
        own = [(x[4], x[0]) for x in planets if x[3] == observation["player"]]
        ships, source = max(own, default=(0, 0))
        is_possible = ships > 1 and source != choice < len(planets)
        return [[source, choice, ships // 2]] if is_possible else []


ENCODINGS = {"kaggriculture": ("carrot_farm", CarrotFarm), "planet_wars": ("one_target", OneTarget)}


def _check(what, ours, theirs):
    harness.check(f"{what}: {ours:,.0f} against {theirs:,.0f}; ratio", ours / theirs, FLOOR)


def battles(game):
    """Compares the steps a CPU-second of `lib.battle` and of `env.run`.

    The agents play under their names, and again as a user's functions, which get copies.
    """
    lineup, seeds = AGENTS[game], itertools.count()
    count = 1 if game == "kaggriculture" else 4

    def ours(fighters):
        return lib.battle(f"kaggle:{game}", fighters, 6 * count, seed=next(seeds)).steps

    def peer():
        made = (engines.library().make(game, {"seed": next(seeds)}) for _ in range(count))
        return sum(len(engine.run(lineup)) - 1 for engine in made)

    names = [f"kaggle:{name}" for name in lineup]
    functions = [engines.sample(game).agents[name] for name in lineup]
    *mine, theirs = harness.rates(lambda: ours(names), lambda: ours(functions), peer, rounds=3)
    for kind, rate in zip(("Kaggle's agents", "functions"), mine):
        _check(f"{game}, steps of {kind}", rate, theirs)


def files(game):
    """Compares the same battles between bots in files, with the CPU time of all processes."""
    seeds, count = itertools.count(), 1 if game == "kaggriculture" else 4
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{name}.py" for name in AGENTS[game]]
        for name, path in zip(AGENTS[game], paths):
            pathlib.Path(path).write_text(BOT.format(game=game, name=name))

        def ours():
            return lib.battle(f"kaggle:{game}", paths, 6 * count, seed=next(seeds), jobs=1).steps

        def peer():
            made = (engines.library().make(game, {"seed": next(seeds)}) for _ in range(count))
            return sum(len(engine.run(paths)) - 1 for engine in made)

        measured = harness.rates(ours, peer, rounds=3, clock=harness.family_time)
    _check(f"{game}, steps of bots in files", *measured)


def learning(game):
    """Compares an encoding under `environments.make` with the same encoding around `env.train`."""
    (name, kind), opponent, rng = ENCODINGS[game], AGENTS[game][0], np.random.default_rng(0)
    environment = environments.make(name, seed=0, opponents=agents.fighter(f"kaggle:{opponent}"))
    encoding, seeds, count = kind(), itertools.count(), 1 if game == "kaggriculture" else 4

    def ours():
        steps = 0
        for _ in range(6 * count):
            timestep = environment.reset()
            while not timestep.last():
                timestep, steps = environment.step(int(rng.integers(kind.num_actions))), steps + 1
        return steps

    def peer():
        steps = 0
        for _ in range(count):
            engine = engines.library().make(game, {"seed": next(seeds)})
            trainer, is_over = engine.train([None, opponent]), False
            seen = trainer.reset()
            while not is_over:
                np.asarray(encoding.observe(seen, engine.configuration), np.float32)
                choice = int(rng.integers(kind.num_actions))
                action = encoding.decode(choice, seen, engine.configuration)
                seen, _, is_over, _ = trainer.step(action)
                encoding.progress(seen, engine.configuration)
                steps += 1
        return steps

    _check(f"{game}, steps of learning", *harness.rates(ours, peer, rounds=3))


def _output(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout


def _battle(game, *flags):
    """Runs `mrl battle`, and returns its CPU time and its number of steps."""
    flags += (f"--env=kaggle:{game}", *(f"--fighter=kaggle:{name}" for name in AGENTS[game]))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    steps = json.loads(_output("-m", "mrl.experiments", "battle", "--json", *flags))["steps"]
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, steps


def command(game):
    """Compares `mrl battle` with its default of 100 games and a script, start-up included.

    The script plays a sample of games, whose time is scaled to the battle's number of steps.
    """
    (ours, steps), sample = _battle(game), "5" if game == "kaggriculture" else "25"
    start_up, step = map(float, _output("-c", LOOP, sample, game, *AGENTS[game]).split())
    theirs = start_up + steps * step
    what = f"{game}, 100 games: {ours:.1f} s against {theirs:.1f} s; ratio"
    harness.check(what, theirs / ours, FLOOR)


def replays(game):
    """Measures the time and the space of four games with `--out_dir`, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = _battle(game, "--num_episodes=4", f"--out_dir={folder}")
        size = sum(path.stat().st_size for path in pathlib.Path(folder).rglob("*"))
    harness.check(f"{game}, four games with a report: {seconds:.1f} s, and megabytes", size / 1e6)


if __name__ == "__main__":
    for each in sys.argv[2:] or AGENTS:
        globals()[sys.argv[1]](each)
    harness.finish()
