"""Scoring a fighter on a named environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mrl import agents, runs
from mrl.base import errors, seeding
from mrl.environments import games, native, positions
from mrl.experiments.lib import seats
from mrl.fighters import players
from mrl.interfaces import moves
from mrl.runs import files, progress

_BATCH = 64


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

    `out` is a file for the last episode, which `mrl replay` reads.
    """
    seed = seeding.resolve(seed)
    if out is not None:
        if files.path_of(out).exists():
            raise errors.UsageError(f"{out} exists; choose another --out")
        if ":" in env and not env.startswith(("kaggle:", "openspiel:")):
            raise errors.UsageError(f"{env} has no episode files; leave out --out")
        env_config = {**(env_config or {}), "record": True}
    player = agents.fighter(fighter)
    make_environment = seats.for_fighter(env, player, opponents, env_config or {})
    with make_environment(seed=seeding.derive(seed, "evaluate")) as environment:
        actor = agents.as_actor(player, environment, seeding.derive(seed, "actor"))
        with progress.bar("evaluate", num_episodes, show=show_progress, unit=" episodes") as bar:
            scores = runs.evaluate(environment, actor, num_episodes, bar.update)
        if out is not None:
            environment.episode().save(out)
    return scores


def grade(
    path: files.PathLike,
    fighter: Any,
    *,
    env: str = "connectx",
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    show_progress: bool = False,
) -> positions.Grades:
    """Does what `mrl evaluate --positions` does. The fighter is shown the boards and no more."""
    game = games.make(env, env_config or {})
    seating, player = native.seating(game), agents.fighter(fighter)
    player.check(seating)
    states, _ = solved = positions.read(path, game)
    seats = game.acting(states).argmax(1)
    seeds = seeding.derive_each(seeding.resolve(seed), np.arange(len(states)))
    size, reader = _BATCH if player.stateless else 1, moves.Moves(seating.spec.actions)
    chosen: list[int] = []
    with progress.bar("grade", len(states), show=show_progress, unit=" positions") as bar:
        for part in (slice(start, start + size) for start in range(0, len(states), size)):
            playing = player.enter()
            try:
                views = native.GameViews(seating, states[part], seats[part], seeds[part])
                chosen += map(reader.read, playing.act(views))
                players.warn_of_fault(playing)
            finally:
                playing.leave()
            bar.update(len(views))
    return solved.grade(np.array(chosen))
