"""Measures behavioural cloning, and reinforcement learning that starts from a clone.

Usage: `python -m benchmarks.imitation NAME FOLDER [BOT]`, where NAME is `files`, `planets` or
`halite`.

Results that the folder already holds are reused. BOT is a real submission, which serves only as an
opponent in the final games.
"""

import json
import pathlib
import sys
import time

import kaggle_environments
import numpy as np

from benchmarks import harness
from mrl import agents, environments
from mrl.environments import native
from mrl.experiments import lib


def files(folder):
    """Clones 2,000 saved games of `flood_fill`, then ten copies of each, and compares memory."""
    games, teacher = folder / "battle/games", agents.fighter("flood_fill")
    if not games.exists():
        environment = environments.make("hungry_geese", seed=0, opponents=teacher, record=True)
        actor = agents.as_actor(teacher, environment, 0)
        for number in range(2000):
            timestep = environment.reset()
            while not timestep.last():
                timestep = environment.step(actor.select_action(timestep.observation))
            environment.episode().save(games / f"{number}.json")
        for copy in range(10):
            (many := folder / f"many/{copy}").mkdir(parents=True)
            for path in games.iterdir():
                (many / path.name).hardlink_to(path)
    peaks = []
    for episodes, steps in (games, 1_500_000), (folder / "many", 500_000):
        flags = "--env=hungry_geese", "--agent=alphazero", f"--episodes={episodes}", "--json"
        run = f"--run_dir={folder}/{episodes.name}_run", f"--num_steps={steps}", "--overwrite"
        printed, peak = harness.command("imitate", *flags, *run)
        harness.check(f"{episodes}: agreement", json.loads(printed)["agreement"], 0.9)
        peaks.append(peak)
    harness.check("the ratio of the peaks", peaks[1] / peaks[0], ceiling=1.05)
    _best_possible(
        sorted(games.iterdir())[:20], teacher, agents.fighter(f"{folder}/games_run:simulations=0")
    )


def _best_possible(paths, teacher, clone):
    """Estimates the agreement that a perfect clone would reach.

    The teacher chooses at random among equally good moves, so a clone can do no better than to
    predict the likeliest move.
    """
    best, within = [], []
    for episode in map(environments.Episode.load, paths):
        game = episode.game
        states = game.unpack(np.concatenate([game.pack(x.states) for x in episode.positions()]))
        places, seats = np.nonzero(game.acting(states))
        own = states.take(places)
        draws = [_moves(teacher, game, own, seats, seed) for seed in range(400)]
        chances = np.eye(4)[draws].mean(0)
        best += chances.max(1).tolist()
        within += (chances[np.arange(len(seats)), _moves(clone, game, own, seats, 0)] > 0).tolist()
    harness.check("the agreement of a perfect clone", np.mean(best))
    harness.check("moves of the clone's that the teacher might make", np.mean(within))


def _moves(fighter, game, states, seats, seed):
    seeds = np.random.default_rng(seed).integers(2**64, size=len(seats), dtype=np.uint64)
    return fighter.act(native.GameViews(native.seating(game), states, seats, seeds))


def planets(folder):
    """Clones the teacher, trains against it, and judges the export in Kaggle's runner.

    Kaggle's agent is never an opponent in training or its tests. The last checkpoint is exported,
    and plays each seat on 50 of Kaggle's maps.
    """
    lib.load_plugin("mrl.examples.planet_wars")
    teacher, started = "fast_expander", time.process_time()
    options = {"jobs": 1, "eval_opponents": [teacher], "eval_every": 100_000, "eval_episodes": 10}
    if not (clone := folder / "clone").exists():
        lib.imitate(clone, "planets", "ppo", teacher=teacher, num_steps=15_000, **options)
    if not (run := folder / "run").exists():
        options["agent_config"] = {"gae_lambda": 0.9, "entropy": 0.005, "steps_per_batch": 2048}
        lib.train(run, init_from=clone, opponents=[teacher], num_steps=400_000, **options)
    lib.export(f"{run}:checkpoint=final", bot := folder / "submission.py", overwrite=True)
    harness.check("CPU-minutes of training", (time.process_time() - started) / 60, ceiling=60)
    expander = sys.modules["mrl.examples.planet_wars"].expander
    for name, rival, floor in (
        ("expander", expander, 0.8),
        ("nearest_enemy", "nearest_enemy", 0.97),
    ):
        rewards = []
        for number in range(100):
            lineup = [str(bot), rival][:: -1 if number % 2 else 1]
            last = kaggle_environments.make("planet_wars", {"seed": number}).run(lineup)[-1]
            assert [agent.status for agent in last] == ["DONE", "DONE"], number
            rewards.append(last[number % 2].reward)
        what = f"against {name} in Kaggle's runner, with {rewards.count(0)} draws: share won"
        harness.check(what, rewards.count(1) / 100, floor)


def halite(folder, bot=None):
    """Clones `miner`, trains the clone against it, and measures its first places in new games."""
    started = time.process_time()
    cloning = {"teacher": "miner", "num_steps": 20_000, "jobs": 1}
    training = {"opponents": ["miner"], "num_steps": 300_000, "jobs": 1}
    run = _recipe(folder, "halite", cloning, training)
    harness.check("CPU-minutes of training", (time.process_time() - started) / 60, ceiling=180)
    clone, run = (f"{each}:checkpoint=final" for each in (folder / "clone", run))
    for fighter, opponent, games, floor in (
        (run, "miner", 200, 0.4),
        (clone, "miner", 200, None),
        *[(run, bot, 20, None)] * bool(bot),
    ):
        _first_places("halite", fighter, opponent, games, floor)


def _recipe(folder, env, cloning, training):
    """Trains a clone and then a run that starts from it, unless they exist. Returns the run."""
    if not (clone := folder / "clone").exists():
        rivals = [x for x in training["opponents"] if x != "self"]
        print(lib.imitate(clone, env, "mappo", opponents=rivals, **cloning)[0])
    if not (run := folder / "run").exists():
        print(lib.train(run, init_from=clone, **training))
    return run


def _first_places(env, fighter, opponent, games, floor):
    found = lib.battle(env, [fighter, *[opponent] * 3], games, seed=1, jobs=1).fighters
    what = f"{fighter} against three {opponent}: {[round(x.mean_reward) for x in found]}; first"
    harness.check(what, (found[0].wins + found[0].draws / 2) / games, floor)


if __name__ == "__main__":
    globals()[sys.argv[1]](pathlib.Path(sys.argv[2]), *sys.argv[3:])
    harness.finish()
