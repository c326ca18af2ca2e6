"""The generalist agent. Its loss is DQN's, in `agents/dqn/learning.py`."""

import functools
from typing import Any

import acme
import dm_env
import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl import interfaces, replay
from mrl.agents import kernel_choice
from mrl.agents.dqn import acting, kernel, learning, updates
from mrl.agents.generalist import acting as history_acting
from mrl.agents.generalist import config, history, meta_controller, novelty
from mrl.base import errors, seeding
from mrl.fighters import actors
from mrl.learning import bound, normalisers, schedules
from mrl.learning.mlp_kernel import perceptrons
from mrl.networks import building, layers

_UPDATES_PER_CALL = 16
_FIRST_CALIBRATION = 256  # Steps. Each later calibration comes after twice as many.
_MIN_RATE_SHARE = 0.2  # The learning rate falls no lower than this share of its first value.
_MUCH_PROMISE = 0.1
_LARGEST_REWARD = 4  # In the unit in which values are learned.


class Generalist(learning.QLearning):
    """A few Q-networks that differ in memory and horizon, with count-based exploration.

    All members learn from one replay. A bandit over their returns chooses the member that plays an
    episode, unless that episode seeks the actions that were tried least. In `loss`, `network` and
    `target_network` are those of the member that is being updated.

    Args:
        environment_spec: one discrete action, and observations of any structure.
        seed: for the networks, exploration and replay.
        **settings: fields of `Generalist.Config`.
    """

    Config = config.GeneralistConfig

    def __init__(
        self,
        environment_spec: acme.specs.EnvironmentSpec,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        seating = interfaces.Seating("the environment", environment_spec)
        self.config = chosen = self.Config.tuned(seating, settings)
        self._inputs, seed = actors.Inputs(environment_spec), seeding.resolve(seed)
        self._choices, self._encoding = seating.team_spec.choices, self._inputs.encoding
        size, count = self._encoding.size, self._choices.count
        self._history, self._novelty = history.HistoryFeatures(size, count), novelty.Novelty(count)
        self._replay = replay.Replay(
            chosen.max_replay_size,
            self._history.size,
            seed=seeding.derive(seed, "replay"),
            priority_exponent=chosen.priority_exponent,
            importance_sampling_exponent=chosen.importance_sampling_exponent,
            pictures=self._encoding.pictures(),
        )
        builder = building.Builder(chosen.as_dict(), environment_spec.observations, seed)
        sizes = [self._history.size if each else size for each in chosen.memories]
        self._members = [self._make_member(builder, each, seed) for each in sizes]
        self._updater, self.learner = self._members[0], self._members[0].backend
        self._rng = np.random.default_rng(seeding.derive(seed, "actor"))
        self._meta_controller = meta_controller.MetaController(len(self._members), self._rng)
        self._mask = np.ones(count, np.float32)
        self._acting, self._explores, self._strays, self._return = 0, False, False, 0.0
        self._rewards = normalisers.RewardScale()
        self._counter = schedules.UpdateCounter(_UPDATES_PER_CALL)
        self._calibrate_at = _FIRST_CALIBRATION
        self._metrics: dict[str, float] = {}
        self._unscaled = slice(None) if builder.is_raw else self._encoding.mask or slice(0)

    def _make_member(self, builder: building.Builder, size: int, seed: int) -> updates.QUpdater:
        """Returns a duelling Q-network on the first `size` history features, with its optimiser."""
        chosen, count, mask = self.config, self._choices.count, self._encoding.mask
        head = layers.DuellingHead(count, w_init=builder.w_init)
        network = bound.BoundNetwork(
            snt.Sequential([builder.flat_torso(), head]), size, {"q_values": count}
        )
        rate, period = (
            tf.Variable(chosen.learning_rate, trainable=False),
            chosen.target_update_period,
        )
        arguments = network, self._prioritised_loss, rate, period, seed
        if not kernel_choice.is_allowed(self, Generalist, self._encoding, count + 1):
            return updates.QUpdater(*arguments, prepare=functools.partial(_first_columns, size))
        rule = kernel.Rule(
            mask.start if mask else -1, -1, double_q=True, loss_weight=0.5, period=period
        )
        mlps = perceptrons.of_mlp(network.encoding, chosen.hidden_sizes, count, duels=True)
        return kernel.KernelUpdater(*arguments, agent=self, mlps=mlps, rule=rule)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        if self._replay.steps >= self._calibrate_at:
            self._calibrate_at = 2 * self._replay.steps
            if self._history.calibrate(self._replay.rows(), self._unscaled):
                self._novelty.forget()
        self._history.perceive(self._encoding.encode(timestep.observation), -1)
        self._replay.add_first(self._history.features)
        self._novelty.start(self._history.cell)
        self._read_mask()
        self._explores = self._rng.random() < self._exploring_share()
        self._acting, self._return = self._meta_controller.draw(), 0.0

    def select_action(self, observation: Any) -> Any:
        values, rng = self._members[self._acting].q_values(self._history.features)[0], self._rng
        if self._explores:
            number = self._novelty.choose(self._mask, rng.random())
            self._strays = number != acting.pick(values, self._mask, False, 0.0)
        else:
            self._strays = rng.random() < self.config.epsilon
            number = acting.pick(values, self._mask, self._strays, rng.random())
        return self._choices.action(number)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        number, is_last = int(self._choices.number(action)), next_timestep.last()
        seen = self._encoding.encode(next_timestep.observation)
        self._history.perceive(self._encoding.ongoing(seen) if is_last else seen, number)
        reward = 0.0 if next_timestep.reward is None else float(next_timestep.reward)
        discount = 1.0 if next_timestep.discount is None else float(next_timestep.discount)
        self._replay.add(number, reward, discount, self._history.features, strays=self._strays)
        self._novelty.step(number, self._history.cell, is_last, discount == 0)
        self._rewards.add(reward)
        self._return += reward
        if not is_last:
            self._read_mask()
        elif self._explores:
            self._meta_controller.record_exploring(self._return)
        else:
            self._meta_controller.record(self._acting, self._return)

    def update(self, wait: bool = False) -> None:
        chosen = self.config
        steps = schedules.thinned(
            self._replay.steps - chosen.min_replay_size, chosen.full_rate_steps
        )
        for _ in self._counter.calls_until(steps * chosen.updates_per_step):
            index, unit = self._meta_controller.next_to_learn(), self._unit()
            self._updater = member = self._members[index]
            n_step, discount = chosen.n_steps[index], chosen.discounts[index]
            shape = _UPDATES_PER_CALL, chosen.batch_size
            drawn = self._replay.draw(*shape, n_step=n_step, discount=discount)
            np.divide(drawn.returns, unit, drawn.returns)
            share = max((1 + self._replay.steps / chosen.anneal_steps) ** -0.5, _MIN_RATE_SHARE)
            member.set_learning_rate(share * chosen.learning_rate)
            td_errors = member.learn(self._replay, drawn)
            if n_step == min(chosen.n_steps):  # The errors of longer targets are mostly noise.
                self._replay.prioritise(drawn.slots, td_errors)
            if index == self._acting or not self._metrics:
                self._metrics = {
                    k: v * unit if k == "value" else v for k, v in member.metrics.items()
                }

    def diagnostics(self) -> dict[str, float]:
        epsilon = 1.0 if self._explores else self.config.epsilon
        return {"epsilon": epsilon, "member": self._acting, **self._metrics}

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        return self.network_actor()

    def network_actor(self) -> actors.NetworkActor:
        """Returns an actor that plays the best member's greedy actions."""

        def q_values(features: np.ndarray) -> np.ndarray:
            return self._members[self._meta_controller.best()].q_values(features)

        return history_acting.HistoryActor(q_values, self._inputs, self._history.gauges)

    def save(self) -> dict[str, Any]:
        rewards = list(vars(self._rewards).values())
        training = {
            "replay": self._replay.save(),
            "novelty": self._novelty.save(),
            "rng": self._rng.bit_generator.state,
            "counts": [rewards, self._counter.updates, self._calibrate_at, dict(self._metrics)],
        }
        state = self._inputs.record() | {
            "policy_kind": "history",
            "members": {str(n): each.save() for n, each in enumerate(self._members)},
            "gauges": self._history.gauges.copy(),
            "chooser": self._meta_controller.save(),
            "value_unit": self._unit(),
            "training": training,
        }
        network = self._members[self._meta_controller.best()].network
        if not network.freezing_error:
            state |= {"graph": network.graph(), "columns": network.encoding.size}
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self._encoding.check(state)
        if len(state["members"]) != len(self._members):
            raise errors.UsageError("the saved agent has another number of members")
        for number, each in enumerate(self._members):
            each.restore(state["members"][str(number)])
        self._history.gauges[:] = state["gauges"]
        self._meta_controller.restore(state["chooser"])
        if training := state.get("training"):
            self._replay.restore(training["replay"])
            self._novelty.restore(training["novelty"])
            self._rng.bit_generator.state = training["rng"]
            rewards, self._counter.updates, self._calibrate_at, self._metrics = training["counts"]
            self._rewards = normalisers.RewardScale(*rewards)

    def _exploring_share(self) -> float:
        chosen, promise = self.config, self._novelty.promise()
        share = chosen.explore_unpaid * min(1.0, promise / _MUCH_PROMISE)
        if self._meta_controller.is_paid():
            share = chosen.explore_paid * promise**2
        cost = self._meta_controller.cost_of_exploring() / self._unit()
        return min(share, chosen.explore_cost / max(cost, 1e-9)) * self._novelty.recurrence**2

    def _read_mask(self) -> None:
        if self._encoding.mask:
            self._mask = self._history.features[0, self._encoding.mask]
            self._novelty.rule_out(self._mask)

    def _unit(self) -> float:
        """Returns the unit of value: the typical reward, unless a rare one is far larger."""
        return max(self._rewards.rms, self._rewards.largest / _LARGEST_REWARD)


def _first_columns(size: int, batches: replay.Transitions) -> replay.Transitions:
    return batches._replace(
        observations=batches.observations[..., :size],
        next_observations=batches.next_observations[..., :size],
    )
