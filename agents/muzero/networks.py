"""MuZero's networks: representation, dynamics and prediction.

Shapes: L numbers in a latent state, A actions, S seats, and C codes of chance. Values and rewards
list the seats in order, from the one that is to act on. An *outcome* d × C + c says that the seat d
places after the mover is next, and that chance took the code c.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl import interfaces
from mrl.agents.muzero import config as config_lib
from mrl.agents.muzero import lines, model
from mrl.fighters import actors
from mrl.learning import categorical, normalisers
from mrl.networks import building, encoding, layers, presenting, ramps, torsos
from mrl.rules import survey


def _normalised(latents: tf.Tensor) -> tf.Tensor:
    """Bounds latent states [B, L] by dividing each by its root mean square."""
    size = latents.shape[1]
    mean_square = tf.square(latents) @ np.full((size, 1), 1 / size, "f") + np.full(1, 1e-6, "f")
    return latents * tf.math.rsqrt(mean_square)


class Bounded(snt.Module):
    """Normalises the latent states that a module returns, alone or as the first of a pair."""

    def __init__(self, module: snt.Module):
        super().__init__()
        self.module = module

    def __call__(self, *inputs: Any) -> Any:
        outputs = self.module(*inputs)
        if isinstance(outputs, tuple):
            return _normalised(outputs[0]), outputs[1]
        return _normalised(outputs)


class Representation(snt.Module):
    """Turns flat observations [B, D] into latent states [B, L].

    Attributes:
        normaliser: standardises the real-valued parts of an observation, or is `None`.
    """

    def __init__(
        self,
        inputs: actors.Inputs,
        builder: building.Builder,
        game: interfaces.Game | None,
        size: int,
    ):
        super().__init__()
        self._encoding, self._torso = inputs.encoding, builder.flat_torso()
        self._projection = snt.Linear(size, w_init=builder.w_init)
        expanded = encoding.Expanded(inputs.encoding.spec, inputs.encoding.scheme)
        is_real = np.zeros(expanded.size + inputs.context.size, bool)
        for (leaf, _), at, form in zip(
            expanded.seen_leaves, expanded.expanded_columns, expanded.forms
        ):
            is_real[at] = not form and not _is_flag(leaf)
        self.normaliser = self._scaling = None
        if builder.is_raw or not is_real.any() or (game and not survey.is_needed(game)):
            return
        shape = expanded.seen_leaves[0][0].shape
        if game and survey.starts_with_observations(game, shape) and not any(expanded.forms):
            cells = math.prod(game.observation_spec.shape)
            rows = survey.of(game).rows[:, :cells]
            self._scaling = ramps.Ramps(np.pad(rows, ((0, 0), (0, len(is_real) - cells))))
        else:
            self.normaliser = self._scaling = normalisers.ObservationNormaliser(is_real)

    def __call__(self, flat: tf.Tensor, is_training: bool) -> tf.Tensor:
        inputs = self._scaling(self.expanded(flat)) if self._scaling else self.expanded(flat)
        return self._projection(layers.call(self._torso, inputs, is_training=is_training))

    @snt.no_name_scope
    def expanded(self, flat: tf.Tensor) -> tf.Tensor:
        """Returns flat observations with categories one-hot and bytes scaled."""
        if not any(self._encoding.forms):
            return flat
        size = self._encoding.size
        seats = [flat[:, size:]] if flat.shape[1] > size else []
        return tf.concat([presenting.expanded(self._encoding, flat[:, :size]), *seats], 1)


def _is_flag(leaf: Any) -> bool:
    """Whether the spec of an observation's part says that its numbers lie between 0 and 1."""
    low, high = getattr(leaf, "minimum", -np.inf), getattr(leaf, "maximum", np.inf)
    return leaf.dtype == bool or bool(np.all(low >= 0) and np.all(high <= 1))


class Transition(snt.Module):
    """Applies one-hot actions or outcomes to latent states.

    A linear path, which starts as the identity, carries over whatever a move leaves as it is.
    """

    def __init__(self, size: int, hidden_sizes: Sequence[int], w_init: layers.Initializer):
        super().__init__()
        self._hidden = torsos.mlp(hidden_sizes, w_init)
        self._change = layers.head(size, w_init, 0.3)
        self._kept = snt.Linear(size, w_init=snt.initializers.Identity())

    def __call__(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes latent states followed by choices. Returns the next states, and hidden features."""
        hidden = self._hidden(inputs)
        return self._kept(inputs) + self._change(hidden), hidden


class Network(snt.Module):
    """All of MuZero's networks. The loss calls its parts, and `__call__` serves the frozen graph.

    Attributes:
        layout: the sizes that the networks were made for.
        representation: from flat observations to latent states.
        dynamics: from a latent state and an action to the next latent state. With chance it goes
            from an afterstate and an outcome instead.
        reward, goes_on: the rewards, and the logit of the probability that the episode goes on,
            from the dynamics' hidden features followed by the prediction's of the next state.
        outcome: the logits of the outcomes, from the hidden features of the action's transition.
            Without chance they are those of the next mover.
        prediction: from a latent state to the features of the heads `policy` and `value`.
        afterstate_dynamics: with chance, from a latent state and an action to the afterstate.
        afterstate_prediction: from an afterstate to the features of the head `afterstate_value`.
        encoder: from an afterstate and what followed it to the logits of the outcome that occurred.
    """

    def __init__(
        self,
        inputs: actors.Inputs,
        game: interfaces.Game | None,
        layout: model.Layout,
        config: config_lib.MuZeroConfig,
        builder: building.Builder,
    ):
        super().__init__()
        size, seats, w_init = layout.latent_size, layout.num_seats, builder.w_init
        if game and config.latent_network == "lines":
            side = game.observation_spec.shape[0]
            represent = lines.CellEmbedding(survey.of(game).rows[:, : side**2], size, w_init)
            make_transition = functools.partial(lines.Transition, side, size)
            make_prediction = functools.partial(lines.Prediction, side)
        else:
            represent = Representation(inputs, builder, game, size)
            make_transition = functools.partial(Transition, size)
            make_prediction = getattr(torsos, config.latent_network)
        self.layout, self.representation = layout, Bounded(represent)
        self.dynamics = Bounded(make_transition(config.dynamics_sizes, w_init))
        self.reward = categorical.CategoricalHead(seats, config.num_bins)
        self.goes_on = layers.head(1, w_init, 0.0)
        self.outcome = layers.head(layout.num_outcomes or seats, w_init, 0.0)
        self.prediction = make_prediction(config.prediction_sizes, w_init)
        self.policy = layers.head(layout.num_actions, w_init, 0.0)
        self.value = categorical.CategoricalHead(seats, config.num_bins)
        if layout.num_outcomes:
            self.afterstate_dynamics = Bounded(make_transition(config.dynamics_sizes, w_init))
            self.afterstate_prediction = make_prediction(config.prediction_sizes, w_init)
            self.afterstate_value = categorical.CategoricalHead(seats, config.num_bins)
            self.encoder = snt.nets.MLP([layout.latent_size, layout.num_outcomes], w_init=w_init)
            self.encoder(tf.zeros((1, 2 * layout.latent_size + seats + 1)))

    def __call__(
        self, flat: tf.Tensor, moves: tf.Tensor, is_training: bool
    ) -> dict[str, tf.Tensor]:
        """Returns the outputs that `model.Layout.outputs` names.

        Args:
            flat: flat observations, [B, D], on which the outputs `root_*` depend.
            moves: latent states, each followed by a one-hot action or outcome, for the others.
            is_training: is passed to the representation's torso.
        """
        root = self.representation(flat, is_training)
        latent, hidden = self.dynamics(moves)
        features = self.prediction(latent)
        both = tf.concat([hidden, features], 1)
        outputs = {
            **self._predicted("root", root, self.prediction(root)),
            **self._predicted("next", latent, features),
            "next_rewards": self.reward.mean(self.reward(both)),
            "next_discounts": tf.sigmoid(self.goes_on(both)),
        }
        if not self.layout.num_outcomes:
            return outputs | {"next_movers": self.outcome(hidden)}
        afterstate, hidden = self.afterstate_dynamics(moves)
        value_logits = self.afterstate_value(self.afterstate_prediction(afterstate))
        return outputs | {
            "afterstate_latent": afterstate,
            "afterstate_logits": self.outcome(hidden),
            "afterstate_values": self.afterstate_value.mean(value_logits),
        }

    def _predicted(
        self, stage: str, latent: tf.Tensor, features: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        return {
            f"{stage}_latent": latent,
            f"{stage}_logits": self.policy(features),
            f"{stage}_values": self.value.mean(self.value(features)),
        }
