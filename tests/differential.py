"""Plays a native game and Kaggle's engine side by side, with the native game's chance.

The tests and `benchmarks/exactness.py` both use it.
"""

import enum
import importlib
import json
import types
from unittest import mock

import kaggle_environments
import numpy as np

from mrl import agents, environments
from mrl.environments import native
from mrl.kernels import chance

FIGHTERS = {
    "connectx": ["random", "negamax:depth=2"],
    "halite": ["miner", "miner:max_ships=40", "random"],
    "hungry_geese": ["flood_fill", "greedy", "random"],
    "rps": ["random", "history", "frequency", "rock"],
    "mab": ["random", "ucb", "thompson"],
}
NONSENSE = [
    None,
    -1,
    3,
    200,
    "NORTH",
    "SOUTH",
    "up",
    np.int64(1),
    True,
    enum.IntEnum("Move", "FIRST").FIRST,
    {"0-1": "JUMP"},
    {"9-9": "EAST"},
]


def injected(game, before, after):
    """Returns a patch under which Kaggle's engine draws what the native game drew."""
    module = importlib.import_module(f"kaggle_environments.envs.{game.name}.{game.name}")
    if game.name == "hungry_geese":
        shown = game.kaggle_observation(after[0], 0)
        heads = [[goose[0] for goose in shown["geese"]]] if before is None else []

        def sample(population, count):
            drawn = heads.pop() if heads else shown["food"][len(shown["food"]) - count :]
            assert len(set(drawn)) == count and set(drawn) <= set(population)
            return drawn

        return mock.patch.object(module, "sample", sample)
    if game.name == "mab":
        thresholds = iter(after[0]["thresholds"].astype(int).tolist())

        def randint(low, high):
            return next(thresholds) if before is None else chance.below(before[0], high + 1)

        return mock.patch.object(module, "random", types.SimpleNamespace(randint=randint))
    return mock.patch.dict({})


def assert_equal(game, states, real):
    """Every field of every seat, and the order of Halite's units."""
    for ours, theirs in zip(game.to_kaggle(states[0]), real.state, strict=True):
        assert ours == {key: value for key, value in theirs.items() if key != "action"}, (
            ours,
            theirs,
        )
    if game.name == "halite":
        players = (
            game.kaggle_observation(states[0], 0)["players"],
            real.state[0].observation.players,
        )
        ours, theirs = (
            [[list(units) for units in player[1:]] for player in each] for each in players
        )
        assert ours == theirs


def play(name, config, seed, nonsense=0.0, noise=0.05):
    """Plays one game, comparing after every step, and returns it as Kaggle recorded it.

    Each seat has a scripted or random fighter. With probability `noise` it moves at random, masks
    or not, and with probability `nonsense` it sends what may be no action.
    """
    game, rng = environments.game(name, **config), np.random.default_rng(seed)
    seating, states = native.seating(game), game.start(seed)
    fighters = [agents.fighter(str(each)) for each in rng.choice(FIGHTERS[name], game.num_seats)]
    real = kaggle_environments.make(name, game.kaggle_configuration(states[0]))
    with injected(game, None, states):
        real.reset(game.num_seats)
    assert_equal(game, states, real)
    while not real.done:
        # Kaggle's bandits crash on the default action of a seat that has forfeited.
        moves = [-1 if agent.status == "INVALID" else None for agent in real.state]
        joint = np.zeros((game.num_seats, *game.action_shape), int)
        for seat in np.flatnonzero(game.acting(states)[0]).tolist():
            views = native.GameViews(
                seating, states, np.array([seat]), rng.integers(2**63, size=1, dtype=np.uint64)
            )
            action = np.where(
                rng.random(game.action_shape) < noise,
                rng.integers(game.num_actions, size=game.action_shape),
                fighters[seat].act(views)[0],
            )
            moves[seat] = game.action_to_kaggle(states[0], seat, action[()])
            if rng.random() < nonsense:
                moves[seat] = NONSENSE[rng.integers(len(NONSENSE))]
            joint[seat] = game.action_from_kaggle(states[0], seat, moves[seat])
        before = game.copy(states)
        game.step(states, joint[None])
        with injected(game, before, states):
            real.step(moves)
        assert_equal(game, states, real)
    assert states[0]["over"]
    return json.loads(json.dumps(real.toJSON()))
