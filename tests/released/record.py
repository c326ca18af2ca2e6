"""Stores small folders, and what they play, for every later mrl to be held against.

Run it from the checkout's root with the code of a release first on the path:

    PYTHONPATH=RELEASE:. python -P tests/released/record.py tests/released/format_2.tar.xz
"""

import contextlib
import json
import pathlib
import shutil
import sys
import tempfile

from mrl.experiments import lib
from tests import outside  # noqa: F401  (registers the quiz)

QUIZ, PICTURE, SMALL = "gymnasium:Quiz-v0", {"shown": "picture"}, {"hidden_sizes": (8,)}
TEAM = SMALL | {"steps_per_batch": 50, "batches": 1, "batch_size": 16}
ZERO = SMALL | {"num_simulations": 0, "games_per_batch": 4, "batches": 1}
#: For each run its environment, that one's settings, its agent, that one's settings, and its steps.
SINCE_FORMAT_1 = {
    "dqn_categories": (QUIZ, {}, "dqn", SMALL, 150),
    "dqn_picture": (QUIZ, PICTURE, "dqn", SMALL, 150),
    "dqn_taxi": ("gymnasium:Taxi-v3", {"max_episode_steps": 30}, "dqn", SMALL, 150),
    "dqn_game": ("tictactoe", {}, "dqn", SMALL, 50),
    "boot_dqn": (QUIZ, {}, "boot_dqn", SMALL | {"members": 2}, 150),
    "recurrent_dqn": (QUIZ, PICTURE, "recurrent_dqn", {"hidden_size": 4}, 150),
    "mcts": (QUIZ, {}, "mcts", SMALL | {"simulator": False, "model_hidden_sizes": (8,)}, 50),
    "td3": ("gymnasium:Pendulum-v1", {"max_episode_steps": 20}, "td3", SMALL, 40),
    "alphazero": ("tictactoe", {}, "alphazero", ZERO, 50),
    "mappo_picture": (QUIZ, PICTURE, "mappo", TEAM, 100),
    "qmix_team": ("pettingzoo:simple_spread_v4", {}, "qmix", TEAM | {"mixer": "vdn"}, 50),
    "dqn_no_team": ("pettingzoo:simple_line_v2", {}, "dqn", SMALL, 25),
}
SINCE_FORMAT_2 = {
    "halite": ("halite", {"episodeSteps": 20}, "mappo", TEAM, 40),
    "geese": ("hungry_geese", {}, "alphazero", ZERO, 50),
    "pig": ("openspiel:pig", {"winscore": 10}, "alphazero", ZERO, 50),
    "ppo": ("gymnasium:Pendulum-v1", {"max_episode_steps": 20}, "ppo", TEAM, 100),
    "qmix_mixer": ("pettingzoo:simple_spread_v4", {}, "qmix", TEAM, 50),
    "generalist": ("bsuite:memory_len/2", {}, "generalist", {}, 60),
    "dqn_tower": (QUIZ, PICTURE, "dqn", SMALL | {"network": "tower:filters=2,blocks=2"}, 150),
}
RUNS = SINCE_FORMAT_1 | SINCE_FORMAT_2
BRIEF = {"num_episodes": 20, "eval_episodes": 2, "agent_config": SMALL, "jobs": 1}


def play(folder, name):
    env, env_config = RUNS[name][:2]
    fighter = f"{folder / name}:checkpoint=final"
    return lib.evaluate(env, fighter, env_config=env_config, num_episodes=12, seed=5).mean_return


def tournament(folder):
    fighters = ["random", "negamax:depth=2"]
    return lib.tournament("tictactoe", fighters, 6, out_dir=folder / "arena", replays=1)


def bsuite(folder):
    return lib.run_bsuite("dqn", "bandit/0", folder / "bsuite", num_episodes=50, jobs=1)


def sweep(folder):
    return lib.sweep(folder / "sweep", "bsuite:bandit/0", "dqn", seeds=[0, 1], **BRIEF)


def study(folder):
    space = {"epsilon": lib.Range(0.0, 1.0)}
    return lib.tune(folder / "study", "bsuite:bandit/0", "dqn", space, trials=2, seeds=[0], **BRIEF)


def fighter_study(folder):
    space = {"depth": [1, 2]}
    return lib.tune_fighter(
        folder / "fighter_study", "tictactoe", "negamax", space, trials=2, num_episodes=2, jobs=1
    )


def main(archive):
    archive, folder, expected = pathlib.Path(archive).absolute(), pathlib.Path(), {}
    with contextlib.chdir(tempfile.mkdtemp()):
        for name, (env, env_config, agent, agent_config, steps) in RUNS.items():
            settings = {"env_config": env_config, "agent_config": agent_config, "jobs": 1}
            settings["opponents"] = ["self"] * (name == "halite")
            schedule = {"num_steps": steps, "eval_every": 10**6, "eval_episodes": 1}
            summary = lib.train(folder / name, env, agent, **settings, **schedule)
            expected[name] = {"steps": summary.steps, "return": play(folder.absolute(), name)}
        expected["wins"] = [each.wins for each in tournament(folder).fighters]
        expected["scores"] = bsuite(folder)["scores"]
        expected["sweep"] = [group["iqm"] for group in sweep(folder)["groups"]]
        expected["study"] = study(folder)["best"]
        expected["fighter_study"] = fighter_study(folder)["best"]
        (folder / "expected.json").write_text(json.dumps(expected, indent=1))
        for pattern in "report.html", "*.previous.npz", "*.pdf":
            for path in list(folder.rglob(pattern)):
                path.unlink()
        shutil.make_archive(str(archive).removesuffix(".tar.xz"), "xztar", folder)


if __name__ == "__main__":
    main(sys.argv[1])
