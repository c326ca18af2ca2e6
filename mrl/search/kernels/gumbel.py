"""The root rule of Gumbel AlphaZero (Danihelka et al. 2022), which suits few simulations."""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit
from mrl.search.kernels import records

_VISIT_OFFSET = 50  # The paper's c_visit.


@njit
def noise(tree: Any, action: int) -> float:
    """A move's Gumbel variable, the same throughout a search."""
    if not tree.noisy:
        return 0.0
    uniform = (float(chance.mix(tree.noise_seed, action) >> np.uint64(12)) + 0.5) * 2.0**-52
    return -np.log(-np.log(uniform))


@njit
def value_weight(tree: Any, moves: np.ndarray) -> float:
    """The slope of the paper's sigma (equation 8)."""
    most = 0
    for action in range(len(moves)):
        most = max(most, moves[action].visits)
    return (_VISIT_OFFSET + most) * tree.value_scale


@njit
def logit(edge: Any, weight: float, untried: float) -> float:
    """The improved policy's, with completed values (equation 11)."""
    return np.log(edge.prior + 1e-12) + weight * records.move_value(edge, untried)


@njit
def level(considered: int, simulations: int, spent: int) -> int:
    """Returns how many visits the next move to try has had, under sequential halving."""
    phases = max(1, int(np.ceil(np.log2(float(considered)))))
    visits = 0
    while considered > 2:
        each = max(1, simulations // (phases * considered))
        if spent < each * considered:
            break
        visits, spent = visits + each, spent - each * considered
        considered = max(2, considered // 2)
    return visits + spent // considered


@njit
def choose(tree: Any, nodes: np.ndarray, edges: np.ndarray, simulations: int) -> int:
    """Returns the best of the root's moves that are due a visit."""
    root, moves = nodes[tree.root], edges[tree.root]
    candidates = spent = 0
    for action in range(len(moves)):
        if records.is_candidate(moves[action]):
            candidates += 1
            spent += moves[action].visits + moves[action].pending
    wasted = root.visits + root.pending - spent  # On moves that have since been proven to lose.
    due = level(min(candidates, tree.considered), simulations - wasted, spent)
    untried = records.mean_value(edges, tree.root, 0, len(moves), root.value[root.mover])
    weight = value_weight(tree, moves)
    best, best_gap, best_score = -1, 1 << 30, -np.inf
    for action in range(len(moves)):
        edge = moves[action]
        gap = abs(edge.visits + edge.pending - due)
        if records.is_candidate(edge) and gap <= best_gap:
            score = noise(tree, action) + logit(edge, weight, untried)
            if gap < best_gap or score > best_score:
                best, best_gap, best_score = action, gap, score
    return best
