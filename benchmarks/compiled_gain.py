"""Compares compiled and Python rules of Othello in random play, rollout search and self-play."""

import functools
import pathlib

import numpy as np

from benchmarks import harness
from mrl import agents, environments, search
from mrl.agents.alphazero import acting, config
from mrl.environments import native
from mrl.process import plugins


def random_play(game):
    states, rng = game.start(range(256)), np.random.default_rng(0)
    while not states["over"].all():
        game.step(states, game.random_moves(states, rng))
    return states["step"].sum()


def rollouts(game):
    return search.plan(
        game, game.start(range(4)), num_simulations=500, leaf_batch=16
    ).simulations.sum()


def self_play(game, graph):
    """Returns a self-play workload. Both games use the Python game's settings and one network."""
    settings = config.AlphaZeroConfig.tuned(native.seating(environments.game("othello")), {})
    keys = np.arange(settings.games_per_batch, dtype=np.uint64)
    request = acting.Request(graph, graph, game.pack(game.start(keys)), keys, 0)

    def work():
        acting.SelfPlay(game, settings, [None], [1.0])(request)
        return settings.games_per_batch * settings.moves_per_batch

    return work


def main():
    plugins.load(str(pathlib.Path(__file__).parents[1] / "examples/othello_compiled.py"))
    games = [environments.game(name) for name in ("othello_compiled", "othello")]
    for what, work in ("random moves", random_play), ("simulations with rollouts", rollouts):
        harness.race(what, *(functools.partial(work, game) for game in games), floor=1)
    graph = agents.AlphaZero(games[0], seed=0).save()["graph"]
    harness.race("moves of self-play", *(self_play(game, graph) for game in games), floor=1)
    harness.finish()


if __name__ == "__main__":
    main()
