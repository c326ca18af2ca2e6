"""Compares the search speed of `agents.MCTS` with that of Acme's MCTS actor on bsuite's Catch."""

import importlib
import pathlib
import sys
import types

import acme
import numpy as np
from bsuite.environments import catch

from benchmarks import harness
from mrl import agents, models, networks
from mrl.learning import bound

SIMULATIONS = 50


def acme_module(name):
    """Imports an Acme module without running its packages' `__init__`, which need Reverb."""
    for package in (
        "adders",
        "tf",
        "agents",
        "agents.tf",
        "agents.tf.mcts",
        "agents.tf.mcts.models",
    ):
        if f"acme.{package}" not in sys.modules:
            module = sys.modules[f"acme.{package}"] = types.ModuleType(f"acme.{package}")
            module.__path__ = [str(pathlib.Path(acme.__path__[0], *package.split(".")))]
    return importlib.import_module(f"acme.{name}")


def acme_actor(environment, network):
    acme_module("adders").Adder = acme_module("adders.base").Adder
    acme_module("agents.tf.mcts.models").Model = acme_module("agents.tf.mcts.models.base").Model
    model = acme_module("agents.tf.mcts.models.simulator").Simulator(environment)
    spec = acme.make_environment_spec(environment)
    return acme_module("agents.tf.mcts.acting").MCTSActor(spec, model, network, 0.99, SIMULATIONS)


def moves(environment, actor, episodes):
    def work():
        loop = acme.EnvironmentLoop(environment, actor, logger=object(), should_update=False)
        return SIMULATIONS * sum(loop.run_episode()["episode_length"] for _ in range(episodes))

    return work


def main():
    import sonnet as snt
    import tensorflow as tf

    tf.random.set_seed(0)
    np.random.seed(0)
    network = snt.Sequential([snt.Flatten(), snt.nets.MLP([50, 50]), networks.PolicyValueHead(3)])
    ours, theirs = catch.Catch(seed=0), catch.Catch(seed=0)
    agent = agents.MCTS(
        environment_spec=acme.make_environment_spec(ours),
        network=network,
        model=models.Simulator(ours),
        optimizer=snt.optimizers.Adam(1e-3),
        n_step=1,
        discount=0.99,
        replay_capacity=10_000,
        num_simulations=SIMULATIONS,
        batch_size=16,
        seed=0,
    )
    peer = acme_actor(theirs, network)
    harness.race("simulations", moves(ours, agent, 100), moves(theirs, peer, 5), floor=40)
    with harness.share_of("the network", bound.BoundNetwork, "predict"):
        moves(ours, agent, 100)()
    with harness.share_of("the environment", catch.Catch, "step"):
        moves(ours, agent, 100)()
    harness.finish()


if __name__ == "__main__":
    main()
