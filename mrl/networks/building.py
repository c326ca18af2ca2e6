"""Makes the network that an agent's settings name, seeded and fitted to its input."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import sonnet as snt
import tensorflow as tf
import tree

from mrl.base import errors, seeding
from mrl.networks import catalogue, encoding, layers, presenting


class OnObservation(snt.Module):
    """Shows a torso the observation that a flat row begins with, in the observation's own shape.

    The rest of the row, such as an action, joins its features, and dense layers mix the two.
    """

    def __init__(self, torso: snt.Module, spec: Any, mixing: list[snt.Module]):
        super().__init__()
        rows = encoding.Encoding(spec, encoding.RAW)
        present, _ = presenting.first_accepted(torso, rows, None)
        self._torso, self._size = torso, rows.size
        self._present = lambda part: present(rows, part)
        self._mixing = snt.Sequential(mixing)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        features = self._torso(self._present(tf.slice(rows, [0, 0], [-1, self._size])))
        if (count := rows.shape[1] - self._size) == 0:
            return features
        return self._mixing(tf.concat([features, tf.slice(rows, [0, self._size], [-1, count])], 1))


class Builder:
    """Makes any number of torsos, each with weights of its own.

    Attributes:
        w_init: the seeded initialiser, for the heads too.
    """

    def __init__(self, settings: Mapping[str, Any], seen: Any, seed: int):
        """`seen` has the specs of an observation as a network is shown it."""
        self._name, options = catalogue.split(settings["network"])
        self._seen, self._seed = seen, seed
        self.w_init = layers.SeededInitializer(seed)
        self._make = catalogue.NETWORKS[self._name]
        wanted = inspect.signature(self._make).parameters
        self._takes_rows = "board" in wanted or self._name in ("mlp", "squared")
        known = {**settings, "w_init": self.w_init, **options}
        self._arguments = {name: known[name] for name in wanted if name in known}
        self._mixing = settings.get("hidden_sizes", (64,))[-1:]
        if "board" in wanted:
            self._arguments["board"] = self._board()
        if catalogue.NETWORKS.is_users(self._name):
            tf.random.set_seed(seed % 2**31)  # Sonnet's initialisers draw on it, when first called.

    @classmethod
    def of(cls, settings: Mapping[str, Any], spec: Any, seed: int) -> "Builder":
        """Takes one body's observation spec, and the agent's seed."""
        return cls(settings, encoding.Expanded(spec).seen_spec(), seeding.derive(seed, "network"))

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
        before = [tf.convert_to_tensor, snt.Flatten()] if self._takes_rows else []
        return snt.Sequential([*before, made, snt.Flatten()])

    def on_rows(self) -> snt.Module:
        """Returns a module from flat rows, which begin with an observation, to features [B, F]."""
        if self._takes_rows:
            return self.torso()
        return OnObservation(self.torso(), self._seen, layers.torso(self._mixing, self.w_init))

    def head(self, size: int, scale: float = 1.0) -> snt.Module:
        """Returns a linear layer whose first weights are scaled."""
        return layers.head(size, self.w_init, scale)

    def _board(self) -> tuple[int, ...]:
        shape = tree.flatten(self._seen)[0].shape
        if len(shape) < 2:
            raise errors.UsageError(
                f"the network {self._name} needs an observation that begins with a board or a "
                f"picture; this one has the shape {shape}"
            )
        return (*shape[:2], math.prod(shape[2:]))
