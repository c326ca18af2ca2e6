"""The QMIX agent."""

from typing import Any

import dm_env
import numpy as np
import sonnet as snt
from dm_env import specs

from mrl import interfaces, replay
from mrl.agents.dqn import acting
from mrl.agents.qmix import config
from mrl.agents.qmix import learning as team_learning
from mrl.agents.rollouts import agent, collecting
from mrl.base import seeding
from mrl.learning import bound, online, sgd
from mrl.networks import encoding


class QMIX(agent.TeamAgent):
    """One Q-network for all bodies, trained through the value of the whole team."""

    Config = config.QMIXConfig

    def __init__(
        self,
        environment: dm_env.Environment,
        network: snt.Module | str | None = None,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        """Sets up untrained networks.

        Args:
            environment: one seat, with one discrete action for each of its bodies.
            network: turns one body's flat rows into Q-values [B, A]; or the name of a torso.
            seed: for the networks, the episodes of workers and the replay.
            **settings: fields of `QMIXConfig`, over those that suit the environment.
        """
        if isinstance(network, str):
            settings["network"], network = network, None
        super().__init__(environment, seed, settings)
        chosen, inputs = self._config, self._inputs
        builder, w_init = self._builder, self._builder.w_init
        network = network or snt.Sequential(
            [builder.on_rows(), builder.head(inputs.num_actions, 0.1)]
        )
        rows = encoding.Encoding(specs.Array((inputs.size,), np.float32))
        self._network = bound.BoundNetwork(network, rows, [inputs.num_actions])
        self._q_learning = team = team_learning.TeamQLearning(self._network, inputs, chosen, w_init)
        self._learner = online.OnlineLearner(
            self._network,
            sgd.FusedLearner(
                self._network,
                snt.optimizers.Adam(chosen.learning_rate),
                team.loss,
                variables=team.trainable,
                max_gradient_norm=chosen.max_gradient_norm,
                after_update=team.after_update,
                state=team.state,
            ),
            replay.Replay(
                chosen.max_replay_size,
                inputs.count * (inputs.size + 1),
                seed=seeding.derive(self._seed, "replay"),
                action_size=inputs.count,
                n_step=chosen.n_step,
                discount=chosen.discount,
                pictures=[
                    each._replace(
                        columns=slice(each.columns.start + at, each.columns.stop + at), frames=1
                    )
                    for at in range(0, inputs.count * (inputs.size + 1), inputs.size + 1)
                    for each in inputs.encoding.pictures()
                ],
            ),
            batch_size=chosen.batch_size,
            min_steps=chosen.min_replay_size,
            updates_per_step=chosen.samples_per_insert / chosen.batch_size,
            fused=16,
        )

    def _epsilon(self) -> float:
        chosen = self._config
        return acting.decayed(chosen.epsilon, self._counts["steps"], chosen.epsilon_decay_steps)

    def _program(self) -> dict[str, Any]:
        return self._network.program()

    def _learn(self, entries: collecting.Entries) -> dict[str, float]:
        shape, at = (entries.steps[-1] + 1, self._inputs.count), (entries.steps, entries.slots)
        observations = np.zeros((*shape, self._inputs.size + 1), np.float32)
        # A body counts while it acts, and where its episode was only cut short.
        counts = entries.acts | (entries.discounts[entries.parents] > 0)
        observations[at] = np.column_stack([entries.rows, counts])
        actions, rewards, discounts, acts = np.zeros((4, *shape))
        actions[at], rewards[at] = entries.actions, entries.rewards * entries.acts
        discounts[at] = entries.discounts * entries.acts
        acts[at], store = entries.acts, self._learner.replay
        rows, is_first = observations.reshape(shape[0], -1), True
        rewards, discounts, goes_on = rewards.mean(1), discounts.max(1), acts.any(1)
        for step in range(shape[0] - 1):
            if is_first:
                store.add_first(rows[step])
            if goes_on[step]:
                store.add(actions[step], rewards[step], discounts[step], rows[step + 1])
            is_first = not goes_on[step]
        self._learner.update()
        return {"epsilon": self._epsilon(), **self._learner.notes}

    def _save_learner(self) -> dict[str, Any]:
        return self._learner.save()

    def _restore_learner(self, state: dict[str, Any] | None, whole: dict[str, Any]) -> None:
        if state:
            self._learner.restore(state)
        else:
            self._network.adopt(whole["program"])
            self._q_learning.renew_targets()


def build(
    chosen: Any, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
) -> interfaces.Agent:
    return QMIX(environment, seed=seed, **chosen.as_dict())
