"""The stock PPO update as one Numba kernel, which spends nearly all its time multiplying matrices.

It computes exactly the loss in `learning.py` for the network `mlp`, with each network's gradient
clipping and Adam. A minibatch passes in blocks of rows whose activations stay in the cache.
"""

from typing import NamedTuple

import numpy as np
import sonnet as snt

from mrl.agents.ppo import batches
from mrl.agents.ppo import config as config_lib
from mrl.fighters import actors
from mrl.kernels.jit import njit
from mrl.learning import bound, sgd
from mrl.learning.mlp_kernel import kernels, perceptrons

ADAM_EPSILON, MAX_LOG_RATIO = 1e-5, 10.0
_BLOCK = 96  # The most rows in a block.
_SPARSE_SHARE = 0.4  # Below this share of inputs that are not 0, skipping the zeros is faster.
_HALF_LOG_2_PI = 0.5 * np.log(2 * np.pi)
_METRICS = "loss", "policy_loss", "value_loss", "entropy", "kl", "clip_fraction", "kl_from_first"
_LOSS, _POLICY_LOSS, _VALUE_LOSS, _ENTROPY, _KL, _CLIPPED, _KL_FROM_FIRST = range(len(_METRICS))


class _Rule(NamedTuple):
    """The constants of the loss and of the update."""

    clip: float
    entropy: float
    kl_weight: float
    max_gradient_norm: float
    is_gaussian: bool


class _Moves(NamedTuple):
    """The fields of a `PPOBatch` of E moves beside its observations."""

    actions: np.ndarray  # float32 [E, 1] or [E, K].
    masks: np.ndarray  # bool [E, A]; [E, 0] for continuous actions.
    log_probabilities: np.ndarray
    advantages: np.ndarray
    value_targets: np.ndarray
    reference: np.ndarray  # The KL penalty's log probabilities [E, A], or [0, A] without one.


class _Buffers(NamedTuple):
    block: kernels.Inputs
    levels: np.ndarray
    slopes: np.ndarray
    spare: np.ndarray
    rates: np.ndarray


@njit
def _compress(rows: np.ndarray, out: kernels.Inputs) -> None:
    """Writes the numbers in `rows` [E, D] that are not 0 to `out`, which has one spare place."""
    count = 0
    for index in range(len(rows)):
        for column in range(np.uint64(rows.shape[1])):
            out.places[np.uint64(count)], out.values[np.uint64(count)] = column, rows[index, column]
            count += rows[index, column] != 0
        out.ends[index + 1] = count


@njit
def _fill(block: kernels.Inputs, inputs: kernels.Inputs, chosen: np.ndarray) -> None:
    """Copies the `chosen` rows into a block. Any further rows of the block repeat the last."""
    for row in range(len(block.ends) - 1):
        index = chosen[min(row, len(chosen) - 1)]
        if len(inputs.dense):
            for column in range(inputs.dense.shape[1]):
                block.dense[row, column] = inputs.dense[index, column]
        else:
            own, first = slice(inputs.ends[index], inputs.ends[index + 1]), block.ends[row]
            places, values = inputs.places[own], inputs.values[own]
            to_places, to_values = block.places[first:], block.values[first:]
            for entry in range(len(places)):
                to_places[entry], to_values[entry] = places[entry], values[entry]
            block.ends[row + 1] = first + len(places)


@njit(inline=True)
def _surrogate(rule: _Rule, moves: _Moves, index: int, log: float, sums: np.ndarray) -> float:
    """Returns the clipped surrogate loss's derivative in a move's log probability, `log`."""
    unlimited, advantage = log - moves.log_probabilities[index], moves.advantages[index]
    log_ratio = min(unlimited, MAX_LOG_RATIO)
    ratio = np.float64(np.exp(np.float32(log_ratio)))
    clipped = min(max(ratio, 1 - rule.clip), 1 + rule.clip)
    sums[_POLICY_LOSS] -= min(ratio * advantage, clipped * advantage)
    sums[_KL] += ratio - 1 - log_ratio
    sums[_CLIPPED] += ratio != clipped
    is_active = ratio * advantage <= clipped * advantage and unlimited <= MAX_LOG_RATIO
    return -ratio * advantage if is_active else 0.0


@njit(inline=True)
def _softmax_slopes(
    rule: _Rule, moves: _Moves, index: int, logits: np.ndarray, out: np.ndarray, sums: np.ndarray
) -> None:
    """Fills `out` [A] with the derivative of a move's loss in its logits."""
    legal, top, total = moves.masks[index], np.float32(-np.inf), np.float32(0)
    for action in range(len(legal)):
        top = max(top, logits[action]) if legal[action] else top
    for action in range(len(legal)):
        out[action] = np.exp(logits[action] - top) if legal[action] else 0
        total += out[action]
    shift, entropy = top + np.log(total), np.float32(0)
    for action in range(len(legal)):
        out[action] /= total
        entropy -= out[action] * (logits[action] - shift)
    sums[_ENTROPY] += entropy
    played = np.int64(moves.actions[index, 0])
    slope = _surrogate(rule, moves, index, logits[played] - shift, sums)
    for action in range(len(legal)):
        log, probability = logits[action] - shift, out[action]
        out[action] = probability * (rule.entropy * (log + entropy) - slope)
        if len(moves.reference) and legal[action]:
            first = np.exp(moves.reference[index, action])
            sums[_KL_FROM_FIRST] += first * (moves.reference[index, action] - log)
            out[action] += rule.kl_weight * (probability - first)
    out[played] += slope


@njit(inline=True)
def _gaussian_slopes(
    rule: _Rule, moves: _Moves, index: int, outputs: np.ndarray, out: np.ndarray, sums: np.ndarray
) -> None:
    """Fills `out` [2 K] with the derivative of a move's loss in its means and log deviations."""
    size, log = moves.actions.shape[1], 0.0
    for k in range(size):
        out[size + k] = np.exp(-outputs[size + k])
        out[k] = (moves.actions[index, k] - outputs[k]) * out[size + k]
        log -= 0.5 * out[k] ** 2 + outputs[size + k] + _HALF_LOG_2_PI
        sums[_ENTROPY] += 0.5 + outputs[size + k] + _HALF_LOG_2_PI
    slope = _surrogate(rule, moves, index, log, sums)
    for k in range(size):
        out[k], out[size + k] = (
            slope * out[k] * out[size + k],
            slope * (out[k] ** 2 - 1) - rule.entropy,
        )


@njit
def _learn(
    net: kernels.Net,
    buffers: _Buffers,
    inputs: kernels.Inputs,
    is_critic: bool,
    rule: _Rule,
    moves: _Moves,
    chosen: np.ndarray,
    done: int,
    rate: float,
    sums: np.ndarray,
) -> float:
    """Updates one network on the minibatches `chosen` [K, B]. Returns its gradients' mean norm."""
    outputs, slopes, share = buffers.levels[-1], buffers.slopes[-1], np.float32(1 / chosen.shape[1])
    gradients, norms = net.parts[0, kernels.GRADIENTS], 0.0
    for update in range(len(chosen)):
        kernels.transpose(net, 0, buffers.spare)
        for first in range(0, chosen.shape[1], len(outputs)):
            indices = chosen[update, first : first + len(outputs)]
            _fill(buffers.block, inputs, indices)
            kernels.forward(net, net.parts[0, kernels.WEIGHTS], buffers.block, buffers.levels)
            for row in range(len(indices)):
                if is_critic:
                    error = outputs[row, 0] - moves.value_targets[indices[row]]
                    sums[_VALUE_LOSS] += error**2
                    slopes[row, 0] = 2 * error
                elif rule.is_gaussian:
                    _gaussian_slopes(rule, moves, indices[row], outputs[row], slopes[row], sums)
                else:
                    _softmax_slopes(rule, moves, indices[row], outputs[row], slopes[row], sums)
            for row in range(len(slopes)):
                for column in range(net.actions):
                    # A tiny slope would become a subnormal number, on which arithmetic is slow.
                    counts = row < len(indices) and not abs(slopes[row, column]) < 1e-15
                    slopes[row, column] = slopes[row, column] * share if counts else 0
            kernels.backward(net, 0, buffers.block, buffers.levels, buffers.slopes, buffers.spare)
        if rule.is_gaussian and not is_critic:  # The log deviations are biases without weights.
            for row in range(net.layers[-1, 0], net.layers[-1, 0] + net.layers[-1, 1]):
                for column in range(net.actions // 2, net.actions):
                    gradients[row, column] = 0
        norm = kernels.gradient_norm(net, 0)
        scale = rule.max_gradient_norm / norm if norm > rule.max_gradient_norm else 1.0
        kernels.adam_step(net, done + update + 1, 0, rate, ADAM_EPSILON, scale, buffers.rates)
        norms += norm
    return norms / len(chosen)


class _Network:
    """The kernel's copy of one network and of its Adam, and the way to and from their variables."""

    def __init__(
        self,
        network: bound.BoundNetwork,
        adam: snt.optimizers.Adam,
        config: config_lib.PPOConfig,
    ):
        count = next(iter(network.sizes.values()))
        is_gaussian = "log_deviations" in network.sizes

        def to_variables(views: list[np.ndarray]) -> list[np.ndarray]:
            """Sonnet lists a layer's bias before its weights, and the log deviations last."""
            *found, bias, weights = (x[0] for pair in zip(views[1::2], views[::2]) for x in pair)
            return [*found, bias[:count], weights[:, :count], *[bias[count:]] * is_gaussian]

        sizes = [network.encoding.size, *config.hidden_sizes, count * (1 + is_gaussian)]
        sources, tanh = perceptrons.plain_sources(sizes[0]), config.activation == "tanh"
        mlp = perceptrons.Perceptrons(sizes, sources, to_variables, tanh=tanh)
        self.net, self._network, self.adam = (
            mlp.net._replace(touched=mlp.net.touched[:0]),
            network,
            adam,
        )
        trained = {name: x for name, x in network.variables.items() if x.trainable}
        groups = enumerate((trained.values(), adam.m, adam.v))
        self._pairs = [x for part, own in groups for x in zip(mlp.views(part), own, strict=True)]
        self._weights = list(zip(mlp.views(kernels.WEIGHTS), trained))
        rows = -(-config.batch_size // -(-config.batch_size // _BLOCK))
        rest = mlp.levels(rows), mlp.levels(rows), mlp.spare(), perceptrons.zeros(6)
        self.buffers = [_Buffers(mlp.inputs(rows, is_dense), *rest) for is_dense in (False, True)]

    def publish(self) -> None:
        """Gives the frozen graph the kernel's weights."""
        for view, name in self._weights:
            self._network.views[name][...] = view

    def to_sonnet(self, updates: int) -> None:
        for view, variable in self._pairs:
            variable.assign(view.copy())
        self.adam.step.assign(updates)

    def from_sonnet(self) -> None:
        for view, variable in self._pairs:
            view[...] = variable.numpy()


def _as_inputs(rows: np.ndarray) -> kernels.Inputs:
    """Returns flat inputs [E, D] in the form in which the first layer is faster."""
    is_sparse = np.count_nonzero(rows[::16] != 0) < _SPARSE_SHARE * rows[::16].size
    room = 1 + (np.count_nonzero(rows != 0) if is_sparse else 0)
    ends, places = np.zeros(len(rows) + 1, np.int64), np.empty(room, np.int64)
    rows = np.ascontiguousarray(rows)
    inputs = kernels.Inputs(
        ends, places, np.empty(room, np.float32), rows[:0] if is_sparse else rows
    )
    if is_sparse:
        _compress(rows, inputs)
    return inputs


class KernelSteps:
    """Makes PPO's updates on its own copy of the weights, and publishes them to the frozen graphs.

    Args:
        networks: the policy and the critic, each an `mlp` with a linear head.
        optimizers: their Adams, which have their variables already.
        inputs: describes the observations and the actions.
        config: the agent's settings.
    """

    _done: int  # The kernel's number of updates.
    _synced: int  # That number when the variables last had the kernel's values.

    def __init__(
        self,
        networks: tuple[bound.BoundNetwork, bound.BoundNetwork],
        optimizers: list[snt.optimizers.Adam],
        inputs: actors.Inputs,
        config: config_lib.PPOConfig,
    ):
        self._networks = [_Network(*pair, config) for pair in zip(networks, optimizers)]
        limit = np.inf if config.max_gradient_norm is None else config.max_gradient_norm
        clip, entropy, kl_weight = map(float, (config.clip, config.entropy, config.any_kl_weight))
        self._rule = _Rule(clip, entropy, kl_weight, float(limit), bool(inputs.scale))
        self._inputs = inputs
        self.sync_from_sonnet()

    def learn(
        self,
        batch: batches.PPOBatch,
        standardised: tuple[np.ndarray, np.ndarray],
        reference: np.ndarray | None,
        chosen: np.ndarray,
        rate: float,
        entropy: float,
    ) -> dict[str, float]:
        """Takes the steps of a whole batch, and returns the mean metrics of the last call.

        Args:
            batch: E moves.
            standardised: the policy's and the critic's inputs, after any normaliser.
            reference: the log probabilities [E, A] of the KL penalty's reference, if there is one.
            chosen: the moves in each minibatch of each call, [calls, K, B].
            rate: the learning rate.
            entropy: the weight of the entropy bonus.
        """
        count, rule = len(batch.actions), self._rule._replace(entropy=float(entropy))
        masks = self._inputs.masks(batch.observations)[:, : 0 if rule.is_gaussian else None]
        moves = _Moves(
            np.array(batch.actions, np.float32).reshape(count, -1),
            np.ascontiguousarray(masks),
            *(batch.log_probabilities, batch.advantages, batch.value_targets),
            np.zeros((0, 1), np.float32) if reference is None else reference,
        )
        inputs = [_as_inputs(standardised[0])] * 2
        if standardised[1] is not standardised[0]:
            inputs[1] = _as_inputs(standardised[1])
        for call in chosen:
            sums = np.zeros(len(_METRICS))
            norms = [
                _learn(
                    *(network.net, network.buffers[len(own.dense) > 0], own, is_critic),
                    *(rule, moves, call, self._done, rate, sums),
                )
                for is_critic, network, own in zip((False, True), self._networks, inputs)
            ]
            self._done += len(call)
            if not np.isfinite(sums.sum() + sum(norms)):
                raise sgd.diverged()
        for network in self._networks:
            network.publish()
        penalties = rule.kl_weight * sums[_KL_FROM_FIRST] - rule.entropy * sums[_ENTROPY]
        sums[_LOSS] = sums[_POLICY_LOSS] + sums[_VALUE_LOSS] + penalties
        names = _METRICS[: _KL_FROM_FIRST + (reference is not None)]
        (loss, *rest), gradients = (
            zip(names, (sums / chosen[0].size).tolist()),
            batches.NORM_COLUMNS,
        )
        return dict([loss, *zip(gradients, norms), *rest])

    def sync_to_sonnet(self) -> None:
        """Copies the kernel's weights and moments to the variables, if those are behind."""
        if self._synced != self._done:
            for network in self._networks:
                network.to_sonnet(self._done)
            self._synced = self._done

    def sync_from_sonnet(self) -> None:
        """Copies the variables to the kernel."""
        for network in self._networks:
            network.from_sonnet()
        self._synced = self._done = int(self._networks[0].adam.step)
