"""Plays a fighter in a single-seat environment, for a person to watch."""

from collections.abc import Callable, Mapping
from typing import Any

import dm_env

from mrl import agents, runs
from mrl.base import errors, seeding
from mrl.environments import catalogue, wrappers
from mrl.experiments.lib import seats
from mrl.reports import pages
from mrl.runs import files


class _Watched(wrappers.Wrapper):
    """Calls `show` with the environment after every step."""

    def __init__(self, environment: dm_env.Environment, show: Callable[[dm_env.Environment], Any]):
        super().__init__(environment)
        self._show = show

    def step(self, action: Any) -> dm_env.TimeStep:
        timestep = self.environment.step(action)
        self._show(self.environment)
        return timestep


def watch(
    env: str,
    fighter: seats.FighterLike,
    *,
    num_episodes: int = 1,
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    html: files.PathLike | None = None,
    show: Callable[[dm_env.Environment], Any] = lambda environment: None,
) -> runs.Scores:
    """Plays a fighter in one seat without exploration and returns its scores, as `mrl play` does.

    A Unity build runs in its own window, at a speed for watching.

    Args:
        env: The environment's name.
        fighter: The fighter, in any form that `agents.fighter` accepts.
        num_episodes: How many episodes to play.
        env_config: The environment's settings.
        seed: The seed of the environment and the fighter.
        html: A file in which to write an HTML replay of the last episode. The environment must
            record its episodes, as the reacher does here by default.
        show: Called with the environment after every step, for example to render it.
    """
    config = {**catalogue.WATCHING.get(env.partition(":")[0], {}), **(env_config or {})}
    if html is not None:
        pages.check_path(html)
        if not config.get("record"):
            raise errors.UsageError(f"{env} has no page; leave out --html")
    player = agents.fighter(fighter)
    make_environment = seats.for_fighter(env, player, (), config)
    with make_environment(seed=seeding.derive(seed, "play")) as environment:
        actor = agents.as_actor(player, environment, seeding.derive(seed, "actor"))
        scores = runs.evaluate(_Watched(environment, show), actor, num_episodes)
        if html is not None:
            pages.write(html, environment.episode().html())
    return scores
