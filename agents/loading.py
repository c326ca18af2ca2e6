"""A trained run's network, to query from Python or to guide a search."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import acme
import numpy as np
import tree

from mrl import environments, interfaces, runs
from mrl.agents import catalogue, trained
from mrl.agents.generalist import acting
from mrl.agents.ppo import advantages
from mrl.base import errors
from mrl.environments import catalogue as environment_catalogue
from mrl.environments import native
from mrl.environments import units as units_lib
from mrl.fighters import actors, networks, searching
from mrl.inference import frozen
from mrl.interfaces import observation as observation_lib
from mrl.runs import checkpoints, files, stored_specs
from mrl.search import planning


class Prediction(NamedTuple):
    """What a run's network says of B observations. A field is `None` where the agent has none.

    For a seat with N bodies or units, each shape begins with [B, N].

    Attributes:
        actions: the best legal actions, as the environment takes them: [B], or [B, ...] where an
            action has a shape. They are the network's own choice, before any search.
        probabilities: the policy over discrete actions, [B, A], which is 0 for an illegal one. An
            agent that learns Q-values gives its greedy action all of it.
        values: the expected discounted return, in the environment's units, [B].
        q_values: that of each discrete action, [B, A]. An illegal action's was never trained.
        state: a recurrent agent's state after these observations, for the next call.
    """

    actions: Any
    probabilities: np.ndarray | None = None
    values: np.ndarray | None = None
    q_values: np.ndarray | None = None
    state: np.ndarray | None = None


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
    ) -> Prediction:
        """Evaluates the network on a batch of observations.

        Args:
            observations: a list of B of the environment's observations, or their structure with a
                leading axis of B in each array. Of an `OLT`, the `observation` part is enough. A run
                of `alphazero` also takes an array of the game's states.
            legal_actions: a mask [B, A]. By default it is the observations' own, if they have one.
            state: the `state` of the previous prediction; `None` at the start of an episode.
            seats: for `alphazero`, whose observations these are, [B]. A game of several seats needs
                it, unless its observations determine its states.
        """
        if self._state["policy_kind"] == "search":
            flat, masks = self._game_features(observations, legal_actions, seats)
            return self._prediction(self._networks[0](flat), masks)
        seen = self._unstacked(observations, legal_actions)
        if self._state["policy_kind"] == "units":
            return self._predict_units(seen)
        actor, team_spec = self._actor, self._actor.inputs.team_spec
        flat, shape = actor.inputs.flatten(*seen), (len(seen), *team_spec.batch_shape)
        expected = getattr(first := actor.initial_state(len(flat)), "shape", None)
        if state is not None and np.shape(state) != expected:
            raise errors.UsageError(
                f"this agent's state has the shape {expected}, not {np.shape(state)}"
            )
        outputs = actor.network(flat, first if state is None else np.asarray(state, np.float32))
        if actor.inputs.scale:
            actions = actor.best_actions(outputs, flat)
            action = team_spec.layout.unpack(actions.reshape(*shape, -1))
            values = self._critic_values(flat, actor.inputs.count)
            if "q_graph" in self._state:
                expanded = actors.Inputs(self.spec, scheme=self._state["encoding"]).flatten(*seen)
                inputs = np.concatenate([expanded, np.tanh(outputs["pre_tanh_means"])], 1)
                values = frozen.FrozenGraph.load(self._state["q_graph"])(inputs)["values"][:, 0]
            return Prediction(action, values=None if values is None else values.reshape(shape))
        masks = actor.inputs.masks(flat)
        if legal_actions is not None:
            masks = masks & _checked(
                "legal_actions", legal_actions, (*shape, masks.shape[1])
            ).reshape(masks.shape).astype(bool)
        found = self._prediction(
            outputs, masks, self._critic_values(flat, actor.inputs.count), shape
        )
        return found._replace(
            actions=team_spec.choices.action(found.actions), state=outputs.get("state")
        )

    def guidance(self, game: interfaces.Game) -> planning.Guidance:
        """Returns this network as the evaluator of a search in `game`. `search.plan` calls it."""
        kind, settings = self._state["policy_kind"], self.config.get("agent_config", {})
        reason = trained.mismatch(self.config.get("trained_on", {}), native.seating(game))
        if (
            reason
            or kind not in ("search", "game", "model")
            or self._state.get("graph", {}).get("state_size")
        ):
            reason = reason or "its network needs more than one position's observation"
            raise errors.UsageError(
                f"{self._folder.path} cannot guide a search in {game.name}: {reason}"
            )
        options = {"discount": settings.get("discount", 1.0)}
        if kind == "search":
            options["value_unit"] = self._state["graph"].get("value_unit")
            features = searching.feature_set(game, self._state["design"]["features"])
            return planning.Guidance(features, searching.evaluator(self._networks[0]), options)

        def evaluate(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            outputs = self._actor.network(flat, None)
            found = self._prediction(
                outputs, self._actor.inputs.masks(flat), self._critic_values(flat, 1)
            )
            if found.values is None:
                raise errors.UsageError(f"{self._folder.path} has no values to guide a search with")
            return next(iter(outputs.values())), found.values

        return planning.Guidance(searching.feature_set(game, None), evaluate, options)

    @functools.cached_property
    def _networks(self) -> list[frozen.FrozenGraph]:
        return list(map(frozen.FrozenGraph.load, frozen.by_role(self._state["graph"])))

    @functools.cached_property
    def _actor(self) -> actors.NetworkActor:
        state = self._state
        if "graph" in state:
            kind = (
                acting.HistoryFighter
                if state["policy_kind"] == "history"
                else networks.PolicyFighter
            )
            return kind.of(state).follow(self.spec)
        # The network has no frozen graph, so the agent is rebuilt, and TensorFlow runs it.
        fighter = trained.RunFighter(str(self._folder.path), {"checkpoint": self._checkpoint})
        return fighter.rebuilt(self._seating, self._environment).network_actor()

    @functools.cached_property
    def _environment(self) -> Any:
        """The run's environment, for the few facts that a checkpoint does not hold."""
        name = self.config.get("env")
        if name is None or environment_catalogue.imports_a_module(name):
            raise errors.UsageError(f"{self._folder.path} does not say what its agent observed")
        opponents = [catalogue.fighter("random") for _ in self.config["opponents"]]
        config = environment_catalogue.completed(name, self.config["env_config"])
        return environments.make(name, seed=0, opponents=opponents or None, **config)

    @functools.cached_property
    def _seating(self) -> interfaces.Seating:
        return interfaces.Seating.of(self._environment)

    @functools.cached_property
    def _value_unit(self) -> float:
        unit = self._state.get("value_unit", 1.0)
        if unit is None:  # In formats 1 and 2, only the latest checkpoint has it.
            unit = self._folder.read_checkpoint("latest")["agent"]["value_unit"]
        return unit

    def _unstacked(self, observations: Any, legal_actions: np.ndarray | None) -> list[Any]:
        """Returns B observations in the structure of the spec, once their shapes are checked."""
        spec = self.spec.observations
        sample = (
            observations[0] if isinstance(observations, list) and observations else observations
        )
        lacks_mask = isinstance(spec, interfaces.OLT) and not observation_lib.is_masked(sample)
        given = spec.observation if lacks_mask else spec
        try:
            parts = functools.partial(tree.flatten_up_to, given, check_types=False)
            leaves = (
                list(zip(*map(parts, observations)))
                if isinstance(observations, list)
                else parts(observations)
            )
            count = len(leaves[0])
        except (TypeError, ValueError, IndexError, KeyError):
            raise errors.UsageError(f"predict needs a batch of observations like {given}") from None
        leaves = [
            _checked("observations", x, (count, *y.shape))
            for x, y in zip(leaves, tree.flatten(given))
        ]
        if lacks_mask:
            leaves += [np.ones((count, *spec.legal_actions.shape)), np.zeros((count, 1))]
        if legal_actions is not None and observation_lib.is_masked(spec) and leaves[-2].size:
            leaves[-2] = _checked("legal_actions", legal_actions, leaves[-2].shape)
        return [tree.unflatten_as(spec, each) for each in zip(*leaves)]

    def _prediction(
        self,
        outputs: frozen.Outputs,
        masks: np.ndarray,
        values: np.ndarray | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> Prediction:
        """Interprets logits or Q-values [E, A]. The result's leading axes have the given shape."""
        scores = np.where(
            masks, actors.check_finite(next(iter(outputs.values()))), np.float32(-1e9)
        )
        best, q_values = scores.argmax(1), None
        if "q_values" in outputs:
            q_values = outputs["q_values"] * np.float32(self._value_unit)
            probabilities = np.eye(masks.shape[1], dtype=np.float32)[best]
            values = q_values[np.arange(len(best)), best]
        else:
            probabilities = np.exp(frozen.log_softmax(scores))
            if "values" in outputs:
                values = outputs["values"][:, 0] * np.float32(self._value_unit)
        parts = best, probabilities, values, q_values
        return Prediction(
            *(x if x is None or not shape else x.reshape(*shape, *x.shape[1:]) for x in parts)
        )

    def _critic_values(
        self, flat: np.ndarray, count: int, roles: np.ndarray | None = None
    ) -> np.ndarray | None:
        """Returns PPO's values of flat observations, in which each step has `count` bodies."""
        critics = self._state.get("critics") or [{}]
        if any("graph" not in each for each in critics):
            return None
        inputs = advantages.critic_inputs(
            self._state["critic_sees"], count, flat, *np.divmod(np.arange(len(flat)), count)
        )
        networks = [frozen.FrozenGraph(each["graph"]) for each in critics]
        return _by_role(networks, inputs, roles, "values")[:, 0]

    def _predict_units(self, seen: list[Any]) -> Prediction:
        units = self._seating.units_with_features(self._state["features"])
        surveys, roles = list(map(units.survey, seen)), np.tile(units.roles, len(seen))
        inputs = actors.Inputs(units_lib.spec_of(units), scheme=self._state["encoding"])
        flat = inputs.flatten(*(survey.bodies for survey in surveys))
        logits = _by_role(self._networks, flat, roles, "logits") / networks.UNIT_TEMPERATURE
        values = None if units.are_pooled else self._critic_values(flat, inputs.count, roles)
        found = self._prediction(
            {"logits": logits}, inputs.masks(flat), values, (len(seen), inputs.count)
        )
        actions = [
            units.action(x, units.reconcile(x, orders)) for x, orders in zip(surveys, found.actions)
        ]
        return found._replace(actions=np.array(actions))

    def _game_features(
        self, observations: Any, legal_actions: np.ndarray | None, seats: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the inputs [B, D] of AlphaZero's network, and the legal actions [B, A]."""
        game: Any = self._seating.game
        features = game.feature_sets[self._state["design"]["features"]]
        if getattr(observations, "dtype", None) == game.dtype:
            states, masks = observations, legal_actions
        else:
            seen = self._unstacked(observations, legal_actions)
            boards, masks = (np.array([each[part] for each in seen]) for part in (0, 1))
            if game.can_locate:
                states = np.concatenate(list(map(game.locate, boards)))
            elif type(features).rows.__module__ != interfaces.Features.__module__:
                raise errors.UsageError(
                    f"this network needs {game.name}'s states, not its observations"
                )
            elif seats is None and game.num_seats > 1:
                raise errors.UsageError(
                    f"this network is told its seat in {game.name}; give seats="
                )
            else:
                return features.compose(
                    boards,
                    masks,
                    _seats(seats or 0 if np.ndim(seats) == 0 else seats, game, len(seen)),
                ), masks > 0
        seats = _seats(game.acting(states).argmax(1) if seats is None else seats, game, len(states))
        legal = game.legal(states, seats)
        masks = (
            legal if masks is None else legal & (_checked("legal_actions", masks, legal.shape) > 0)
        )
        return features.rows(states, np.arange(len(states)), seats), masks


def _checked(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != shape or not len(array) or not np.isfinite(array).all():
        raise errors.UsageError(
            f"{name} must be a batch of finite numbers with the shape {('B', *shape[1:])}; "
            f"these have {array.shape}"
        )
    return array


def _seats(seats: Any, game: interfaces.Game, count: int) -> np.ndarray:
    if not np.isin(seats, range(game.num_seats)).all():
        raise errors.UsageError(f"the seats of {game.name} go from 0 to {game.num_seats - 1}")
    return np.full(count, seats, np.int64)


def _by_role(
    networks: list[Callable[..., frozen.Outputs]] | list[frozen.FrozenGraph],
    inputs: np.ndarray,
    roles: np.ndarray | None,
    name: str,
) -> np.ndarray:
    """Returns one output for each input, from the network of that input's role."""
    each = np.stack([network(inputs)[name] for network in networks])
    return each[0 if roles is None else roles, np.arange(len(inputs))]


def load(run_dir: files.PathLike, checkpoint: str = "best") -> Run:
    """Opens a run of any built-in agent, or of a subclass of one, to query its network.

    It needs neither an environment nor TensorFlow, nor the plugin that defined the agent.

    Args:
        run_dir: the run's folder.
        checkpoint: `best`, `final` or `latest`.
    """
    return Run(run_dir, checkpoint)
