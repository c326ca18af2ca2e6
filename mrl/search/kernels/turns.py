"""Action selection during the search, and the final policy, for turn-based games."""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit
from mrl.search.kernels import backup, gumbel, proofs, records
from mrl.search.kernels.records import BFS, CHANCE, DRAW, GUMBEL, OPEN, PENDING, UNPROVEN


@njit
def add_noise(trees: np.ndarray, nodes: np.ndarray, edges: np.ndarray, noisy: np.ndarray) -> None:
    """Samples the exploration noise of each expanded root, from that tree's seed.

    For a Gumbel root the kernel fills `noisy` [B, A] with g + logit. Otherwise it mixes Dirichlet
    noise into the priors, and `noisy` is scratch space.
    """
    for i in range(len(trees)):
        tree, root = trees[i], nodes[trees[i].root]
        moves = edges[root.first[0] : root.first[1]]
        if tree.rule == GUMBEL:
            for edge in moves:
                noisy[i, edge.action] = gumbel.noise(tree, edge.action) + gumbel.logit(edge)
        elif tree.exploration_fraction > 0 and root.proof == UNPROVEN:
            shares, top, total = noisy[i], -np.inf, 0.0
            for at in range(len(moves)):
                draw = chance.log_gamma(tree, tree.dirichlet_alpha)
                shares[at] = -np.inf if records.loses(moves[at]) else draw
                top = max(top, shares[at])
            for at in range(len(moves)):
                shares[at] = np.exp(shares[at] - top)
                total += shares[at]
            for at in range(len(moves)):
                moves[at].prior += tree.exploration_fraction * (
                    shares[at] / total - moves[at].prior
                )


@njit(inline=True)
def first_play_urgency(tree: Any, node: Any, edges: np.ndarray, scale: float) -> float:
    """Returns the normalised Q-value of an unvisited move: the node's mean - `fpu_reduction`."""
    if np.isnan(tree.fpu_reduction):
        return 0.0
    total, visits = node.value[node.mover], 1
    for at in range(node.first[0], node.first[1]):
        if not records.loses(edges[at]):
            total, visits = total + edges[at].total, visits + edges[at].visits
    return scale * records.within_range(tree, node.mover, total / visits) - tree.fpu_reduction


@njit(inline=True)
def choose(tree: Any, nodes: np.ndarray, edges: np.ndarray, node: Any) -> int:
    """Returns the edge to try at a node, or -1 if every one awaits its evaluation.

    PUCT (Silver et al. 2017) maximises Q + c P sqrt(N) / (1 + n). A pending simulation counts as a
    visit with a bad return (virtual loss), which spreads the leaves of a round.
    """
    scale = records.per_unit(tree, node.mover)
    untried = first_play_urgency(tree, node, edges, scale)
    virtual = -1.0 if tree.value_unit > 0 else (scale * tree.low[node.mover] if scale else 0.0)
    reach = tree.ucb_scaling * np.sqrt(max(1, node.visits + node.pending))
    best, best_score, ties = -1, -np.inf, 0
    for at in range(node.first[0], node.first[1]):
        edge = edges[at]
        if records.loses(edge):
            continue
        if edge.pending > 0 and nodes[edge.child].status == PENDING:
            tree.was_diverted = True
            continue
        count = edge.visits + edge.pending
        value = (scale * edge.total + virtual * edge.pending) / max(count, 1)
        value = 0.0 if edge.proof == DRAW else (value if count else untried)
        score = -float(count) if tree.rule == BFS else value + reach * edge.prior / (count + 1)
        if score == best_score:
            ties += 1
            if chance.below(tree, ties) == 0:
                best = at
        else:
            is_better = score > best_score
            best, ties = (at if is_better else best), (1 if is_better else ties)
            best_score = max(score, best_score)
    return best


@njit
def choose_outcome(nodes: np.ndarray, edges: np.ndarray, node: Any) -> int:
    """Returns the edge to try at an afterstate, or -1 if every one awaits its evaluation.

    Maximising P / (1 + n) visits outcomes in proportion to P (Antonoglou et al. 2022).
    """
    best, best_score = -1, 0.0
    for at in range(node.first[0], node.first[1]):
        edge = edges[at]
        score = edge.prior / (1 + edge.visits + edge.pending)
        if score > best_score and not (edge.pending > 0 and nodes[edge.child].status == PENDING):
            best, best_score = at, score
    return best


@njit
def select(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    simulations: int,
    per_tree: int,
    moves: np.ndarray,
    found: np.ndarray,
    noisy: np.ndarray,
) -> int:
    """Selects up to `per_tree` leaves in each tree that has not finished its `simulations`.

    The kernel writes the leaves' node indices to `found` and returns their number, which is 0 when
    the search is done. `moves` [1] is scratch space, and `noisy` is the output of `add_noise`.
    """
    count = 0
    for i in range(len(trees)):
        tree, root = trees[i], nodes[trees[i].root]
        while root.status == OPEN and root.proof == UNPROVEN:
            if root.pending >= per_tree or root.visits + root.pending >= simulations:
                break
            index, move, tree.was_diverted = int(tree.root), 0, False
            while move >= 0 and nodes[index].status == OPEN and nodes[index].proof == UNPROVEN:
                if index == tree.root and tree.rule == GUMBEL:
                    move = gumbel.choose(tree, root, edges, noisy[i], simulations)
                elif nodes[index].mover == CHANCE:
                    move = choose_outcome(nodes, edges, nodes[index])
                else:
                    move = choose(tree, nodes, edges, nodes[index])
                if move >= 0 and edges[move].child >= 0 and not nodes[edges[move].child].lucky:
                    index = int(edges[move].child)
                elif move >= 0:
                    moves[0] = move
                    index = records.follow(tree, nodes, edges[move], index, moves)
            # A terminal node takes no slot in the round, so it could absorb every simulation left.
            is_known = nodes[index].status != PENDING and not tree.prove
            if move < 0 or (tree.was_diverted and is_known):
                break
            if backup.reach_leaf(tree, nodes, edges, index):
                found[count] = index
                count += 1
    return count


@njit
def favourite(tree: Any, moves: np.ndarray, slope: float, v_mix: float) -> int:
    """Returns the index in `moves` of the move to play.

    That is the fastest proven win, or else the most visited move, or else the slowest proven loss.
    """
    best, best_key = 0, (-(1 << 30), 0, -np.inf)
    for at in range(len(moves)):
        edge = moves[at]
        score = edge.total if edge.visits else float(edge.prior)
        if tree.rule == GUMBEL:
            score = gumbel.logit(edge) + slope * gumbel.completed(edge, v_mix)
            score += gumbel.noise(tree, edge.action)
        key = proofs.merit(edge.proof), int(edge.visits), score
        if key > best_key:
            best, best_key = at, key
    return best


@njit
def fill_policy(
    tree: Any, root: Any, moves: np.ndarray, best: Any, slope: float, v_mix: float, out: np.ndarray
) -> None:
    """Writes the improved policy to the zeroed `out` [A].

    The policy is proportional to the visit counts, or at a Gumbel root to exp(logit +
    sigma(completed Q)) (equation 11). At a proven root it is uniform over the best moves.
    """
    top, total = gumbel.logit(best) + slope * gumbel.completed(best, v_mix), 0.0
    for edge in moves:
        if root.proof != UNPROVEN:
            out[edge.action] = proofs.merit(edge.proof) == proofs.merit(best.proof)
        elif not records.loses(edge) and tree.rule == GUMBEL:
            improved = gumbel.logit(edge) + slope * gumbel.completed(edge, v_mix)
            out[edge.action] = np.exp(min(improved - top, 50.0))
        elif not records.loses(edge):
            out[edge.action] = edge.visits + edge.prior * (best.visits == 0)
        total += out[edge.action]
    for edge in moves:
        out[edge.action] /= total


@njit
def seat_total(tree: Any, nodes: np.ndarray, edge: Any, seat: int) -> float:
    """Returns the sum of any seat's returns through an edge, as `edge.total` is for the mover."""
    if tree.strata > 1 and nodes[edge.child].lucky:
        return backup.stratified_total(tree, nodes, edge, seat, -1)
    child, total = edge.child, 0.0
    while child >= 0:
        child, total = nodes[child].sibling, total + nodes[child].total[seat]
    return total


@njit
def policy_value(
    tree: Any, nodes: np.ndarray, root: Any, moves: np.ndarray, policy: np.ndarray, seat: int
) -> float:
    """Returns a seat's expected return under the mover's `policy`; unvisited moves get v_mix."""
    value, untried, visits, mass, by_prior = 0.0, 0.0, 0, 0.0, 0.0
    for edge in moves:
        if edge.visits and not records.loses(edge):
            total = 0.0 if edge.proof == DRAW else edge.total
            if seat != root.mover and edge.proof != DRAW:
                total = seat_total(tree, nodes, edge, seat)
            value += policy[edge.action] * total / edge.visits
            by_prior += (edge.prior + 1e-12) * total / edge.visits
            visits, mass = visits + edge.visits, mass + edge.prior + 1e-12
        elif edge.proof != DRAW:
            untried += policy[edge.action]
    v_mix = (root.value[seat] + (visits * by_prior / mass if visits else 0.0)) / (1 + visits)
    return value + untried * v_mix


@njit
def conclude(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    policies: np.ndarray,
    priors: np.ndarray,
    values: np.ndarray,
    actions: np.ndarray,
) -> None:
    """Fills the zeroed policies and priors [B, S, A], values [B, S] and actions to play [B, S]."""
    for i in range(len(trees)):
        tree, root = trees[i], nodes[trees[i].root]
        moves, policy = edges[root.first[0] : root.first[1]], policies[i, root.mover]
        slope, v_mix = gumbel.completion(tree, root, edges)
        best = moves[favourite(tree, moves, slope, v_mix)]
        fill_policy(tree, root, moves, best, slope, v_mix, policy)
        for edge in moves:
            priors[i, root.mover, edge.action] = edge.prior
        for seat in range(values.shape[1]):
            values[i, seat] = root.value[seat]
            if root.proof == UNPROVEN:
                values[i, seat] = policy_value(tree, nodes, root, moves, policy, seat)
        is_sampled = tree.explore and tree.rule != GUMBEL
        actions[i, root.mover] = chance.weighted(tree, policy) if is_sampled else best.action
