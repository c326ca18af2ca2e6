"""Between an environment and a network: flat observations go in, and actions come out.

Shapes: N bodies, D numbers in a flat observation, A discrete actions, K numbers in a continuous
one.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import acme
import dm_env
import numpy as np
import tree

from mrl.base import errors
from mrl.fighters import context as context_lib
from mrl.fighters import players
from mrl.inference import frozen
from mrl.interfaces import bodies, entities
from mrl.interfaces import observation as observation_lib
from mrl.networks import encoding

#: An action's bound counts as absent from this size on, as its square would overflow a float32.
LARGEST_BOUND = 1e15


class ActionScale:
    """Converts between an agent's continuous actions, [N, K] in [-1, 1], and the environment's.

    A number that lacks a bound is not scaled.
    """

    def __init__(self, team_spec: bodies.MultiAgentSpec):
        self._team_spec, self._low, self._high = (
            team_spec,
            team_spec.layout.low,
            team_spec.layout.high,
        )
        is_bounded = np.maximum(np.abs(self._low), np.abs(self._high)) < LARGEST_BOUND
        low, high = np.where(is_bounded, self._low, -1), np.where(is_bounded, self._high, 1)
        self._middle, self._half = (high + low) / 2, (high - low) / 2
        self.size = len(self._low)

    def bounded(self, actions: np.ndarray) -> np.ndarray:
        """Returns an agent's actions [..., K] in the spec's units, clipped to its bounds."""
        return np.minimum(np.maximum(self._middle + self._half * actions, self._low), self._high)

    def to_environment(self, actions: np.ndarray) -> Any:
        """Returns the environment's action for an agent's actions [N, K]."""
        return self._team_spec.action(self.bounded(actions))

    def to_agent(self, action: Any) -> np.ndarray:
        """Returns an agent's actions [N, K] for the environment's action."""
        offsets = self._team_spec.layout.pack(action, (self._team_spec.count,)) - self._middle
        return offsets / np.where(self._half > 0, self._half, 1)


class Inputs:
    """Turns a seat's observation into a flat observation for each of its bodies.

    Args:
        spec: the seat's specs.
        identities: whether to append each body's index, one-hot, where there are several.
        scheme: how to encode categories and bytes; by default as `encoded_as` has set.
        expands: whether to one-hot categories and scale bytes here. Otherwise the network does.
        context: the last three fields of a `Context`, if the network is told more than that.

    Attributes:
        context: lays out the network's input, which begins with a flat observation.
        size: the length of that input, which is D without a context.
        num_actions: A, or K where actions are continuous, or P × A where they have P parts.
        num_parts: P, which is 1 for a plain discrete action.
        choice_shape: the shape of a body's action as a network chooses it: (), (K,) or (P,).
        layout: the observations' `EntityLayout`, or `None`.
        scale: the conversion of continuous actions, or `None` for discrete ones.
    """

    def __init__(
        self,
        spec: acme.specs.EnvironmentSpec,
        identities: bool = False,
        scheme: str | None = None,
        expands: bool = True,
        context: Mapping[str, Any] | None = None,
    ):
        self.team_spec = team_spec = bodies.MultiAgentSpec(spec)
        self.count, self._spec = team_spec.count, spec.observations
        self.scale = ActionScale(team_spec) if team_spec.layout.is_real else None
        parts = observation_lib.part_shape(team_spec.body_spec)
        self.num_parts, self._has_parts = parts[0] if parts else 1, bool(parts)
        self.choice_shape: tuple[int, ...] = parts[:1] if parts else ()
        if self.scale:
            self.num_actions, self.choice_shape = self.scale.size, (self.scale.size,)
        else:
            self.num_actions = math.prod(parts) if parts else team_spec.choices.count
        kind = encoding.Expanded if expands else encoding.Encoding
        self.encoding: encoding.Encoding = kind(team_spec.body_spec.observations, scheme)
        self.layout = entities.layout_in(team_spec.body_spec.observations)
        shown = self.count if identities and self.count > 1 else 0
        self._identities = np.eye(self.count, shown, dtype=np.float32)
        self._flat_size, self._told = self.encoding.size + shown, dict(context or {})
        self.context = context_lib.Context(self._flat_size, self.num_actions, **self._told)
        self.size = self._flat_size + self.context.size

    def flatten(self, *observations: Any) -> np.ndarray:
        """Returns [N, D] for each of a seat's observations, concatenated."""
        if self.team_spec.is_plural:
            return self.flatten_stacked(self.stack(observations))
        return self._checked(self.encoding.encode_batch(list(observations)))

    def stack(self, observations: Sequence[Any]) -> Any:
        """Returns a seat's observations as one nest, with a new leading axis."""
        leaves = zip(*(tree.flatten_up_to(self._spec, x, check_types=False) for x in observations))
        return tree.unflatten_as(self._spec, list(map(np.array, leaves)))

    def flatten_stacked(self, observations: Any) -> np.ndarray:
        """Returns [B × N, D] for observations whose arrays have a leading axis of size B."""
        if self.team_spec.is_plural:
            observations = self.team_spec.body_observations(
                tree.map_structure(
                    lambda x: x.reshape(len(x) * self.count, *x.shape[2:]), observations
                )
            )
        flat = self._checked(self.encoding.encode_batch(observations))
        if self._identities.size:
            return np.concatenate(
                [flat, np.tile(self._identities, (len(flat) // self.count, 1))], 1
            )
        return flat

    def by_body(self, observations: Any) -> tuple[np.ndarray, np.ndarray]:
        """Returns [B, N, D] for B stacked observations, and which bodies are to act, [B, N]."""
        flat = self.flatten_stacked(observations).reshape(-1, self.count, self._flat_size)
        if self.team_spec.is_plural:
            return flat, np.asarray(observations.alive, bool)
        return flat, np.ones((len(flat), 1), bool)

    def _checked(self, flat: np.ndarray) -> np.ndarray:
        if self.layout:
            self.layout.check_counts(flat)
        return self.encoding.ongoing(flat)

    def masks(self, flat: Any) -> Any:
        """Returns the legal actions, bool [..., A], of flat observations (array or tensor)."""
        if self.encoding.mask:
            return flat[..., self.encoding.mask] > 0
        return np.ones((*flat.shape[:-1], self.num_actions), bool)

    def by_part(self, values: Any) -> Any:
        """Reshapes logits or masks [B, P × A] to [B, P, A], if a discrete action has parts."""
        if not self._has_parts:
            return values
        shape = -1, self.num_parts, self.num_actions // self.num_parts
        if isinstance(values, np.ndarray):
            return values.reshape(shape)
        import tensorflow as tf  # Only a loss passes tensors, and playing must not import this.

        return tf.reshape(values, shape)

    def environment_actions(self, choices: np.ndarray) -> Any:
        """Converts the choices of B seats' bodies, [B, N, ...], to B stacked actions."""
        team_spec = self.team_spec
        choices = choices if team_spec.is_plural else choices[:, 0]
        if not self.choice_shape:
            return team_spec.choices.action(choices)
        return team_spec.layout.unpack(self.scale.bounded(choices) if self.scale else choices)

    def are_legal(self, observations: Any, choices: np.ndarray) -> bool:
        """Whether choices [B, N, ...] obey the masks of B stacked observations, where they act."""
        if self.scale or not self.encoding.mask:
            return True
        masks = np.reshape(observations.legal_actions > 0, (*choices.shape, -1))
        is_legal = np.take_along_axis(masks, choices[..., None], -1)[..., 0] | ~masks.any(-1)
        return bool(
            is_legal[observations.alive].all() if self.team_spec.is_plural else is_legal.all()
        )

    def record(self) -> dict[str, Any]:
        """Returns the fields of a `PolicyFighter` that rebuild these inputs, for a checkpoint."""
        spec, expands = self.team_spec.body_spec, isinstance(self.encoding, encoding.Expanded)
        is_game = (
            not (expands and any(self.encoding.forms))
            and not self.team_spec.is_plural
            and observation_lib.is_masked(spec.observations)
            and isinstance(spec.observations.observation, dm_env.specs.Array)
            and (isinstance(spec.actions, dm_env.specs.DiscreteArray) or self._has_parts)
        )
        return {
            "policy_kind": "game" if is_game else "bodies",
            "encoding": self.encoding.scheme,
            "expands": expands,
            "identities": bool(self._identities.size),
            **({"context": self._told} if self.context.size else {}),
        }


def check_finite(outputs: np.ndarray) -> np.ndarray:
    """Returns a network's outputs, unless they hold a NaN or an infinity."""
    if not np.isfinite(outputs).all():
        raise errors.NumericsError("the network gave a NaN or an infinity")
    return outputs


class NetworkActor(players.PassiveActor):
    """Plays a network's best actions, and learns nothing.

    Args:
        network: takes flat observations [B, D] and a state, which is `None` unless it is recurrent.
            Its first output is `logits`, `q_values`, `means`, or `pre_tanh_means`.
        inputs: makes the flat observations.
        state_size: the width of a recurrent network's state, which starts at zero; otherwise 0.
    """

    def __init__(self, network: Callable[..., frozen.Outputs], inputs: Inputs, state_size: int = 0):
        self.network, self.inputs, self.state_size = network, inputs, state_size
        self._state = self.initial_state(inputs.count)

    def initial_state(self, count: int) -> np.ndarray | None:
        """Returns the state with which each of `count` bodies starts an episode."""
        return np.zeros((count, self.state_size), np.float32) if self.state_size else None

    def best_actions(self, outputs: frozen.Outputs, flat: np.ndarray) -> np.ndarray:
        """Returns the best legal actions' indices, [B] or [B, P]; or continuous actions [B, K]."""
        name, first = next(iter(outputs.items()))
        check_finite(first)
        if scale := self.inputs.scale:
            return scale.bounded(np.tanh(first) if name == "pre_tanh_means" else first)
        return self.inputs.by_part(np.where(self.inputs.masks(flat), first, -np.inf)).argmax(-1)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._state = self.initial_state(self.inputs.count)

    def select_action(self, observation: Any) -> Any:
        flat, team_spec = self.inputs.flatten(observation), self.inputs.team_spec
        outputs = self.network(flat, self._state)
        if self.state_size:  # A body that is out forgets, as it does in training.
            self._state = outputs["state"] * team_spec.alive(observation)[:, None]
        best = self.best_actions(outputs, flat)
        return team_spec.action(best) if self.inputs.choice_shape else team_spec.from_indices(best)
