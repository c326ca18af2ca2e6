"""Fitting the network to what self-play found."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sonnet as snt
import tensorflow as tf
from dm_env import specs

from mrl import interfaces
from mrl.agents.alphazero import auxiliary, networks
from mrl.agents.alphazero import config as config_lib
from mrl.agents.alphazero import examples as stored
from mrl.base import errors
from mrl.kernels.jit import njit
from mrl.learning import bound, cloning, kl_penalty, sgd
from mrl.networks import encoding
from mrl.replay import examples as examples_lib
from mrl.rules import survey, symmetries

_ROWS_AT_ONCE = 4096  # In one call to TensorFlow.
_UNSCALED = {"shift": 0.0, "scale": 1.0, "unit": 1.0}
_UNIT_RATE = 0.05  # How fast the unit of value follows each batch of targets.
_UNIT_DEVIATIONS = 1.5  # Of the targets, in that unit. It makes the unit of a win about 1.


class Batch(NamedTuple):
    rows: np.ndarray
    policies: np.ndarray  # Negative where a move is ruled out.
    values: np.ndarray  # In the network's own scale, for the seats from the row's own on.
    weights: np.ndarray  # Of the squared error in those values.
    replies: np.ndarray  # These two are empty without auxiliary targets.
    changes: np.ndarray


@njit
def turn(rows: np.ndarray, orders: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    """Fills each row of `out` in the order of columns that is chosen for it."""
    for k in range(len(rows)):
        for i in range(rows.shape[1]):
            out[k, i] = rows[k, np.uint64(orders[chosen[k], i])]


class Learner:
    """Keeps examples, learns from them in proportion, and averages the weights over time.

    The average does what a falling learning rate would, without knowing when the run will end.

    Where the scale of returns is not known, the network gives values in deviations of random
    play's returns from their mean. Their errors are measured in a unit that
    follows the deviation of the targets as play improves.
    """

    def __init__(
        self,
        game: interfaces.Game,
        module: snt.Module,
        config: config_lib.AlphaZeroConfig,
        seed: int,
        is_own: bool = False,
    ):
        """A module that `is_own`, the user's, gives values in the game's own scale."""
        self._game, self._config = game, config
        self._rng = np.random.default_rng(seed)
        self._features = config.feature_set(game)
        self._is_default = config.features == "default"
        self._symmetries = symmetries.of(game) if self._is_default else self._features.symmetries()
        columns = stored.columns(game, config.looks_ahead)
        self._examples = examples_lib.Examples(config.max_replay_size, columns)
        rows = encoding.Encoding(specs.Array((self._features.size,), np.float32))
        self._network = bound.BoundNetwork(module, rows, None)
        if self._network.sizes not in ([game.num_actions, 1], [game.num_actions, game.num_seats]):
            raise errors.UsageError(
                f"the network must give {game.num_actions} and 1 numbers for each observation, or "
                f"a value for each seat, but it gave {self._network.sizes}"
            )
        self._scale: dict[str, float] = {}
        if survey.is_needed(game):
            mean, deviation = survey.of(game).mean, survey.of(game).deviation
            shift, scale = (0.0, 1.0) if is_own else (mean, deviation)
            self._scale = {"shift": shift, "scale": scale, "unit": deviation}
        self._network.program()  # Workers play that, so it is refused here if there is none.
        self._kl_penalty = kl_penalty.KLPenalty(self._network, config.kl_weight)
        self._heads, beside = auxiliary.Heads(game, config), dict[str, tf.Variable]()
        if config.looks_ahead:
            if not isinstance(module, networks.Network):
                raise errors.UsageError("auxiliary targets need a torso that `network=` names")
            blank = tf.zeros((1, self._features.size))
            self._heads(module.body(blank), tf.zeros((1, game.num_actions)), blank)
            beside = bound.named(self._heads)
        self._learner = sgd.FusedLearner(
            self._network,
            snt.optimizers.Adam(config.learning_rate),
            self._loss,
            variables=bound.grouped(network=self._network.named, heads=beside),
            after_update=self._decay,
            state=bound.grouped(reference=self._kl_penalty.variables, heads=beside),
        )
        self._fused = max(1, _ROWS_AT_ONCE // config.batch_size)
        self._average = self._network.weights.copy()
        self._owed = 0.0
        self.updates = 0
        self.notes: dict[str, float] = {}

    def program(self) -> dict[str, Any]:
        """Returns the network with its average weights, frozen."""
        self._network.refresh(self._average)
        program = self._network.program()
        if not self._scale:
            return program
        logits, values = program["outputs"]
        options = {name: self._scale[name] for name in ("scale", "shift")}
        steps = [*program["steps"], ["rescale", [values], options]]
        outputs = [logits, len(program["constants"]) + len(steps)]
        # Between rivals a small tree's range is mostly noise, and this unit is the better guide. A
        # lone seat's returns vary far more along a game than between its moves.
        unit = self._scale["unit"] if self._game.num_seats > 1 else None
        scaling = {"scaling": dict(self._scale), "value_unit": unit}
        return {**program, "steps": steps, "outputs": outputs, **scaling}

    def learn(self, examples: dict[str, np.ndarray]) -> None:
        config = self._config
        self._examples.add(examples)
        if self._scale and len(examples["values"]):
            unit = _UNIT_DEVIATIONS * float(examples["values"].std())
            unit = self._scale["unit"] + _UNIT_RATE * (unit - self._scale["unit"])
            self._scale["unit"] = max(unit, 0.01 * survey.of(self._game).deviation)
        self._owed += config.samples_per_insert * int(examples["seats"].sum())
        while self._owed >= self._fused * config.batch_size:
            self._owed -= self._fused * config.batch_size
            self._learner.learn(self._sample())
            self.notes = dict(self._learner.notes)
            scaling = _UNSCALED | self._scale
            self.notes["value"] = scaling["shift"] + scaling["scale"] * self.notes["value"]
            self.updates += self._fused
            share = self._fused / max(self._fused, config.averaging * self.updates)
            self._average += np.float32(share) * (self._network.weights - self._average)

    def save(self) -> dict[str, Any]:
        return {
            "network": bound.read(self._network.named),
            "average": self._network.split(self._average.copy()),
            "optimizer": self._learner.save(),
            "examples": self._examples.save(),
            "rng": self._rng.bit_generator.state,
            "owed": self._owed,
            "updates": self.updates,
            "scaling": dict(self._scale),
            "notes": self.notes,
        }

    def restore(self, state: dict[str, Any]) -> None:
        bound.assign(self._network.named, state["network"])
        self._learner.restore(state["optimizer"])
        self._examples.restore(state["examples"])
        average = bound.matched(state["average"], self._network.split(self._average))
        self._average[:] = np.concatenate(list(average.values()), None)
        self._rng.bit_generator.state = state["rng"]
        self._owed, self.updates = state["owed"], state["updates"]
        self._scale, self.notes = dict(state["scaling"]), state["notes"]

    def adopt(self, program: dict[str, Any]) -> None:
        """Takes a frozen network's weights, to learn on from there."""
        self._network.adopt(program)
        self._scale = dict(program.get("scaling", {}))
        self._settle()

    def student(self, after: Callable[[], None]) -> cloning.CloningTarget:
        def targets(demonstrations: cloning.Demonstrations) -> np.ndarray:
            scaling, count = _UNSCALED | self._scale, self._network.sizes[1]
            return (demonstrations.returns[:, :count] - scaling["shift"]) / scaling["scale"]

        def settle() -> None:
            self._settle()
            after()

        return cloning.CloningTarget(self._network, lambda outputs, _: outputs[1], targets, settle)

    def _settle(self) -> None:
        self._average[:] = self._network.weights
        self._kl_penalty.set_reference()

    def _sample(self) -> Batch:
        """Each example is one seat of one position, under one of the game's symmetries."""
        shape, rng = (self._fused, self._config.batch_size), self._rng
        count = shape[0] * shape[1]
        drawn = self._examples.sample(rng, count, latest=-(-self._examples.added // 2))
        if not self._is_default and not self._game.takes_turns:  # Its seats share much work.
            places, seats = (np.array(each[:count]) for each in np.nonzero(drawn["seats"]))
        else:
            places = np.arange(count)
            seats = (rng.random(drawn["seats"].shape) + drawn["seats"]).argmax(1)
        chosen = rng.integers(len(self._symmetries.columns), size=count)

        def shown(states: np.ndarray) -> np.ndarray:
            plain = stored.rows(self._features, states, places, seats)
            turn(plain, self._symmetries.columns, chosen, turned := np.empty_like(plain))
            return turned

        def chances(policies: np.ndarray) -> np.ndarray:
            own = policies[places, seats].astype(np.float32)
            return np.take_along_axis(own, self._symmetries.actions[chosen], 1)

        rows, policies = shown(drawn["states"]), chances(drawn["policies"])
        replies = chances(drawn["replies"]) if self._config.reply_weight else rows[:, :0]
        changes = shown(drawn["later"]) - rows if self._config.outlook_weight else rows[:, :0]
        later = (seats[:, None] + np.arange(self._network.sizes[1])) % self._game.num_seats
        shift, scale, unit = (self._scale.get(name, usual) for name, usual in _UNSCALED.items())
        values = (drawn["values"][places[:, None], later] - shift) / scale
        weights = np.full(count, self._config.value_weight * (scale / unit) ** 2, np.float32)
        parts = rows, policies, values, weights, replies, changes
        return Batch(*(part.reshape(*shape, *part.shape[1:]) for part in parts))

    def _loss(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        if self._config.looks_ahead:
            features = self._network.module.body(batch.rows)
            logits, values = self._network.module.head(features)
            values = tf.reshape(values, batch.values.shape)
            beside = self._heads(features, batch.replies, batch.changes)
        else:
            (logits, values), beside = self._network(batch.rows), 0.0
        log_policies = tf.nn.log_softmax(tf.where(batch.policies >= 0, logits, -1e9))
        losses = -tf.reduce_sum(tf.nn.relu(batch.policies) * log_policies, 1)
        squares = tf.reduce_mean(tf.square(batch.values - values), 1)
        entropies = -tf.reduce_sum(tf.exp(log_policies) * log_policies, 1)
        sgd.note(policy_loss=losses, value_loss=squares, value=values[:, 0], entropy=entropies)
        losses += batch.weights * squares + beside
        losses += self._kl_penalty.penalty(batch.rows, logits, batch.policies >= 0)
        return tf.reduce_mean(losses), losses

    def _decay(self) -> None:
        """Decoupled from the gradient, as in AdamW."""
        for variable in self._network.variables:
            if variable.trainable and variable.shape.rank > 1:
                variable.assign(
                    variable * (1 - self._config.learning_rate * self._config.weight_decay)
                )
