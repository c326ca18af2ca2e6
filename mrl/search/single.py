"""The search from one observation in any model, with the arguments of Acme's `mcts`."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tree

from mrl import interfaces
from mrl.base import errors, protocols, seeding, settings
from mrl.interfaces import actions
from mrl.interfaces import features as features_lib
from mrl.interfaces import observation as observation_lib
from mrl.interfaces import seating as seating_lib
from mrl.search import config as config_lib
from mrl.search import forest as forest_lib
from mrl.search import games, guide, policies
from mrl.search import node as node_lib
from mrl.search.expanders import base
from mrl.search.expanders import model as model_expander


def search(
    observation: Any,
    model: Any,
    network: model_expander.Network,
    config: config_lib.PlanConfig,
    *,
    num_actions: int,
    seed: int,
    search_policy: policies.SearchPolicy = policies.puct,
    to_action: Callable[[int], Any] = int,
) -> forest_lib.Forest:
    """Runs the search of `mcts` with a batched network and a `PlanConfig`; returns the forest.

    Args:
        observation: The agent's current observation.
        model: A `Model` in the state that gave the observation, or a `Game` that can `locate` it.
        network: Maps K observations to priors [K, A] and values [K].
        config: The settings of the search.
        num_actions: The number of actions, A.
        seed: The seed for ties, noise, chance and redraws.
        search_policy: The function that selects an action at each node.
        to_action: Converts an action index to the action that the model's `step` takes.
    """
    game, mask = seating_lib.game_of(model), observation_lib.legal_actions(observation, num_actions)
    if game and not game.takes_turns:
        raise errors.UsageError(f"in {game.name} all seats move at once; use search.plan")
    if mask.shape != (num_actions,) or (game and game.num_actions != num_actions):
        raise errors.UsageError(f"num_actions is {num_actions}, which does not fit the model")
    check_fair(model, config.oracle)
    evaluate: forest_lib.Evaluate
    with contextlib.ExitStack() as stack:
        if game:
            state = _state_of(model, game, observation, seed, config.oracle)
            rules = games.expander(game, state, config)
            evaluator = guide.NetworkEvaluator(
                features_lib.Observations(game), _as_row_network(game, network)
            )
            expander: base.Expander = rules
            evaluate = _with_root_mask(mask, functools.partial(evaluator.evaluate, rules, 1.0))
        else:
            model.save_checkpoint()
            stack.callback(model.load_checkpoint)
            expander = model_expander.ModelExpander(
                model, observation, mask, seed, to_action, config.oracle
            )
            evaluate = functools.partial(expander.evaluate, network)
        forest = forest_lib.Forest(expander, [seed], config, True, search_policy is policies.bfs)
        select = None
        if search_policy not in (policies.puct, policies.bfs):
            ties = policies.TIE_BREAKER.set(np.random.default_rng([seed, 1]))
            stack.callback(policies.TIE_BREAKER.reset, ties)
            select = functools.partial(policies.select, search_policy, config.num_simulations)
        return forest.grow(evaluate, select)


def check_fair(model: object, oracle: bool) -> None:
    """Raises `UsageError` if a search without `oracle` might read another seat's hidden state."""
    game = seating_lib.game_of(model)
    if not oracle and (leak := game.leak() if game else getattr(model, "leak", None)):
        raise errors.UsageError(f"cannot search {game.name}: {leak}" if game else leak)


def is_oracle(model: object, oracle: bool) -> bool:
    """Returns whether the scores of a search in a model or a game must be labelled an oracle's."""
    source = seating_lib.game_of(model) or model
    return oracle or getattr(source, "oracle", False)


def _state_of(
    model: Any, game: interfaces.Game, observation: Any, seed: int, oracle: bool
) -> np.ndarray:
    """Returns the state [1] behind an observation, with hidden values redrawn unless `oracle`."""
    if not game.can_locate and protocols.declared(model).view:
        views = model.view(seed)
        return views.true_states if oracle else views.states
    seen = observation.observation if observation_lib.is_masked(observation) else observation
    states = game.locate(seen)
    return game.redraw(states, game.acting(states).argmax(1), seed)


def _as_row_network(game: interfaces.Game, network: model_expander.Network) -> guide.RowNetwork:
    """Adapts a network from `OLT`s to priors so that it maps feature rows to logits."""
    spec = game.observation_spec

    def row_network(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = rows[:, : -game.num_actions - 1].reshape(len(rows), *spec.shape).astype(spec.dtype)
        priors, values = network(
            interfaces.OLT(seen, rows[:, -game.num_actions - 1 : -1], rows[:, -1:])
        )
        return np.log(np.maximum(priors, 1e-30)), values

    return row_network


def _with_root_mask(mask: np.ndarray, evaluate: forest_lib.Evaluate) -> forest_lib.Evaluate:
    """Applies the observation's mask at the root, where it may exclude more than the rules do."""

    def masked(leaves: base.Leaves) -> tuple[np.ndarray, np.ndarray]:
        if leaves.nodes[0] == 0:
            leaves.masks[0] &= mask
            if not leaves.masks.any():
                raise errors.UsageError("cannot search a position that has no legal action")
        return evaluate(leaves)

    return masked


def _action_converter(model: Any, num_actions: int) -> Callable[[int], Any]:
    """Returns a function from an action index to the model's action, or `int` if no spec fits."""
    choices = None
    with contextlib.suppress(AttributeError, NotImplementedError, TypeError, ValueError):
        choices = actions.Choices(model.action_spec())
    return choices.action if choices and choices.count == num_actions else int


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
    normalise_values: bool = True,
    oracle: bool = False,
) -> node_lib.Node:
    """Runs Monte Carlo tree search from an observation, and returns the root node.

    The model is left in the state in which it was given.

    Args:
        observation: The agent's current observation. If it is an `OLT`, the search obeys the masks
            of legal actions throughout the tree.
        model: A `Model` in the state that gave the observation, or a `Game` that can `locate` it.
        search_policy: The action selection at each node: `puct`, `bfs`, or any function from a
            `Node` to a legal action.
        evaluation: A function from an observation to a prior [A] and the value for the seat to act.
        num_simulations: The number of simulations.
        num_actions: The number of actions, A.
        discount: The discount applied at every move.
        dirichlet_alpha: The concentration parameter of the Dirichlet noise at the root.
        exploration_fraction: The weight of the Dirichlet noise in the root's prior.
        leaf_batch: The number of leaves that `puct` or `bfs` may select before they are evaluated.
        batched: Whether `evaluation` takes K stacked observations and returns priors [K, A] and
            values [K].
        seed: The seed for ties, noise, chance and redraws, or `None` for a random seed.
        normalise_values: Whether `puct` scales values by their range in the tree, as MuZero does,
            so that the scale of rewards does not matter. Acme's search does not.
        oracle: Whether the search may read hidden information.

    Raises:
        UsageError: If the model is a simultaneous-move game; or if, without `oracle`, it is a game
            of several seats that might hide something and cannot `redraw`.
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

    search_policy, options = policies.unwrap_partial(search_policy)
    config = config_lib.PlanConfig(
        num_simulations=num_simulations,
        discount=discount,
        leaf_batch=leaf_batch,
        fpu_reduction=None,
        prove=False,
        exploration_fraction=exploration_fraction,
        dirichlet_alpha=dirichlet_alpha,
        value_unit=None if normalise_values else 1.0,
        oracle=oracle,
        **options,
    )
    forest = search(
        observation,
        model,
        network,
        config,
        num_actions=settings.checked("num_actions", num_actions, int, 1),
        seed=seeding.resolve(seed),
        search_policy=search_policy,
        to_action=_action_converter(model, num_actions),
    )
    return node_lib.Node(forest, 0)
