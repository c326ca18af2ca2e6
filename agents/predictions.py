"""What `Run.predict` takes and returns: batches of observations, and predictions."""

from typing import Any, NamedTuple

import numpy as np
import tree

from mrl import interfaces
from mrl.base import errors
from mrl.fighters import actors
from mrl.inference import frozen
from mrl.interfaces import observation as observation_lib


class Prediction(NamedTuple):
    """What a run's network says of B observations. A field is `None` where the agent has none.

    For a seat with N bodies or units, each shape begins with [B, N].

    Attributes:
        actions: the best legal actions, as the environment takes them: [B], or [B, ...] where an
            action has a shape. They are the network's own choice, before any search. A run that
            approaches an equilibrium samples from `probabilities` instead, and so should you.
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


def of_outputs(outputs: frozen.Outputs, legal: np.ndarray, value_unit: float) -> Prediction:
    """Interprets a network's outputs, whose first is logits or Q-values.

    Args:
        outputs: each [E, size].
        legal: the legal actions, bool [..., A], whose leading axes the result gets in place of E.
        value_unit: the return that a value of 1 stands for.
    """
    outputs = {name: x.reshape(*legal.shape[:-1], -1) for name, x in outputs.items()}
    first = actors.check_finite(next(iter(outputs.values())))
    scores, unit = np.where(legal, first, np.float32(-1e9)), np.float32(value_unit)
    best = scores.argmax(-1)
    if "q_values" in outputs:
        greedy = np.float32(best[..., None] == np.arange(legal.shape[-1]))
        return Prediction(best, np.asarray(greedy), scores.max(-1) * unit, first * unit)
    values = outputs["values"][..., 0] * unit if "values" in outputs else None
    return Prediction(best, np.exp(frozen.log_softmax(scores)), values)


def checked(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Returns an argument as an array, which must be finite and have this shape."""
    array = np.asarray(values)
    if array.shape != shape or not len(array) or not np.isfinite(array).all():
        wanted = ", ".join(map(str, (f"B={shape[0]}" if shape[0] else "B", *shape[1:])))
        raise errors.UsageError(
            f"{name} must be finite, with the shape [{wanted}]; got {list(array.shape)}"
        )
    return array


def unstacked(spec: Any, observations: Any, legal_actions: np.ndarray | None) -> list[Any]:
    """Returns a batch as a list of observations with the structure of `spec`, and their masks."""
    is_list = isinstance(observations, list) and len(observations) > 0
    has_mask = observation_lib.is_masked(observations[0] if is_list else observations)
    given = spec.observation if isinstance(spec, interfaces.OLT) and not has_mask else spec
    try:
        parts = [
            tree.flatten_up_to(given, x, check_types=False)
            for x in (observations if is_list else [observations])
        ]
        leaves = list(map(np.array, zip(*parts))) if is_list else parts[0]
        count = len(leaves[0])
    except (TypeError, ValueError, KeyError):
        raise errors.UsageError(f"predict needs a batch of observations like {given}") from None
    leaves = [
        checked("observations", x, (count, *y.shape)) for x, y in zip(leaves, tree.flatten(given))
    ]
    if given is not spec:
        if legal_actions is None:
            raise errors.UsageError("these observations have no mask; give legal_actions, [B, A]")
        leaves += [np.ones((count, *spec.legal_actions.shape)), np.zeros((count, 1))]
    if legal_actions is not None and observation_lib.is_masked(spec) and leaves[-2].size:
        leaves[-2] = checked("legal_actions", legal_actions, leaves[-2].shape)
    return [tree.unflatten_as(spec, each) for each in zip(*leaves)]


def network_inputs(
    actor: actors.NetworkActor, seen: list[Any], state: Any, seats: Any, previous_actions: Any
) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns a network's input and its recurrent state, for `predict`'s arguments."""
    flat, context = actor.inputs.flatten(*seen), actor.inputs.context
    if context.num_seats and (seats is None or not np.isin(seats, range(context.num_seats)).all()):
        last = context.num_seats - 1
        raise errors.UsageError(f"this network is told its seat; give seats=, from 0 to {last}")
    if state is None:
        return context.inputs(flat, seats, None), actor.initial_state(len(flat))
    if not (size := actor.state_size + context.memory_size):
        raise errors.UsageError("this agent has no state; pass state=None")
    state = checked("state", state, (len(flat), size)).astype(np.float32)
    state, memory = np.split(state, [actor.state_size], 1)
    if previous_actions is not None:
        memory = context.with_actions(memory, previous_actions)
    return context.inputs(flat, seats, memory), state.copy() if actor.state_size else None


def game_features(
    features: interfaces.Features,
    spec: Any,
    observations: Any,
    legal_actions: np.ndarray | None,
    seats: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a game's features [B, D] and legal actions [B, A], from states or observations."""
    game = features.game
    if seats is not None and not np.isin(seats, range(game.num_seats)).all():
        raise errors.UsageError(f"the seats of {game.name} go from 0 to {game.num_seats - 1}")
    if getattr(observations, "dtype", None) != game.dtype:
        boards, masks, _ = map(np.array, zip(*unstacked(spec, observations, legal_actions)))
        if game.can_locate:
            states = np.concatenate(list(map(game.locate, boards)))
            return game_features(features, spec, states, masks, seats)
        if type(features).rows.__module__ != interfaces.Features.__module__:
            raise errors.UsageError(
                f"this network needs {game.name}'s states, not its observations"
            )
        if seats is None and game.num_seats > 1:
            raise errors.UsageError(f"in {game.name} this network is told its seat; give seats=")
        return features.compose(
            boards, masks, np.full(len(masks), 0 if seats is None else seats)
        ), masks > 0
    count = len(observations)
    seats = game.acting(observations).argmax(1) if seats is None else np.full(count, seats)
    legal = game.legal(observations, seats)
    if legal_actions is not None:
        legal &= checked("legal_actions", legal_actions, legal.shape) > 0
    return features.rows(observations, np.arange(count), seats), legal
