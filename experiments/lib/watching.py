"""Watching a fighter in an environment of one seat."""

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
    def __init__(self, environment: dm_env.Environment, show: Callable[[dm_env.Environment], Any]):
        super().__init__(environment)
        self._show = show

    def step(self, action: Any) -> dm_env.TimeStep:
        timestep = self.environment.step(action)
        self._show(self.environment)
        return timestep


def watch(
    env: str,
    fighter: Any,
    *,
    num_episodes: int = 1,
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    html: files.PathLike | None = None,
    show: Callable[[dm_env.Environment], Any] = lambda environment: None,
) -> runs.Scores:
    """Plays without exploration, at a speed for watching. `html` gets the last episode's page."""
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
