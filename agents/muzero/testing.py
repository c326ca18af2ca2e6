"""MuZero's tests during training, which search for all their episodes at once."""

import math
import warnings
from collections.abc import Callable

import dm_env
import numpy as np

from mrl.agents.muzero import acting, playing
from mrl.base import seeding
from mrl.environments import batch as batch_lib
from mrl.environments.vectors import making
from mrl.process import compiling
from mrl.runs import scores

_MAX_COPIES = 256


def play(
    fighter: playing.MuZeroFighter,
    make_environment: Callable[..., dm_env.Environment],
    episodes: int,
    seed: int,
    seconds: float = math.inf,
) -> scores.Scores:
    """Returns a fighter's scores in some episodes, which depend only on `seed`.

    Each copy of the environment plays a fixed number of them. Taking the first episodes to end
    would favour short ones. After `seconds` the running episodes count with their returns so far.
    """
    numbers = np.zeros(min(episodes, _MAX_COPIES), np.int64)
    batch = making.make_batch(make_environment, seed, numbers, for_learning=True)
    try:
        played = _episodes(fighter, batch, episodes, seed, compiling.clock() + seconds)
        return scores.Window(episodes, played).scores()
    finally:
        batch.close()


def _episodes(
    fighter: playing.MuZeroFighter,
    batch: batch_lib.Batch,
    episodes: int,
    seed: int,
    deadline: float,
) -> list[scores.Episode]:
    inputs, rng = fighter.inputs(batch.spec), np.random.default_rng(seeding.derive(seed, "actor"))
    left = np.bincount(np.arange(episodes) % batch.size, minlength=batch.size)
    played: list[scores.Episode] = []
    starting, moves = np.arange(batch.size), (batch_lib.NONE,) * 3
    returns, is_game = np.zeros(batch.size), any(map(scores.has_winner, batch.environments[:1]))
    while left.any():
        if compiling.clock() > deadline:
            warnings.warn("a test was cut short, since it outlasted the budget", stacklevel=1)
            running = returns[left > 0].tolist()
            return played + [scores.Episode(x, False if is_game else None, 0) for x in running]
        turns = batch.advance(starting, *moves)
        returns[turns.copies] += turns.timestep.reward
        goes_on = turns.timestep.step_type != batch_lib.LAST
        ended, results, batch.results = turns.copies[~goes_on], batch.results, batch_lib.Results()
        played += [each for copy, each in zip(ended, results.episodes) if left[copy]]
        left[ended], returns[ended] = np.maximum(left[ended] - 1, 0), 0
        starting = ended[(left[ended] > 0) | (not batch.can_idle)]
        actions = batch_lib.NONE
        if goes_on.any():
            flat = acting.flat_observations(batch, inputs, turns)[goes_on]
            seeds = rng.integers(2**64, size=len(flat), dtype=np.uint64)
            plans = fighter.plan(batch.spec, flat, inputs.masks(flat), seeds)
            actions = inputs.environment_actions(plans.moves[:, :1])
        moves = turns.copies[goes_on], turns.seats[goes_on], actions
    return played
