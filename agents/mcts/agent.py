"""The MCTS agent."""

import dataclasses
from typing import Any, Self

import acme
import dm_env
import numpy as np
import sonnet as snt
from acme.utils import loggers

from mrl import interfaces, models, replay
from mrl.agents import config as config_lib
from mrl.agents.mcts import acting, config, learning
from mrl.base import copying, errors, protocols, seeding
from mrl.base import settings as settings_lib
from mrl.fighters import actors
from mrl.interfaces import observation as observation_lib
from mrl.interfaces import seating as seating_lib
from mrl.learning import bound, normalisers, online, sgd, variables
from mrl.networks import building, layers
from mrl.rules import survey

_MIN_STEPS = 10
_LEARNED_MODEL_DECAY_STEPS = 4000


class MCTS(learning.SearchImitation):
    """Searches in a model, and trains the network that guides the search on what the search found.

    The positional arguments are those of Acme's MCTS. An argument that is not listed here is the
    setting of the same name in `MCTS.Config`.

    Args:
        network: turns observations into logits [B, A] and values [B].
        model: a `Simulator`, an `MLPModel`, any other `Model`, or a native `Game`.
        optimizer: a Sonnet optimiser, which takes one step for each of the environment's.
        replay_capacity: the number of observations that the replay keeps.
        environment_spec: one discrete action, and observations of any structure.
        logger: gets the loss and its metrics after every call of updates.
        seed: for the search and the replay.
        **settings: further fields of `MCTS.Config`, such as `ucb_scaling` and `temperature`.
    """

    Config = config.MCTSConfig

    def __init__(
        self,
        network: snt.Module,
        model: interfaces.Model | interfaces.Game,
        optimizer: snt.Optimizer,
        n_step: int,
        discount: float,
        replay_capacity: int,
        num_simulations: int,
        environment_spec: acme.specs.EnvironmentSpec,
        batch_size: int,
        *,
        logger: loggers.Logger | None = None,
        seed: int | None = None,
        **settings: Any,
    ):
        settings_lib.refuse_unknown("mcts", settings, self.Config)
        given: Any = {
            "n_step": n_step,
            "discount": discount,
            "num_simulations": num_simulations,
            "batch_size": batch_size,
        }
        self.config = chosen = self.Config(**given | settings)
        num_actions, seed = config_lib.check_spec("mcts", environment_spec), seeding.resolve(seed)
        self._model: Any = model
        self._game = seating_lib.game_of(model)
        self._learns_model = protocols.offers(model, protocols.Learned)
        self._inputs = actors.Inputs(environment_spec, expands=False)
        self._encoding, self._action_spec = self._inputs.encoding, environment_spec.actions
        self._network = bound.BoundNetwork(
            network, self._encoding, {"logits": num_actions, "values": 1}
        )
        self._rewards = normalisers.RewardScale(
            largest=_first_unit(self._game, chosen.scale_rewards)
        )
        self._unit_grows = not self._rewards.largest
        actor_seed = seeding.derive(seed, "actor")
        self._actor = acting.SearchActor(
            self._network, self._unit, model, self._action_spec, chosen, actor_seed
        )
        self.oracle, self._rng = self._actor.oracle, self._actor.rng
        trainer = sgd.Optimizer(optimizer, self._network.variables)
        step, state = sgd.SGDStep(self.loss, trainer), variables.grouped(optimizer=trainer.state)
        self._learner = online.ReplayLearner(
            online.Updater(self._network, step, state, seed, self._scaled),
            replay.Replay(
                replay_capacity,
                self._encoding.size,
                seed=seeding.derive(seed, "replay"),
                extras_size=num_actions,
                n_step=n_step,
                discount=discount,
                pictures=self._encoding.pictures(),
                mask=self._encoding.mask,
                extras_are_policies=True,
            ),
            batch_size=chosen.batch_size,
            min_steps=_MIN_STEPS,
            logger=logger,
        )

    @classmethod
    def from_config(
        cls,
        config: Any,
        seating: interfaces.Seating,
        environment: dm_env.Environment | None,
        seed: int,
    ) -> Self:
        model: Any
        if config.simulator and seating.game:
            model = seating.game if seating.game.can_locate else environment or seating.game
        elif config.simulator:
            model = models.Simulator(_required(environment))
        else:
            sizes = config.max_replay_size, config.batch_size, config.model_hidden_sizes
            own_seed = seeding.derive(seed, "model")
            model = models.MLPModel(
                seating.spec, *sizes, scale_rewards=config.scale_rewards, seed=own_seed
            )
        values = config.as_dict()
        builder = building.Builder(values, seating.spec.observations, seed)
        head = layers.PolicyValueHead(config_lib.check_spec("mcts", seating.spec), builder.w_init)
        del values["network"]
        agent = cls(
            snt.Sequential([builder.torso(), head]),
            model,
            snt.optimizers.Adam(config.learning_rate),
            replay_capacity=config.max_replay_size,
            environment_spec=seating.spec,
            seed=seed,
            **values,
        )
        agent.config = config
        return agent

    def select_action(self, observation: Any) -> Any:
        action = self._actor.select_action(observation)
        decay_steps, rng = self.config.epsilon_decay_steps, self._actor.rng
        if decay_steps is None:
            decay_steps = _LEARNED_MODEL_DECAY_STEPS if self._learns_model else 0
        if rng.random() * decay_steps > self._learner.replay.steps:
            legal = observation_lib.legal_actions(observation, len(self._actor.policy))
            action = self._actor.choices.action(rng.choice(np.flatnonzero(legal)))
        return action

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._actor.observe_first(timestep)
        self._learner.replay.add_first(self._encoding.encode(timestep.observation))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        self._actor.observe(action, next_timestep)
        if self._unit_grows:
            self._rewards.add(next_timestep.reward)
        flat = self._encoding.ongoing(self._encoding.encode(next_timestep.observation))
        if self._game:
            # The search values both seats' positions under best play. Returns against a weak
            # opponent would teach it that whoever is to move wins, so it learns its own values.
            next_timestep = dm_env.termination(self._actor.value, None)
        number = self._actor.choices.number(action)
        self._learner.add(number, next_timestep, flat, self._actor.policy)

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        model, follows = self._model, not (self._game or self._learns_model)
        if self._game and not self._game.can_locate:
            model = environment or self._game  # A seat shows its own state.
        elif follows and isinstance(model, models.Simulator):
            model = model.mirroring(_required(environment))
        elif follows:
            model = copying.clone(model)  # The user's own, which a test must leave as it was.
        return acting.SearchActor(
            self._network,
            self._unit,
            model,
            self._action_spec,
            dataclasses.replace(self.config, temperature=0.0, exploration_fraction=0.0),
            seed,
            updates_model=follows,
        )

    def fighter(self) -> interfaces.Fighter:
        if (
            self._game is None
        ):  # Its values are those of one seat, and would mislead a game's search.
            return super().fighter()
        return self.config.playing(self._graph(), self._unit())

    def diagnostics(self) -> dict[str, float]:
        own = {k: v * self._unit() if k == "value" else v for k, v in super().diagnostics().items()}
        return own | getattr(self._model, "diagnostics", dict)()

    def save(self) -> dict[str, Any]:
        state = super().save() | {"value_unit": self._unit()}
        state["policy_kind"] = "game" if self._game else "model"
        return state | ({"model": self._model.get_learned()} if self._learns_model else {})

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._rewards.largest = float(state["value_unit"])
        if self._learns_model:
            self._model.set_learned(state["model"])

    def _unit(self) -> float:
        """Returns the reward that a network's value of 1 stands for; 0 before the first reward."""
        return self._rewards.largest

    def _scaled(self, batches: replay.Transitions) -> replay.Transitions:
        return batches._replace(returns=batches.returns / np.float32(self._unit() or 1))


def _first_unit(game: interfaces.Game | None, scales: bool) -> float:
    """Returns a fixed unit of value, or 0 for one that grows with the largest reward.

    In a game the targets are the search's own values, so the unit must not follow them.
    """
    if not scales or (game and not survey.is_needed(game)):
        return 1.0
    return max(survey.of(game).deviation, abs(survey.of(game).mean)) if game else 0.0


def _required(environment: dm_env.Environment | None) -> dm_env.Environment:
    if environment is None:
        raise errors.UsageError("as an opponent, mcts needs native rules or a learned model")
    return environment
