"""Compares each native game's speed with Kaggle's engine, and times a simulator's checkpoint.

Speed is in steps per CPU-second. All sides replay the same recorded games, resets included. mrl
also computes every seat's observation at each step, and through dm_env also the action mask. Chance
events differ in Kaggle's engine, so a game may end sooner there. Batches hold only unfinished
games.
"""

import sys
import timeit

import kaggle_environments
import numpy as np

from benchmarks import harness
from mrl import agents, environments, models
from mrl.base import seeding
from mrl.environments import native

# For each game: the fighter that is recorded, the number of games in a batch, how many of them
# Kaggle's engine replays, and the smallest acceptable speed-up of the batch.
GAMES = {
    "connectx": ("random", 512, 40, 1000),
    "halite": ("miner", 16, 1, 300),
    "hungry_geese": ("flood_fill", 128, 10, 1000),
    "rps": ("random", 256, 1, 1000),
    "mab": ("random", 128, 1, 1000),
}


def record(game, fighter, seeds):
    """Plays a batch of games and records every step.

    Returns:
        For each step: the indices of the running games, their joint actions in mrl's format and in
        Kaggle's, and a mask of the games that continue.
    """
    states, seating, steps = game.start(seeds), native.seating(game), []
    rng, numbers = np.random.default_rng(0), np.arange(len(seeds))
    while len(states):
        joint = np.zeros((len(states), game.num_seats, *game.action_shape), np.int64)
        rows, seats = np.nonzero(game.acting(states))
        keys = rng.integers(2**63, size=len(rows), dtype=np.uint64)
        joint[rows, seats] = fighter.act(
            native.GameViews(seating, states[rows], seats.copy(), keys)
        )
        shown = [
            [game.action_to_kaggle(state, seat, action) for seat, action in enumerate(actions)]
            for state, actions in zip(states[: GAMES[game.name][2]], joint)
        ]
        game.step(states, joint)
        steps.append((numbers, joint, shown, ~states["over"]))
        states, numbers = states[steps[-1][3]], numbers[steps[-1][3]]
    return steps


def measure(name):
    fighter, count, peer_count, floor = GAMES[name]
    game, seeds = environments.game(name), [seeding.derive(0, n) for n in range(count)]
    steps = record(game, agents.fighter(fighter), seeds)
    moves, kaggle_moves = [[] for _ in seeds], [[] for _ in range(peer_count)]
    for numbers, joint, shown, _ in steps:
        for row, number in enumerate(numbers):
            moves[number].append(joint[row])
            if number < peer_count:
                kaggle_moves[number].append(shown[row])
    total, repeats = (
        sum(map(len, moves)),
        max(1, 200_000 // sum(map(len, moves)) // (1000 // floor)),
    )
    engines = [
        kaggle_environments.make(name, game.kaggle_configuration(s))
        for s in game.start(seeds[:peer_count])
    ]

    def kaggle():
        for engine, recorded in zip(engines, kaggle_moves):
            engine.reset(game.num_seats)
            for joint in recorded:
                if not engine.done:
                    engine.step(
                        [a if s.status == "ACTIVE" else None for a, s in zip(joint, engine.state)]
                    )
        return sum(len(engine.steps) - 1 for engine in engines)

    def through_dm_env():
        environment = environments.make(name, seed=0)
        for recorded in moves:
            environment.reset()
            for joint in recorded:
                timestep = environment.step(joint)
            assert timestep.last()
        return total

    def batched():
        for _ in range(repeats):
            states = game.start(seeds)
            for _, joint, _, going in steps:
                game.step(states, joint)
                game.observe(states)
                if not going.all():
                    states = states.take(np.flatnonzero(going))
        return repeats * total

    peer, single, batch = harness.rates(kaggle, through_dm_env, batched, rounds=3)
    harness.check(f"{name}: Kaggle {peer:,.0f}, dm_env {single:,.0f}; ratio", single / peer, 100)
    harness.check(f"{name}: {count} at once {batch:,.0f}; ratio", batch / peer, floor)

    model = models.Simulator(environments.make(name, seed=0))
    model.reset()
    for joint in moves[0][:-1]:
        model.step(joint)
    seconds = timeit.repeat(lambda: (model.save_checkpoint(), model.load_checkpoint()), number=5000)
    what = f"{name}: save and load after {len(moves[0]) - 1} steps, microseconds"
    harness.check(what, np.median(seconds) / 5000 * 1e6, ceiling=10)


def main():
    for name in sys.argv[1:] or GAMES:
        measure(name)
    harness.finish()


if __name__ == "__main__":
    main()
