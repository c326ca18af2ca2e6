"""The lane of PPO and QMIX, in which a frozen graph samples the actions."""

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from mrl.agents.rollouts import acting, collecting, entries, lanes, league, sampling
from mrl.agents.rollouts import config as config_lib
from mrl.base import seeding
from mrl.environments import batch as batch_lib
from mrl.environments import units as units_lib
from mrl.environments.vectors import making
from mrl.fighters import actors
from mrl.inference import frozen
from mrl.interfaces import seating as seating_lib

# The copies start within this many ticks, so that episodes of one length are out of step.
_STAGGER = 397


class PolicyLane(lanes.Lane):
    """Records what a policy does in a batch of environments.

    Args:
        make_environment: called with the keywords `seed` and `first_episode`.
        config: the agent's settings.
        scheme: how observations are encoded.
        graph: a version of the policy, which gives the width of its recurrent state.
        seed: for the episodes.
        episodes: the number of each copy's first episode; by default 0.

    Attributes:
        actor: holds the record.
    """

    def __init__(
        self,
        make_environment: Callable[..., dm_env.Environment],
        config: config_lib.RolloutConfig,
        scheme: str,
        graph: frozen.SavedGraph,
        seed: int,
        episodes: np.ndarray | None = None,
    ):
        episodes = np.zeros(config.num_copies, np.int64) if episodes is None else episodes
        batch = making.make_batch(
            make_environment, seed, episodes, league.is_self, for_learning=True
        )
        streams, spec, self._fleets = batch.size * batch.num_seats, batch.spec, None
        table = seating_lib.table_of(batch.environments[0])
        if units := table and table.seating.units_with_features(config.features):
            spec, self._fleets = units_lib.spec_of(units), units_lib.Fleets(units, streams)
        context = config.context(table.num_seats if table else 1)
        inputs = actors.Inputs(spec, config.identities, scheme, context=context)
        super().__init__(batch, inputs, seed, episodes, _STAGGER)
        roles = units.roles if units else np.zeros(inputs.count, np.int64)
        self.actor = acting.Actor(inputs, roles, streams, frozen.by_role(graph)[0]["state_size"])
        self._past_share = config.past_share * bool(league.pool_of(batch.environments[0]))
        self._steps = config.steps_per_batch

    def collect(self, request: collecting.Request) -> tuple[entries.Entries, int]:
        """Plays until `steps_per_batch` moves to learn from have an outcome."""
        graphs = [x for each in (request.graph, request.past) if each for x in frozen.by_role(each)]
        seed = seeding.derive(request.seed, "policy")
        policy = sampling.Policy(graphs, self.inputs, request.epsilon, seed)
        actor, done = self.actor, 0
        while done < self._steps:
            turns = self._advance()
            streams = self._streams(turns.copies, turns.seats)
            seats = self.batch.player_indices(turns) if self.inputs.context.num_seats else None
            actor.act(actor.observe(streams, turns.timestep, turns.parents, seats), policy)
            kinds = turns.timestep.step_type
            done += int(np.count_nonzero(kinds * ~actor.is_past[streams]))
            goes_on = kinds != batch_lib.LAST
            choices = actor.recorder.choices(streams[goes_on])
            self._choose(turns.copies[goes_on], turns.seats[goes_on], choices)
        return actor.recorder.take(), done

    def _save_pending(self) -> dict[str, Any]:
        return self.actor.recorder.save()

    def _restore_pending(self, pending: dict[str, Any]) -> None:
        self.actor.recorder.restore(pending)

    def _streams(self, copies: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return copies * self.batch.num_seats + seats

    def _advance(self) -> batch_lib.Turns:
        turns = super()._advance()
        if self._fleets:
            return self._fleets.observe(self._streams(turns.copies, turns.seats), turns)
        return turns

    def _actions(self, copies: np.ndarray, seats: np.ndarray, choices: np.ndarray) -> Any:
        if self._fleets:
            return self._fleets.actions(self._streams(copies, seats), choices)
        return super()._actions(copies, seats, choices)

    def _on_start(self, copies: np.ndarray) -> None:
        """Gives a share of the seats of `self` in new episodes to the past version."""
        if not (self._past_share and len(copies)):
            return
        seats = np.arange(self.batch.num_seats)
        streams = copies[:, None] * len(seats) + seats
        seeds = seeding.derive_each(seeding.derive(self.seed, "past"), streams)
        draws = seeding.derive_each(seeds, self._episodes[copies, None]) * 2.0**-64
        is_other = seats != self.batch.main_seats[copies, None]
        self.actor.is_past[streams] = is_other & (draws < self._past_share)
