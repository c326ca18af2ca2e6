"""Checks a game or an environment for faults by playing it at random."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import dm_env
import numpy as np
import tree

from mrl import agents, interfaces
from mrl.base import errors, seeding, settings
from mrl.environments import catalogue, native
from mrl.environments.adapters.kaggle import comparing, engines
from mrl.environments.games import kaggle_game
from mrl.experiments.lib import seats
from mrl.rules import checking
from mrl.runs import limits

_MAX_TOTAL_STEPS = 20_000  # No further episode starts after this many steps in all.


def check(
    env: str,
    *,
    env_config: Mapping[str, Any] | None = None,
    num_episodes: int = 50,
    seed: int = 0,
) -> list[str]:
    """Plays random legal moves in an environment and reports its faults, as `mrl check` does.

    A game's rules are checked for consistency, and against Kaggle's engine if they name a
    `kaggle_game`. Any other environment is checked against its specs.

    Args:
        env: The environment's name, such as `connectx`.
        env_config: The environment's settings.
        num_episodes: How many episodes to play.
        seed: The seed of the environment and of the random moves.

    Returns:
        One line for each kind of fault that was found. The list is empty if there is none.
    """
    config, seed = dict(env_config or {}), seeding.resolve(seed)
    num_episodes = settings.checked("num_episodes", num_episodes, int, 1, 100_000)
    try:
        source = catalogue.load(env, seed, 0, config)
    except errors.RulesError as error:
        return [str(error)]
    if isinstance(source, native.GameTable):
        game = source.game
        against_kaggle = functools.partial(_kaggle_faults, game, num_episodes, seed)
        return checking.faults(game, num_episodes, seed, against_kaggle)
    source.close()
    try:
        factory = seats.SeatFactory(env, config=config)
        with factory(seed=seed) as environment:
            return [f"{env}: {fault}" for fault in _faults(environment, num_episodes, seed)]
    except (Exception, SystemExit) as error:
        is_mrl_error = isinstance(error, errors.Error)
        return [str(error) if is_mrl_error else f"{env}: {errors.located(error)}"]


def _kaggle_faults(game: interfaces.Game, episodes: int, seed: int) -> list[str]:
    """Compares rules with the Kaggle game that they name. A built-in game needs no such engine."""
    name = game.kaggle_game
    if name is None or (isinstance(game, kaggle_game.KaggleGame) and not engines.has(name)):
        return []
    engines.sample(name)  # A missing library or an unknown name is no disagreement.
    return comparing.faults(game, episodes, seed)


def _faults(environment: dm_env.Environment, episodes: int, seed: int) -> Iterator[str]:
    """Plays an environment that has no rules object, and yields the first fault, if any."""
    actor, total_steps = agents.as_actor(agents.fighter("random"), environment, seed), 0
    for _ in range(episodes):
        timestep, step = environment.reset(), 0
        actor.observe_first(timestep)
        while not (fault := _violation(environment, timestep, step)) and not timestep.last():
            action = actor.select_action(timestep.observation)
            timestep, step = environment.step(action), step + 1
            actor.observe(action, timestep)
        if fault:
            yield f"{fault}, at step {step}"
        if fault or (total_steps := total_steps + step) > _MAX_TOTAL_STEPS:
            return


def _violation(environment: dm_env.Environment, timestep: dm_env.TimeStep, step: int) -> str | None:
    """Describes how a timestep violates the specs or dm_env's protocol, or returns `None`."""
    if step > limits.MAX_STEPS:
        return "an episode of random play never ends; set max_episode_steps"
    if timestep.first() != (step == 0):
        return "only reset may return a first step, and it must"
    parts = {"observation": (environment.observation_spec(), timestep.observation)}
    if step:
        parts["reward"] = environment.reward_spec(), timestep.reward
    for name, (specs, values) in parts.items():
        for spec, value in zip(
            tree.flatten(specs), tree.flatten_up_to(specs, values, check_types=False)
        ):
            if np.shape(value) != spec.shape:
                return f"its {name} changed its shape from {spec.shape} to {np.shape(value)}"
            if np.isnan(np.asarray(value, float)).any():
                return f"its {name} has a NaN"
    return None
