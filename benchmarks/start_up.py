"""Times a new process that plays one scripted game, with a cold and a warm kernel cache."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks import harness


def seconds(cache):
    game = ["--env=connectx", "--fighter=mcts", "--opponent=negamax", "--num_episodes=1"]
    command = [sys.executable, "-m", "mrl.experiments", "evaluate", *game]
    started = time.perf_counter()
    subprocess.run(
        command, env={**os.environ, "MRL_CACHE_DIR": cache}, check=True, capture_output=True
    )
    return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as cache:
        harness.check(f"first start {seconds(cache):.1f} s; second", seconds(cache), ceiling=2)
    harness.finish()


if __name__ == "__main__":
    main()
