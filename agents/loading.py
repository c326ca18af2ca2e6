"""A trained run's network, to query from Python or to guide a search."""

import functools
from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces, runs
from mrl.agents import predictions, trained
from mrl.agents.cfr import strategy
from mrl.agents.generalist import acting
from mrl.agents.muzero import playing
from mrl.agents.opponents.scripted import random
from mrl.agents.ppo import advantages
from mrl.base import errors
from mrl.environments import catalogue, native
from mrl.environments import units as units_lib
from mrl.fighters import actors, networks, searching
from mrl.inference import frozen
from mrl.interfaces import normalising
from mrl.interfaces import observation as observation_lib
from mrl.runs import checkpoints, files, stored_specs
from mrl.search import planning


class Run:
    """One checkpoint of a run of a built-in agent, or of a subclass of one. `load` returns it.

    Attributes:
        config: the content of the run's `config.json`.
        spec: the `EnvironmentSpec` that the agent was trained with.
    """

    def __init__(self, run_dir: files.PathLike, checkpoint: str):
        self._folder, self._checkpoint = runs.RunFolder(run_dir), checkpoint
        self.config = trained.read_config(self._folder)
        saved = self._folder.read_checkpoint(checkpoint)
        self._state = checkpoints.without_training(saved["agent"])
        if "policy_kind" not in self._state:
            raise errors.UsageError(
                f"{run_dir} is no run of a built-in agent; play it with agents.fighter instead"
            )
        self._kind, self._statistics = self._state["policy_kind"], saved["statistics"]
        self.spec: acme.specs.EnvironmentSpec = (
            stored_specs.unpack(saved["spec"]) if saved.get("spec") else self._seating.spec
        )

    def predict(
        self,
        observations: Any,
        legal_actions: np.ndarray | None = None,
        state: np.ndarray | None = None,
        *,
        seats: np.ndarray | int | None = None,
        previous_actions: np.ndarray | None = None,
    ) -> predictions.Prediction:
        """Evaluates the network, or looks up the table of `cfr`, on a batch of observations.

        Args:
            observations: a list of B of the environment's observations, or their structure with a
                leading axis of B in each array. Of an `OLT`, the `observation` part is enough with
                `legal_actions`. A run of `alphazero` also takes an array of the game's states.
            legal_actions: a mask [B, A]. By default it is the observations' own, if they have one.
            state: the `state` of the previous prediction; `None` at the start of an episode.
            seats: whose observations these are, [B]. It is needed by `alphazero` unless a game's
                observations determine its states, by `ppo` and `muzero` with `observe_seat`, and
                by `cfr` where seats with different roles can have the same observation.
            previous_actions: what was played after the previous prediction, [B], if that was not
                its `actions`. Only `cfr` and `ppo` with `history_actions` remember it.
        """
        spec = self.spec.observations
        if self._kind == "search":
            features = searching.feature_set(self._seating.game, self._state["design"]["features"])
            flat, legal = predictions.game_features(
                features, spec, observations, legal_actions, seats
            )
            return predictions.of_outputs(self._networks[0](flat), legal, 1.0)
        seen = predictions.unstacked(spec, observations, legal_actions)
        if self._kind == "units":
            return self._predict_units(seen, state)
        if previous_actions is not None:
            previous_actions = predictions.checked(
                "previous_actions", previous_actions, (len(seen),)
            )
        if self._kind == "table":
            stacked = observation_lib.stacked(seen)
            return self._strategy.predict(stacked, state, seats, previous_actions)
        actor, team_spec = self._actor, self._actor.inputs.team_spec
        context, shape = actor.inputs.context, (len(seen), *team_spec.batch_shape)
        flat, state = predictions.network_inputs(actor, seen, state, seats, previous_actions)
        outputs = actor.network(flat, state)
        outputs |= self._critic_outputs(flat, outputs, team_spec.count)
        if actor.inputs.scale:
            actions = team_spec.layout.unpack(actor.best_actions(outputs, flat).reshape(*shape, -1))
            values = (outputs | self._q_outputs(seen, outputs)).get("values")
            return predictions.Prediction(
                actions,
                None,
                values if values is None else values.reshape(shape),
                None,
                outputs.get("state"),
            )
        legal = actor.inputs.masks(flat).reshape(*shape, *actor.inputs.choice_shape, -1)
        if legal_actions is not None:
            legal &= predictions.checked("legal_actions", legal_actions, legal.shape) > 0
        if actor.inputs.choice_shape:
            return self._predict_parts(outputs, legal)
        found = predictions.of_outputs(outputs, legal, self._value_unit)
        kept = [outputs["state"]] if actor.state_size else []
        kept += [context.memory_after(flat, found.actions)] if context.history else []
        state = np.concatenate(kept, 1) if kept else None
        return found._replace(actions=team_spec.choices.action(found.actions), state=state)

    def freeze_statistics(self, environment: dm_env.Environment) -> None:
        """Makes an environment that normalises its observations do so as in this checkpoint.

        Args:
            environment: one whose observations you will pass to `predict`.
        """
        normalising.freeze(environment, self._statistics)

    def guidance(self, game: interfaces.Game) -> planning.Guidance:
        """Returns this network as the evaluator of a search. `search.plan` calls it.

        Args:
            game: the rules of the game that the run was trained in.
        """
        refusal = f"{self._folder.path} cannot guide a search in {game.name}"
        if reason := trained.mismatch(self.config.get("trained_on", {}), native.seating(game)):
            raise errors.UsageError(f"{refusal}: {reason}")
        options = {"discount": self.config.get("agent_config", {}).get("discount", 1.0)}
        if self._kind == "search":
            options["value_unit"] = self._state["graph"].get("value_unit")
            features = searching.feature_set(game, self._state["design"]["features"])
            return planning.Guidance(features, searching.evaluator(self._networks[0]), options)
        if (
            self._kind not in ("game", "model", "latent")
            or self._actor.state_size
            or self._actor.inputs.context.size
        ):
            raise errors.UsageError(f"{refusal}: its network needs more than one observation")

        def evaluate(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            outputs = self._actor.network(flat, None)
            outputs |= self._critic_outputs(flat, outputs, 1)
            values = predictions.of_outputs(
                outputs, self._actor.inputs.masks(flat), self._value_unit
            ).values
            if values is None:
                raise errors.UsageError(f"{refusal}: its checkpoint has no value network")
            return next(iter(outputs.values())), values

        return planning.Guidance(searching.feature_set(game, None), evaluate, options)

    @functools.cached_property
    def _strategy(self) -> strategy.StrategyFighter:
        return strategy.StrategyFighter(self._state["strategy"])

    @functools.cached_property
    def _networks(self) -> list[frozen.FrozenGraph]:
        return list(map(frozen.FrozenGraph.load, frozen.by_role(self._state["graph"])))

    @functools.cached_property
    def _actor(self) -> actors.NetworkActor:
        if self._kind == "latent":
            return playing.MuZeroFighter(self._state["graph"], {}).follow(self.spec)
        if "graph" in self._state:
            kind = acting.HistoryFighter if self._kind == "history" else networks.PolicyFighter
            return kind.of(self._state).follow(self.spec)
        # The network has no frozen graph, so the agent is rebuilt, and TensorFlow runs it.
        fighter = trained.RunFighter(str(self._folder.path), {"checkpoint": self._checkpoint})
        return fighter.rebuilt(self._seating, self._environment).network_actor()

    @functools.cached_property
    def _environment(self) -> dm_env.Environment:
        """The run's environment, for the few facts that a checkpoint does not hold."""
        name = self.config.get("env")
        if name is None or catalogue.imports_a_module(name):  # Opening a folder never runs code.
            raise errors.UsageError(f"{self._folder.path} does not say what its agent observed")
        opponents = [random.Random() for _ in self.config["opponents"]] or None
        settings = catalogue.completed(name, self.config["env_config"])
        return catalogue.make(name, seed=0, opponents=opponents, **settings)

    @functools.cached_property
    def _seating(self) -> Any:
        return interfaces.Seating.of(self._environment)

    @functools.cached_property
    def _value_unit(self) -> float:
        unit = self._state.get("value_unit", 1.0)  # In formats 1 and 2, only `latest` knows it.
        return (
            self._folder.read_checkpoint("latest")["agent"]["value_unit"] if unit is None else unit
        )

    def _critic_outputs(
        self, flat: np.ndarray, outputs: frozen.Outputs, count: int, roles: Any = 0
    ) -> frozen.Outputs:
        """Returns PPO's `values` for flat observations, in which each step has `count` bodies."""
        graphs = [each.get("graph") for each in self._state.get("critics") or ()]
        if not graphs or not all(graphs):
            return {}
        steps, slots = np.divmod(np.arange(len(flat)), count)
        inputs = advantages.critic_inputs(self._state["critic_sees"], count, flat, steps, slots)
        if "features" in outputs:  # The critic shares the policy's torso.
            inputs = np.concatenate([outputs["features"], inputs[:, flat.shape[1] :]], 1)
        critics = list(map(frozen.FrozenGraph, graphs))
        return frozen.by_network(critics, np.broadcast_to(roles, len(flat)), inputs)

    def _q_outputs(self, seen: list[Any], outputs: frozen.Outputs) -> frozen.Outputs:
        """Returns an actor-critic's `values`: its first critic's, of the policy's best actions."""
        if "q_graph" not in self._state:
            return {}
        expanded = actors.Inputs(self.spec, scheme=self._state["encoding"]).flatten(*seen)
        inputs = np.concatenate([expanded, np.tanh(outputs["pre_tanh_means"])], 1)
        return frozen.FrozenGraph(self._state["q_graph"])(inputs)

    def _predict_parts(self, outputs: frozen.Outputs, legal: np.ndarray) -> predictions.Prediction:
        tempered = {"logits": outputs["logits"] / networks.UNIT_TEMPERATURE}
        actions, probabilities, *_ = predictions.of_outputs(tempered, legal, 1.0)
        values = outputs["values"].reshape(legal.shape[:-2]) if "values" in outputs else None
        return predictions.Prediction(
            actions.astype(self.spec.actions.dtype),
            probabilities * legal,
            values,
            None,
            outputs.get("state"),
        )

    def _predict_units(self, seen: list[Any], state: Any) -> predictions.Prediction:
        if state is not None or frozen.by_role(self._state["graph"])[0]["state_size"]:
            raise errors.UsageError(
                "predict takes no state for units, whose slots change from step to step; play a "
                "fleet with memory through agents.fighter"
            )
        units = self._seating.units_with_features(self._state["features"])
        survey, roles = units.survey(observation_lib.stacked(seen)), np.tile(units.roles, len(seen))
        inputs = actors.Inputs(units_lib.spec_of(units), scheme=self._state["encoding"])
        flat = inputs.flatten_stacked(survey.bodies)
        outputs = frozen.by_network(self._networks, roles, flat)
        outputs["logits"] /= networks.UNIT_TEMPERATURE
        if not units.are_pooled:
            outputs |= self._critic_outputs(flat, outputs, inputs.count, roles)
        found = predictions.of_outputs(
            outputs, inputs.masks(flat).reshape(len(seen), inputs.count, -1), 1.0
        )
        return found._replace(actions=units.action(survey, units.reconcile(survey, found.actions)))


def load(run_dir: files.PathLike, checkpoint: str = "best") -> Run:
    """Opens a run of any built-in agent, or of a subclass of one, to query its network.

    It needs no environment. Unless the network cannot be frozen, it needs neither TensorFlow nor
    the plugin that defined the agent or its network.

    Args:
        run_dir: the run's folder.
        checkpoint: `best`, `final` or `latest`.
    """
    return Run(run_dir, checkpoint)
