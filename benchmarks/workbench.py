"""Checks the arena on Kaggle's games, and the statistics of comparisons and ratings.

Usage: `python -m benchmarks.workbench NAME [ARGUMENT ...]`, where NAME is `games`, `bot_speed`,
`compare`, `ladder` or `real`.
"""

import contextlib
import copy
import inspect
import pathlib
import subprocess
import sys
import tempfile
import time

import numpy as np

import mrl
from benchmarks import harness
from mrl import agents, environments, interfaces
from mrl.arena import comparing, sequential
from mrl.environments.adapters.kaggle import engines
from mrl.experiments import lib
from mrl.experiments.lib import contests
from tests import beside_kaggle, simulated_players

#: Agents that are known to call no language model, in the order of preference.
OFFLINE = [
    "starter",
    "nearest_enemy",
    "miner",
    "do_nothing",
    "first",
    "pass",
    "random",
    "random_agent",
    "reactionary",
]
TRIVIAL = "import kaggle_environments{}\ndef agent(obs):\n    return obs.board.index(0)\n"
LOOP = """
import sys, kaggle_environments
for _ in range(40):
    assert kaggle_environments.make("connectx").run([sys.argv[1]] * 2)[-1][0].status == "DONE"
"""


def games(*names):
    """Plays a battle in each installed Kaggle game, and checks each step against Kaggle's runner.

    `cabt` shuffles in a library that cannot be seeded, so its games differ. `werewolf` and `pyxis`
    put times and random ids in their states. `lux_ai_s3`, `pyxis` and `open_spiel_repeated_poker`
    take minutes each.
    """
    for name in names or sorted(set(engines.names()) - {"football"}):  # It has its own engine.
        try:
            print(name, _battle(name), flush=True)
            print("  beside Kaggle's runner:", *_step_by_step(name), flush=True)
        except mrl.UsageError as error:
            print(name, "does not run:", error, flush=True)


def _step_by_step(name):
    """Yields a verdict on each of three games, in which 0%, 20% and 100% of the actions are odd."""
    engine = engines.sample(name)
    stock = next((engine.agents[x] for x in OFFLINE if x in engine.agents), lambda _: None)

    def agent(*inputs):
        count = stock.__code__.co_argcount if inspect.isfunction(stock) else 2
        with contextlib.suppress(Exception):  # An agent that keeps state may be lost by odd moves.
            return copy.deepcopy(stock(*copy.deepcopy(inputs)[:count]))

    def ends(game):
        return [(x["reward"], x["status"]) for x in game.get("steps", [[]])[-1]]

    for ours, theirs in beside_kaggle.both(name, _short(engine, 12), agent, [0, 0.2, 1]):
        if ours == theirs:
            yield "identical" if "steps" in ours else "both-crash"
        else:
            yield "same-ends" if ends(ours) == ends(theirs) else f"{ends(ours)}!={ends(theirs)}"


def _battle(name):
    engine = engines.sample(name)
    if not (offline := [x for x in OFFLINE if x in engine.agents]):
        return f"has no agent that is known to be offline: {list(engine.agents)}"
    fighters = [f"kaggle:{offline[0]}"] * contests.num_seats(f"kaggle:{name}", {})
    with tempfile.TemporaryDirectory() as folder:
        options = {"env_config": _short(engine, 30), "out_dir": folder}
        results = lib.battle(f"kaggle:{name}", fighters, 2, **options)
        page = pathlib.Path(folder, "games/0.html").stat().st_size
    forfeits = sum(each.forfeits for each in results.fighters)
    return f"{offline[0]}: {results.steps} steps, {forfeits} forfeits, a page of {page // 1000} kB"


def _short(engine, steps):
    config = {"includeLegalActions": True} if "includeLegalActions" in engine.configuration else {}
    return config | {"episodeSteps": min(engine.configuration.episodeSteps, steps)}


def bot_speed(*libraries):
    """Times 40 games between trivial bots in mrl and in Kaggle's runner, start-up included.

    The bots also import the given libraries, such as `torch`.
    """
    with tempfile.TemporaryDirectory() as folder:
        (bot := pathlib.Path(folder, "bot.py")).write_text(
            TRIVIAL.format("".join(f", {name}" for name in libraries))
        )
        flags = "--env=connectx", "--num_episodes=40", "--jobs=1", *[f"--fighter={bot}"] * 2
        commands = ["-m", "mrl.experiments", "battle", *flags], ["-c", LOOP, bot]
        seconds = np.zeros((3, 2))
        for place in np.ndindex(seconds.shape):
            started = time.perf_counter()
            subprocess.run([sys.executable, *commands[place[1]]], check=True, capture_output=True)
            seconds[place] = time.perf_counter() - started
    ours, theirs = np.median(seconds[1:], 0)
    harness.check(f"{ours:.1f} s against Kaggle's {theirs:.1f} s; ratio", theirs / ours, 1)


def compare():
    """Measures the error rates and the length of the sequential test, on simulated games.

    For reference, a fixed-length test at the 5% level needs 259 games to detect a fighter that wins
    60% of its games with 90% power.
    """
    rng = np.random.default_rng(1)
    for chance in 0.5, 0.6:
        verdicts, counts = [], []
        for _ in range(1000):
            test, games = sequential.BettingTest(comparing.MARGIN, 0.5), 0
            while test.verdict() == "undecided" and games < 2000:
                test.add(rng.binomial(2, chance) / 2 - 0.5)
                games += 2
            verdicts.append(test.verdict())
            counts.append(games)
        better, worse = (verdicts.count(each) / 1000 for each in ("better", "worse"))
        if chance == 0.5:
            harness.check("equal ones called different", better + worse, ceiling=0.05)
        else:
            harness.check("a 60% one found", better, 0.9)
        harness.check("  in games", np.mean(counts), ceiling=None if chance == 0.5 else 259)


@environments.register("higher")
class Higher(interfaces.Rules):
    """Each seat names a number, and the higher wins."""

    num_seats, num_actions = 2, 400

    def start(self, rng):
        return ()

    def mover(self, state):
        return len(state) if len(state) < 2 else None

    def legal(self, state):
        return range(self.num_actions)

    def step(self, state, action, rng):
        return (*state, action)

    def scores(self, state):
        return state if len(state) == 2 else (0, 0)

    def observe(self, state, seat):
        return np.zeros(1)


@agents.register("rated")
def rated(observation, *, elo=0):
    return int(np.clip(120 + 20 * (elo / simulated_players.ELO + np.random.gumbel()), 0, 399))


def ladder():
    """Measures the games that a 13th fighter needs to join a tournament of 12 of known strength.

    The count is compared with that of the smallest new tournament that rates it as precisely.
    """
    rng, shares, errors = np.random.default_rng(0), [], []
    for seed in range(10):
        elos = rng.normal(0, 150, 13).round()
        field = [f"rated:elo={elo}" for elo in elos]
        with tempfile.TemporaryDirectory() as folder:
            options = {"seed": seed, "out_dir": folder, "replays": 0}
            lib.tournament("higher", field[:12], 20, **options)
            grown = lib.tournament("higher", field, 20, **options)
        new = grown.ratings[12]
        margin, each = (new.high - new.low) / 2, 1
        while True:
            anew = simulated_players.results(rng, elos / simulated_players.ELO, 2, each := each + 1)
            if (anew.ratings[12].high - anew.ratings[12].low) / 2 <= 50:
                break
        shares.append((grown.games - grown.resumed) / anew.games)
        errors.append(abs(new.rating - 1000 - elos[12] + elos.mean()))
        harness.check(f"{grown.games - grown.resumed} games; ±", margin, ceiling=50)
    harness.check("the largest share of a new tournament's games", max(shares), ceiling=0.5)
    harness.check("the largest error in its rating", max(errors))


def real(env, opponent, *bots):
    """Plays one game with each of some real submissions, and checks that no fighter forfeits."""
    for bot in bots:
        results = lib.battle(env, [bot, opponent], 1)
        what = f"{bot}: {results.steps} steps, at most {results.move_seconds[0][1]:.2f} s; forfeits"
        harness.check(what, sum(each.forfeits for each in results.fighters), ceiling=0)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    harness.finish()
