"""Measures convolutional networks on one core: frozen as they act, and as DQN trains them.

Only multiplications and additions in convolutions and dense layers count as arithmetic. Run it with
`TF_ENABLE_ONEDNN_OPTS=0` to see what oneDNN gains.
"""

import functools

import numpy as np

from benchmarks import harness
from mrl import environments, interfaces
from mrl.agents import catalogue
from mrl.inference import frozen
from mrl.learning import sgd

# For each game: DQN's settings over its preset, and the number of steps in one measurement.
GAMES = {
    "minatar:breakout": ({"network": "conv", "hidden_sizes": (128,)}, 320),
    "atari:Pong": ({}, 96),
}


def operations(graph, observation):
    """Returns the floating-point operations of each layer, for one flat observation [1, D]."""
    counts = []

    def counted(name, x, w, *biases, **options):
        out = frozen.OPERATIONS[name](x, w, *biases, **options)
        counts.append(2 * out.size * w.size // w.shape[-1])
        return out

    layers = {name: functools.partial(counted, name) for name in ("conv2d", "dense")}
    frozen.FrozenGraph(graph, frozen.OPERATIONS | layers)(observation)
    return counts


def measure(name, settings, steps):
    environment = environments.make(name, seed=0)
    seating = interfaces.Seating.of(environment)
    config = catalogue.AGENTS["dqn"].tuned(seating, settings | {"min_replay_size": 16})
    agent, seen = config.build(seating, environment, 0), []
    agent.observe_first(timestep := environment.reset())

    def train():
        nonlocal timestep
        for _ in range(steps):
            if timestep.last():
                agent.observe_first(timestep := environment.reset())
            seen.append(timestep.observation.ravel())
            action = agent.select_action(timestep.observation)
            agent.observe(action, timestep := environment.step(action))
            agent.update()
        return steps

    train()
    with harness.share_of("the network's updates", sgd.FusedSteps, "learn"):
        (rate,) = harness.rates(train, rounds=3)
    graph, batch = agent.network.graph(), np.array(seen[:64], np.float32)
    first, *others = operations(graph, batch[:1])
    forward = first + sum(others)
    # A sample has three forward passes, and a backward pass with no gradient for the input.
    arithmetic = rate * (forward + config.samples_per_insert * (5 * forward - first)) / 1e9
    harness.check(f"{name}: DQN at {arithmetic:.0f} GFLOP/s; steps a CPU-second", rate)
    network = frozen.FrozenGraph.load(graph)
    for size in 1, 64:
        (rate,) = harness.rates(functools.partial(act, network, batch[:size]))
        what = f"acting in batches of {size} at {rate * forward / 1e9:.0f} GFLOP/s"
        harness.check(f"{name}: {what}; observations a CPU-second", rate)


def act(network, batch):
    for _ in range(256 // len(batch)):
        network(batch)
    return 256


def main():
    for name, (settings, steps) in GAMES.items():
        measure(name, settings, steps)
    harness.finish()


if __name__ == "__main__":
    main()
