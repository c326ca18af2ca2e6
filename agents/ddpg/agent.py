"""The DDPG and TD3 agents."""

from collections.abc import Callable
from typing import Any

import acme
import dm_env
import numpy as np
import sonnet as snt
from acme.utils import loggers

from mrl import interfaces, replay
from mrl.agents.ddpg import acting, config
from mrl.agents.ddpg import learning as ddpg_learning
from mrl.base import seeding
from mrl.fighters import policies
from mrl.interfaces import bodies
from mrl.learning import bound, online, sgd
from mrl.networks import building, encoding


class DDPG(online.OnlineAgent):
    """Learns continuous actions with one policy and one replay for all of a seat's bodies."""

    Config: type[config.DDPGConfig] = config.DDPGConfig

    def __init__(
        self,
        environment_spec: acme.specs.EnvironmentSpec,
        policy_network: snt.Module | None = None,
        make_critic: Callable[[], snt.Module] | None = None,
        *,
        logger: loggers.Logger | None = None,
        seed: int | None = None,
        **settings: Any,
    ):
        """Sets up untrained networks.

        Args:
            environment_spec: real actions between bounds, of one body or of `Bodies`.
            policy_network: turns one body's observations into [B, K]. The agent applies tanh, and
                scales that to the bounds.
            make_critic: returns a new module that turns [B, D + K], the flattened observation and
                then the action in [-1, 1], into a value.
            logger: gets the critics' loss after every fused call.
            seed: for the networks, the noise and the replay.
            **settings: fields of `DDPGConfig`.
        """
        seating = interfaces.Seating("the environment", environment_spec)
        self._config = chosen = self.Config.tuned(seating, settings)
        self._team_spec = team_spec = bodies.MultiAgentSpec(environment_spec)
        seed, size = seeding.resolve(seed), policies.Scale(team_spec).size
        builder = building.Builder.of(chosen.as_dict(), team_spec.one.observations, seed)
        self._encoding = rows = encoding.Encoding(team_spec.one.observations)
        policy_network = policy_network or snt.Sequential(
            [builder.torso(), builder.head(size, 0.01)]
        )
        make_critic = make_critic or (
            lambda: snt.Sequential([builder.on_rows(), builder.head(1, 0.01)])
        )
        self._policy = bound.BoundNetwork(policy_network, rows, [size])
        self._actor = acting.PolicyActor(self._policy, team_spec)
        theta = chosen.theta if chosen.noise == "ou" else 1.0
        self._noise = acting.Noise(
            (team_spec.count, size), chosen.sigma, theta, seeding.derive(seed, "noise")
        )
        critics = [make_critic() for _ in range(chosen.critics)]
        self._update = ddpg_learning.Update(self._policy, critics, size, chosen)
        self._warm_up = -(-chosen.min_replay_size // team_spec.count)
        self._learner = online.OnlineLearner(
            self._policy,
            sgd.Fused(self._policy, self._update, self._update.state),
            replay.Replay(
                chosen.max_replay_size,
                rows.size,
                seed=seeding.derive(seed, "replay"),
                bodies=team_spec.count,
                action_size=size,
                n_step=chosen.n_step,
                discount=chosen.discount,
                pictures=rows.pictures(),
            ),
            batch_size=chosen.batch_size,
            min_steps=self._warm_up,
            updates_per_step=chosen.iterations_per_learn / chosen.learn_every,
            fused=chosen.iterations_per_learn,
            prepare=self._with_draws,
            logger=logger,
            actor_rng=self._noise.rng,
            renew_targets=self._update.renew_targets,
        )

    def select_action(self, observation: Any) -> Any:
        means = self._actor.means(observation)
        if self._learner.replay.steps < self._warm_up:
            return self._actor.scale.outward(self._noise.rng.uniform(-1, 1, means.shape))
        return self._actor.scale.outward(means + self._noise.draw())

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._noise.reset()
        self._acting = self._team_spec.alive(timestep.observation)
        self._learner.replay.add_first(self._actor.rows(timestep.observation))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        action, rows = self._actor.scale.inward(action), self._actor.rows(next_timestep.observation)
        self._learner.add(
            action, next_timestep, self._policy.encoding.ongoing(rows), acted=self._acting
        )
        self._acting = self._team_spec.alive(next_timestep.observation)

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        return self._actor

    def diagnostics(self) -> dict[str, float]:
        is_random = self._learner.replay.steps < self._warm_up
        return {"epsilon": float(is_random), **self._learner.notes}

    def _playing(self) -> dict[str, Any]:
        has_program = self._policy.has_program
        return {"program": self._policy.program(), "form": "bodies"} if has_program else {}

    def _with_draws(self, batches: replay.Transitions) -> replay.Transitions:
        """Smoothing noise comes from NumPy, so that a checkpoint holds all of the randomness."""
        return batches._replace(
            extras=self._noise.rng.standard_normal(batches.actions.shape, np.float32)
        )


class TD3(DDPG):
    """`DDPG` with the defaults of `TD3Config`."""

    Config = config.TD3Config


def build(
    chosen: Any, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
) -> interfaces.Agent:
    return DDPG(seating.spec, seed=seed, **chosen.as_dict())
