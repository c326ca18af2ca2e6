"""The fields of trees, nodes and edges, and how a tree gets new nodes."""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit

PUCT, BFS, GUMBEL = 0, 1, 2  # tree.rule; GUMBEL is for the root, with PUCT below it.
PENDING, OPEN, ENDED = 0, 1, 2  # node.status: awaits its evaluation; has moves; has none.
NOBODY, ALL = -1, 127  # node.mover, where it is no seat.
# node.proof and edge.proof, for the mover. A win in n plies is WIN - n, and a loss its opposite.
UNPROVEN, DRAW, WIN = 0, 1, 30_000

_MOST_ENDINGS = 256  # Outcomes of one move that are sampled merely because they cost nothing.

EDGE = [
    ("total", np.float64),  # The sum of returns, each times its weight.
    ("weight", np.float32),  # The sum of those weights, where seats move at once.
    ("prior", np.float32),
    ("visits", np.int32),
    ("child", np.int32),  # The latest of the nodes that the move has led to, or -1.
    ("action", np.int32),
    ("pending", np.int16),  # Simulations that have passed here and are not backed up yet.
    ("proof", np.int16),
]


def tree_fields(num_seats: int) -> list[tuple[Any, ...]]:
    """`PlanConfig` explains those that are settings."""
    return [
        ("rng", np.uint64),
        ("seed", np.uint64),  # Of all that must not depend on the order of the simulations.
        ("discount", np.float64),
        ("ucb_scaling", np.float64),
        ("fpu_reduction", np.float64),  # NaN values an untried move 0.
        ("value_scale", np.float64),
        ("hedge_rate", np.float64),
        ("others_rate", np.float64),
        ("exploration_fraction", np.float64),
        ("dirichlet_alpha", np.float64),
        ("value_unit", np.float64),  # 0 takes it from `low` and `high`.
        ("low", np.float64, (num_seats,)),  # The range of the returns backed up so far.
        ("high", np.float64, (num_seats,)),
        ("root", np.int32),
        ("free", np.int32),  # The next unused node.
        ("max_num_considered_actions", np.int32),
        ("seat", np.int32),  # That the search is for, if it has an `others_rate`; otherwise -1.
        ("strata", np.int32),  # The outcomes of chance are sampled in sets of this many.
        ("rule", np.int8),
        ("explore", np.bool_),
        ("has_estimates", np.bool_),  # Whether a node's value is steadier than one random game's.
        ("was_diverted", np.bool_),  # Whether this descent passed over a leaf that is pending.
        ("prove", np.bool_),
        ("replays", np.bool_),  # Whether an ended node goes to the expander again at every visit.
    ]


def node_fields(num_seats: int, num_movers: int) -> list[tuple[Any, ...]]:
    return [
        ("reward", np.float64, (num_seats,)),  # Of the move that leads here.
        ("value", np.float64, (num_seats,)),  # The evaluation of what follows.
        ("total", np.float64, (num_seats,)),  # The sum of returns, from that move on.
        ("discount", np.float64),  # Between `reward` and what follows.
        ("moves", np.int32, (num_movers,)),  # The edges of that move; -1 for a seat that made none.
        ("weights", np.float32, (num_movers,)),  # One over the chance of each at the latest visit.
        ("first", np.int32, (num_movers + 1,)),
        ("parent", np.int32),
        ("sibling", np.int32),  # The next node behind the same edge: other moves, or other luck.
        ("visits", np.int32),
        ("outcome", np.int16),  # How many samples of that move came before this one.
        ("pending", np.int16),
        ("length", np.int16),  # Plies in that move: more than 1 if forced ones followed it.
        ("proof", np.int16),
        ("lucky", np.bool_),  # Whether that move drew on chance.
        ("mover", np.int8),
        ("status", np.int8),
    ]


@njit(inline=True)
def start_node(node: Any, parent: int) -> None:
    node.parent, node.sibling = parent, -1
    node.visits, node.outcome, node.pending, node.length = 0, 0, 0, 1
    node.lucky, node.status, node.proof = False, PENDING, UNPROVEN
    node.discount = 1.0
    for seat in range(len(node.total)):
        node.total[seat] = node.reward[seat] = 0.0


@njit
def plant(trees: np.ndarray, nodes: np.ndarray, seeds: np.ndarray, template: np.ndarray) -> None:
    """Gives each tree the settings of `template` [1], its seed, and a root to be evaluated."""
    for i in range(len(trees)):
        trees[i] = template[0]
        tree = trees[i]
        tree.rng, tree.seed = seeds[i], ~seeds[i]
        tree.root = i * (len(nodes) // len(trees))
        tree.free = tree.root + 1
        for seat in range(len(tree.low)):
            tree.low[seat], tree.high[seat] = np.inf, -np.inf
        start_node(nodes[tree.root], -1)


@njit
def follow(tree: Any, nodes: np.ndarray, edge: Any, index: int, moves: np.ndarray) -> int:
    """Returns a child for the edges `moves` [M] of a node, making one where needed.

    `edge` is the first mover's. A move that draws on chance gets about sqrt(n) outcomes in n
    visits, which share them evenly (progressive widening; Couetoux et al. 2011). While all of its
    outcomes end the game it gets a new one at every visit, since those need no evaluation.
    """
    child, found, outcomes, visits = edge.child, -1, 0, 0
    fewest, all_end = 1 << 30, True
    while child >= 0:
        node, same = nodes[child], True
        for mover in range(len(node.moves)):
            same &= node.moves[mover] == moves[mover]
        if same:
            if not node.lucky:
                return child
            count = node.visits + node.pending
            outcomes, visits = outcomes + 1, visits + count
            all_end &= node.status == ENDED
            if count < fewest:
                found, fewest = child, count
        child = node.sibling
    is_enough = visits < outcomes * outcomes + outcomes and outcomes % tree.strata == 0
    if is_enough and not (all_end and outcomes < _MOST_ENDINGS):
        return found
    node = nodes[tree.free]
    start_node(node, index)
    node.sibling, edge.child, node.outcome = edge.child, tree.free, outcomes
    for mover in range(len(node.moves)):
        node.moves[mover], node.weights[mover] = moves[mover], 1.0
    tree.free += 1
    return edge.child


@njit(inline=True)
def loses(edge: Any) -> bool:
    return edge.proof < 0


@njit(inline=True)
def per_unit(tree: Any, seat: int) -> float:
    """Returns the factor that normalises differences between a seat's values.

    Without a given unit, the returns seen so far span 2 (after Schrittwieser et al. 2020, equation
    5). While they are all equal the factor is 0, and the prior alone decides.
    """
    if tree.value_unit > 0:
        return 1 / tree.value_unit
    span = tree.high[seat] - tree.low[seat]
    return 2 / span if span > 0 else 0.0


@njit(inline=True)
def within_range(tree: Any, seat: int, value: float) -> float:
    """Keeps an estimate among the returns seen, if values are normalised by them."""
    if tree.value_unit > 0 or tree.high[seat] < tree.low[seat]:
        return value
    return min(max(value, tree.low[seat]), tree.high[seat])
