"""A lane: a batch of environments whose episodes go on from one segment of play to the next.

A lane's *position* says, in plain arrays, how to bring new environments to the same point: the
number of each copy's episode, and the actions since it began. So a lane survives a resumed run or
a crashed worker, exactly if its environments seed each episode from its number.
"""

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from mrl.agents.rollouts import acting, league, sampling
from mrl.agents.rollouts import config as config_lib
from mrl.base import seeding
from mrl.environments import batch as batch_lib
from mrl.environments import units as units_lib
from mrl.environments.vectors import making
from mrl.fighters import actors
from mrl.interfaces import fighter as fighter_lib
from mrl.process import interrupts

Position = dict[str, Any]

# The copies start within this many ticks, so that episodes of one length are out of step.
_STAGGER = 397
_LOG = "ticks", "copies", "seats", "choices"


class Lane:
    """Advances a batch of environments one tick at a time, and records what a policy does there.

    Args:
        make_environment: called with the keywords `seed` and `first_episode`.
        config: the agent's settings.
        scheme: how observations are encoded.
        state_size: the width of the policy's recurrent state, or 0.
        seed: for the episodes.
        episodes: the number of each copy's first episode; by default 0.

    Attributes:
        batch: the environments.
        actor: holds the record.
        tick: the number of batched steps so far.
    """

    def __init__(
        self,
        make_environment: Callable[..., dm_env.Environment],
        config: config_lib.RolloutConfig,
        scheme: str,
        state_size: int,
        seed: int,
        episodes: np.ndarray | None = None,
    ):
        episodes = np.zeros(config.num_copies, np.int64) if episodes is None else episodes
        self.batch = batch = making.make_batch(
            make_environment, seed, episodes, league.is_self, for_learning=True
        )
        streams, spec, self._fleets = batch.size * batch.num_seats, batch.spec, None
        table = fighter_lib.table_of(batch.environments[0])
        if units := table and table.seating.units_with_features(config.features):
            spec, self._fleets = units_lib.spec_of(units), units_lib.Fleets(units, streams)
        context = config.context(table.num_seats if table else 1)
        self.inputs = actors.Inputs(spec, config.identities, scheme, context=context)
        roles = units.roles if units else np.zeros(self.inputs.count, np.int64)
        self.actor = acting.Actor(self.inputs, roles, streams, state_size)
        self._past_share = config.past_share * bool(league.pool_of(batch.environments[0]))
        self.seed, self.tick, self._episodes = seed, 0, np.resize(episodes, batch.size)
        #: The tick at which each copy's episode has started, or will.
        self._starts = np.arange(batch.size) * _STAGGER * batch.can_idle // batch.size
        nothing = self.actor.recorder.arrays["actions"].reshape(
            0, self.inputs.count, *self.inputs.choice_shape
        )
        self._moves: tuple[np.ndarray, ...]
        self._moves = batch_lib.NONE, batch_lib.NONE, nothing  # Chosen, and not yet played.
        self._log: list[tuple[np.ndarray, ...]] = [(batch_lib.NONE, *self._moves)]

    def play(self, policy: sampling.Policy, steps: int) -> int:
        """Plays until that many moves to learn from have an outcome, and returns their number."""
        actor, done = self.actor, 0
        while done < steps:
            turns, streams = self._advance()
            seats = self.batch.player_indices(turns) if self.inputs.context.num_seats else None
            actor.act(actor.observe(streams, turns.timestep, turns.parents, seats), policy)
            kinds = turns.timestep.step_type
            done += int(np.count_nonzero(kinds * ~actor.is_past[streams]))
            goes_on = kinds != batch_lib.LAST
            copies = turns.copies[goes_on]
            self._moves = copies, turns.seats[goes_on], actor.recorder.choices(streams[goes_on])
            self._log.append((np.full(len(copies), self.tick), *self._moves))
            self.tick += 1
        return done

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
            "pending": self.actor.recorder.save(),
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
        self.actor.recorder.restore(position["pending"])
        return True

    def _repeat(
        self, position: Position, ticks: np.ndarray, log: list[np.ndarray], compares: bool
    ) -> bool:
        """Plays the logged moves again, and returns whether each was asked for and legal."""
        self.batch.repeat_lineups(position["lineups"], self._starts < position["tick"])
        for tick in range(self._starts.min(), position["tick"]):
            self.tick, own = tick, slice(*np.searchsorted(ticks, [tick, tick + 1]))
            turns, _ = self._advance()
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

    def _advance(self) -> tuple[batch_lib.Turns, np.ndarray]:
        """Plays the chosen moves and starts due episodes. Returns the turns and their streams."""
        interrupts.check()
        batch, (copies, seats, choices) = self.batch, self._moves
        if not len(copies):
            actions = batch_lib.NONE
        elif self._fleets:
            actions = self._fleets.actions(copies * batch.num_seats + seats, choices)
        else:
            actions = self.inputs.environment_actions(choices)
        starting, ended = np.flatnonzero(self._starts == self.tick), len(batch.results.lengths)
        turns = batch.advance(starting, copies, seats, actions)
        if self._past_share and len(starting):
            self._choose_versions(starting)
        if len(batch.results.lengths) > ended:
            over = turns.copies[turns.timestep.step_type == batch_lib.LAST]
            self._starts[over], self._episodes[over] = self.tick + 1, self._episodes[over] + 1
        streams = turns.copies * batch.num_seats + turns.seats
        return self._fleets.observe(streams, turns) if self._fleets else turns, streams

    def _choose_versions(self, copies: np.ndarray) -> None:
        """Gives a share of the seats of `self` in new episodes to the past version."""
        seats = np.arange(self.batch.num_seats)
        streams = copies[:, None] * len(seats) + seats
        seeds = seeding.derive_each(seeding.derive(self.seed, "past"), streams)
        draws = seeding.derive_each(seeds, self._episodes[copies, None]) * 2.0**-64
        is_other = seats != self.batch.main_seats[copies, None]
        self.actor.is_past[streams] = is_other & (draws < self._past_share)
