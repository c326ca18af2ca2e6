"""REINFORCE (Williams 1992) with a linear policy, as an agent of your own.

mrl train --plugin=mrl.examples.reinforce --env=gymnasium:CartPole-v1 --agent=reinforce --minutes=1
"""

import acme
import numpy as np

from mrl import agents


@agents.register_agent("reinforce")
class Reinforce(acme.Actor, acme.Saveable):
    """A softmax policy over linear scores, which takes one policy-gradient step per episode."""

    def __init__(self, spec, seed, *, step_size=0.01, discount=0.99):
        inputs = int(np.prod(spec.observations.shape)) + 1
        self.weights = np.zeros((inputs, spec.actions.num_values))
        self.rng, self.step_size, self.discount = np.random.default_rng(seed), step_size, discount

    def observe_first(self, timestep):
        self.gradients, self.rewards, self.is_over = [], [], False

    def select_action(self, observation):
        features = np.append(observation, 1)
        scores = features @ self.weights
        log_probs = scores - np.logaddexp.reduce(scores)
        action = np.argmax(log_probs + self.rng.gumbel(size=len(log_probs)))
        one_hot = np.arange(len(log_probs)) == action
        self.gradients.append(np.outer(features, one_hot - np.exp(log_probs)))  # Of log π(a | s).
        self.entropy = -np.exp(log_probs) @ log_probs
        return action

    def observe(self, action, next_timestep):
        self.rewards.append(next_timestep.reward)
        self.is_over = next_timestep.last()

    def update(self, wait=False):
        if self.is_over:
            returns = np.array(self.rewards, float)
            for step in reversed(range(len(returns) - 1)):
                returns[step] += self.discount * returns[step + 1]
            returns = (returns - returns.mean()) / (returns.std() + 1e-8)
            self.weights += self.step_size * np.tensordot(returns, self.gradients, 1)

    def diagnostics(self):
        return {"entropy": self.entropy}

    def save(self):
        return {"weights": self.weights.copy(), "rng": self.rng.bit_generator.state}

    def restore(self, state):
        self.weights, self.rng.bit_generator.state = state["weights"], state["rng"]
