"""A lane: a batch of environments whose episodes go on from one segment of play to the next.

A lane's *position* says, in plain arrays, how to bring new environments to the same point: the
number of each copy's episode, and the actions since it began. So a lane survives a resumed run or
a crashed worker, exactly if its environments seed each episode from its number.
"""

import abc
from typing import Any

import numpy as np

from mrl.environments import batch as batch_lib
from mrl.fighters import actors
from mrl.process import interrupts

Position = dict[str, Any]

_LOG = "ticks", "copies", "seats", "choices"


class Lane(abc.ABC):
    """Advances a batch of environments one tick at a time. A subclass chooses and records moves.

    Args:
        batch: the environments.
        inputs: converts their observations and actions.
        seed: the one that the batch was made with.
        episodes: the number of each copy's first episode.
        stagger: the number of ticks within which the copies start.

    Attributes:
        tick: the number of batched steps so far.
    """

    def __init__(
        self,
        batch: batch_lib.Batch,
        inputs: actors.Inputs,
        seed: int,
        episodes: np.ndarray,
        stagger: int = 0,
    ):
        self.batch, self.inputs = batch, inputs
        self.seed, self.tick, self._episodes = seed, 0, np.resize(episodes, batch.size)
        #: The tick at which each copy's episode has started, or will.
        self._starts = np.arange(batch.size) * stagger * batch.can_idle // batch.size
        dtype = np.float32 if inputs.scale else np.int64
        nothing = np.zeros((0, inputs.count, *inputs.choice_shape), dtype)
        self._moves: tuple[np.ndarray, ...]
        self._moves = batch_lib.NONE, batch_lib.NONE, nothing  # Chosen, and not yet played.
        self._log: list[tuple[np.ndarray, ...]] = [(batch_lib.NONE, *self._moves)]

    @abc.abstractmethod
    def collect(self, request: Any) -> tuple[Any, int]:
        """Plays one segment for a `Request`. Returns its record, and its number of steps."""

    @abc.abstractmethod
    def _save_pending(self) -> dict[str, Any]:
        """Returns the record of the moves without an outcome, with their flat `observations`."""

    @abc.abstractmethod
    def _restore_pending(self, pending: dict[str, Any]) -> None:
        """Restores what `_save_pending` returned."""

    def position(self) -> Position:
        """Returns where the lane stands. Call it between segments."""
        log = list(map(np.concatenate, zip(*self._log[0 if self.batch.can_idle else -1 :])))
        is_current = log[0] >= self._starts[log[1]]
        log = [column[is_current] for column in log]
        self._log = [tuple(log)]
        if not self.inputs.scale:
            log[-1] = log[-1].astype(np.min_scalar_type(self.inputs.num_actions))
        return {
            "seed": self.seed,
            "tick": self.tick,
            "starts": self._starts.copy(),
            "episodes": self._episodes.copy(),
            "lineups": self.batch.lineups(),
            **dict(zip(_LOG, log)),
            "state": self.batch.save(),
            "pending": self._save_pending(),
        }

    def replay(self, position: Position, compares: bool) -> bool:
        """Brings a new lane to a position, and returns whether the environments went along.

        If it `compares`, their last observations must be the same too. Those of a normalising
        environment are not, since its statistics have moved on.
        """
        self._starts = position["starts"].copy()
        ticks, *log = (position[name] for name in _LOG)
        log[-1] = log[-1].astype(self._moves[-1].dtype)
        if position["state"]:
            self.batch.restore(position["state"])
            self._moves = tuple(log)
        elif not (self.batch.can_idle and self._repeat(position, ticks, log, compares)):
            return False
        self.tick, self._log = position["tick"], [(ticks, *log)]
        self._restore_pending(position["pending"])
        return True

    def _repeat(
        self, position: Position, ticks: np.ndarray, log: list[np.ndarray], compares: bool
    ) -> bool:
        """Plays the logged moves again, and returns whether each was asked for and legal."""
        self.batch.repeat_lineups(position["lineups"], self._starts < position["tick"])
        for tick in range(self._starts.min(), position["tick"]):
            self.tick, own = tick, slice(*np.searchsorted(ticks, [tick, tick + 1]))
            turns = self._advance()
            self._moves = copies, seats, choices = tuple(column[own] for column in log)
            is_same = np.array_equal(turns[:2], (copies, seats))
            if not (is_same and turns.timestep.step_type.max() < batch_lib.LAST):
                return False
            if not self.inputs.are_legal(turns.timestep.observation, choices):
                return False
        if not (compares and len(ticks)):
            return True
        flat, alive = self.inputs.by_body(turns.timestep.observation)
        recorded = position["pending"]["observations"][:, : flat.shape[-1]]
        return np.array_equal(flat[alive], recorded[len(recorded) - alive.sum() :])

    def _advance(self) -> batch_lib.Turns:
        """Plays the chosen moves and starts due episodes."""
        interrupts.check()
        batch, (copies, seats, choices) = self.batch, self._moves
        actions = self._actions(copies, seats, choices) if len(copies) else batch_lib.NONE
        starting, ended = np.flatnonzero(self._starts == self.tick), len(batch.results.lengths)
        turns = batch.advance(starting, copies, seats, actions)
        self._on_start(starting)
        if len(batch.results.lengths) > ended:
            over = turns.copies[turns.timestep.step_type == batch_lib.LAST]
            self._starts[over], self._episodes[over] = self.tick + 1, self._episodes[over] + 1
        return turns

    def _choose(self, copies: np.ndarray, seats: np.ndarray, choices: np.ndarray) -> None:
        """Ends a tick with the choices [K, N, ...] of the seats that are to act."""
        self._moves = copies, seats, choices
        self._log.append((np.full(len(copies), self.tick), *self._moves))
        self.tick += 1

    def _actions(self, copies: np.ndarray, seats: np.ndarray, choices: np.ndarray) -> Any:
        """Returns the environments' actions for some choices."""
        return self.inputs.environment_actions(choices)

    def _on_start(self, copies: np.ndarray) -> None:  # noqa: B027
        """Is called at each tick with the copies whose episodes have just started."""
