"""Scoring a fighter on a named environment."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from mrl import agents, errors, runs, seeding
from mrl.experiments.lib import seats
from mrl.runs import files, progress


def evaluate(
    env: str,
    fighter: Any,
    *,
    opponents: Sequence[str] = (),
    num_episodes: int = 100,
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    out: files.PathLike | None = None,
    show_progress: bool = False,
) -> runs.Scores:
    """Does what `mrl evaluate` does. `fighter` is anything that `agents.fighter` takes.

    `out` is a file for the last episode, in Kaggle's format.
    """
    seed = seeding.resolve(seed)
    if out is not None:
        if os.path.exists(out):
            raise errors.UsageError(f"{out} exists; choose another --out")
        env_config = {**(env_config or {}), "record": True}
    make_environment = seats.SeatFactory(env, opponents, env_config)
    with make_environment(seed=seeding.derive(seed, "evaluate")) as environment:
        actor = agents.as_actor(agents.fighter(fighter), environment, seeding.derive(seed, "actor"))
        with progress.bar("evaluate", num_episodes, show=show_progress, unit=" episodes") as bar:
            scores = runs.evaluate(environment, actor, num_episodes, bar.update)
        if out is not None:
            environment.table.episode().save(out)
    return scores
