"""The QMIX agent."""

import copy
import itertools
from typing import Any

import dm_env
import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl import replay
from mrl.agents.qmix import config, learning, networks
from mrl.agents.rollouts import entries as entries_lib
from mrl.base import seeding
from mrl.inference import frozen
from mrl.learning import bound, online, schedules, sgd, targets, variables
from mrl.networks import layers


class QMIX(learning.TeamQLearning):
    """One Q-network for all bodies, trained through the value of the whole team. It has no memory.

    Args:
        environment: one seat, with one discrete action for each of its bodies.
        network: turns one body's flat observations into Q-values [B, A]; or the name of a torso.
        seed: for the networks, the workers' episodes and the replay.
        **settings: fields of `QMIX.Config`, over the preset for the environment.
    """

    Config = config.QMIXConfig

    def __init__(
        self,
        environment: dm_env.Environment,
        network: snt.Module | str | None = None,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        if isinstance(network, str):
            settings["network"], network = network, None
        super().__init__(environment, seed, settings)
        chosen, inputs = self.config, self._inputs
        module = network or self.make_network(self._builder.flat_torso(), inputs.num_actions)
        self.network = bound.BoundNetwork(module, inputs.size, {"q_values": inputs.num_actions})
        self._learner = online.ReplayLearner(
            self._make_updater(),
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
            updates_per_call=16,
        )

    def make_network(self, torso: snt.Module, num_actions: int) -> snt.Module:
        """Returns the bodies' Q-network, whose output is [B, A]. Override this for another head.

        Args:
            torso: the module that `network=NAME` chose, from flat observations to features [B, F].
            num_actions: A.
        """
        return snt.Sequential([torso, layers.head(num_actions, self.w_init, 0.1)])

    def _make_updater(self) -> online.Updater:
        chosen, count = self.config, self._inputs.count
        self.mixer = None
        if chosen.mixer == "qmix":
            self.mixer = networks.Mixer(count, chosen.mixer_size, self.w_init)
            self.mixer(tf.zeros((2, count)), tf.zeros((2, count * (self._inputs.size + 1))))
        self.target_network, self.target_mixer = self.network.copy(), copy.deepcopy(self.mixer)
        mixer, target_mixer = (
            variables.of(x) if x else {} for x in (self.mixer, self.target_mixer)
        )
        trained = variables.grouped(network=self.network.variables, mixer=mixer)
        copies = variables.grouped(network=self.target_network.variables, mixer=target_mixer)
        averages = targets.Targets(trained, copies, tau=chosen.tau)
        optimizer = sgd.Optimizer(
            snt.optimizers.Adam(chosen.learning_rate), trained, chosen.max_gradient_norm
        )
        step = sgd.SGDStep(self.loss, optimizer, after_update=averages.move)
        state = variables.grouped(optimizer=optimizer.state, mixer=mixer, targets=copies)
        return online.Updater(self.network, step, state, self._seed, reset_targets=averages.reset)

    def _epsilon(self) -> float:
        chosen = self.config
        return schedules.epsilon(chosen.epsilon, self._counts["steps"], chosen.epsilon_decay_steps)

    def _graph(self) -> frozen.SavedGraph:
        return self.network.graph()

    def _learn(self, entries: entries_lib.Entries) -> dict[str, float]:
        shape, at = (entries.steps[-1] + 1, self._inputs.count), (entries.steps, entries.slots)
        observations = np.zeros((*shape, self._inputs.size + 1), np.float32)
        # A body is present while it acts, and where its episode or its segment was only cut short.
        is_present = entries.acts | (entries.parents < 0) | (entries.discounts[entries.parents] > 0)
        observations[at] = np.column_stack([entries.observations, is_present])
        actions, rewards, discounts, acts = np.zeros((4, *shape))
        actions[at], rewards[at] = entries.actions, entries.rewards * entries.acts
        discounts[at] = entries.discounts * entries.acts
        acts[at], store = entries.acts, self._learner.replay
        flat, is_first = observations.reshape(shape[0], -1), True
        rewards, discounts, goes_on = rewards.mean(1), discounts.max(1), acts.any(1)
        streams = np.zeros(shape[0], np.int64)
        streams[entries.steps] = entries.streams
        for step, following in itertools.pairwise(np.argsort(streams, kind="stable").tolist()):
            if goes_on[step]:
                if is_first:
                    store.add_first(flat[step])
                store.add(actions[step], rewards[step], discounts[step], flat[following])
            is_first = not goes_on[step]
        self._learner.update()
        return {"epsilon": self._epsilon(), **self._learner.updater.metrics}

    def _save_learner(self) -> dict[str, Any]:
        return self._learner.save()

    def _restore_learner(self, state: dict[str, Any] | None, whole: dict[str, Any]) -> None:
        if state:
            self._learner.restore(state)
        else:
            self.network.load_graph(whole["graph"])
            self._learner.updater.restart_from_weights()
