"""Reads a fighter's policy at every information set, by asking for it or by sampling its moves."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, seeding
from mrl.equilibria import information
from mrl.interfaces import moves
from mrl.process import interrupts

_VIEWS_AT_ONCE = 2048


class Reader:
    """Shows fighters a game's information sets. It keeps the views, for the next fighter.

    Args:
        sets: The information sets.
        table: A table of the same game that `batches`, which makes the views.
    """

    def __init__(self, sets: information.InformationSets, table: interfaces.Table):
        self.sets, self._table = sets, table
        self._moves = moves.Moves(table.seating.spec.actions)

    @functools.cached_property
    def _batches(self) -> list[list[tuple[np.ndarray, interfaces.Views]]]:
        """For each depth, its information sets in batches, each with its views."""

        def batch(chosen: np.ndarray) -> tuple[np.ndarray, interfaces.Views]:
            states, seeds = self.sets.states(chosen), chosen.astype(np.uint64)
            return chosen, self._table.views(states, self.sets.seats[chosen], seeds)

        return [
            [batch(level[at : at + _VIEWS_AT_ONCE]) for at in range(0, len(level), _VIEWS_AT_ONCE)]
            for level in self.sets.levels
        ]

    def policy(self, fighter: interfaces.Fighter) -> np.ndarray | None:
        """Returns a fighter's probability for each sequence [Q], or `None` if it gives none."""
        sets, policy, places = self.sets, self.sets.uniform, np.zeros(len(self.sets), np.int64)
        memories: Any = None
        for depth, (level, batches) in enumerate(zip(sets.levels, self._batches)):
            kept = []
            for chosen, views in batches:
                interrupts.check()
                parents = sets.parents[chosen]
                memory = None if memories is None else memories[places[sets.owners[parents]]]
                previous = sets.actions[parents] if depth else None
                found, memory = fighter.probabilities_after(views, memory, previous)
                if found is None:
                    return None
                rows, sequences = information.spans(sets.starts, chosen)
                policy[sequences] = _checked(fighter, found, views)[rows, sets.actions[sequences]]
                kept += [] if memory is None else [memory]
            places[level], memories = np.arange(len(level)), np.concatenate(kept) if kept else None
        return policy

    def counts(
        self,
        fighter: interfaces.Fighter,
        samples: int,
        seed: int,
        after_each: Callable[[], Any] = lambda: None,
    ) -> np.ndarray:
        """Returns how often a fighter chose each sequence's action, [Q].

        It is asked `samples` times at each information set to which its own samples lead. A fighter
        with a memory plays its earlier turns again for each sample, and only the samples in which
        it repeats the earlier actions count.
        """
        sets, counts = self.sets, np.zeros(len(self.sets.actions), np.int64)
        for depth, level in enumerate(sets.levels):
            for index in level.tolist():
                if not depth or counts[sets.parents[index]]:
                    seeds = seeding.derive_each(seeding.derive(seed, index), np.arange(samples))
                    sample = self._sample_at_once if fighter.stateless else self._sample_in_turn
                    np.add.at(counts, sample(fighter, index, seeds), 1)
                after_each()
        return counts

    def _sample_at_once(self, fighter: interfaces.Fighter, index: int, seeds: np.ndarray) -> Any:
        return self._sequences(fighter, index, self.sets.states([index]), seeds)

    def _sample_in_turn(self, fighter: interfaces.Fighter, index: int, seeds: np.ndarray) -> Any:
        """Returns the sequences that new copies of a fighter choose on their way to `index`."""
        sets, path, found = self.sets, [(index, -1)], list[int]()
        while sets.depths[path[0][0]]:
            parent = sets.parents[path[0][0]]
            path.insert(0, (sets.owners[parent], parent))
        states = sets.states([each for each, _ in path])
        for seed in seeds.tolist():
            player = fighter.enter()
            try:
                for turn, (each, wanted) in enumerate(path):
                    own = np.array([seeding.derive(seed, turn)], np.uint64)
                    found += self._sequences(player, each, states[turn : turn + 1], own)
                    if found[-1] != wanted:
                        break
            finally:
                player.leave()
        return found

    def _sequences(
        self, fighter: interfaces.Fighter, index: int, state: np.ndarray, seeds: np.ndarray
    ) -> list[int]:
        """Returns the sequence that a fighter chooses at an information set, for each seed."""
        interrupts.check()
        sets, count = self.sets, len(seeds)
        views = self._table.views(state.repeat(count), np.full(count, sets.seats[index]), seeds)
        own = range(sets.starts[index], sets.starts[index + 1])
        by_action = dict(zip(sets.actions[own].tolist(), own))
        try:
            actions = fighter.act(views)
        except errors.Error:
            raise
        except (Exception, SystemExit) as error:
            raise _fault(fighter, f"fails ({errors.located(error)})", views) from error
        if fighter.fault:
            raise _fault(fighter, f"fails ({fighter.fault.message.splitlines()[-1]})", views)
        chosen = [by_action.get(int(self._moves.read(action))) for action in actions]
        if None in chosen:
            raise _fault(fighter, f"plays the illegal action {actions[chosen.index(None)]}", views)
        return chosen  # type: ignore[return-value]


def _fault(
    fighter: interfaces.Fighter, what: str, views: interfaces.Views, row: int = 0
) -> errors.UsageError:
    return errors.UsageError(f"{fighter.name} {what} in seat {views.seats[row]}: {views.text(row)}")


def _checked(fighter: interfaces.Fighter, given: Any, views: interfaces.Views) -> np.ndarray:
    """Returns a fighter's probabilities in float64, with each row summing to 1."""
    given = np.asarray(given, np.float64)
    if given.shape != views.legal.shape:
        shapes = f"{list(given.shape)}, not {list(views.legal.shape)}"
        raise errors.UsageError(f"the probabilities of {fighter.name} have the shape {shapes}")
    totals = (given * views.legal).sum(1)
    is_valid = (given >= 0).all(1) & (abs(totals - 1) < 1e-4) & (given.sum(1) < 1 + 1e-4)
    for row in np.flatnonzero(~is_valid)[:1]:
        raise _fault(fighter, "has no distribution over the legal actions", views, row)
    return given / totals[:, None]
