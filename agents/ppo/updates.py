"""PPO's epochs of minibatch updates on one batch, for one role of body."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.agents.ppo import batches, kernel, networks
from mrl.agents.ppo import config as config_lib
from mrl.agents.rollouts import sampling
from mrl.base import errors
from mrl.fighters import actors
from mrl.inference import frozen
from mrl.learning import averaging, cloning, kl_penalty, normalisers, sgd, variables

_UPDATES_PER_CALL = 4, 32  # The fewest and the most. Within those, a batch takes eight calls.
_MOMENTS_DECAY = 0.98  # From one batch to the next.
_CHUNK = 512  # Rows in one call of a frozen graph, so that its activations stay in the cache.
_SHARED_GRADIENT = 0.5  # The share of the critic's gradient that reaches a shared torso.
_MAX_LOG_WEIGHT = np.log(2.0)  # The limit of an importance weight.
_MAX_IMITATED_ADVANTAGE = 1.0


class Moves(NamedTuple):
    """E moves of one role, with what the networks say of them before a batch's updates.

    Attributes:
        rows: the moves' rows, as `RoleUpdater` describes them.
        actions: the actions played.
        played: their log probabilities under the policy that played, [E].
        advantages: the GAE advantages, in the environment's units, [E].
        targets: the λ-returns, in the environment's units, [E].
        values: the critic's outputs, on its own scale, [E].
        log_probabilities: those of the actions under the present policy, [E].
    """

    rows: np.ndarray
    actions: np.ndarray
    played: np.ndarray
    advantages: np.ndarray
    targets: np.ndarray
    values: np.ndarray
    log_probabilities: np.ndarray


class RoleUpdater:
    """The policy and the critic that all bodies of one role share, with their optimisers.

    Its methods take *rows*: a body's flat observation, then what only the critic sees of its team,
    and then, with memory, its recurrent state and whether it follows the row before it.

    Args:
        modules: the policy and the critic.
        inputs: makes the flat observations.
        team_size: the number of a row's columns that only the critic sees.
        loss: the function to minimise.
        config: the agent's settings.
        seed: for random operations in the loss.
        uses_kernel: whether `kernel.KernelSteps` stands in for that loss.

    Attributes:
        shares_torso: whether the critic reads the policy's `features` in place of the observation.
        entropy_weight: the present weight of the entropy bonus, for the loss in TensorFlow.
    """

    def __init__(
        self,
        modules: networks.Modules,
        inputs: actors.Inputs,
        team_size: int,
        loss: sgd.Loss,
        config: config_lib.PPOConfig,
        seed: int,
        uses_kernel: bool,
    ):
        self._inputs, self._config, self._seen = inputs, config, inputs.size + team_size
        self.shares_torso = modules.shared is not None
        self.policy, self.critic, self._normalisers = networks.bind(
            modules, inputs, team_size, config
        )
        self.kl_penalty = kl_penalty.KLPenalty(
            self.policy, config.any_kl_weight, uniform_share=config.uniform_share
        )
        self._rate: Any = config.learning_rate
        if config.anneal_steps:
            self._rate = tf.Variable(self._rate, trainable=False)
        self.entropy_weight: Any = config.entropy
        if config.entropy_anneal_steps:
            self.entropy_weight = tf.Variable(float(config.entropy), trainable=False)
        self._average, self._num_batches = averaging.WeightAverage(self.policy, config.averaging), 0
        both = self.policy, self.critic
        adams = [snt.optimizers.Adam(self._rate, epsilon=kernel.ADAM_EPSILON) for _ in both]
        optimizers = [
            sgd.Optimizer(adam, network.variables, config.max_gradient_norm, column)
            for adam, network, column in zip(adams, both, batches.NORM_COLUMNS)
        ]
        state = variables.grouped(
            critic=self.critic.variables,
            policy_optimizer=optimizers[0].state,
            critic_optimizer=optimizers[1].state,
            reference=self.kl_penalty.variables,
        )
        self._fused = sgd.FusedSteps(self.policy, sgd.SGDStep(loss, *optimizers), state, seed)
        self._kernel = kernel.KernelSteps(both, adams, inputs, config) if uses_kernel else None
        self._length = config.sequence_length if config.remembers else 1
        updates = config.epochs * config.steps_per_batch // config.batch_size
        size = -(-config.batch_size // self._length) * self._length
        self._call_shape = int(np.clip(updates // 8, *_UPDATES_PER_CALL)), size
        width = self._seen + self.policy.state_size + config.remembers
        self._imitated: dict[str, np.ndarray] = {
            "rows": np.zeros((0, width), np.float32),
            "actions": np.zeros(
                (0, *inputs.choice_shape), np.float32 if inputs.scale else np.int64
            ),
            "returns": np.zeros(0),
        }
        self._moments = normalisers.ValueMoments(_MOMENTS_DECAY)

    def estimate(
        self, rows: np.ndarray, actions: np.ndarray, played: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the `values` and `log_probabilities` of `Moves`, or `played` for the latter."""
        chunks = (slice(at, at + _CHUNK) for at in range(0, max(len(rows), 1), _CHUNK))
        parts = [self._estimate(rows[at], actions[at] if played is None else None) for at in chunks]
        values, logs = map(np.concatenate, zip(*parts))
        return values, logs if played is None else played

    def in_reward_units(self, values: np.ndarray) -> np.ndarray:
        """Converts the critic's outputs to the environment's units."""
        mean, deviation = self._moments.mean_and_deviation()
        return mean + deviation * values

    def values(self, rows: np.ndarray) -> np.ndarray:
        """Returns the critic's values [B], in the environment's units."""
        return self.in_reward_units(self._estimate(rows, None)[0])

    def value_tensor(self, own: tf.Tensor, team: tf.Tensor, outputs: Any) -> tf.Tensor:
        """Returns the critic's outputs [B] in a loss, given the policy's `outputs` if it shares."""
        if self.shares_torso:
            own = outputs["features"]
            own = _SHARED_GRADIENT * own + (1 - _SHARED_GRADIENT) * tf.stop_gradient(own)
        return self.critic(tf.concat([own, team], 1))["values"][:, 0]

    def learn(
        self, moves: Moves, *, steps: int, trains_policy: bool, rng: np.random.Generator
    ) -> dict[str, float]:
        """Makes the epochs of updates on a batch, and returns the last call's metrics.

        Args:
            moves: the batch. With memory, each body's moves are consecutive.
            steps: the run's steps so far, which set the learning rate and the entropy bonus.
            trains_policy: if false, all advantages count as 0.
            rng: shuffles the moves.
        """
        config, rows, advantages = self._config, moves.rows, moves.advantages
        metrics = {
            "value": float(np.mean(moves.targets - advantages)),
            "explained_variance": float(1 - advantages.var() / (moves.targets.var() + 1e-12)),
        }
        self._observe_targets(moves.targets)
        log_weights = np.minimum(moves.log_probabilities - moves.played, _MAX_LOG_WEIGHT)
        spread = advantages.std() + 1e-6
        normalised = (advantages - advantages.mean()) / spread
        moves = moves._replace(advantages=trains_policy * np.exp(log_weights) * normalised)
        if trains_policy and len(self._imitated["returns"]):
            moves = Moves(*map(np.concatenate, zip(moves, self._imitated_moves(spread))))
        count = len(moves.rows)
        calls = max(1, round(config.epochs * count / np.prod(self._call_shape)))
        chosen = batches.minibatches(rng, count, (calls, *self._call_shape), self._length)
        rate = config.learning_rate / (1 + steps / (config.anneal_steps or np.inf))
        entropy = config.entropy / (1 + steps / (config.entropy_anneal_steps or np.inf))
        learned = self._update(moves, chosen, rate, entropy)
        self._observe_inputs(rows)
        for network in self.policy, self.critic:
            network.refresh_statistics() if self._kernel else network.refresh()
        if config.averaging:
            self._num_batches += 1
            self._average.add(self._num_batches)
        if config.average_kl_weight:
            self.kl_penalty.set_reference(self._average.save())
            learned = {name.replace("_first", "_average"): x for name, x in learned.items()}
        return sgd.joined(metrics, learned)

    def averaged_graph(self) -> frozen.SavedGraph:
        """Returns the policy's frozen graph with the averaged weights, if there are any."""
        return self._average.graph() if self._num_batches else self.policy.graph()

    def sync_to_sonnet(self) -> None:
        """Brings the variables up to date with a kernel's weights."""
        if self._kernel:
            self._kernel.sync_to_sonnet()

    def offer_for_imitation(
        self, rows: np.ndarray, actions: np.ndarray, returns: np.ndarray
    ) -> None:
        """Self-imitation buffer: keeps the moves with the largest positive R - V(s), old or new."""
        new = {"rows": rows, "actions": actions, "returns": returns}
        both = {name: np.concatenate([self._imitated[name], new[name]]) for name in new}
        gains = both["returns"] - self.values(both["rows"])
        kept = np.argsort(-gains)[
            : min(self._config.self_imitation_size, np.count_nonzero(gains > 0))
        ]
        self._imitated = {name: column[kept] for name, column in both.items()}
        if self._config.remembers:
            self._imitated["rows"][:, -1] = 0  # They no longer follow each other.

    def cloning_target(self, after_update: Callable[[], None]) -> cloning.CloningTarget:
        """Returns both networks for imitation. `after_update` brings the agent up to date."""
        if self._config.remembers or self._inputs.context.size:
            raise errors.UsageError(
                "imitation learns single moves, so it takes no memory=gru, history or observe_seat"
            )
        self.sync_to_sonnet()

        def observe(demonstrations: cloning.Demonstrations) -> None:
            self._observe_targets(demonstrations.returns)
            self._observe_inputs(demonstrations.observations)

        def synchronise() -> None:
            self._refresh()
            self.kl_penalty.set_reference()
            after_update()

        def values(outputs: Any, batch: Any) -> tf.Tensor:
            return self.value_tensor(*self._split(batch.observations), outputs)[:, None]

        scale = self._moments.normalise
        return cloning.CloningTarget(
            self.policy, values, scale, synchronise, observe, self.critic.variables
        )

    def save_critic(self) -> dict[str, Any]:
        """Returns what a later run needs beside the policy, and a frozen graph for `predict`."""
        self.sync_to_sonnet()
        state = {"weights": variables.read(self.critic.variables), **self._statistics()}
        if not self.critic.freezing_error:
            mean, deviation = map(float, self._moments.mean_and_deviation())
            state["graph"] = frozen.rescaled(self.critic.graph(), "values", deviation, mean)
        return state

    def load_weights(self, policy: frozen.SavedGraph, critic: dict[str, Any] | None) -> None:
        """Starts from another run's policy, and from its critic too if that saw the same inputs."""
        self.sync_to_sonnet()
        self.policy.load_graph(policy)
        if critic:
            for normaliser, moments in zip(self._normalisers[:1], critic["standards"]):
                normaliser.moments = moments
            with contextlib.suppress(errors.UsageError):
                variables.assign(self.critic.variables, critic["weights"])
                self._restore_statistics(critic)
        self._refresh()
        self.kl_penalty.set_reference()

    def save(self) -> dict[str, Any]:
        """Returns everything that further training needs."""
        self.sync_to_sonnet()
        weights = {
            "policy": variables.read(self.policy.variables),
            "rest": variables.read(self._fused.state),
        }
        if self._num_batches:
            weights["average"] = self._average.save()
        return {
            **weights,
            "averaged": self._num_batches,
            "best": self._imitated,
            **self._statistics(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Restores what `save` returned."""
        variables.assign(self.policy.variables, state["policy"])
        variables.assign(self._fused.state, state["rest"])
        self._imitated = state["best"]
        self._restore_statistics(state)
        self._refresh()
        if "average" in state:
            self._average.restore(state["average"])
            self._num_batches = state["averaged"]

    def _statistics(self) -> dict[str, Any]:
        return {
            "moments": self._moments.sums.copy(),
            "standards": [x.moments for x in self._normalisers],
        }

    def _restore_statistics(self, state: dict[str, Any]) -> None:
        self._moments.sums = state["moments"].copy()
        for normaliser, moments in zip(self._normalisers, state["standards"]):
            normaliser.moments = moments

    def _refresh(self) -> None:
        """Continues from the variables, after they were assigned."""
        self.policy.refresh()
        self.critic.refresh()
        self._num_batches = 0
        if self._kernel:
            self._kernel.sync_from_sonnet()

    def _observe_targets(self, targets: np.ndarray) -> None:
        if self._config.normalise_values:
            self._moments.add(targets)

    def _observe_inputs(self, rows: np.ndarray) -> None:
        for normaliser in self._normalisers:
            normaliser.add(rows[:, : normaliser.size])

    def _split(self, rows: Any) -> tuple[Any, Any]:
        """Returns the policy's columns of some rows, and those that only the critic sees."""
        own, team = rows[:, : self._inputs.size], rows[:, self._inputs.size : self._seen]
        return np.concatenate(
            [own, rows[:, self._seen :]], 1
        ) if self._config.remembers else own, team

    def _estimate(
        self, rows: np.ndarray, actions: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the critic's outputs, and the log probabilities of any `actions`."""
        size, seen, logs = self._inputs.size, rows[:, : self._seen], np.zeros(0, np.float32)
        if not len(rows):
            return logs, logs
        if self.shares_torso or actions is not None:
            own = np.ascontiguousarray(rows[:, :size])
            state = rows[:, self._seen : -1] if self._config.remembers else None
        if actions is not None:
            outputs = self.policy.predict(own, state)
            logs = sampling.log_probabilities(self._inputs, own, outputs, actions)
        elif self.shares_torso:  # A head that points at entities costs more than its torso.
            outputs = {"features": self.policy.predict_one("features", own, state)}
        if self.shares_torso:
            seen = np.concatenate([outputs["features"], seen[:, size:]], 1)
        return self.critic.predict(seen)["values"][:, 0], logs

    def _update(
        self, moves: Moves, chosen: np.ndarray, rate: float, entropy: float
    ) -> dict[str, float]:
        """Takes the gradient steps on the minibatches `chosen` [calls, K, B]."""
        rows, targets = moves.rows, self._moments.normalise(moves.targets)
        reals = moves.log_probabilities, moves.advantages, targets, moves.values
        batch = batches.PPOBatch(
            *self._split(rows), moves.actions, *(x.astype(np.float32) for x in reals)
        )
        if self._kernel is None:
            if self._config.anneal_steps:
                self._rate.assign(rate)
            if self._config.entropy_anneal_steps:
                self.entropy_weight.assign(entropy)
            for call in chosen:
                self._fused.learn(batches.PPOBatch(*(part[call] for part in batch)))
            return self._fused.metrics
        own = batch.observations
        seen = own, rows if self._seen > self._inputs.size else own
        if self._normalisers:
            seen = self._normalisers[0].standardise(own), self._normalisers[1].standardise(rows)
        reference = self.kl_penalty.reference_log_policy(own, self._inputs.masks(own))
        return self._kernel.learn(batch, seen, reference, chosen, rate, entropy)

    def _imitated_moves(self, spread: float) -> Moves:
        """Returns the kept moves. Their targets are the critic's values, so only π learns."""
        rows, actions, returns = (self._imitated[x] for x in ("rows", "actions", "returns"))
        outputs, logs = self.estimate(rows, actions)
        values = self.in_reward_units(outputs)
        gains = np.clip((returns - values) / spread, 0, _MAX_IMITATED_ADVANTAGE)
        return Moves(rows, actions, logs, gains, values, outputs, logs)
