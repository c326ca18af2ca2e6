"""Selection and backup on a forest of search trees, stored as three record arrays.

- `trees` [B]: each tree's settings, generator and root. A tree owns a run of nodes from its root.
- `nodes` [N]: positions. Rewards and values are per seat.
- `edges` [N, A]: moves, with statistics from the side of the seat that makes them.

These kernels know no game: a model expands the leaves that `select` returns, and `back_up` takes
the result.
"""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit

PUCT, BFS = 0, 1  # tree.rule
PENDING, OPEN, ENDED = 0, 1, 2  # node.status: awaits its evaluation; has moves; has none.
UNTRIED, ILLEGAL = -1, -2  # edge.child, where it is no node.
LOSS, DRAW, WIN, UNPROVEN = -1, 0, 1, 2  # node.proof and edge.proof, for the mover.

TREE = [
    ("rng", np.uint64),
    ("ucb_scaling", np.float64),
    ("root", np.int32),
    ("free", np.int32),  # The next unused node.
    ("rule", np.int8),
    ("prove", np.bool_),  # Whether to back up proven results of a combinatorial game.
    ("resample", np.bool_),  # Whether an ended node goes to the model again at every visit.
]
EDGE = [
    ("total", np.float64),
    ("prior", np.float32),
    ("visits", np.int32),
    ("child", np.int32),
    ("pending", np.int16),  # Simulations that have passed here and are not backed up yet.
    ("proof", np.int8),
]


def node_fields(num_seats: int) -> list[tuple[Any, ...]]:
    return [
        ("reward", np.float64, (num_seats,)),  # Of the move that leads here.
        ("value", np.float64, (num_seats,)),  # The evaluation of what follows.
        ("total", np.float64, (num_seats,)),  # The sum of returns, from that move on.
        ("discount", np.float64),  # Between `reward` and what follows.
        ("parent", np.int32),
        ("action", np.int32),
        ("visits", np.int32),
        ("pending", np.int16),
        ("mover", np.int8),
        ("status", np.int8),
        ("proof", np.int8),
    ]


@njit
def start_node(node: Any, parent: int, action: int) -> None:
    node.parent, node.action = parent, action
    node.visits, node.pending = 0, 0
    node.status, node.proof = PENDING, UNPROVEN
    for seat in range(len(node.total)):
        node.total[seat] = 0.0


@njit
def open_node(
    node: Any, edges: np.ndarray, mover: int, mask: np.ndarray, prior: np.ndarray
) -> None:
    """Gives a node its moves. The prior is renormalised over the legal ones."""
    count, mass = 0, 0.0
    for action in range(len(edges)):
        count += mask[action]
        mass += prior[action] * mask[action]
    node.mover = mover
    node.status = OPEN if mover >= 0 and count > 0 else ENDED
    if node.status == ENDED:
        return
    scale, floor = (1 / mass, 0.0) if mass > 0 else (0.0, 1 / count)
    for action in range(len(edges)):
        edge = edges[action]
        edge.total, edge.visits, edge.pending, edge.proof = 0.0, 0, 0, UNPROVEN
        edge.child = UNTRIED if mask[action] else ILLEGAL
        edge.prior = (prior[action] * scale + floor) * mask[action]


@njit
def plant(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    movers: np.ndarray,
    masks: np.ndarray,
    priors: np.ndarray,
) -> None:
    """Starts every tree at its root."""
    for i in range(len(trees)):
        root = trees[i].root
        trees[i].free = root + 1
        start_node(nodes[root], -1, -1)
        open_node(nodes[root], edges[root], movers[i], masks[i], priors[i])
        nodes[root].discount = 1.0
        for seat in range(len(nodes[root].reward)):
            nodes[root].reward[seat] = 0.0


@njit
def choose(tree: Any, nodes: np.ndarray, edges: np.ndarray, index: int) -> int:
    """Returns the move to try at a node, or -1 if every one awaits its evaluation.

    PUCT (Silver et al. 2017) maximises Q + c P sqrt(N) / (1 + n), with Q = 0 for an untried move.
    A pending simulation counts as a visit that returned -1, which spreads the leaves of a round.
    """
    reach = tree.ucb_scaling * np.sqrt(max(1, nodes[index].visits + nodes[index].pending))
    best, best_score, ties = -1, -np.inf, 0
    for action in range(edges.shape[1]):
        edge = edges[index, action]
        if edge.child == ILLEGAL or edge.proof == LOSS:
            continue
        if edge.pending > 0 and nodes[edge.child].status == PENDING:
            continue
        count = edge.visits + edge.pending
        if tree.rule == BFS:
            score = -float(count)
        else:
            value = 0.0 if edge.proof == DRAW else (edge.total - edge.pending) / max(count, 1)
            score = value + reach * edge.prior / (count + 1)
        if score > best_score:
            best, best_score, ties = action, score, 1
        elif score == best_score:
            ties += 1
            if chance.below(tree, ties) == 0:
                best = action
    return best


@njit
def follow(tree: Any, nodes: np.ndarray, edges: np.ndarray, index: int, action: int) -> int:
    """Returns the child that a move leads to, making it if it is new."""
    edge = edges[index, action]
    if edge.child == UNTRIED:
        edge.child = tree.free
        tree.free += 1
        start_node(nodes[edge.child], index, action)
    return edge.child


@njit
def propagate(nodes: np.ndarray, edges: np.ndarray, leaf: int, was_pending: int) -> None:
    """Adds one simulation that ended at `leaf` to every node and edge up to the root."""
    for seat in range(len(nodes[leaf].value)):
        index, gain = leaf, nodes[leaf].value[seat]
        while index >= 0:
            node = nodes[index]
            gain = node.reward[seat] + node.discount * gain
            node.total[seat] += gain
            index = node.parent
            if seat == 0:
                node.visits += 1
                node.pending -= was_pending
            if index >= 0 and nodes[index].mover == seat:
                edge = edges[index, node.action]
                edge.total += gain
                edge.visits += 1
                edge.pending -= was_pending


@njit
def reach_leaf(tree: Any, nodes: np.ndarray, edges: np.ndarray, leaf: int) -> bool:
    """Ends a descent. Returns whether the leaf needs the model; if not, it is backed up now."""
    if nodes[leaf].status != PENDING and not tree.resample:
        propagate(nodes, edges, leaf, 0)
        return False
    nodes[leaf].status = PENDING
    index = leaf
    while index >= 0:
        node = nodes[index]
        node.pending += 1
        index = node.parent
        if index >= 0:
            edges[index, node.action].pending += 1
    return True


@njit
def select(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    simulations: int,
    per_tree: int,
    found: np.ndarray,
) -> int:
    """Picks up to `per_tree` leaves in each tree that has not had its `simulations`.

    Fills the rows of `found` [3, K] with leaves, parents and actions, and returns how many there
    are. None means that the search is done.
    """
    count = 0
    for i in range(len(trees)):
        tree, root = trees[i], nodes[trees[i].root]
        while root.status == OPEN and root.proof == UNPROVEN:
            if root.pending >= per_tree or root.visits + root.pending >= simulations:
                break
            index, action = tree.root, 0
            while action >= 0 and nodes[index].status == OPEN and nodes[index].proof == UNPROVEN:
                action = choose(tree, nodes, edges, index)
                if action >= 0:
                    index = follow(tree, nodes, edges, index, action)
            if action < 0:
                break
            if reach_leaf(tree, nodes, edges, index):
                found[0, count] = index
                found[1, count] = nodes[index].parent
                found[2, count] = nodes[index].action
                count += 1
    return count


@njit
def prove(nodes: np.ndarray, edges: np.ndarray, leaf: int) -> None:
    """Carries a finished game's result up as far as it is certain (Winands et al. 2008).

    A position is won if one move wins, and otherwise proven once all of its moves are.
    """
    node = nodes[leaf]
    result = int(node.reward[nodes[node.parent].mover])
    while node.parent >= 0 and nodes[node.parent].proof == UNPROVEN:
        moves = edges[node.parent]
        moves[node.action].proof = result
        if result != WIN:
            for action in range(len(moves)):
                if moves[action].child != ILLEGAL:
                    result = max(result, moves[action].proof)
            if result == UNPROVEN:
                return
        node = nodes[node.parent]
        node.proof = result
        for seat in range(len(node.value)):
            node.value[seat] = result if seat == node.mover else -result
        result = -result


@njit
def back_up(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    leaves: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    movers: np.ndarray,
    masks: np.ndarray,
    priors: np.ndarray,
    values: np.ndarray,
) -> bool:
    """Stores and backs up K evaluated leaves. Returns False, at once, on a number that is not one.

    Shapes: leaves, discounts and movers (-1 at an end) [K]; rewards and values [K, S]; masks and
    priors [K, A].
    """
    for k in range(len(leaves)):
        node = nodes[leaves[k]]
        node.discount = discounts[k]
        check = 0.0
        for seat in range(len(node.value)):
            node.reward[seat] = rewards[k, seat]
            node.value[seat] = values[k, seat] if discounts[k] > 0 else 0.0
            check += node.reward[seat] + node.value[seat]
        if movers[k] >= 0:
            for action in range(priors.shape[1]):
                check += priors[k, action]
        if not np.isfinite(check):
            return False
        open_node(node, edges[leaves[k]], movers[k], masks[k], priors[k])
        propagate(nodes, edges, leaves[k], 1)
        if trees[0].prove and node.status == ENDED:
            prove(nodes, edges, leaves[k])
    return True


@njit
def best_moves(trees: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` [B] with a proven win, or else the most visited move not known to lose."""
    for i in range(len(trees)):
        moves = edges[trees[i].root]
        best = (-2, 0, -np.inf)
        for action in range(len(moves)):
            edge = moves[action]
            if edge.child != ILLEGAL:
                certainty = 0 if edge.proof == UNPROVEN else int(edge.proof)
                key = (
                    certainty,
                    int(edge.visits),
                    edge.total if edge.visits else float(edge.prior),
                )
                if key > best:
                    best, out[i] = key, action
