"""The record fields of trees, nodes and edges, and the allocation of new nodes."""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit

PUCT, BFS, GUMBEL = 0, 1, 2  # tree.rule; GUMBEL is for the root, with PUCT below it.
PENDING, OPEN, ENDED = 0, 1, 2  # node.status: awaiting evaluation, expanded, or terminal.
NOBODY, ALL = -1, 127  # node.mover at a terminal node, and at a simultaneous-move node.
CHANCE = 126  # node.mover at an afterstate, whose edges are outcomes with their probabilities.
# node.proof and edge.proof, for the mover. A win in n plies is WIN - n, and a loss is n - WIN.
UNPROVEN, DRAW, WIN = 0, 1, 30_000

_MOST_ENDINGS = 256  # The limit on extra samples of a move whose outcomes are all terminal.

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
    """Returns the fields of a tree record. `PlanConfig` explains the fields that are settings."""
    return [
        ("rng", np.uint64),
        ("seed", np.uint64),  # For draws that must not depend on the order of the simulations.
        ("discount", np.float64),
        ("ucb_scaling", np.float64),
        ("fpu_reduction", np.float64),  # NaN gives an unvisited move the value 0.
        ("value_scale", np.float64),
        ("hedge_rate", np.float64),
        ("others_rate", np.float64),
        ("exploration_fraction", np.float64),
        ("dirichlet_alpha", np.float64),
        ("value_unit", np.float64),  # 0 means half the range from `low` to `high`.
        ("low", np.float64, (num_seats,)),  # The range of the returns backed up so far.
        ("high", np.float64, (num_seats,)),
        ("root", np.int32),
        ("free", np.int32),  # The next unused node.
        ("max_num_considered_actions", np.int32),
        ("seat", np.int32),  # The searching seat if `others_rate` is set, and otherwise -1.
        ("strata", np.int32),  # The outcomes of chance are sampled in sets of this many.
        ("rule", np.int8),
        ("explore", np.bool_),
        ("has_estimates", np.bool_),  # Whether values come from a network and not from rollouts.
        ("was_diverted", np.bool_),  # Whether this descent passed over a leaf that is pending.
        ("prove", np.bool_),
        ("replays", np.bool_),  # Whether an ended node goes to the expander again at every visit.
    ]


def node_fields(num_seats: int, num_movers: int) -> list[tuple[Any, ...]]:
    """Returns the fields of a node record."""
    return [
        ("reward", np.float64, (num_seats,)),  # The reward of the move that leads here.
        ("value", np.float64, (num_seats,)),  # The evaluation of this position.
        ("total", np.float64, (num_seats,)),  # The sum of returns, from that move on.
        ("discount", np.float64),  # The return is reward + discount * value.
        ("moves", np.int32, (num_movers,)),  # The edges of that move; -1 for a seat that made none.
        ("weights", np.float32, (num_movers,)),  # 1 / probability of each at the latest visit.
        ("first", np.int32, (num_movers + 1,)),
        ("parent", np.int32),
        ("sibling", np.int32),  # The edge's next child: another joint move or chance outcome.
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
    """Initialises a node as an unevaluated child of `parent`."""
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
    """Returns the child of node `index` along the edges `moves` [M], allocating it if needed.

    `edge` is the first mover's edge. A stochastic move gets about sqrt(n) sampled outcomes in n
    visits, and the visits are spread evenly over them (progressive widening; Couetoux et al. 2011).
    While all of its outcomes are terminal, the move gets a new outcome at every visit, since
    terminal nodes need no evaluation.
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
    """Returns whether a move is proven to lose."""
    return edge.proof < 0


@njit(inline=True)
def per_unit(tree: Any, seat: int) -> float:
    """Returns the factor that normalises differences between a seat's values.

    The factor is 1 / value_unit if a unit is given. Otherwise it is 2 / (high - low), where high
    and low bound the returns seen so far (after Schrittwieser et al. 2020, equation 5). While all
    returns are equal the factor is 0, and the prior alone decides.
    """
    if tree.value_unit > 0:
        return 1 / tree.value_unit
    span = tree.high[seat] - tree.low[seat]
    return 2 / span if span > 0 else 0.0


@njit(inline=True)
def within_range(tree: Any, seat: int, value: float) -> float:
    """Clips a value to the range of the returns seen, if values are normalised by that range."""
    if tree.value_unit > 0 or tree.high[seat] < tree.low[seat]:
        return value
    return min(max(value, tree.low[seat]), tree.high[seat])
