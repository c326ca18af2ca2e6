"""Monte Carlo tree search in one compiled tree, for any rules or model and any search policy."""

from mrl.search.batched import CHANCE, BatchedModel, RecurrentOutput, RootOutput
from mrl.search.catalogue import register_model
from mrl.search.config import PlanConfig
from mrl.search.forest import Plans
from mrl.search.node import Node
from mrl.search.planning import plan
from mrl.search.policies import argmax, bfs, puct, visit_count_policy
from mrl.search.single import mcts

__all__ = [
    "CHANCE",
    "BatchedModel",
    "Node",
    "PlanConfig",
    "Plans",
    "RecurrentOutput",
    "RootOutput",
    "argmax",
    "bfs",
    "mcts",
    "plan",
    "puct",
    "register_model",
    "visit_count_policy",
]
