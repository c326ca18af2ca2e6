"""Monte Carlo tree search: one compiled tree for every model and policy."""

from mrl.search.forest import Plans
from mrl.search.node import Node
from mrl.search.planning import plan
from mrl.search.policies import argmax, bfs, puct, visit_count_policy
from mrl.search.single import mcts

__all__ = ["Node", "Plans", "argmax", "bfs", "mcts", "plan", "puct", "visit_count_policy"]
