"""The MuZero agent."""

import functools
from collections.abc import Callable
from typing import Any

import dm_env

from mrl import interfaces
from mrl.agents.muzero import acting, learning, model, networks, testing, updates
from mrl.agents.muzero import config as config_lib
from mrl.agents.rollouts import league
from mrl.base import errors, protocols
from mrl.environments.vectors import making
from mrl.fighters import actors
from mrl.inference import frozen
from mrl.interfaces import seating as seating_lib
from mrl.learning import schedules
from mrl.networks import building
from mrl.runs import scores


class MuZero(learning.MuZeroLearning):
    """Learns a model from an environment's steps, and plans in that model before each move.

    Args:
        environment: has one discrete action. In one seat of a turn-taking game, the agent plays all
            seats if the opponent is `self`, and otherwise models its opponents as chance.
        seed: for the networks, the episodes and the learning.
        **settings: fields of `MuZero.Config`, over the preset for the environment.
    """

    Config = config_lib.MuZeroConfig

    def __init__(
        self, environment: dm_env.Environment, *, seed: int | None = None, **settings: Any
    ):
        super().__init__(environment, seed, settings)
        config, spec = self.config, self._seating.spec
        table, num_seats = seating_lib.table_of(environment), _seats_played(environment)
        observed = table.num_seats if table and config.observe_seat else 0
        self._inputs = inputs = actors.Inputs(spec, expands=False, context={"num_seats": observed})
        self._policy_fields = {"policy_kind": "latent", **inputs.encoding.record()}
        layout = model.Layout(
            latent_size=config.latent_size,
            num_actions=inputs.num_actions,
            num_seats=num_seats,
            num_outcomes=num_seats * config.chance_codes,
            observed_seats=observed,
            is_plain=inputs.record()["policy_kind"] == "game",
        )
        builder = building.Builder(config.as_dict(), spec.observations, self._seed)
        module = networks.Network(inputs, self._seating.game, layout, config, builder)
        self._updater = updates.Updater(module, self.loss, inputs, spec, config, self._rng)

    def examine_copies(
        self,
        make_environment: Callable[..., dm_env.Environment],
        episodes: int,
        seed: int,
        seconds: float,
    ) -> scores.Evaluation:
        """Plays the same episodes with the search, and with the policy alone."""
        graph = self._graph()
        searched, bare = (
            testing.play(
                self.config.searching(graph, num_simulations=x),
                make_environment,
                episodes,
                seed,
                seconds,
            )
            for x in (self.config.test_simulations, 0)
        )
        names = "mean_return", "std_return", *["win_rate"] * (bare.win_rate is not None)
        columns = {f"{name}{scores.WITHOUT_SEARCH}": getattr(bare, name) for name in names}
        return scores.Evaluation(searched, {}, None, columns)

    def _graph(self) -> frozen.SavedGraph:
        return self._updater.graph()

    def _learn(self, record: acting.Record) -> dict[str, float]:
        self._updater.learn(record)
        return self._updater.metrics

    def _save_learner(self) -> dict[str, Any]:
        return self._updater.save()

    def _restore_learner(self, state: dict[str, Any] | None, whole: dict[str, Any]) -> None:
        if state:
            self._updater.restore(state, whole["graph"])
        else:
            self._updater.load_graph(whole["graph"])

    def _as_fighter(self) -> Callable[[frozen.SavedGraph], interfaces.Fighter]:
        return self.config.searching

    def _lane_factory(
        self, make_environment: Callable[..., dm_env.Environment]
    ) -> Callable[..., acting.SearchLane]:
        return functools.partial(acting.SearchLane, make_environment, self.config)

    def _policy(self) -> acting.Explorer:
        return acting.Explorer(self.config, self._seating.spec, self._request())

    def _epsilon(self) -> float:
        config = self.config
        return schedules.epsilon(config.epsilon, self._counts["steps"], config.epsilon_decay_steps)

    def _loop_actor(self) -> acting.InAcmeLoop:
        if league.pool_of(self._environment):
            raise errors.UsageError("muzero plays itself in runs.train, and not in Acme's loop")
        return acting.InAcmeLoop(self._inputs, self._policy(), self._environment)


def _seats_played(environment: dm_env.Environment) -> int:
    """Returns the number of seats that the agent plays, and refuses a game that it cannot model."""
    table = seating_lib.table_of(environment)
    if table is None or table.num_seats == 1:
        return 1
    if table.seating.game is None:  # Only a game in progress says who moves.
        table.start(0)
        if len(table.acting()) > 1:
            raise config_lib.simultaneous(table.seating.name)
    if not league.pool_of(environment):
        return 1
    if not all(map(league.is_self, protocols.declared(environment).opponents)):
        raise errors.UsageError(
            "muzero plans either for all seats or against fixed opponents; give --opponent=self "
            "alone, or leave it out. The others can be an --eval_opponent"
        )
    if not making.shares_seats(environment):
        raise errors.UsageError(
            "muzero plays itself only where an illegal move forfeits and no wrapper, such as "
            "frame_stack, hides the other seats; drop that setting, or name a fixed --opponent"
        )
    return table.num_seats
