"""Acting for bodies with frozen networks, one for each role."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import acme
import numpy as np

from mrl import interfaces
from mrl.agents import searching
from mrl.base import errors
from mrl.interfaces import bodies
from mrl.networks import encoding, frozen


class Inputs:
    """Turns an observation into a row and a mask for each body.

    Attributes:
        size: D, the length of a row.
    """

    def __init__(self, spec: acme.specs.EnvironmentSpec, identities: bool, raw: bool | None = None):
        self.roster = roster = bodies.Roster(spec)
        self.count, self.num_actions = roster.count, roster.choices.count
        self.encoding = encoding.Expanded(roster.one.observations, raw)
        self._numbers = np.eye(self.count, dtype=np.float32)[
            :, : self.count * (identities and self.count > 1)
        ]
        self.size = self.encoding.size + self._numbers.shape[1]

    def rows(self, observation: Any) -> np.ndarray:
        rows = self.encoding.ongoing(self.encoding.encode_batch(self.roster.each(observation)))
        return np.concatenate([rows, self._numbers], 1) if self._numbers.size else rows

    def masks(self, rows: Any) -> Any:
        """Returns which actions rows [..., D] allow. It takes arrays or tensors."""
        if self.encoding.mask:
            return rows[..., self.encoding.mask] > 0
        return np.ones((*rows.shape[:-1], self.num_actions), bool)


def log_softmax(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    logits = np.where(masks, logits, np.float32(-1e9))
    logits = logits - logits.max(-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def programs_of(program: dict[str, Any]) -> Sequence[dict[str, Any]]:
    return program.get("roles", [program])


class Policy:
    """Samples from its logits; or, with an `epsilon`, takes the highest but for that share."""

    def __init__(self, program: dict[str, Any], epsilon: float | None, seed: int):
        self._networks = [frozen.Frozen.load(each) for each in programs_of(program)]
        self._epsilon, self._rng = epsilon, np.random.default_rng(seed)

    def act(
        self, rows: np.ndarray, masks: np.ndarray, roles: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the actions of K living bodies, and their log probabilities if it samples."""
        logits = np.empty(masks.shape, np.float32)
        for role, network in enumerate(self._networks):
            logits[roles == role] = network(rows[roles == role])[0]
        if not np.isfinite(logits).all():
            raise errors.NumericsError("the network gave a NaN or an infinity")
        if self._epsilon is None:
            logs = log_softmax(logits, masks)
            actions = (logs + self._rng.gumbel(size=logs.shape)).argmax(1)
            return actions, logs[np.arange(len(rows)), actions]
        draws = self._rng.random((len(rows), 1 + masks.shape[1]))
        scores = np.where(draws[:, :1] < self._epsilon, draws[:, 1:], logits)
        return np.where(masks, scores, -np.inf).argmax(1), np.zeros(len(rows), np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class TeamFighter(searching.NetworkFighter):
    """Plays each body's best action, in any environment."""

    identities: bool
    raw: bool = True  # How its network saw observations.

    @functools.cached_property
    def _inputs(self) -> dict[int, Inputs]:
        return {}

    def act(self, views: interfaces.Views) -> list[Any]:
        spec = views.seating.spec
        count = int(np.prod(spec.rewards.shape))
        if count not in self._inputs:
            self._inputs[count] = Inputs(spec, self.identities, self.raw)
        inputs, actions = self._inputs[count], []
        for rows in map(inputs.rows, map(views.observation, range(len(views)))):
            scores = np.where(inputs.masks(rows), self._network(rows)[0], -np.inf)
            actions.append(inputs.roster.chosen(scores.argmax(1)))
        return actions
