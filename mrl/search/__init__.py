"""Monte Carlo tree search: one compiled tree for every model and policy."""

from mrl.search.node import Node
from mrl.search.policies import argmax, bfs, puct, visit_count_policy
from mrl.search.rounds import mcts

__all__ = ["Node", "argmax", "bfs", "mcts", "puct", "visit_count_policy"]
