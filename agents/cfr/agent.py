"""The CFR agent."""

import math
import typing
from collections.abc import Callable
from typing import Any

import acme
import dm_env
from acme.utils import counting

from mrl import interfaces
from mrl.agents.cfr import config as config_lib
from mrl.agents.cfr import full, sampled, strategy
from mrl.base import errors, seeding
from mrl.environments import native, one_seat
from mrl.equilibria import trees
from mrl.fighters import players
from mrl.process import workers as workers_lib
from mrl.rules import survey

_MAX_SAMPLED_MOVES = 100  # In longer games sampling hardly ever meets an information set twice.


class CFR(interfaces.Agent):
    """Counterfactual regret minimisation (Zinkevich et al. 2007). It plays its average strategy.

    In Acme's loop it plays the environment's episodes, and makes one iteration after each step.

    Args:
        environment: a game's rules, or one seat of it.
        seed: for Monte Carlo CFR, and for the moves in Acme's loop.
        **settings: fields of `CFR.Config`.

    Attributes:
        iterations: the number of iterations so far.
    """

    Config = config_lib.CFRConfig
    keeps_league = finds_equilibrium = True

    def __init__(
        self,
        environment: dm_env.Environment | interfaces.Game,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        is_game = isinstance(environment, interfaces.Game)
        seating = native.seating(environment) if is_game else interfaces.Seating.of(environment)
        self.config, self._seed = self.Config.tuned(seating, settings), seeding.resolve(seed)
        if not (is_game or (type(environment) is one_seat.OneSeat and environment.is_plain)):
            raise errors.UsageError(
                "cfr solves a native game by its own rules: it takes no wrapper, step limit, "
                "position or change of reward, and none of Kaggle's engines"
            )
        self._game = typing.cast(interfaces.Game, seating.game)  # `tuned` refuses any other.
        self._environment: Any = None if is_game else environment
        self.iterations, self._traversal = 0, self.config.traversal
        if self._traversal == "auto":
            self._traversal = "full" if trees.if_small(self._game) else "sampled"
        self._set_up()

    def iterate(self, count: int) -> None:
        """Makes more iterations, in each of which every seat updates its regrets once.

        Args:
            count: their number.
        """
        end = self.iterations + count
        while now := min(end - self.iterations, self._solver.most_iterations):
            self._solver.iterate(self.iterations, now)
            self.iterations += now

    def fighter(self) -> interfaces.Fighter:
        return strategy.StrategyFighter(self._solver.strategy())

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        if environment is None:
            raise errors.UsageError("cfr needs a seat's environment to act in; use its fighter()")
        return players.as_actor(self.fighter(), environment, seed)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        seed = seeding.derive(self._seed, "episode", self.iterations)
        self._actor = self.evaluator(self._environment, seed)
        self._actor.observe_first(timestep)

    def select_action(self, observation: Any) -> Any:
        return self._actor.select_action(observation)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        self._actor.observe(action, next_timestep)

    def update(self, wait: bool = False) -> None:
        self.iterate(1)

    def loop(
        self,
        environment: Any,
        counter: counting.Counter,
        workers: workers_lib.Workers,
        make_environment: Callable[..., dm_env.Environment],
    ) -> "_Iterations":
        return _Iterations(self, counter, getattr(environment, "budget", lambda: (math.inf,)))

    def save(self) -> dict[str, Any]:
        counts = {"iterations": self.iterations, "traversal": self._traversal}
        return {
            "strategy": self._solver.strategy(),
            "policy_kind": "table",
            "training": self._solver.save() | counts,
        }

    def restore(self, state: dict[str, Any]) -> None:
        if not (training := state.get("training")):
            raise errors.UsageError("cfr goes on only from its regrets; use --resume")
        self.iterations, self._traversal = training["iterations"], training["traversal"]
        self._set_up()
        self._solver.restore(state["strategy"], training)

    def _set_up(self) -> None:
        self._solver: full.FullSolver | sampled.SampledSolver
        if self._traversal == "full":
            try:
                self._solver = full.FullSolver(trees.of(self._game), self.config)
            except trees.TooLargeError as error:
                raise trees.TooLargeError(f"{error}; use traversal=sampled, or ppo") from None
            self.learner = "kernel"
        elif survey.of(self._game).length > _MAX_SAMPLED_MOVES:
            raise errors.UsageError(
                f"a random game of {self._game.name} has more than {_MAX_SAMPLED_MOVES} moves, "
                "which is too many for cfr's table of information sets; use ppo"
            )
        else:
            self._solver = sampled.SampledSolver(self._game, self.config, self._seed)
            self.learner = "python"


class _Iterations:
    """The training loop, in which an iteration counts as one step and one episode."""

    def __init__(self, agent: CFR, counter: counting.Counter, budget: Callable[[], Any]):
        self._agent, self._counter, self._budget = agent, counter, budget

    def run_episode(self) -> dict[str, Any]:
        agent = self._agent
        most = agent.iterations // 64, agent._solver.most_iterations, self._budget()[0]
        agent.iterate(count := max(int(min(most)), 1))
        return {**self._counter.increment(steps=count, episodes=count), "batch": []}


def from_config(
    config: config_lib.CFRConfig,
    seating: interfaces.Seating,
    environment: dm_env.Environment | None,
    seed: int,
) -> CFR:
    """Builds the agent for the commands."""
    if any(not each.is_learner for each in getattr(environment, "opponents", ())):
        raise errors.UsageError("cfr learns against no --opponent; test it with --eval_opponent")
    return CFR(environment or seating.game, seed=seed, **config.as_dict())
