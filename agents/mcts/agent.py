"""The MCTS agent."""

import dataclasses
import functools
from typing import Any

import acme
import dm_env
import numpy as np
import sonnet as snt
from acme.utils import loggers

from mrl import interfaces, models, replay
from mrl.agents import config as config_lib
from mrl.agents.mcts import acting, config
from mrl.agents.mcts import learning as mcts_learning
from mrl.base import copying, errors, protocols, seeding, settings
from mrl.fighters import searching
from mrl.interfaces import fighter as fighter_lib
from mrl.interfaces import observation as observation_lib
from mrl.learning import bound, online, sgd
from mrl.models import units
from mrl.networks import building, encoding, layers
from mrl.rules import survey

_MIN_STEPS = 10
_LEARNED_MODEL_DECAY_STEPS = 4000


class MCTS(online.OnlineAgent):
    """Searches in a model, and trains the network that guides the search on what it found."""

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
        ucb_scaling: float = config.SearchConfig.ucb_scaling,
        leaf_batch: int = config.SearchConfig.leaf_batch,
        temperature: float = config.SearchConfig.temperature,
        dirichlet_alpha: float = config.SearchConfig.dirichlet_alpha,
        exploration_fraction: float = config.SearchConfig.exploration_fraction,
        epsilon_decay_steps: int | None = None,
        normalise_values: bool = True,
        scale_rewards: bool = True,
        oracle: bool = False,
        logger: loggers.Logger | None = None,
        seed: int | None = None,
    ):
        """Takes the arguments of Acme's MCTS, in its order.

        Args:
            network: turns observations into logits [B, A] and values [B].
            model: a `Simulator`, an `MLPModel`, any other `Model`, or a native `Game`.
            optimizer: a Sonnet optimiser, which takes one step for each of the environment's.
            n_step: rewards in a value target before it bootstraps.
            discount: the discount factor, which multiplies the environment's own.
            replay_capacity: how many observations the replay buffer keeps.
            num_simulations: how many simulations the search runs for each move.
            environment_spec: one discrete action; observations of any structure.
            batch_size: transitions in an update.
            ucb_scaling: the exploration constant c of PUCT.
            leaf_batch: the most leaves that one network call evaluates.
            temperature: 0 plays the most visited move; 1 samples by visits, as Acme does.
            dirichlet_alpha: the concentration of the noise at the root.
            exploration_fraction: the share of the root's prior that is noise.
            epsilon_decay_steps: steps over which the chance of a random move falls from 1 to 0.
                A search never finds a reward that its model has not seen, so the default is 4,000
                with a learned model, and 0 with any other.
            normalise_values: whether the search scales values by their range in its tree, so that
                the scale of rewards does not matter. Acme's does not.
            scale_rewards: whether the network's value is in units of the largest reward so far (in
                a game, of the typical gain in random play), so that it learns alike at any scale.
            oracle: whether the search may read what its seat cannot know. Without it, a game of
                several seats that might hide something and cannot `redraw` is refused.
            logger: gets the loss after every fused call.
            seed: for the search and the replay.
        """
        self._search = config.SearchConfig.pick(locals())
        num_actions = config_lib.check_spec("mcts", environment_spec)
        seed = seeding.resolve(seed)
        self._model: Any = model
        self._game = fighter_lib.game_of(model)
        self._in_game = self._game is not None
        self._learns_model = protocols.offers(model, protocols.Learned)
        self._action_spec = environment_spec.actions
        self._encoding = encoding.Encoding(environment_spec.observations)
        self._network = bound.BoundNetwork(network, self._encoding, [num_actions, 1])
        self._unit = _value_unit(self._game, self._search.scale_rewards)
        self._actor = acting.SearchActor(
            self._network,
            self._unit,
            model,
            self._action_spec,
            self._search,
            seeding.derive(seed, "actor"),
        )
        self.oracle = self._actor.oracle
        loss = functools.partial(mcts_learning.loss, self._network, self._unit)
        self._learner = online.OnlineLearner(
            self._network,
            sgd.FusedLearner(self._network, optimizer, loss),
            replay.Replay(
                replay_capacity,
                self._encoding.size,
                seed=seeding.derive(seed, "replay"),
                extras_size=num_actions,
                n_step=n_step,
                discount=discount,
                pictures=self._encoding.pictures(),
            ),
            batch_size=settings.checked("batch_size", batch_size, int, 1),
            min_steps=_MIN_STEPS,
            logger=logger,
            actor_rng=self._actor.rng,
        )

    def select_action(self, observation: Any) -> Any:
        action = self._actor.select_action(observation)
        decay_steps, rng = self._search.epsilon_decay_steps, self._actor.rng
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
        self._unit.observe(next_timestep.reward)
        row = self._encoding.ongoing(self._encoding.encode(next_timestep.observation))
        if self._in_game:
            # The search values both seats' positions under best play. Returns against a weak
            # opponent would teach it that whoever is to move wins, so it learns its own values.
            next_timestep = dm_env.termination(self._actor.value, None)
        number = self._actor.choices.number(action)
        self._learner.add(number, next_timestep, row, self._actor.policy)

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        model, follows = self._model, not (self._in_game or self._learns_model)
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
            dataclasses.replace(self._search, temperature=0.0, exploration_fraction=0.0),
            seed,
            updates_model=follows,
        )

    def fighter(self) -> interfaces.Fighter:
        if not self._in_game:
            # Its values are those of one seat, and would mislead a game's search.
            return searching.GreedyFighter(self._network.program())
        return self._search.playing(self._network.program(), self._unit.size)

    def _playing(self) -> dict[str, Any]:
        if not self._network.has_program:
            return {}
        return {"program": self._network.program(), "form": "game" if self._in_game else "model"}

    def save(self) -> dict[str, Any]:
        state = super().save() | {"value_unit": self._unit.size}
        if self._learns_model:
            state["model"] = self._model.get_learned()
        return state

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._unit.set(state["value_unit"])
        if self._learns_model:
            self._model.set_learned(state["model"])


def _value_unit(game: interfaces.Game | None, scales: bool) -> units.RewardUnit:
    """In a game the targets are the search's own values, so the unit must not follow them."""
    if not scales or (game and not survey.is_needed(game)):
        return units.RewardUnit(1.0)
    if game is None:
        return units.RewardUnit()
    return units.RewardUnit(max(survey.of(game).deviation, abs(survey.of(game).mean)))


def _required(environment: dm_env.Environment | None) -> dm_env.Environment:
    if environment is None:
        raise errors.UsageError("as an opponent, mcts needs native rules or a learned model")
    return environment


def build(
    chosen: config.MCTSConfig,
    seating: interfaces.Seating,
    environment: dm_env.Environment | None,
    seed: int,
) -> MCTS:
    arguments = chosen.as_dict()
    model_sizes = arguments.pop("model_hidden_sizes")
    model: Any
    if (simulates := arguments.pop("simulator")) and seating.game:
        model = seating.game if seating.game.can_locate else environment or seating.game
    elif simulates:
        model = models.Simulator(_required(environment))
    else:
        model_seed = seeding.derive(seed, "model")
        model = models.MLPModel(
            seating.spec,
            chosen.max_replay_size,
            chosen.batch_size,
            model_sizes,
            scale_rewards=chosen.scale_rewards,
            seed=model_seed,
        )
    builder = building.Builder.of(arguments, seating.spec.observations, seed)
    head = layers.PolicyValueHead(config_lib.check_spec("mcts", seating.spec), builder.w_init)
    network = snt.Sequential([builder.torso(), head])
    del arguments["network"], arguments["hidden_sizes"]
    arguments["replay_capacity"] = arguments.pop("max_replay_size")
    optimizer = snt.optimizers.Adam(arguments.pop("learning_rate"))
    return MCTS(network, model, optimizer, environment_spec=seating.spec, seed=seed, **arguments)
