"""MuZero's frozen graph as a `BatchedModel`. An exported bot carries this module.

Shapes: K states, L numbers in a latent state, S seats. An embedding is a latent state followed by
its mover, to which S is added in an afterstate. Seats are counted from the mover at the root.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mrl.inference import frozen
from mrl.search import batched

_MOST_ACTIONS = 64  # Below the root no mask is known, and a node keeps only its most probable ones.
_FINAL = 0.02  # A state is final if the episode goes on with less than this probability.


class Layout(NamedTuple):
    """The sizes of MuZero's networks, which a frozen graph holds under `layout`.

    Attributes:
        latent_size: L.
        num_actions: A.
        num_seats: The number of seats that the model plays: 1 unless it learns by self-play.
        num_outcomes: The number of outcomes of an afterstate, or 0 without chance.
        observed_seats: The length of the one-hot seat that follows an observation, or 0.
        is_plain: Whether an observation is an `OLT` of arrays, and an action its own index.
    """

    latent_size: int
    num_actions: int
    num_seats: int
    num_outcomes: int
    observed_seats: int
    is_plain: bool

    @property
    def num_choices(self) -> int:
        """The length of a one-hot action or outcome."""
        return max(self.num_actions, self.num_outcomes)

    @property
    def outputs(self) -> list[str]:
        """The names of the graph's outputs, each of which begins with its stage."""
        stages = "root", "next", *["afterstate"] * bool(self.num_outcomes)
        names = [f"{x}_{part}" for x in stages for part in ("latent", "logits", "values")]
        return [*names, "next_rewards", "next_discounts", *["next_movers"] * (len(stages) == 2)]


class LearnedModel:
    """Runs the stages of a frozen graph: from observations, to afterstates, and to next states."""

    def __init__(self, graph: frozen.SavedGraph):
        self.layout = layout = Layout(**graph["layout"])
        graph = graph | {"constants": list(map(frozen.aligned, graph["constants"]))}
        self._root, self._afterstate, self._next = (
            frozen.FrozenGraph(
                frozen.pruned(graph, *(x for x in layout.outputs if x.startswith(stage)))
            )
            for stage in ("root", "afterstate", "next")
        )

    def for_search(self) -> batched.BatchedModel:
        """Returns the model for a search, whose root function takes flat observations."""
        layout = self.layout
        sizes = layout.num_actions, layout.num_seats, layout.num_outcomes
        return batched.BatchedModel(self.root, self.recurrent, *sizes)

    def root(self, flat: np.ndarray) -> batched.RootOutput:
        flat = np.asarray(flat, np.float32)
        outputs = self._root(flat, flat)
        embedding = _embedding(outputs["root_latent"], np.zeros(len(flat)))
        return batched.RootOutput(outputs["root_logits"], outputs["root_values"], embedding)

    def recurrent(self, embedding: np.ndarray, choices: np.ndarray) -> batched.RecurrentOutput:
        layout, movers = self.layout, embedding[:, -1].astype(np.int64)
        moves = np.zeros((len(choices), layout.latent_size + layout.num_choices), np.float32)
        moves[:, : layout.latent_size] = embedding[:, :-1]
        moves[np.arange(len(choices)), layout.latent_size + choices] = 1
        is_outcome = movers >= layout.num_seats
        if not layout.num_outcomes or is_outcome.all():
            return self._to_state(moves, movers % layout.num_seats, choices)
        if not is_outcome.any():
            return self._to_afterstate(moves, movers)
        acts, draws = np.flatnonzero(~is_outcome), np.flatnonzero(is_outcome)
        parts: Iterable[Any] = zip(
            self._to_afterstate(moves[acts], movers[acts]),
            self._to_state(moves[draws], movers[draws] - layout.num_seats, choices[draws]),
        )
        order = np.argsort(np.concatenate([acts, draws]))
        return batched.RecurrentOutput(*(np.concatenate(x).take(order, 0) for x in parts))

    def _to_afterstate(self, moves: np.ndarray, movers: np.ndarray) -> batched.RecurrentOutput:
        outputs, count = self._afterstate(moves, moves), len(moves)
        values = from_seat(outputs["afterstate_values"], -movers)
        return batched.RecurrentOutput(
            logits=self._padded(outputs["afterstate_logits"]),
            values=values,
            embedding=_embedding(outputs["afterstate_latent"], movers + self.layout.num_seats),
            rewards=np.zeros_like(values),
            discounts=np.ones(count, np.float32),
            movers=np.full(count, batched.CHANCE),
        )

    def _to_state(
        self, moves: np.ndarray, movers: np.ndarray, choices: np.ndarray
    ) -> batched.RecurrentOutput:
        outputs, layout = self._next(moves, moves), self.layout
        if layout.num_outcomes:
            passed = choices // (layout.num_outcomes // layout.num_seats)
        else:
            passed = outputs["next_movers"].argmax(1)
        following, discounts = (movers + passed) % layout.num_seats, outputs["next_discounts"][:, 0]
        return batched.RecurrentOutput(
            logits=self._padded(_pruned(outputs["next_logits"])),
            values=from_seat(outputs["next_values"], -following),
            embedding=_embedding(outputs["next_latent"], following),
            rewards=from_seat(outputs["next_rewards"], -movers),
            discounts=discounts * (discounts > _FINAL),
            movers=following,
        )

    def _padded(self, logits: np.ndarray) -> np.ndarray:
        if logits.shape[1] == self.layout.num_choices:
            return logits
        padded = np.zeros((len(logits), self.layout.num_choices), np.float32)
        padded[:, : logits.shape[1]] = logits
        return padded


def from_seat(numbers: np.ndarray, seats: np.ndarray) -> np.ndarray:
    """Rotates each seat's numbers [..., S] so that they begin with those of `seats` [...].

    With `-seats` it rotates them back, so that they begin with seat 0 again.
    """
    if (count := numbers.shape[-1]) == 1:
        return numbers
    return np.take_along_axis(numbers, (seats[..., None] + np.arange(count)) % count, -1)


def _pruned(logits: np.ndarray) -> np.ndarray:
    """Sets all but the `_MOST_ACTIONS` largest logits of each row to -inf, in place."""
    if (excess := logits.shape[1] - _MOST_ACTIONS) > 0:
        np.put_along_axis(logits, np.argpartition(logits, excess, 1)[:, :excess], -np.inf, 1)
    return logits


def _embedding(latent: np.ndarray, movers: np.ndarray) -> np.ndarray:
    return np.concatenate([latent, movers[:, None]], 1, dtype=np.float32)
