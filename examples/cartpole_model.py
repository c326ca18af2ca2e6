"""CartPole's physics as a batched model: `--agent=muzero --agent_config=model=cartpole`."""

from typing import Any

import numpy as np

from mrl import search

GRAVITY, FORCE, SECONDS = 9.8, 10.0, 0.02
TOTAL_MASS, POLE_MASS, HALF_LENGTH = 1.1, 0.1, 0.5
LIMITS = np.array([2.4, np.inf, np.radians(12), np.inf])  # Beyond these the episode ends.


def step(states: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Advances states [K, 4]: the position, its rate, the pole's angle, and its rate."""
    _, speed, angle, spin = states.T
    sin, cos = np.sin(angle), np.cos(angle)
    push = (FORCE * (2 * actions - 1) + POLE_MASS * HALF_LENGTH * spin**2 * sin) / TOTAL_MASS
    inertia = HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / TOTAL_MASS)
    torque = (GRAVITY * sin - cos * push) / inertia
    thrust = push - POLE_MASS * HALF_LENGTH * torque * cos / TOTAL_MASS
    return states + SECONDS * np.column_stack([speed, thrust, spin, torque])


@search.register_model("cartpole")
def cartpole(learned: search.BatchedModel | None = None) -> search.BatchedModel:
    """CartPole's equations of motion, with a learned prior and value if there are any."""

    def evaluate(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if learned:
            return learned.root(states)[:2]
        lean = states[:, 2] + 0.3 * states[:, 3]  # Where the pole is about to be.
        return np.zeros((len(states), 2)), 100 * (1 - lean**2)  # 100 = 1 / (1 - 0.99).

    def root(observations: Any) -> search.RootOutput:
        states = np.asarray(observations, np.float64)
        return search.RootOutput(*evaluate(states), embedding=states)

    def recurrent(states: np.ndarray, actions: np.ndarray) -> search.RecurrentOutput:
        states = step(states, actions)
        goes_on = (np.abs(states) <= LIMITS).all(1)
        return search.RecurrentOutput(
            *evaluate(states), embedding=states, rewards=np.ones(len(states)), discounts=goes_on
        )

    return search.BatchedModel(root, recurrent, num_actions=2)
