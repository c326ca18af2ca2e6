"""Q-learning for compiled perceptrons: the updates of `learning.py`, in one kernel."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mrl import replay as replay_lib
from mrl.agents.dqn import learning as q_learning
from mrl.kernels.jit import njit
from mrl.learning import online, sgd
from mrl.learning.mlp_kernel import kernels, perceptrons
from mrl.replay import store

# After that many updates without a gradient, Adam's step is below a float32's precision.
_PATIENCE = 160


class Rule(NamedTuple):
    """What is learned. The first two say where things are in a replay's row."""

    mask: int  # The first column of the legal actions; -1 without any.
    priors: int  # The first of M × A columns that are added to the values; -1 without any.
    double_q: bool
    loss_weight: float  # Of each member's mean squared error.
    period: int  # Of the target network.
    max_gradient_norm: float
    patience: int = _PATIENCE


class _Room(NamedTuple):
    now: kernels.Inputs
    later: kernels.Inputs
    levels: np.ndarray
    targets: np.ndarray
    slopes: np.ndarray
    spare: np.ndarray
    rates: np.ndarray


@njit(inline=True)
def _prior(rule: Rule, row: np.ndarray, place: int) -> Any:
    return row[rule.priors + place] if rule.priors >= 0 else np.float32(0)


@njit
def _bootstrap(
    rule: Rule, row: np.ndarray, first: int, count: int, choosing: np.ndarray, valuing: np.ndarray
) -> float:
    """Returns the value of the best legal action. `first` is the member's place in the priors."""
    best, top = 0, -np.inf
    for action in range(count):
        value = choosing[action] + _prior(rule, row, first + action)
        if value > top and (rule.mask < 0 or row[rule.mask + action] > 0):
            best, top = action, value
    return valuing[best] + _prior(rule, row, first + best)


@njit
def _learn(
    net: kernels.Net,
    rule: Rule,
    room: _Room,
    rows: np.ndarray,
    marks: np.ndarray,
    actions: np.ndarray,
    shares: np.ndarray,
    drawn: store.Drawn,
    done: int,
    rate: float,
    errors: np.ndarray,
) -> tuple[float, float, float]:
    """Returns the mean loss, the mean value of the actions taken, and the last gradient's norm."""
    count, size = drawn.slots.shape
    loss, values, norm = 0.0, 0.0, 0.0
    results, later, slopes = room.levels[-1], room.targets[-1], room.slopes[-1]
    for k in range(count):
        slots, ends, step = drawn.slots[k], drawn.ends[k], done + k + 1
        for b in range(size):
            kernels.read_row(net, rows[slots[b]], marks[slots[b]], room.now, b)
            kernels.read_row(net, rows[ends[b]], marks[ends[b]], room.later, b)
        kernels.wake(net, room.now, step, rule.patience)
        for member in range(len(net.parts)):
            weights, first = net.parts[member, kernels.WEIGHTS], member * net.actions
            kernels.forward(net, net.parts[member, kernels.TARGETS], room.later, room.targets)
            if rule.double_q:
                kernels.forward(net, weights, room.later, room.levels)
            choosing = results if rule.double_q else later
            for b in range(size):
                value = _bootstrap(rule, rows[ends[b]], first, net.actions, choosing[b], later[b])
                errors[k, b] = drawn.returns[k, b] + drawn.discounts[k, b] * value
            kernels.forward(net, weights, room.now, room.levels)
            for b in range(size):
                action = actions[slots[b]]
                value = results[b, action] + _prior(rule, rows[slots[b]], first + action)
                errors[k, b] -= value
                weight = rule.loss_weight * drawn.weights[k, b] / size
                weight *= shares[slots[b], member] if shares.shape[1] else 1
                loss, values = loss + weight * errors[k, b] ** 2, values + value
                for column in range(np.uint64(net.layers[-1, 2])):
                    slopes[b, column] = 0
                slopes[b, action] = -2 * weight * errors[k, b]
            kernels.backward(net, member, room.now, room.levels, room.slopes, room.spare)
        if k == count - 1 or rule.max_gradient_norm < np.inf:
            norm = kernels.gradient_norm(net, step)
        scale = rule.max_gradient_norm / norm if norm > rule.max_gradient_norm else 1.0
        kernels.descend(net, step, rule.patience, rate, scale, room.rates)
        if step % rule.period == 0:
            kernels.renew_targets(net, step - rule.period - rule.patience)
    return loss / count, values / (count * size * len(net.parts)), norm


@njit
def _scale_returns(sums: np.ndarray, returns: np.ndarray, weights: np.ndarray) -> None:
    """What `RewardScale` does to each batch in turn."""
    for k in range(len(returns)):
        for b in range(returns.shape[1]):
            if returns[k, b] != 0:
                sums[0] += weights[k, b]
                sums[1] += weights[k, b] * np.float64(returns[k, b]) ** 2
        factor = np.sqrt(sums[0] / sums[1]) if sums[1] else 0.0
        for b in range(returns.shape[1]):
            returns[k, b] *= factor


class CompiledQ(online.Compiled):
    """Takes over the work of a `Target`'s learner. A replay's extras weigh each member's errors.

    Attributes:
        rate: Adam's.
    """

    def __init__(
        self,
        networks: perceptrons.Perceptrons,
        target: q_learning.Target,
        rule: Rule,
        batch_size: int,
        scale: q_learning.RewardScale | None = None,
    ):
        self._networks, self._target, self._rule, self._scale = networks, target, rule, scale
        self._room = _Room(
            now=networks.inputs(batch_size),
            later=networks.inputs(batch_size),
            levels=networks.levels(batch_size),
            targets=networks.levels(batch_size),
            slopes=networks.levels(batch_size),
            spare=networks.spare(),
            rates=perceptrons.zeros(6),
        )
        adam = target.optimizer
        self._variables: dict[int, Sequence[tf.Variable]] = {
            kernels.WEIGHTS: target.online.variables,
            kernels.FIRST_MOMENTS: adam.m,
            kernels.SECOND_MOMENTS: adam.v,
            kernels.TARGETS: target.network.variables,
        }
        self._weights = list(zip(networks.views(kernels.WEIGHTS), target.online.variables))
        self.rate, self.notes = float(adam.learning_rate), {}
        self.load(None)

    def learn(self, replay: replay_lib.Replay, drawn: store.Drawn) -> np.ndarray:
        errors, ring, unit = np.empty_like(drawn.returns), replay.observations, 1.0
        if self._scale:
            _scale_returns(self._sums, drawn.returns, drawn.weights)
            unit = float(self._sums[1] / max(self._sums[0], 1e-30)) ** 0.5
        loss, value, norm = _learn(
            *(self._networks.net, self._rule, self._room),
            *(ring.rows, ring.marks, replay.actions, replay.extras, drawn),
            *(self._done, self.rate, errors),
        )
        if not loss + norm < np.inf:
            raise sgd.diverged()
        self._done += len(errors)
        self.notes = {"loss": loss, "value": value * unit, "gradient_norm": norm}
        return errors

    def store(self) -> dict[str, Any]:
        for part, variables in self._variables.items():
            for view, variable in zip(self._networks.views(part), variables):
                variable.assign(view.reshape(variable.shape).copy())
        self._target.updates.assign(self._done)
        self._target.optimizer.step.assign(self._done)
        if isinstance(rate := self._target.optimizer.learning_rate, tf.Variable):
            rate.assign(self.rate)
        if self._scale:
            self._scale.sums.assign(self._sums.copy())
        self._shown = self._done, [view.copy() for view, _ in self._weights]
        return {"touched": self._networks.net.touched.copy()}

    def load(self, state: dict[str, Any] | None) -> None:
        for part, variables in self._variables.items():
            for view, variable in zip(self._networks.views(part), variables):
                view[...] = variable.numpy().reshape(view.shape)
        self._done = int(self._target.updates)
        self._sums = np.array(self._scale.sums.numpy() if self._scale else [0.0, 0.0])
        # Without the record every input counts as just seen, unless nothing was ever learned.
        net = self._networks.net
        net.touched[:] = state["touched"] if state else self._done or -(10**9)
        self._shown = self._done, [view.copy() for view, _ in self._weights]

    def show_weights(self) -> None:
        """Gives the module its present weights, for a user who holds it."""
        if self._shown[0] != self._done:
            values = [view.copy() for view, _ in self._weights]
            for value, (_, variable) in zip(values, self._weights):
                tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)
            self._shown = self._done, values

    def take_weights(self) -> None:
        """Takes up any weights that the user has assigned to the module since `show_weights`."""
        for index, (view, variable) in enumerate(self._weights):
            value = tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=tf.float32).numpy()
            if value.tobytes() != self._shown[1][index].tobytes():
                view[...] = self._shown[1][index][...] = value
                self._networks.net.touched[:] = self._done
