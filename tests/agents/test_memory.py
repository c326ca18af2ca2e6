"""PPO with `memory=gru`, in training, in the arena and in an export."""

import runpy

import dm_env
import numpy as np
import pytest
import tensorflow as tf
from dm_env import specs

import mrl
from mrl import agents, environments, runs
from mrl.experiments import lib
from mrl.networks import layers, memory
from tests import toys


def test_a_sequence_gets_the_states_of_single_steps_and_their_gradient():
    rng, gru = np.random.default_rng(0), memory.GRU(5, 3, layers.SeededInitializer(0))
    features = tf.constant(rng.normal(size=(6, 4)), tf.float32)
    stored, follows = rng.normal(size=(6, 5)).astype("f"), np.float32([1, 1, 0, 1, 1, 1])
    with tf.GradientTape() as tape:
        tape.watch(features)
        found = gru(features, tf.constant(np.column_stack([stored, follows])))
        last = found[5]
    for row in range(6):
        state = found[row - 1] if row in (1, 4, 5) else tf.constant(stored[row])
        np.testing.assert_allclose(found[row], gru(features[row, None], state[None])[0], atol=1e-6)
    assert tape.gradient(last, features).numpy().any(1).tolist() == [0, 0, 0, 1, 1, 1]


class NoisyCue(dm_env.Environment):
    """Shows a bit, then noise for five steps, and then pays for naming the bit."""

    def __init__(self, seed=0, first_episode=0):
        self.rng = np.random.default_rng(seed)

    def reset(self):
        self.bit, self.time = self.rng.integers(2), 0
        return dm_env.restart(np.float32([1, self.bit]))

    def step(self, action):
        self.time, seen = self.time + 1, np.float32([0, self.rng.random()])
        if self.time < 6:
            return dm_env.transition(0.0, seen)
        return dm_env.termination(float(action == self.bit), seen)

    def observation_spec(self):
        return specs.Array((2,), np.float32)

    def action_spec(self):
        return specs.DiscreteArray(2)


@pytest.mark.long
def test_it_remembers_a_cue_through_noise_and_predict_carries_the_state(tmp_path):
    environments.register("cue")(lambda seed: NoisyCue(seed))
    options = {"num_steps": 40_000, "eval_episodes": 50, "eval_every": 10**6, "jobs": 1}
    summary = lib.train(tmp_path, "cue", "ppo", agent_config={"memory": "gru"}, **options)
    assert summary.test.mean_return == 1
    run, state = agents.load(tmp_path, "final"), None
    for seen in [[[1, 0], [1, 1]], *[[[0, 0.5]] * 2] * 5]:
        out = run.predict(np.float32(seen), state=state)
        state = out.state
    assert out.actions.tolist() == [0, 1] and out.values.min() > 0.7
    options |= {"num_steps": 1, "agent_config": {"steps_per_batch": 32, "learning_rate": 0}}
    assert lib.train(tmp_path / "next", init_from=tmp_path, **options).test.mean_return == 1


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "agent", "config"),
    [("connectx", "ppo", {}), ("halite", "mappo", {"size": 9, "episodeSteps": 12, "players": 2})],
)
def test_the_arena_and_an_export_carry_the_state_of_training(tmp_path, name, agent, config):
    settings = {"memory": "gru", "steps_per_batch": 64, "batch_size": 32, "batches": 1}
    options = {"agent_config": settings, "env_config": config, "eval_episodes": 1, "jobs": 1}
    lib.train(run := tmp_path / "run", name, agent, opponents=["self"], num_steps=128, **options)
    fighter = agents.fighter(str(run))
    assert not fighter.stateless
    lib.export(run, bot := tmp_path / "bot.py", rehearse=False)
    results = lib.battle(name, [str(run), str(bot)], num_episodes=2, env_config=config, jobs=1)
    assert "ERROR" not in str(results) and "INVALID" not in str(results)
    if name == "connectx":  # It plays without chance, so the three must make the same moves.
        exported, environment = runpy.run_path(str(bot))["agent"], None
        for player in fighter, exported:
            environment = environments.make(name, seed=0, opponents=[player], record=True)
            runs.evaluate(environment, agents.as_actor(fighter, environment, 0), 1)
            boards = [step[0]["observation"]["board"] for step in environment.episode().steps]
            options.setdefault("boards", boards)
            assert boards == options["boards"]


def test_what_cannot_have_memory_is_refused():
    with pytest.raises(mrl.UsageError, match="override the method make_network"):
        agents.PPO(toys.Chain(), lambda count: None, memory="gru")
