"""Scores a fighter by playing episodes, or by grading its moves in solved positions."""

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

_BATCH_SIZE = 64


def evaluate(
    env: str,
    fighter: seats.FighterLike,
    *,
    opponents: Sequence[str] = (),
    num_episodes: int = 100,
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    out: files.PathLike | None = None,
    show_progress: bool = False,
) -> runs.Scores:
    """Plays a fighter in an environment and returns its scores, as `mrl evaluate` does.

    Args:
        env: The environment's name, such as `connectx` or `gymnasium:CartPole-v1`.
        fighter: The fighter, in any form that `agents.fighter` accepts, such as a run's folder.
        opponents: The names of the fighters for the other seats of a game. Defaults to `random`.
        num_episodes: How many episodes to play.
        env_config: The environment's settings. In a game, the fighter is equally likely to take
            each seat, unless `switch_seats` is set here.
        seed: The seed of the environment and the fighters.
        out: A new file in which to save the last episode, for `mrl replay`.
        show_progress: Whether to draw a progress bar.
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
    fighter: seats.FighterLike,
    *,
    env: str = "connectx",
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    show_progress: bool = False,
) -> positions.Grades:
    """Grades a fighter's moves in solved positions, as `mrl evaluate --positions` does.

    The fighter sees only the boards, and never their solutions.

    Args:
        path: A file with one JSON position on each line, in the format of Kaggle's `refmoves1k`.
        fighter: The fighter, in any form that `agents.fighter` accepts.
        env: The name of the game that the positions belong to.
        env_config: The game's settings, such as the size of the board.
        seed: The seed of the fighter's random choices.
        show_progress: Whether to draw a progress bar.

    Returns:
        The number of positions, the share of perfect moves (with the best score), and the share of
        good moves (with the same win, draw or loss as the best move).
    """
    game = games.make(env, env_config or {})
    seating, player = native.seating(game), agents.fighter(fighter)
    player.check(seating)
    states, _ = solved = positions.read(path, game)
    movers = game.acting(states).argmax(1)
    seeds = seeding.derive_each(seeding.resolve(seed), np.arange(len(states)))
    size, reader = _BATCH_SIZE if player.stateless else 1, moves.Moves(seating.spec.actions)
    chosen: list[int] = []
    with progress.bar("grade", len(states), show=show_progress, unit=" positions") as bar:
        for part in (slice(start, start + size) for start in range(0, len(states), size)):
            playing = player.enter()
            try:
                views = native.GameViews(seating, states[part], movers[part], seeds[part])
                chosen += map(reader.read, playing.act(views))
                players.warn_of_fault(playing)
            finally:
                playing.leave()
            bar.update(len(views))
    return solved.grade(np.array(chosen))
