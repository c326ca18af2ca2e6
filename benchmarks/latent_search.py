"""Compares the speed of the search in a `BatchedModel` with that of mctx.

Both search 256 roots with 64 simulations each, in the same latent MLP with the same random weights.
Its dynamics take 64 latent numbers and one of 7 actions through 128 units to the next latent state
and the reward. Its prediction has 128 units too. mrl runs it on the dense layers of its frozen
graphs, as `muzero` does, and also in plain NumPy, as a user might.
"""

import os

import numpy as np

from benchmarks import harness
from mrl import search
from mrl.inference import dense

ROOTS, SIMULATIONS, LATENT, HIDDEN, ACTIONS, DISCOUNT = 256, 64, 64, 128, 7, 0.99
SHAPES = (LATENT + ACTIONS, HIDDEN), (HIDDEN, LATENT), (HIDDEN, 1), (LATENT, HIDDEN), (HIDDEN, 8)


def predict(layer, weights, latent):
    outputs = layer(layer(latent, *weights[3], True), *weights[4], False)
    return outputs[:, :ACTIONS], outputs[:, ACTIONS]


def advance(xp, layer, weights, latent, actions):
    """Returns the next latent states and the rewards, computed with NumPy or JAX as `xp`."""
    inputs = xp.concatenate([latent, xp.eye(ACTIONS, dtype="f")[actions]], 1)
    hidden = layer(inputs, *weights[0], True)
    return xp.tanh(layer(hidden, *weights[1], False)), layer(hidden, *weights[2], False)[:, 0]


def plain_layer(xp):
    return lambda x, w, b, relu: xp.maximum(x @ w + b, 0) if relu else x @ w + b


def ours(latents, weights, root, layer):
    def start(latent):
        return search.RootOutput(*predict(layer, weights, latent), latent)

    def recur(latent, actions):
        latent, rewards = advance(np, layer, weights, latent, actions)
        goes_on = np.ones(len(latent))
        return search.RecurrentOutput(*predict(layer, weights, latent), latent, rewards, goes_on)

    model = search.BatchedModel(start, recur, ACTIONS)
    options = {"num_simulations": SIMULATIONS, "discount": DISCOUNT, "explore": True, "seed": 0}
    return lambda: search.plan(model, latents, root=root, **options).simulations.sum()


def peer(latents, weights, root):
    import jax
    import jax.numpy as jnp
    import mctx

    def recur(weights, key, actions, latent):
        latent, rewards = advance(jnp, plain_layer(jnp), weights, latent, actions)
        logits, values = predict(plain_layer(jnp), weights, latent)
        return mctx.RecurrentFnOutput(
            reward=rewards, discount=jnp.full(ROOTS, DISCOUNT), prior_logits=logits, value=values
        ), latent

    @jax.jit
    def plan(weights, latent):
        policy = mctx.gumbel_muzero_policy if root == "gumbel" else mctx.muzero_policy
        logits, values = predict(plain_layer(jnp), weights, latent)
        start = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=latent)
        return policy(weights, jax.random.PRNGKey(0), start, recur, SIMULATIONS).action_weights

    arguments = jax.device_put((weights, latents))
    return lambda: len(plan(*arguments).block_until_ready()) * SIMULATIONS


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # XLA then has one thread.
    rng = np.random.default_rng(0)
    weights = [(rng.normal(0, m**-0.5, (m, n)).astype("f"), np.zeros(n, "f")) for m, n in SHAPES]
    latents = np.tanh(rng.normal(size=(ROOTS, LATENT))).astype("f")
    for root in "puct", "gumbel":
        theirs = peer(latents, weights, root)
        for name, layer, floor in ("frozen", dense.dense, 3), ("NumPy", plain_layer(np), None):
            mine = ours(latents, weights, root, layer)
            harness.race(f"{root}, {name}: simulations", mine, theirs, floor)
    harness.finish()


if __name__ == "__main__":
    main()
