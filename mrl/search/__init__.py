"""Monte Carlo tree search in one compiled tree, for any rules or model and any search policy."""

from mrl.search.config import PlanConfig
from mrl.search.forest import Plans
from mrl.search.node import Node
from mrl.search.planning import plan
from mrl.search.policies import argmax, bfs, puct, visit_count_policy
from mrl.search.single import mcts

__all__ = [
    "Node",
    "PlanConfig",
    "Plans",
    "argmax",
    "bfs",
    "mcts",
    "plan",
    "puct",
    "visit_count_policy",
]
