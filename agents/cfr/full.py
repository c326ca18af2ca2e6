"""Discounted CFR, which sweeps the whole tree in each iteration."""

from typing import Any

import numpy as np

from mrl.agents.cfr import config as config_lib
from mrl.base import errors
from mrl.equilibria import sequence_form, trees

_TERMINALS_PER_CALL = 1_000_000  # About 10 ms of work, after which the trainer gets its turn.


class FullSolver:
    """Holds the regrets and the sums of the average strategy, one of each for every sequence."""

    def __init__(self, tree: trees.Tree, config: config_lib.CFRConfig):
        self._form, sets = tree.form, tree.sets
        self._exponents = tuple(map(float, (config.alpha, config.beta, config.gamma)))
        self._regrets, self._sums = np.zeros((2, len(sets.actions)))
        self.most_iterations = max(_TERMINALS_PER_CALL // tree.form.payoffs.shape[1], 1)
        earlier, totals = sets.owners[sets.parents], tree.nodes.scores.sum(1)
        self._table = {
            "seats": sets.seats,
            "previous": np.where(earlier < 0, sets.seats.astype(np.uint64), sets.keys()[earlier]),
            "previous_actions": sets.actions[sets.parents],
            "digests": sets.digests[sets.seen],
            "starts": sets.starts,
            "actions": sets.actions,
            "is_complete": True,
            "observations_recall": sets.observations_recall,
            # In any other game the seats may have settled on an equilibrium with unequal roles.
            "is_symmetric": len(tree.form.payoffs) == 2 and not totals.any() and tree.is_symmetric,
        }

    def iterate(self, done: int, count: int) -> None:
        """Makes `count` iterations, after `done` others."""
        arrays = self._regrets, self._sums
        sequence_form.discounted_cfr(self._form, *arrays, done, count, *self._exponents)

    def strategy(self) -> dict[str, Any]:
        """Returns the table of the average strategy."""
        probabilities = np.ones(len(self._sums))
        sequence_form.normalise(self._form.starts, self._sums, probabilities)
        return self._table | {"probabilities": probabilities}

    def save(self) -> dict[str, Any]:
        return {"regrets": self._regrets.copy(), "sums": self._sums.copy()}

    def restore(self, table: dict[str, Any], state: dict[str, Any]) -> None:
        if not all(np.array_equal(table[x], self._table[x]) for x in ("previous", "digests")):
            raise errors.UsageError("this strategy is of a game with other information sets")
        self._regrets[:], self._sums[:] = state["regrets"], state["sums"]
