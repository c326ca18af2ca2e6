"""The base of the agents whose workers sample actions from a network."""

import functools
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from mrl import interfaces
from mrl.agents.rollouts import acting, league, policy_lane, sampling, segments
from mrl.base import errors
from mrl.environments import units
from mrl.fighters import actors, networks
from mrl.inference import frozen
from mrl.interfaces import seating as seating_lib
from mrl.networks import building


class RolloutAgent(segments.SegmentAgent):
    """The base of PPO and QMIX, which learn from batches of `Entries`.

    Attributes:
        w_init: a seeded initialiser, for the layers of `make_network`.
    """

    def __init__(self, environment: dm_env.Environment, seed: int | None, settings: dict[str, Any]):
        super().__init__(environment, seed, settings)
        seating = self._seating
        league.check_unstacked(environment, self.config.name)
        self._units = seating.units_with_features(self.config.features)
        spec = units.spec_of(self._units) if self._units else seating.spec
        table = seating_lib.table_of(environment)
        context = self.config.context(table.num_seats if table else 1)
        self._inputs = actors.Inputs(spec, self.config.identities, context=context)
        self._policy_fields = self._inputs.record() | {"features": self.config.features}
        self._policy_fields |= {"policy_kind": "units"} if seating.units else {}
        seen = self._inputs.team_spec.body_spec.observations
        self._builder = building.Builder(self.config.as_dict(), seen, self._seed)
        self.w_init = self._builder.w_init
        self._roles = self._units.roles if self._units else np.zeros(self._inputs.count, np.int64)
        self._archive = league.Archive() if league.pool_of(environment) else None

    def _as_fighter(self) -> Callable[[frozen.SavedGraph], interfaces.Fighter]:
        return functools.partial(networks.policy_fighter, **self._policy_fields)

    def _lane_factory(
        self, make_environment: Callable[..., dm_env.Environment]
    ) -> Callable[..., policy_lane.PolicyLane]:
        scheme = self._inputs.encoding.scheme
        return functools.partial(policy_lane.PolicyLane, make_environment, self.config, scheme)

    def _loop_actor(self) -> acting.InAcmeLoop:
        if self._units:
            raise errors.UsageError("a fleet learns in runs.train, and not in Acme's loop")
        return acting.InAcmeLoop(self._inputs, self._policy(), self._environment)

    def _policy(self) -> sampling.Policy:
        request = self._request()
        return sampling.Policy([request.graph], self._inputs, request.epsilon, request.seed)
