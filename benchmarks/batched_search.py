"""Compares the speed of the batched search with that of mctx on pgx.

Both search 256 midgame positions of Connect Four with 64 simulations each. Both use a 128×128 MLP
with the same random weights on the same two planes, and no cache. mrl's solver is off, so that it
runs every simulation.
"""

import functools
import os
import time

import numpy as np

from benchmarks import harness
from mrl import environments, interfaces
from mrl.inference import frozen
from mrl.search import guide, planning

POSITIONS, SIMULATIONS = 256, 64
GAME = environments.game("connectx")


def move_lists(rng):
    """Returns the moves of different unfinished games of 12 to 20 plies."""
    found = {}
    while len(found) < POSITIONS:
        state, moves = GAME.start(0), []
        for _ in range(rng.integers(12, 21)):
            if not state["over"][0]:
                moves.append(int(rng.choice(np.flatnonzero(GAME.legal(state)[0].any(0)))))
                GAME.step(state, [[moves[-1]] * 2])
        if not state["over"][0]:
            found[state["stones"].tobytes()] = moves, state[0]
    return zip(*found.values())


def ours(states, weights, root, spent):
    """Returns mrl's workload. It adds the network's seconds and the total seconds to `spent`."""
    steps = [((0, 1, 2), True), ((9, 3, 4), True), ((10, 5, 6), False), ((10, 7, 8), False)]
    steps = [["dense", inputs, {"relu": relu}] for inputs, relu in steps] + [["tanh", [12], {}]]
    network = frozen.FrozenGraph.load(
        {"constants": weights, "steps": steps, "outputs": {"logits": 11, "values": 13}}
    )

    def timed(rows):
        started = time.perf_counter()
        outputs = network(rows)
        spent[0] += time.perf_counter() - started
        return outputs["logits"], outputs["values"]

    guiding = guide.NetworkEvaluator(interfaces.Features(GAME), timed)
    config = planning.PlanConfig(SIMULATIONS, root, prove=False, explore=True)

    def work():
        started = time.perf_counter()
        plans = planning.search(GAME, states, np.arange(POSITIONS, dtype="u8"), config, guiding)
        spent[1] += time.perf_counter() - started
        assert (plans.simulations == SIMULATIONS).all()
        return POSITIONS * SIMULATIONS

    return work


def peer(all_moves, weights, root):
    """Returns the same workload in mctx."""
    import jax
    import jax.numpy as jnp
    import mctx
    import pgx

    env, key = pgx.make("connect_four"), jax.random.PRNGKey(0)
    step, first = jax.jit(env.step), env.init(key)
    played = [functools.reduce(step, map(jnp.int32, moves), first) for moves in all_moves]
    states = jax.tree.map(lambda *parts: jnp.stack(parts), *played)

    def network(weights, states):
        x = states.observation.reshape(POSITIONS, -1).astype(jnp.float32)
        x = jax.nn.relu(jax.nn.relu(x @ weights[0] + weights[1]) @ weights[2] + weights[3])
        logits = jnp.where(states.legal_action_mask, x @ weights[4] + weights[5], -1e9)
        return logits, jnp.tanh(x @ weights[6] + weights[7])[:, 0] * ~states.terminated

    def recur(weights, key, actions, states):
        movers, states = states.current_player, jax.vmap(env.step)(states, actions)
        rewards = states.rewards[jnp.arange(POSITIONS), movers]
        discounts = jnp.where(states.terminated, 0.0, -1.0)
        logits, values = network(weights, states)
        return mctx.RecurrentFnOutput(
            reward=rewards, discount=discounts, prior_logits=logits, value=values
        ), states

    @jax.jit
    def search(weights, states):
        policy = mctx.gumbel_muzero_policy if root == "gumbel" else mctx.muzero_policy
        logits, values = network(weights, states)
        start = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        output = policy(weights, key, start, recur, SIMULATIONS, ~states.legal_action_mask)
        return output.action_weights

    def work():
        search(weights, states).block_until_ready()
        return POSITIONS * SIMULATIONS

    return work


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # XLA then has one thread.
    rng, weights = np.random.default_rng(0), []
    for shape in (84, 128), (128, 128), (128, 7), (128, 1):
        weights += [rng.normal(0, shape[0] ** -0.5, shape).astype("f4"), np.zeros(shape[1], "f4")]
    all_moves, states = move_lists(rng)
    states = np.array(list(states), GAME.dtype)
    for root, floor in ("puct", 8), ("gumbel", 3):
        spent = [0.0, 0.0]
        mine = ours(states, weights, root, spent)
        mine()
        spent[:] = 0, 0
        harness.race(f"{root}: simulations", mine, peer(all_moves, weights, root), floor)
        print(f"{root}: {spent[0] / spent[1]:.0%} of our time is in the network")
    harness.finish()


if __name__ == "__main__":
    main()
