"""Observations of any structure as flat float32 rows, for replay and for networks."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tree

from mrl import errors
from mrl.interfaces import observation as observation_lib


class Encoding:
    """Lays the leaves of an observation end to end. Whole numbers are exact up to 2**24.

    Attributes:
        spec: the observation's spec.
        leaves: its leaves, each with the columns that it takes.
        size: D, the length of a row.
        mask: the columns of the legal actions, if the observation is an `OLT`.
    """

    def __init__(self, spec: Any):
        self.spec = spec
        paths, leaves = zip(*tree.flatten_with_path(spec))
        for leaf in leaves:
            if np.dtype(leaf.dtype).kind not in "biuf":
                raise errors.UsageError(f"a network cannot take observations of type {leaf.dtype}")
        ends = [0, *itertools.accumulate(int(np.prod(leaf.shape)) for leaf in leaves)]
        self.leaves = list(zip(leaves, map(slice, ends, ends[1:])))
        self.size = ends[-1]
        self.mask: slice | None = None
        if observation_lib.is_masked(spec):
            self.mask = self.leaves[paths.index(("legal_actions",))][1]
        self._terminal = dict(zip(paths, self.leaves)).get(("terminal",), (None, slice(0)))[1]
        self._nested = tree.is_nested(spec)

    def encode(self, observation: Any) -> np.ndarray:
        """Returns a new row, [D]."""
        if self._nested:
            return np.concatenate(tree.flatten(observation), None, dtype=np.float32)
        return np.array(observation, np.float32).reshape(self.size)

    def encode_batch(self, observations: Sequence[Any] | Any) -> np.ndarray:
        """Returns rows [B, D] for a list of observations, or for one stacked nest."""
        if not self._nested:
            return np.array(observations, np.float32).reshape(-1, self.size)
        if isinstance(observations, list):
            return np.array([self.encode(observation) for observation in observations])
        parts = [part.reshape(len(part), -1) for part in tree.flatten(observations)]
        return np.concatenate(parts, 1, dtype=np.float32)

    def ongoing(self, rows: np.ndarray) -> np.ndarray:
        """Makes rows [..., D] of an `OLT` at an episode's end look like any others, in place.

        An episode that was cut short bootstraps from its last observation. That has no legal action
        and a `terminal` of 1, and a network is never trained on such a row.
        """
        if self.mask:
            rows[..., self.mask] += ~rows[..., self.mask].any(-1, keepdims=True)
            rows[..., self._terminal] = 0
        return rows

    def decode(self, row: np.ndarray) -> Any:
        """Returns the observation of a row."""
        parts = [row[at].reshape(leaf.shape).astype(leaf.dtype) for leaf, at in self.leaves]
        return tree.unflatten_as(self.spec, parts) if self._nested else parts[0]
