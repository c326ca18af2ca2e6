"""Builds the torso that an agent's settings name, seeded and fitted to the agent's input."""

import math
from collections.abc import Mapping
from typing import Any

import sonnet as snt
import tensorflow as tf
import tree

from mrl.base import errors, seeding
from mrl.interfaces import entities
from mrl.networks import catalogue, encoding, layers, presenting

_SHARED = "hidden_sizes", "filters", "blocks", "activation"  # The settings that a torso can take.


class OnObservation(snt.Module):
    """Calls a torso on the observation that a flat input starts with.

    The rest of the input, such as a critic's action, is appended to the torso's features, and dense
    layers mix the two. The masks of an action's parts are too large for that, and are left out.
    """

    def __init__(self, torso: snt.Module, spec: Any, mixing: list[snt.Module]):
        super().__init__()
        self._torso, self._mixing = torso, snt.Sequential(mixing)
        self._expanded = encoding.Expanded(spec)
        self._skips_mask = bool(self._expanded.mask) and len(spec.legal_actions.shape) > 1
        self._is_raw = presenting.takes_raw_inputs(torso)
        shown = spec if self._is_raw else self._expanded.seen_spec()
        self._encoding = encoding.Encoding(shown, encoding.RAW)

    def __call__(self, inputs: tf.Tensor, is_training: bool = False) -> tf.Tensor:
        size = (self._expanded if self._is_raw else self._encoding).size
        flat = inputs[:, :size]
        flat = presenting.collapsed(self._expanded, flat) if self._is_raw else flat
        shown = presenting.inputs_for(self._torso, self._encoding, flat)
        features = layers.call(self._torso, shown, is_training=is_training)
        rest = self._expanded.size if self._skips_mask else size
        if inputs.shape[1] == rest:
            return features
        return self._mixing(tf.concat([features, inputs[:, rest:]], 1))


class Builder:
    """Makes the torso that an agent's settings name, any number of times, with new weights.

    It also seeds TensorFlow's global generator, from which Sonnet's own initialisers draw.

    Args:
        settings: the agent's settings, with the torso's name and options under `network`.
        spec: the observation spec of one body.
        seed: the agent's seed.

    Attributes:
        w_init: the seeded initialiser, which heads use too.
        is_raw: whether the torsos take raw inputs or entities, which an agent must not rescale.
        latest: the module that the setting's constructor returned last.
    """

    def __init__(self, settings: Mapping[str, Any], spec: Any, seed: int):
        self._name, options = catalogue.split(settings["network"])
        self._spec, self._seed = spec, seeding.derive(seed, "network")
        self.w_init = layers.SeededInitializer(self._seed)
        self._make = catalogue.NETWORKS[self._name]
        wanted = catalogue.parameters(self._make)
        self._takes_flat = "board" in wanted or self._name in ("mlp", "squared")
        self.is_raw, self.latest = False, None
        known = {x: settings[x] for x in _SHARED if x in settings} | {"w_init": self.w_init}
        known |= options
        self._arguments = {name: known[name] for name in wanted if name in known}
        self._mixing = settings.get("hidden_sizes", (64,))[-1:]
        if "board" in wanted:
            self._arguments["board"] = self._board()
        if "layout" in wanted:
            self._arguments["layout"] = self._layout()
        tf.random.set_seed(self._seed % 2**31)

    def torso(self) -> snt.Module:
        """Returns a module from observations to features [B, F]."""
        self._seed = seeding.derive(self._seed, 0)
        try:
            with seeding.global_generators(self._seed):
                made = self._make(**self._arguments)
        except errors.Error:
            raise
        except Exception as error:
            cause = errors.located(error)
            raise errors.UsageError(f"cannot make the network {self._name} ({cause})") from error
        if not callable(made):
            raise errors.UsageError(
                f"the network {self._name} must return a Sonnet module, not {type(made).__name__}"
            )
        self.is_raw, self.latest = (
            presenting.takes_raw_inputs(made) or "layout" in self._arguments,
            made,
        )
        return snt.Sequential([*[layers.flatten] * self._takes_flat, made, snt.Flatten()])

    def flat_torso(self) -> snt.Module:
        """Returns a torso for inputs [B, D] that start with an `Expanded` flat observation."""
        if self._takes_flat:
            return self.torso()
        mixing = layers.dense_layers(self._mixing, self.w_init)
        return OnObservation(self.torso(), self._spec, mixing)

    def _layout(self) -> entities.EntityLayout:
        if not (layout := entities.layout_in(self._spec)):
            raise errors.UsageError(
                f"the network {self._name} needs observations that an EntityLayout declares"
            )
        return layout

    def _board(self) -> tuple[int, ...]:
        shape = tree.flatten(encoding.Expanded(self._spec).seen_spec())[0].shape
        if len(shape) < 2:
            raise errors.UsageError(
                f"the network {self._name} needs an observation that begins with a board or a "
                f"picture; this one has the shape {shape}"
            )
        return (*shape[:2], math.prod(shape[2:]))
