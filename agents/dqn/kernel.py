"""The stock Q-learning update as one Numba kernel, several times faster than XLA's on a small MLP.

It computes exactly the losses in the `learning.py` of `dqn` and of `boot_dqn`, with Adam and the
target network. So it serves only an agent that overrides nothing, on the stock network.
"""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mrl import replay as replay_lib
from mrl.agents import base, kernel_choice
from mrl.agents.dqn import updates
from mrl.kernels.jit import njit
from mrl.learning import sgd
from mrl.learning.mlp_kernel import kernels, perceptrons, products
from mrl.replay import store

# After that many updates without a gradient, Adam's step is below a float32's precision.
_PATIENCE = 160
_EPSILON = 1e-8  # Adam's, as Sonnet has it.


class Rule(NamedTuple):
    """The constants of the loss and of the update."""

    mask: int  # The first column of the legal actions in a stored observation; -1 without any.
    priors: int  # The first of M × A columns that are added to the Q-values; -1 without any.
    double_q: bool
    loss_weight: float  # The factor of each member's mean squared error.
    period: int  # The number of updates between renewals of the target network.
    max_gradient_norm: float = np.inf
    patience: int = _PATIENCE


class _Buffers(NamedTuple):
    now: kernels.Inputs
    later: kernels.Inputs
    levels: np.ndarray
    targets: np.ndarray
    slopes: np.ndarray
    spare: np.ndarray
    rates: np.ndarray
    fetched: np.ndarray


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
def _fetch(
    rows: np.ndarray,
    marks: np.ndarray,
    actions: np.ndarray,
    slots: np.ndarray,
    ends: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Brings a batch into the cache, by summing some of its numbers into the scratch `sums` [B].

    The replay is far larger than the cache. These reads depend on no branch, so they wait for
    memory together, where those of `read_row` would wait one after another. Of each observation
    they take the first marked block, and the end, where a mask lies.
    """
    span = (rows.shape[1] + 63) // 64
    for b in range(len(slots)):
        sums[b] = marks[slots[b]] + marks[ends[b]] + actions[slots[b]]
    for b in range(len(slots)):
        for slot in slots[b], ends[b]:
            first = span * products.lowest_bit(marks[slot] | (marks[slot] == 0))
            sums[b] += rows[slot, first] + rows[slot, -1]


@njit
def _learn(
    net: kernels.Net,
    rule: Rule,
    buffers: _Buffers,
    rows: np.ndarray,
    marks: np.ndarray,
    actions: np.ndarray,
    shares: np.ndarray,
    drawn: store.SampledSlots,
    done: int,
    rate: float,
    errors: np.ndarray,
) -> tuple[float, float, float]:
    """Returns the mean loss, the mean value of the actions taken, and the last gradient's norm."""
    count, size = drawn.slots.shape
    loss, values, norm = 0.0, 0.0, 0.0
    results, later, slopes = buffers.levels[-1], buffers.targets[-1], buffers.slopes[-1]
    for k in range(count):
        slots, ends, step = drawn.slots[k], drawn.ends[k], done + k + 1
        _fetch(rows, marks, actions, slots, ends, buffers.fetched)
        for b in range(size):
            kernels.read_row(net, rows[slots[b]], marks[slots[b]], buffers.now, b)
            kernels.read_row(net, rows[ends[b]], marks[ends[b]], buffers.later, b)
        kernels.mark_inputs(net, buffers.now, step, rule.patience)
        # Just after a renewal in this call, the online network would choose as the target does.
        differs = rule.double_q and not (k and (step - 1) % rule.period == 0)
        for member in range(len(net.parts)):
            weights, first = net.parts[member, kernels.WEIGHTS], member * net.actions
            kernels.forward(net, net.parts[member, kernels.TARGETS], buffers.later, buffers.targets)
            if differs:
                kernels.forward(net, weights, buffers.later, buffers.levels)
            choosing = results if differs else later
            for b in range(size):
                value = _bootstrap(rule, rows[ends[b]], first, net.actions, choosing[b], later[b])
                errors[k, b] = drawn.returns[k, b] + drawn.discounts[k, b] * value
            kernels.forward(net, weights, buffers.now, buffers.levels)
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
            kernels.transpose(net, member, buffers.spare)
            kernels.backward(
                net, member, buffers.now, buffers.levels, buffers.slopes, buffers.spare
            )
        if k == count - 1 or rule.max_gradient_norm < np.inf:
            norm = kernels.gradient_norm(net, step)
        scale = rule.max_gradient_norm / norm if norm > rule.max_gradient_norm else 1.0
        kernels.adam_step(net, step, rule.patience, rate, _EPSILON, scale, buffers.rates)
        if step % rule.period == 0:
            kernels.update_targets(net, step - rule.period - rule.patience)
    return loss / count, values / (count * size * len(net.parts)), norm


class KernelUpdater(updates.QUpdater):
    """A `QUpdater` that works on the kernel's own copy of the weights.

    A replay's extras, if it has any, weigh each member's errors.

    Args:
        *arguments: those of `QUpdater`.
        agent: the agent whose loss the kernel stands in for.
        mlps: the kernel's form of the network.
        rule: the constants of the loss.
        **options: those of `QUpdater`.
    """

    backend = "kernel"
    _done: int  # The kernel's number of updates.
    _synced: int  # That number when the variables last had the kernel's values.

    def __init__(
        self,
        *arguments: Any,
        agent: base.BuiltInAgent,
        mlps: perceptrons.Perceptrons,
        rule: Rule,
        **options: Any,
    ):
        super().__init__(*arguments, **options)
        self._agent, self.mlps, self._rule = agent, mlps, rule
        size = agent.config.batch_size
        inputs, levels = mlps.inputs, mlps.levels
        self._buffers = _Buffers(
            inputs(size),
            inputs(size),
            levels(size),
            levels(size),
            levels(size),
            mlps.spare(),
            perceptrons.zeros(6),
            perceptrons.zeros(size),
        )
        parts = {
            kernels.WEIGHTS: self.network.variables.values(),
            kernels.FIRST_MOMENTS: self._adam.m,
            kernels.SECOND_MOMENTS: self._adam.v,
            kernels.TARGETS: self.target_network.variables.values(),
        }
        self._pairs = [
            x for part, own in parts.items() for x in zip(mlps.views(part), own, strict=True)
        ]
        self._rate = float(self._adam.learning_rate)
        self.sync_from_sonnet()

    def q_values(self, observations: np.ndarray) -> np.ndarray:
        return self.mlps.predict(observations)

    def set_learning_rate(self, rate: float) -> None:
        self._rate = rate

    def sync_to_sonnet(self) -> dict[str, Any]:
        if self._synced != self._done:
            for view, variable in self._pairs:
                variable.assign(view.reshape(variable.shape).copy())
            self._targets.updates.assign(self._done)
            self._adam.step.assign(self._done)
            if isinstance(self._adam.learning_rate, tf.Variable):
                super().set_learning_rate(self._rate)
            self.network.refresh()
            self._synced = self._done
        return {"touched": self.mlps.net.touched.copy()}

    def sync_from_sonnet(self, kernel_state: dict[str, Any] | None = None) -> None:
        for view, variable in self._pairs:
            view[...] = variable.numpy().reshape(view.shape)
        self._synced = self._done = int(self._targets.updates)
        # Without the record every input counts as just seen, unless nothing was ever learned.
        touched = kernel_state["touched"] if kernel_state else self._done or -(10**9)
        self.mlps.net.touched[:] = touched

    def _learn(self, replay: replay_lib.Replay, drawn: store.SampledSlots) -> np.ndarray:
        kernel_choice.check_loss(self._agent)
        errors, stored = np.empty_like(drawn.returns), replay.observations
        loss, value, norm = _learn(
            *(self.mlps.net, self._rule, self._buffers),
            *(stored.rows, stored.marks, replay.actions, replay.extras, drawn),
            *(self._done, self._rate, errors),
        )
        if not loss + norm < np.inf:
            raise sgd.diverged()
        self._done += len(errors)
        td_error = np.abs(errors).sum() / errors.size
        self.metrics = {"loss": loss, "value": value, "td_error": td_error, "gradient_norm": norm}
        return errors
