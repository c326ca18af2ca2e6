"""The forward pass, the backward pass and Adam, for M MLPs of one shape.

All weights of one MLP are rows of one matrix [R, W]: each layer has a row for each of its
inputs, and then one of biases. Columns beyond a layer's outputs are 0 and stay 0. Given sparse
inputs, the first layer visits only those that are not 0.
"""

from typing import NamedTuple

import numpy as np

from mrl.kernels.jit import njit
from mrl.learning.mlp_kernel import activations, products
from mrl.replay import kernels as replay_kernels

WEIGHTS, FIRST_MOMENTS, SECOND_MOMENTS, GRADIENTS, TARGETS = range(5)
_BETA1, _BETA2 = 0.9, 0.999
_ZERO = np.float32(0)
#: How a column of an observation's row feeds the first layer. A number is scaled and goes to
#: `place`, or nowhere if that is -1. Each of `count` categories, from `low` on, has its own.
SOURCE = np.dtype([("place", "i4"), ("count", "i4"), ("low", "f4"), ("scale", "f4")])


class Net(NamedTuple):
    """The weights of M MLPs, their optimiser's state, and their layout."""

    parts: np.ndarray  # float32 [M, 5, R, W]: weights, and the four others named above.
    layers: np.ndarray  # [L, 3]: each one's first row, its inputs, and its outputs rounded up.
    sources: np.ndarray  # SOURCE [D]
    categories: int  # The marks, as in `replay.observations`, of the columns that have any.
    touched: np.ndarray  # For each input, the latest update in which it was not 0; or empty.
    actions: int  # A.
    duels: bool  # Whether the outputs are A advantages and then a value.
    activation: int  # One of `activations`.


class Inputs(NamedTuple):
    """A batch of B inputs as a sparse matrix in compressed row format, or as a dense one."""

    ends: np.ndarray  # [B + 1]: row b has the entries from `ends[b]` to `ends[b + 1]`.
    places: np.ndarray
    values: np.ndarray
    dense: np.ndarray  # [B, D], which is used in place of the others unless it has no rows.


@njit(inline=True)
def read_row(net: Net, row: np.ndarray, marks: int, inputs: Inputs, index: int) -> None:
    """Appends a flat observation to `inputs`. It reads only the blocks set in `marks`."""
    count, span = inputs.ends[index], (len(row) + 63) // 64
    marks |= net.categories
    while marks:
        first = span * products.lowest_bit(marks)
        marks &= marks - 1
        for column in range(first, min(first + span, len(net.sources))):
            source, value = net.sources[np.uint64(column)], row[np.uint64(column)]
            place = source.place
            if source.count:
                offset = value - source.low
                place, value = place + np.int32(offset), np.float32(0 <= offset < source.count)
            inputs.places[np.uint64(count)] = place
            inputs.values[np.uint64(count)] = value * source.scale
            count += (value != 0) & (place >= 0)
    inputs.ends[index + 1] = count


@njit
def forward(net: Net, weights: np.ndarray, inputs: Inputs, levels: np.ndarray) -> None:
    """Fills `levels` [L, B, W] with each layer's outputs. The last begins with the A results."""
    last = len(net.layers) - 1
    for layer in range(last + 1):
        first, size, width = net.layers[layer]
        out, matrix, biases = levels[layer], weights[first : first + size], weights[first + size]
        activation = net.activation if layer < last else activations.IDENTITY
        if layer or len(inputs.dense):
            below = levels[layer - 1] if layer else inputs.dense
            products.multiply(out, biases, below, matrix, _outputs(net, layer), activation)
            continue
        for row in range(len(out)):
            own = slice(inputs.ends[row], inputs.ends[row + 1])
            places, values = inputs.places[own], inputs.values[own]
            products.gather(out[row], biases, matrix, places, values, width, activation)
    if net.duels:
        out = levels[last]
        for row in range(len(out)):
            total = _ZERO
            for action in range(net.actions):
                total += out[row, action]
            shift = out[row, net.actions] - total / np.float32(net.actions)
            for action in range(net.actions):
                out[row, action] += shift


@njit
def transpose(net: Net, member: int, spare: np.ndarray) -> None:
    """Fills `spare[layer]` with the transpose of each later layer's weights, for `backward`."""
    weights, last = net.parts[member, WEIGHTS], len(net.layers) - 1
    for layer in range(1, last + 1):
        first, size, _ = net.layers[layer]
        out, matrix = spare[layer], weights[first : first + size]
        for j in range(np.uint64(_outputs(net, layer))):
            for i in range(np.uint64(size)):
                out[j, i] = matrix[i, j]


@njit(inline=True)
def _outputs(net: Net, layer: int) -> int:
    return net.layers[layer + 1, 1] if layer + 1 < len(net.layers) else net.actions + net.duels


@njit
def backward(
    net: Net,
    member: int,
    inputs: Inputs,
    levels: np.ndarray,
    slopes: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Adds a batch's gradients to a member's.

    Args:
        net: the MLPs.
        member: the index of the MLP.
        inputs: the batch.
        levels: the activations that `forward` computed for it.
        slopes: [L, B, W]. The last holds the loss's gradient in each output, padded with zeros.
        spare: [L, W, W], which `transpose` has filled.
    """
    gradients, last = net.parts[member, GRADIENTS], len(net.layers) - 1
    if net.duels:
        out = slopes[last]
        for row in range(len(out)):
            total = _ZERO
            for action in range(net.actions):
                total += out[row, action]
            for action in range(net.actions):
                out[row, action] -= total / np.float32(net.actions)
            out[row, net.actions] = total
    for layer in range(last, -1, -1):
        first, size, width = net.layers[layer]
        here, matrix, biases = (
            slopes[layer],
            gradients[first : first + size],
            gradients[first + size],
        )
        for column in range(0, width, products.LANES):
            products.add_column_sums(biases, here, column)
        seen = levels[layer - 1] if layer else inputs.dense
        if len(seen):
            identity = np.int64(activations.IDENTITY)
            products.multiply(matrix, matrix, seen.T, here, _outputs(net, layer), identity)
        else:
            for row in range(len(here)):
                own = slice(inputs.ends[row], inputs.ends[row + 1])
                products.scatter(here[row], matrix, inputs.places[own], inputs.values[own], width)
        if layer:
            transposed = spare[layer, : _outputs(net, layer)]
            products.multiply(slopes[layer - 1], seen, here, transposed, size, -net.activation)


@njit
def mark_inputs(net: Net, inputs: Inputs, step: int, patience: int) -> None:
    """Records which inputs are not 0 in an update.

    Adam leaves the weights of an input alone once it has been 0 for `patience` updates. When the
    input returns, the moments of its weights get the decay that they have missed.
    """
    for entry in range(inputs.ends[-1]):
        place = inputs.places[entry]
        missed = step - 1 - net.touched[place] - patience
        if missed > 0:
            first = np.float32(_BETA1 ** np.float64(missed) if missed < 200 else 0)
            second = np.float32(_BETA2 ** np.float64(missed) if missed < 20_000 else 0)
            for member in range(len(net.parts)):
                for column in range(np.uint64(net.layers[0, 2])):
                    net.parts[member, FIRST_MOMENTS, place, column] *= first
                    net.parts[member, SECOND_MOMENTS, place, column] *= second
        net.touched[place] = step


@njit(reorders=True)
def gradient_norm(net: Net, step: int) -> float:
    """Returns the norm of all members' gradients together."""
    total = np.float64(0)
    for member in range(len(net.parts)):
        gradients = net.parts[member, GRADIENTS]
        for row in range(len(gradients)):
            if row >= len(net.touched) or net.touched[row] == step:
                squares = _ZERO
                for column in range(gradients.shape[1]):
                    squares += gradients[row, column] * gradients[row, column]
                total += np.float64(squares)
    return np.sqrt(total)


@njit
def adam_step(
    net: Net, step: int, patience: int, rate: float, epsilon: float, scale: float, rates: np.ndarray
) -> None:
    """Takes Adam's step number `step`, from 1 on, with gradients times `scale`, and clears them.

    `rates` [6] is a scratch buffer.
    """
    correction = np.sqrt(1 - _BETA2 ** np.float64(step))
    rates[0], rates[1] = _BETA1, (1 - _BETA1) * scale
    rates[2], rates[3] = _BETA2, (1 - _BETA2) * scale * scale
    rates[4], rates[5] = (
        epsilon * correction,
        -rate * correction / (1 - _BETA1 ** np.float64(step)),
    )
    for member in range(len(net.parts)):
        parts = net.parts[member]
        for layer in range(len(net.layers)):
            first, size, _ = net.layers[layer]
            for row in range(first, first + size + 1):
                if row >= len(net.touched) or step - net.touched[row] <= patience:
                    for column in range(0, _outputs(net, layer), products.NARROW):
                        products.adam_vector(parts, rates, row, column)


@njit
def update_targets(net: Net, since: int) -> None:
    """Copies the weights to the targets, except those of inputs that stayed 0 since an update."""
    for member in range(len(net.parts)):
        weights, targets = net.parts[member, WEIGHTS], net.parts[member, TARGETS]
        for row in range(len(weights)):
            if row >= len(net.touched) or net.touched[row] >= since:
                for column in range(weights.shape[1]):
                    targets[row, column] = weights[row, column]


@njit
def predict(
    parts: np.ndarray,
    layers: np.ndarray,
    sources: np.ndarray,
    categories: int,
    duels: bool,
    numbers: np.ndarray,
    values: np.ndarray,
    levels: np.ndarray,
    member: int,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fills `out` [B, A] with one ReLU member's outputs for flat observations `rows` [B, D].

    `numbers` [D + 3], `values` [D + 1] and `levels` [L, 1, W] are scratch buffers.
    It takes the fields of a `Net` one by one, since a tuple would take as long as the work.
    """
    net = Net(parts, layers, sources, categories, layers[0], out.shape[1], duels, activations.RELU)
    inputs = Inputs(numbers[:2], numbers[2:], values, levels[0, :0])
    for index in range(len(rows)):
        read_row(net, rows[index], replay_kernels.nonzero_mask(rows[index]), inputs, 0)
        forward(net, parts[member, WEIGHTS], inputs, levels)
        for action in range(net.actions):
            out[index, action] = levels[-1, 0, action]
