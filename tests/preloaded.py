"""What the fork server of `tests.commands` imports."""

import importlib

from mrl import environments

for name in ("agents.dqn.agent", "experiments.lib.bsuite_runs", "reports.training"):
    importlib.import_module(f"mrl.{name}")
environments.game("tictactoe").start([0])  # Numba sets itself up at its first kernel.
