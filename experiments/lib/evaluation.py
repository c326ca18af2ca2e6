"""Scoring a fighter on a named environment."""

from collections.abc import Mapping, Sequence
from typing import Any

from mrl import agents, runs, seeding
from mrl.experiments.lib import seats
from mrl.runs import progress


def evaluate(
    env: str,
    fighter: Any,
    *,
    opponents: Sequence[str] = (),
    num_episodes: int = 100,
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    show_progress: bool = False,
) -> runs.Scores:
    """Does what `mrl evaluate` does. `fighter` is anything that `agents.fighter` takes."""
    seed = seeding.resolve(seed)
    make_environment = seats.SeatFactory(env, opponents, env_config)
    with make_environment(seed=seeding.derive(seed, "evaluate")) as environment:
        actor = agents.as_actor(agents.fighter(fighter), environment, seeding.derive(seed, "actor"))
        with progress.bar("evaluate", num_episodes, show=show_progress, unit=" episodes") as bar:
            return runs.evaluate(environment, actor, num_episodes, bar.update)
