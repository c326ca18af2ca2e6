"""The fields of trees, nodes and edges, and how a tree gets new nodes."""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit

PUCT, BFS, GUMBEL = 0, 1, 2  # tree.rule; GUMBEL is for the root, with PUCT below it.
PENDING, OPEN, ENDED = 0, 1, 2  # node.status: awaits its evaluation; has moves; has none.
NOBODY, ALL = -1, 127  # node.mover, where it is no seat.
UNTRIED, ILLEGAL = -1, -2  # edge.child, where it is no node.
LOSS, DRAW, WIN, UNPROVEN = -1, 0, 1, 2  # node.proof and edge.proof, for the mover.

TREE = [
    ("rng", np.uint64),
    ("noise_seed", np.uint64),
    ("discount", np.float64),  # Of every move, on top of the model's own.
    ("ucb_scaling", np.float64),
    ("doubt", np.float64),  # How far below its node an untried move is valued; NaN values it 0.
    ("value_scale", np.float64),  # Gumbel's weight of values against logits.
    ("boldness", np.float64),  # Hedge's.
    ("exploration", np.float64),  # The share of simultaneous moves at the root that are uniform.
    ("root", np.int32),
    ("free", np.int32),  # The next unused node.
    ("considered", np.int32),  # The most moves that Gumbel compares.
    ("rule", np.int8),
    ("noisy", np.bool_),  # Whether the move played is a sample, rather than the best.
    ("prove", np.bool_),  # Whether to back up proven results of a combinatorial game.
    ("resample", np.bool_),  # Whether an ended node goes to the model again at every visit.
]
EDGE = [
    ("total", np.float64),  # The sum of returns, each times its weight.
    ("weight", np.float32),  # The sum of weights, which are 1 where seats take turns.
    ("prior", np.float32),
    ("visits", np.int32),
    ("child", np.int32),  # The first of the nodes that the move has led to.
    ("pending", np.int16),  # Simulations that have passed here and are not backed up yet.
    ("plies", np.int16),  # Until the end of a proven game, this move included.
    ("proof", np.int8),
]


def node_fields(num_seats: int, num_movers: int) -> list[tuple[Any, ...]]:
    return [
        ("reward", np.float64, (num_seats,)),  # Of the move that leads here.
        ("value", np.float64, (num_seats,)),  # The evaluation of what follows.
        ("total", np.float64, (num_seats,)),  # The sum of returns, from that move on.
        ("discount", np.float64),  # Between `reward` and what follows.
        ("actions", np.int32, (num_movers,)),  # That move; -1 for a seat that made none.
        ("weights", np.float32, (num_movers,)),  # One over the chance of each at the latest visit.
        ("parent", np.int32),
        ("sibling", np.int32),  # The next node behind the same edge: other moves, or other luck.
        ("visits", np.int32),
        ("pending", np.int16),
        ("length", np.int16),  # Plies in that move: more than 1 if forced ones followed it.
        ("plies", np.int16),  # Until the end of a proven game.
        ("lucky", np.bool_),  # Whether that move drew on chance.
        ("mover", np.int8),
        ("status", np.int8),
        ("proof", np.int8),
    ]


@njit
def start_node(node: Any, parent: int) -> None:
    node.parent, node.sibling = parent, -1
    node.visits, node.pending, node.length, node.plies = 0, 0, 1, 0
    node.lucky, node.status, node.proof = False, PENDING, UNPROVEN
    node.discount = 1.0
    for seat in range(len(node.total)):
        node.total[seat] = node.reward[seat] = 0.0


@njit
def clear(trees: np.ndarray, nodes: np.ndarray) -> None:
    """Leaves each tree with a root that awaits its evaluation."""
    for i in range(len(trees)):
        trees[i].free = trees[i].root + 1
        start_node(nodes[trees[i].root], -1)


@njit
def follow(tree: Any, nodes: np.ndarray, edge: Any, index: int, actions: np.ndarray) -> int:
    """Returns a child for the moves [M] from a node, making one where needed.

    `edge` is the first mover's. A move that draws on chance gets about sqrt(n) outcomes in n
    visits, which share them evenly (progressive widening; Couetoux et al. 2011).
    """
    child, found, outcomes, visits = edge.child, -1, 0, 0
    fewest = 1 << 30
    while child >= 0:
        node, same = nodes[child], True
        for mover in range(len(actions)):
            same &= node.actions[mover] == actions[mover]
        if same:
            if not node.lucky:
                return child
            count = node.visits + node.pending
            outcomes, visits = outcomes + 1, visits + count
            if count < fewest:
                found, fewest = child, count
        child = node.sibling
    if visits < outcomes * outcomes + outcomes:
        return found
    node = nodes[tree.free]
    start_node(node, index)
    node.sibling, edge.child = edge.child, tree.free
    for mover in range(len(actions)):
        node.actions[mover], node.weights[mover] = actions[mover], 1.0
    tree.free += 1
    return edge.child


@njit
def mean_value(edges: np.ndarray, index: int, first: int, count: int, estimate: float) -> float:
    """Returns what a node is worth to a seat, given its `count` edges and the evaluation."""
    total, visits = estimate, 1
    for column in range(first, first + count):
        edge = edges[index, column]
        if edge.visits and edge.proof != LOSS:
            total += edge.total / edge.weight * edge.visits
            visits += edge.visits
    return total / visits


@njit
def move_value(edge: Any, untried: float) -> float:
    if edge.proof == DRAW:
        return 0.0
    return edge.total / edge.weight if edge.visits else untried


@njit
def is_candidate(edge: Any) -> bool:
    return edge.child != ILLEGAL and edge.proof != LOSS
