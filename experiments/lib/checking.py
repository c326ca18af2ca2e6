"""Checking a named game or environment by random play."""

from collections.abc import Iterator, Mapping
from typing import Any

import dm_env
import numpy as np
import tree

from mrl import agents
from mrl.base import errors, seeding, settings
from mrl.environments import catalogue, native
from mrl.experiments.lib import seats
from mrl.rules import checking
from mrl.runs import limits

_MOST_STEPS = 20_000  # In all episodes of an environment, once the first has ended.


def check(
    env: str,
    *,
    env_config: Mapping[str, Any] | None = None,
    num_episodes: int = 50,
    seed: int = 0,
) -> list[str]:
    """Does what `mrl check` does. Returns a line for each kind of fault that it finds."""
    config, seed = dict(env_config or {}), seeding.resolve(seed)
    num_episodes = settings.checked("num_episodes", num_episodes, int, 1, 100_000)
    try:
        source = catalogue.load(env, seed, 0, config)
    except errors.RulesError as error:
        return [str(error)]
    if isinstance(source, native.GameTable):
        return checking.faults(source.game, num_episodes, seed)
    source.close()
    try:
        factory = seats.SeatFactory(env, config=config)
        with factory(seed=seed) as environment:
            return [f"{env}: {fault}" for fault in _faults(environment, num_episodes, seed)]
    except (Exception, SystemExit) as error:
        is_ours = isinstance(error, errors.Error)
        return [str(error) if is_ours else f"{env}: {errors.located(error)}"]


def _faults(environment: dm_env.Environment, episodes: int, seed: int) -> Iterator[str]:
    """An environment without rules is held against its specs. Yields the first fault."""
    actor, spent = agents.as_actor(agents.fighter("random"), environment, seed), 0
    for _ in range(episodes):
        timestep, step = environment.reset(), 0
        actor.observe_first(timestep)
        while not (fault := _misfit(environment, timestep, step)) and not timestep.last():
            action = actor.select_action(timestep.observation)
            timestep, step = environment.step(action), step + 1
            actor.observe(action, timestep)
        if fault:
            yield f"{fault}, at step {step}"
        if fault or (spent := spent + step) > _MOST_STEPS:
            return


def _misfit(environment: dm_env.Environment, timestep: dm_env.TimeStep, step: int) -> str | None:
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
