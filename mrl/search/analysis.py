"""Reads the values, proofs and main lines of a position's moves out of a search.

A search spends its simulations on the moves that look best, and stops at the first proven win. Each
move that is *examined* therefore gets a further tree, in which it is the only move at the root.
"""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.search import forest as forest_lib
from mrl.search import guide as guide_lib
from mrl.search import planning
from mrl.search.kernels import proofs, records

#: Given settings and `first_moves` [B] or `None`, grows B trees, or one, from the same position.
Grow = Callable[[planning.PlanConfig, np.ndarray | None], forest_lib.Forest]

MAX_LINE = 24  # Plies.
_FULL_SEARCHES = 8  # The examined moves share at most this many times the search's simulations.
_SIMULATIONS_AT_ONCE = 50_000
_FORCED = -1  # Stands in a line for a move that foresight played without a node.


def _rank(edge: Any) -> tuple[int, int, float]:
    """Returns the key by which the best move at a node is the largest."""
    return proofs.merit(int(edge["proof"])), int(edge["visits"]), float(edge["prior"])


def _edges(trees: forest_lib.Forest, node: Any, mover: int = 0) -> np.ndarray:
    return trees.arrays.edges[node["first"][mover] : node["first"][mover + 1]]


def _line(trees: forest_lib.Forest, edge: Any) -> list[int]:
    """Returns the best moves from an edge on, up to a chance event or a move tried only once."""
    line = [int(edge["action"])]
    while edge["child"] >= 0 and len(line) < MAX_LINE:
        node = trees.arrays.nodes[edge["child"]]
        if node["lucky"] or node["mover"] in (records.CHANCE, records.ALL):
            break
        line += [_FORCED] * (int(node["length"]) - 1)
        if node["status"] != records.OPEN:
            break
        edge = max(_edges(trees, node), key=_rank)
        if edge["visits"] < 2 and edge["proof"] == records.UNPROVEN:
            break
        line.append(int(edge["action"]))
    if edge["proof"] < 0 and edge["child"] < 0:  # Foresight saw the reply that wins.
        line.append(_FORCED)
    return line[:MAX_LINE]


def _findings(trees: forest_lib.Forest, edge: Any) -> dict[str, Any]:
    """Returns the fields of a `MoveAnalysis` that a root's edge determines."""
    found: dict[str, Any] = {"line": _line(trees, edge)}
    if (proof := int(edge["proof"])) == records.DRAW:
        return found | {"value": 0.0, "proven": "draw"}
    if proof != records.UNPROVEN:
        result = {"value": 1.0, "proven": "win"} if proof > 0 else {"value": -1.0, "proven": "loss"}
        return found | result | {"plies": records.WIN - abs(proof)}
    count = edge["weight"] or edge["visits"]  # Only simultaneous moves have a weight.
    return found | {"value": float(edge["total"] / count) if edge["visits"] else None}


def of_search(
    grow: Grow,
    config: planning.PlanConfig,
    legal: np.ndarray,
    examine: Collection[int] = (),
    priors: np.ndarray | None = None,
    seat: int | None = None,
) -> interfaces.Analysis:
    """Searches one position, and then the moves to examine.

    Args:
        grow: Grows the trees.
        config: The settings of the search.
        legal: The legal actions, bool [A].
        examine: The actions that get a tree of their own, unless they are proven. Where seats move
            at once, the others would answer a move that is fixed, so only an untried move gets one.
        priors: The network's policy [A], if there is a network.
        seat: The seat to analyse for. By default it is the root's mover.
    """
    config = dataclasses.replace(config, explore=False)
    trees = grow(config, None)
    plans, root = trees.conclude(), trees.arrays.nodes[0]
    seat, at_once = root["mover"] if seat is None else seat, len(root["moves"]) > 1
    mover, policy = seat * at_once, plans.policies[0, seat]
    moves = {
        action: interfaces.MoveAnalysis(
            action,
            probability=float(policy[action]),
            prior=None if priors is None else float(priors[action]),
            visits=0 if config.num_simulations else None,
            line=[action],
        )
        for action in np.flatnonzero(legal).tolist()
    }
    for edge in _edges(trees, root, mover):
        move = moves[int(edge["action"])]
        visits = move.visits if move.visits is None else int(edge["visits"])
        moves[move.action] = move._replace(visits=visits, **_findings(trees, edge))

    wanted = [x for x in examine if not (moves[x].proven or (at_once and moves[x].visits))]
    share = min(1, _FULL_SEARCHES / max(len(wanted), 1))
    budget = int(np.ceil(share * config.num_simulations))
    wanted = [x for x in wanted if (moves[x].visits or 0) < budget]
    size = max(1, _SIMULATIONS_AT_ONCE // (budget + 1))
    for start in range(0, len(wanted), size):
        actions = wanted[start : start + size]
        own = dataclasses.replace(config, num_simulations=budget, root="puct")
        side = grow(own, mover * trees.num_actions + np.array(actions))
        for action, node in zip(actions, side.arrays.nodes[side.arrays.trees["root"]]):
            moves[action] = moves[action]._replace(**_findings(side, _edges(side, node, mover)[0]))

    def preference(move: interfaces.MoveAnalysis) -> tuple[Any, ...]:
        is_played = not at_once and move.action == plans.moves[0, seat]
        return is_played, move.probability, -np.inf if move.value is None else move.value

    found = interfaces.Analysis.of_values(sorted(moves.values(), key=preference, reverse=True))
    value = float(plans.values[0, seat]) if at_once or found.value is None else found.value
    return found._replace(value=value, discount=config.discount)


def in_game(
    views: interfaces.Views,
    config: planning.PlanConfig,
    examine: Collection[int],
    guide: guide_lib.NetworkEvaluator | None = None,
) -> interfaces.Analysis:
    """Analyses one position by a search of its game's rules, from what the seat knows."""
    game: Any = views.seating.game
    state = views.true_states if config.oracle else views.states

    def grow(config: planning.PlanConfig, first_moves: np.ndarray | None) -> forest_lib.Forest:
        copies = np.zeros(1 if first_moves is None else len(first_moves), np.int64)
        states, seeds, seats = state.take(copies), views.seeds[copies], views.seats[copies]
        return planning.grow(game, states, seeds, config, guide, None, seats, first_moves)

    priors = guide.policies(state, views.seats)[0] if guide else None
    found = of_search(grow, config, views.legal[0], examine, priors, int(views.seats[0]))
    moves = [move._replace(line=_with_forced_moves(game, state, move.line)) for move in found.moves]
    is_oracle = bool(config.num_simulations) and (config.oracle or game.oracle)
    return found._replace(moves=moves, oracle=is_oracle)


def _with_forced_moves(game: interfaces.Game, state: np.ndarray, line: Any) -> list[int]:
    """Returns a line with each forced move filled in, by the foresight that played it."""
    if _FORCED not in line:
        return line
    states, filled, look = game.copy(state), [], planning.PlanConfig(num_simulations=0)
    for action in line:
        if states["over"][0]:
            break
        if action == _FORCED:
            plans = planning.search(game, states, np.zeros(1, np.uint64), look)
            action = int(plans.moves[0, game.acting(states)[0].argmax()])
        game.step(states, [[action] * game.num_seats])
        filled.append(action)
    return filled
