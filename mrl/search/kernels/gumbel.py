"""Root action selection of Gumbel AlphaZero (Danihelka et al. 2022), for few simulations."""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit
from mrl.search.kernels import records
from mrl.search.kernels.records import DRAW

_C_VISIT = 50


@njit(inline=True)
def noise(tree: Any, action: int) -> float:
    """Returns a move's Gumbel variable g, or 0 if the search does not explore."""
    if not tree.explore:
        return 0.0
    uniform = (float(chance.mix(tree.seed, action) >> np.uint64(12)) + 0.5) * 2.0**-52
    return -np.log(-np.log(uniform))


@njit(inline=True)
def logit(edge: Any) -> float:
    return np.log(edge.prior + 1e-12)


@njit(inline=True)
def completion(tree: Any, root: Any, edges: np.ndarray) -> tuple[float, float]:
    """Returns the slope of sigma (equation 8) and the mixed value v_mix (equation 33).

    The slope is (c_visit + max_b N(b)) * c_scale, times the factor that normalises values. An
    unvisited action takes v_mix as its completed Q-value.
    """
    most, visits, mass, total = 0, 0, 0.0, 0.0
    for at in range(root.first[0], root.first[1]):
        edge = edges[at]
        most = max(most, edge.visits)
        if edge.visits and not records.loses(edge):
            visits, mass = visits + edge.visits, mass + edge.prior + 1e-12
            total += (edge.prior + 1e-12) * completed(edge, 0.0)
    mixed = (root.value[root.mover] + (visits * total / mass if visits else 0.0)) / (1 + visits)
    slope = (_C_VISIT + most) * tree.value_scale * records.per_unit(tree, root.mover)
    return slope, records.within_range(tree, root.mover, mixed)


@njit(inline=True)
def completed(edge: Any, v_mix: float) -> float:
    """Returns a move's completed Q-value (equation 10)."""
    if edge.proof == DRAW:
        return 0.0
    return edge.total / edge.visits if edge.visits else v_mix


@njit
def level(considered: int, simulations: int, spent: int) -> int:
    """Returns the visit count that the next action to visit must have, under sequential halving.

    `considered` is the initial number of actions m, `simulations` is the budget, and `spent` is the
    number of simulations already started.
    """
    phases = 1
    while 1 << phases < considered:
        phases += 1
    visits = 0
    while considered > 2:
        each = max(1, simulations // (phases * considered))
        if spent < each * considered:
            break
        visits, spent = visits + each, spent - each * considered
        considered = max(2, considered // 2)
    return visits + spent // considered


@njit(inline=True)
def choose(tree: Any, root: Any, edges: np.ndarray, noisy: np.ndarray, simulations: int) -> int:
    """Returns the root edge with the highest g + logit + sigma(q) among those due for a visit.

    `noisy` [A] holds g + logit for each action.
    """
    candidates = spent = 0
    for at in range(root.first[0], root.first[1]):
        if not records.loses(edges[at]):
            candidates += 1
            spent += edges[at].visits + edges[at].pending
    wasted = root.visits + root.pending - spent  # On moves that have since been proven to lose.
    due = level(min(candidates, tree.max_num_considered_actions), simulations - wasted, spent)
    slope, v_mix = completion(tree, root, edges)
    best, best_gap, best_score = -1, 1 << 30, -np.inf
    for at in range(root.first[0], root.first[1]):
        edge = edges[at]
        gap = abs(edge.visits + edge.pending - due)
        if not records.loses(edge) and gap <= best_gap:
            score = noisy[edge.action] + slope * completed(edge, v_mix)
            if gap < best_gap or score > best_score:
                best, best_gap, best_score = at, gap, score
    return best
