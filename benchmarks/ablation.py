"""Measures which AlphaZero settings improve self-play. Run it on one idle core.

Usage: `python -m benchmarks.ablation GAME FOLDER MINUTES [VARIANT ...]`

Every variant trains for the same time, and is then compared with the first variant. Runs that the
folder has already finished are reused.
"""

import pathlib
import sys

from benchmarks import harness, solved_positions
from mrl.experiments import lib

_SQUARED = {"network": "squared", "hidden_sizes": (512, 64), "learning_rate": 3e-3}
_SQUARED |= {"archive_share": 0.0}
_GOOSE = {"network": "squared", "hidden_sizes": (256, 64), "learning_rate": 2e-3}
VARIANTS = {
    "connectx": {
        "plain": {"network": "mlp", "hidden_sizes": (256, 256), "learning_rate": 1e-3},
        "squared": _SQUARED,
        "archived": _SQUARED | {"archive_share": 0.7},
        "impatient": _SQUARED | {"discount": 0.95},
    },
    "hungry_geese": {
        "plain": {"features": "default"},
        "digest": {"features": "digest"},
        "squared": _GOOSE,
    },
}
IN_COMPARISONS = {"connectx": "simulations=100,explore=True", "hungry_geese": "simulations=12"}


def main(game, folder, minutes, *names):
    folder, variants, runs = pathlib.Path(folder), VARIANTS[game], []
    if game == "connectx" and not (solved := folder / "solved.jsonl").exists():
        folder.mkdir(parents=True, exist_ok=True)
        solved_positions.write(solved, 3000, seed=5)
    for name in names or variants:
        options = {"agent_config": variants[name], "minutes": float(minutes), "eval_every": 10**9}
        lib.sweep(folder / name, game, "alphazero", seeds=[0], jobs=1, **options)
        run = next((folder / name).rglob("config.json")).parent
        print(name, (folder / name / "results.csv").read_text())
        for simulations in (0, 800) if game == "connectx" else ():
            print(simulations, lib.grade(solved, f"{run}:simulations={simulations}"))
        runs.append(f"{run}:{IN_COMPARISONS[game]}")
        if len(runs) > 1:
            print(lib.compare(game, runs[-1], runs[0], num_episodes=600)[0], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
    harness.finish()
