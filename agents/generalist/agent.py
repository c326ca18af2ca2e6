"""The generalist."""

import math
from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces, replay
from mrl.agents.dqn import acting
from mrl.agents.generalist import config, history, member, meta_controller, novelty, playing
from mrl.base import errors, seeding
from mrl.fighters import policies
from mrl.learning import online
from mrl.networks import building

_FUSED = 16
_FIRST_CALIBRATION = 256  # Steps. Each later one comes after twice as many.
_LEAST_RATE = 0.2
_MUCH_PROMISE = 0.1
_LARGEST_REWARD = 4  # In the unit in which values are learned.


class Generalist(interfaces.Agent):
    """A few Q-networks that differ in memory and horizon, and a search for what is new.

    All learn from one replay. Each episode is played by one of them, chosen by a bandit over their
    returns, or else goes to the actions that were tried least.
    """

    def __init__(
        self,
        environment_spec: acme.specs.EnvironmentSpec,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        """`settings` are fields of `GeneralistConfig`."""
        seating = interfaces.Seating("the environment", environment_spec)
        self._config = chosen = config.GeneralistConfig.tuned(seating, settings)
        self._inputs, seed = policies.Inputs(environment_spec), seeding.resolve(seed)
        self._choices, self._encoding = seating.team_spec.choices, self._inputs.encoding
        seen, count = self._encoding, self._choices.count
        self._history, self._novelty = (
            history.HistoryFeatures(seen.size, count),
            novelty.Novelty(count),
        )
        self._replay = replay.Replay(
            chosen.max_replay_size,
            self._history.size,
            seed=seeding.derive(seed, "replay"),
            priority_exponent=chosen.priority_exponent,
            importance_sampling_exponent=chosen.importance_sampling_exponent,
            pictures=seen.pictures(),
        )
        builder = building.Builder.of(chosen.as_dict(), environment_spec.observations, seed)
        self._sizes = [self._history.size if each else seen.size for each in chosen.memories]
        self._members = [
            member.Member(builder, seen, size, count, chosen, self._replay) for size in self._sizes
        ]
        self._rng = np.random.default_rng(seeding.derive(seed, "actor"))
        self._meta_controller = meta_controller.MetaController(len(self._members), self._rng)
        self._mask = np.ones(count, np.float32)
        self._acting, self._explores, self._strays, self._return = 0, False, False, 0.0
        self._rewards = [0, 0.0, 0.0]  # How many were not 0, their squares' sum, and the largest.
        self._updates, self._calibrate_at = 0, _FIRST_CALIBRATION
        self._notes: dict[str, float] = {}

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        if self._replay.steps >= self._calibrate_at:
            self._calibrate_at = 2 * self._replay.steps
            if self._history.calibrate(self._replay.rows(), self._encoding.mask or slice(0)):
                self._novelty.forget()
        self._history.perceive(self._encoding.encode(timestep.observation), -1)
        self._replay.add_first(self._history.row)
        self._novelty.start(self._history.cell)
        self._read_mask()
        self._explores = self._rng.random() < self._exploring_share()
        self._acting, self._return = self._meta_controller.draw(), 0.0

    def select_action(self, observation: Any) -> Any:
        values, rng = self._members[self._acting].values(self._history.row), self._rng
        if self._explores:
            number = self._novelty.choose(self._mask, rng.random())
            self._strays = number != acting.pick(values, self._mask, False, 0.0)
        else:
            self._strays = rng.random() < self._config.epsilon
            number = acting.pick(values, self._mask, self._strays, rng.random())
        return self._choices.action(number)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        number, is_last = int(self._choices.number(action)), next_timestep.last()
        seen = self._encoding.encode(next_timestep.observation)
        self._history.perceive(self._encoding.ongoing(seen) if is_last else seen, number)
        reward = 0.0 if next_timestep.reward is None else float(next_timestep.reward)
        discount = 1.0 if next_timestep.discount is None else float(next_timestep.discount)
        self._replay.add(number, reward, discount, self._history.row, strays=self._strays)
        self._novelty.step(number, self._history.cell, is_last, discount == 0)
        if reward:
            count, squares, largest = self._rewards
            self._rewards = [count + 1, squares + reward * reward, max(largest, abs(reward))]
            self._return += reward
        if not is_last:
            self._read_mask()
        elif self._explores:
            self._meta_controller.record_exploring(self._return)
        else:
            self._meta_controller.record(self._acting, self._return)

    def update(self, wait: bool = False) -> None:
        chosen = self._config
        steps = online.thinned(self._replay.steps - chosen.min_replay_size, chosen.full_rate_steps)
        while steps * chosen.updates_per_step - self._updates >= _FUSED:
            index, unit = self._meta_controller.next_to_learn(), self._unit()
            n_step, discount = chosen.n_steps[index], chosen.discounts[index]
            drawn = self._replay.draw(_FUSED, chosen.batch_size, n_step=n_step, discount=discount)
            np.divide(drawn.returns, unit, drawn.returns)
            share = max((1 + self._replay.steps / chosen.anneal_steps) ** -0.5, _LEAST_RATE)
            td_errors = self._members[index].learn(drawn, share * chosen.learning_rate)
            if n_step == min(chosen.n_steps):  # Longer targets are mostly noise.
                self._replay.prioritise(drawn.slots, td_errors)
            self._updates += _FUSED
            if index == self._acting or not self._notes:
                notes = self._members[index].weights.notes
                self._notes = {**notes, "value": notes["value"] * unit}

    def diagnostics(self) -> dict[str, float]:
        epsilon = 1.0 if self._explores else self._config.epsilon
        return {"epsilon": epsilon, "member": self._acting, **self._notes}

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        def values(row: np.ndarray) -> np.ndarray:
            return self._members[self._meta_controller.best()].values(row)

        return playing.Actor(values, self._inputs, self._history.gauges)

    def save(self) -> dict[str, Any]:
        training = {
            "replay": self._replay.save(),
            "novelty": self._novelty.save(),
            "rng": self._rng.bit_generator.state,
            "counts": [self._rewards, self._updates, self._calibrate_at, dict(self._notes)],
        }
        state = {
            "members": {str(n): each.weights.save() for n, each in enumerate(self._members)},
            "gauges": self._history.gauges.copy(),
            "chooser": self._meta_controller.save(),
            "training": training,
            **self._encoding.record(),
        }
        network = self._members[self._meta_controller.best()].network
        if network.has_program:
            state |= {"program": network.program(), "columns": network.encoding.size}
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self._encoding.check(state)
        if len(state["members"]) != len(self._members):
            raise errors.UsageError("the saved agent has another number of members")
        for number, each in enumerate(self._members):
            each.weights.restore(state["members"][str(number)])
        self._history.gauges[:] = state["gauges"]
        self._meta_controller.restore(state["chooser"])
        if training := state.get("training"):
            self._replay.restore(training["replay"])
            self._novelty.restore(training["novelty"])
            self._rng.bit_generator.state = training["rng"]
            self._rewards, self._updates, self._calibrate_at, self._notes = training["counts"]

    def _exploring_share(self) -> float:
        chosen, promise = self._config, self._novelty.promise()
        share = chosen.explore_unpaid * min(1.0, promise / _MUCH_PROMISE)
        if self._meta_controller.is_paid():
            share = chosen.explore_paid * promise**2
        cost = self._meta_controller.cost_of_exploring() / self._unit()
        return min(share, chosen.explore_cost / max(cost, 1e-9)) * self._novelty.recurrence**2

    def _read_mask(self) -> None:
        if self._encoding.mask:
            self._mask = self._history.row[0, self._encoding.mask]
            self._novelty.rule_out(self._mask)

    def _unit(self) -> float:
        """Values are learned in typical rewards, unless a rare one is far larger."""
        count, squares, largest = self._rewards
        return max(math.sqrt(squares / count), largest / _LARGEST_REWARD) if count else 1.0


def build(
    chosen: Any, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
) -> interfaces.Agent:
    return Generalist(seating.spec, seed=seed, **chosen.as_dict())
