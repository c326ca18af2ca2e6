"""A search from one observation, in any model, with the arguments that Acme has."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tree

from mrl import errors, interfaces, seeding, settings, snapshots
from mrl.interfaces import actions
from mrl.interfaces import observation as observation_lib
from mrl.search import forest as forest_lib
from mrl.search import games, models, policies
from mrl.search import node as node_lib
from mrl.search.kernels import backup, records


def _select_with(policy: policies.SearchPolicy, forest: forest_lib.Forest, _: int) -> np.ndarray:
    """`Forest.select` for one tree, one leaf and a policy written in Python."""
    tree, nodes, edges = forest.trees[0], forest.nodes, forest.edges
    while nodes[0]["visits"] < forest.simulations:
        index, parent, action = 0, -1, -1
        while nodes[index]["status"] == records.OPEN:
            node = node_lib.Node(forest, index, parent, action)
            choice = policy(node)
            if choice not in np.flatnonzero(node.legal_actions):
                raise errors.IllegalMoveError(
                    f"the search policy chose {choice!r}, which is not among node.legal_actions"
                )
            parent, action = index, int(choice)
            index = records.follow(tree, nodes, edges[parent, action], parent, np.array([action]))
        if backup.reach_leaf(tree, nodes, edges, index):
            return np.array([index])
    return np.empty(0, np.int64)


def search(
    observation: Any,
    model: Any,
    network: games.Network,
    *,
    num_simulations: int,
    num_actions: int,
    seed: int,
    search_policy: policies.SearchPolicy = policies.puct,
    discount: float = 1.0,
    dirichlet_alpha: float = 1.0,
    exploration_fraction: float = 0.0,
    leaf_batch: int = 1,
    prove: bool = False,
    to_action: Callable[[int], Any] = int,
) -> forest_lib.Forest:
    """`mcts` for a network that evaluates batches.

    `prove` backs up a game's certain results. `to_action` turns a move's number into the model's
    own action.
    """
    game = game_of(model)
    if game and not game.takes_turns:
        raise errors.UsageError(f"in {game.name} all seats move at once; use search.plan")
    compiled = policies.compiled_form(search_policy)
    forest = forest_lib.Forest(
        [seed],
        simulations=num_simulations,
        num_actions=num_actions,
        num_seats=game.num_seats if game else 1,
        discount=discount,
        prove=prove and game is not None and game.combinatorial,
        resample=game is None and not snapshots.offers_snapshots(type(model)),
        **(compiled or {}),
    )
    mask = observation_lib.legal_actions(observation, num_actions)
    if mask.shape != (num_actions,) or (game and game.num_actions != num_actions):
        raise errors.UsageError(f"num_actions is {num_actions}, which does not fit the model")
    prior = network([observation])[0][0] * mask
    if exploration_fraction and mask.any():
        rng = np.random.default_rng(seed)
        prior *= (1 - exploration_fraction) / (prior.sum() or 1.0)
        prior[mask] += exploration_fraction * rng.dirichlet(np.full(mask.sum(), dirichlet_alpha))

    def run(expander: games.GameExpander | models.ModelExpander, root: forest_lib.Leaves) -> None:
        root.masks[0] &= mask
        forest.plant(root, prior[None].astype(np.float32), np.zeros(root.asks.shape))
        evaluate = functools.partial(expander.evaluate, network)
        if compiled:
            return forest.grow(expander.expand, evaluate, leaf_batch=leaf_batch)
        before = policies.TIE_BREAKER.set(np.random.default_rng([seed, 1]))
        try:
            select = functools.partial(_select_with, search_policy, forest)
            forest.grow(expander.expand, evaluate, select=select)
        finally:
            policies.TIE_BREAKER.reset(before)

    if game:
        seen = observation.observation if observation_lib.is_masked(observation) else observation
        rules = games.GameExpander(game, forest, game.locate(seen))
        run(rules, rules.expand(forest.roots))
    else:
        model.save_checkpoint()
        try:
            stepper = models.ModelExpander(model, forest, _redrawer(model, seed), to_action)
            run(stepper, stepper.root())
        finally:
            model.load_checkpoint()
    return forest


def game_of(model: Any) -> interfaces.Game | None:
    """Returns the native rules that a model is, or stands for."""
    game = getattr(model, "game", model)
    return game if isinstance(game, interfaces.Game) else None


def _actions_of(model: Any, num_actions: int) -> Callable[[int], Any]:
    """Returns how to turn a number into an action of the model's spec, if it has one that fits."""
    choices = None
    with contextlib.suppress(AttributeError, NotImplementedError, TypeError, ValueError):
        choices = actions.Choices(model.action_spec())
    return choices.action if choices and choices.count == num_actions else int


def _redrawer(model: Any, seed: int) -> Callable[[], None]:
    def redraw() -> None:
        nonlocal seed
        if hasattr(model, "redraw"):
            seed = seeding.derive(seed, "redraw")
            model.redraw(seed)

    return redraw


def mcts(
    observation: Any,
    model: interfaces.Model | interfaces.Game,
    search_policy: policies.SearchPolicy,
    evaluation: Callable[[Any], tuple[Any, Any]],
    num_simulations: int,
    num_actions: int,
    discount: float = 1.0,
    dirichlet_alpha: float = 1.0,
    exploration_fraction: float = 0.0,
    *,
    leaf_batch: int = 1,
    batched: bool = False,
    seed: int | None = None,
) -> node_lib.Node:
    """Searches from an observation and returns the root. The model is left as it was.

    Args:
        observation: what the agent sees now. An `OLT`'s mask is obeyed throughout the tree.
        model: a `Model` in the state that gave the observation, or a native `Game`.
        search_policy: `puct`, `bfs`, or any function from a `Node` to a legal action.
        evaluation: takes an observation; returns a prior [A] and the value for the seat to act.
        num_simulations: how many times to descend the tree.
        num_actions: A.
        discount: applied at every move.
        dirichlet_alpha: the concentration of the noise at the root.
        exploration_fraction: the share of the root's prior that is noise.
        leaf_batch: how many leaves `puct` or `bfs` may pick before they are evaluated.
        batched: whether `evaluation` takes stacked observations and returns [K, A] and [K].
        seed: for ties, noise and redraws.
    """

    def network(observations: Any) -> tuple[np.ndarray, np.ndarray]:
        stacked = not isinstance(observations, list)
        if batched and not stacked:
            observations = tree.map_structure(lambda *parts: np.stack(parts), *observations)
        elif stacked and not batched:
            observations = [interfaces.OLT(*row) for row in zip(*observations)]
        priors, values = (
            evaluation(observations) if batched else zip(*map(evaluation, observations))
        )
        priors, values = np.array(priors, np.float64), np.ravel(values)
        if priors.shape != (len(values), num_actions) or (priors < 0).any():
            raise errors.UsageError(
                f"evaluation must return {num_actions} probabilities and one value an observation"
            )
        return priors, values

    forest = search(
        observation,
        model,
        network,
        search_policy=search_policy,
        num_simulations=settings.checked("num_simulations", num_simulations, int, 0),
        num_actions=settings.checked("num_actions", num_actions, int, 1),
        discount=settings.checked("discount", discount, float, 0, 1),
        dirichlet_alpha=settings.checked("dirichlet_alpha", dirichlet_alpha, float, 1e-6),
        exploration_fraction=settings.checked(
            "exploration_fraction", exploration_fraction, float, 0, 1
        ),
        leaf_batch=settings.checked("leaf_batch", leaf_batch, int, 1, forest_lib.MAX_LEAF_BATCH),
        seed=seeding.resolve(seed),
        to_action=_actions_of(model, num_actions),
    )
    return node_lib.Node(forest, 0)
