"""Measures the MCTS agent's return on `catch/0`, with a simulator and with a learned model.

The score is the mean return of the last 100 training episodes.
"""

import tempfile

from benchmarks import harness
from mrl.experiments import lib


def main():
    for model, episodes, floor in (("Simulator", 500, 0.95), ("MLPModel", 2000, 0.8)):
        for seed in range(3):
            config = {"simulator": model == "Simulator"}
            with tempfile.TemporaryDirectory() as folder:
                result = lib.run_bsuite(
                    "mcts", "catch/0", folder, num_episodes=episodes, agent_config=config, seed=seed
                )
            harness.check(
                f"{model}, {episodes} episodes, seed {seed}:",
                result["settings"]["catch/0"]["mean_return"],
                floor,
            )
    harness.finish()


if __name__ == "__main__":
    main()
