"""MuZero's settings."""

import dataclasses
from typing import Any, Literal

from mrl import interfaces
from mrl.agents import config, sizes
from mrl.agents.muzero import playing, presets
from mrl.base import errors, settings
from mrl.inference import frozen
from mrl.interfaces import observation
from mrl.networks import catalogue as networks
from mrl.rules import survey
from mrl.search import catalogue, forest
from mrl.search import config as search_config


@dataclasses.dataclass(frozen=True)
class MuZeroConfig(config.NetworkConfig):
    """The settings of `muzero`.

    Attributes:
        model: the model that the search plans in: `learned`, or a name from
            `search.register_model`.
        hidden_sizes: the widths of the dense layers with which the representation's torso ends.
        filters: the number of channels of the torsos `conv` and `tower`.
        blocks: the number of residual blocks of the torso `tower`.
        latent_size: the number of values in a latent state.
        dynamics_sizes: the widths of the hidden layers of the dynamics.
        prediction_sizes: the widths of the hidden layers from which the policy and the value are
            predicted.
        latent_network: the form of the networks on latent states. With `squared` the prediction's
            first layer is squared, as in that torso. With `lines` a latent state is a board whose
            rows and columns share their weights, which suits moves that treat every line alike.
        num_bins: the number of bins of a categorical value or reward.
        chance_codes: the number of outcomes of chance that the model can tell apart, for each seat
            that may move next. With 0 the model is deterministic, and has no afterstates.
        observe_seat: whether the representation is told which seat is to act.
        num_simulations: the number of simulations for each move of a trained run. With 0 it plays
            the most probable legal action of its policy.
        root: the rule at the root of a trained run's search. Training always uses Gumbel's.
        explore: whether a trained run plays with noise at the root, as in training.
        prior_temperature: divides the policy's logits in a trained run's search.
        ucb_scaling: the exploration constant c of PUCT.
        value_scale: the factor c_scale on the Q-values at the Gumbel root.
        max_num_considered_actions: the number of actions that the Gumbel root samples and compares.
        target_kl: where the agent plays one seat, the mean KL divergence of the search's policy
            from its prior that the unit of value is adapted to. More is greedier.
        train_simulations: the number of simulations for each move of training and of reanalysis.
        train_temperature: divides the policy's logits in those searches. Above 1 it keeps the
            policy from becoming certain where the actions' values are close.
        test_simulations: the number of simulations for each move in the tests during training.
        batches: the number of batches of environments in play at once, which bounds the processes
            used.
        environments: the number of copies of the environment in a batch. It is lowered against bots
            in files, and in an engine that is slow to start.
        steps_per_batch: the number of steps that a batch's copies make, in all, with the same
            weights.
        opening_moves: the most moves at an episode's start that are played at random.
        epsilon: the share of the later moves that are played at random.
        epsilon_decay_steps: the number of steps over which that share falls from 1 to `epsilon`.
        persistence: the probability that a random move is repeated at the next step. Moves that
            are held reach states that independent ones never would (Dabney et al. 2021).
        discount: the discount factor γ, which applies at every seat's move.
        td_lambda: the λ of the value targets: 0 is the search's value, and 1 the observed return.
        n_step: the least number of later steps that a value target may use, where they are stored.
        unroll_steps: the number of steps K for which the model is unrolled in the loss.
        reanalysis_ratio: the number of stored steps that are searched again for each new step.
        samples_per_insert: the number of unrolled sequences learned from, for each new step.
        batch_size: the number of sequences in an update.
        min_replay_size: the number of steps before the first update.
        max_replay_size: the most steps that are kept.
        replay_window: the share of all the steps so far, the latest, that is learned from.
        learning_rate: the learning rate of the Adam optimiser.
        weight_decay: the weight decay, which is decoupled from the gradient as in AdamW.
        max_gradient_norm: the limit of the gradients' global norm; `None` does not clip.
        value_weight: the weight of the values' cross entropy, beside that of the policy.
        consistency_weight: the weight of the squared difference between a predicted latent state
            and the representation of the observation that followed.
        averaging: play uses the mean weights of about this share of the updates so far.
    """

    name = "muzero"
    builder = "mrl.agents.muzero.agent:MuZero"
    plays_itself = True

    model: str = catalogue.LEARNED
    hidden_sizes: tuple[int, ...] = settings.bounded((), 1, 16384)
    filters: int = settings.bounded(16, 1, 2048)
    blocks: int = settings.bounded(2, 1, 128)
    latent_size: int = settings.bounded(32, 1, 16384)
    dynamics_sizes: tuple[int, ...] = settings.bounded((128,), 1, 16384)
    prediction_sizes: tuple[int, ...] = settings.bounded((128, 64), 1, 16384)
    latent_network: Literal["mlp", "squared", "lines"] = "mlp"
    num_bins: int = settings.bounded(51, 2, 1024)
    chance_codes: int = settings.bounded(0, 0, 1024)
    observe_seat: bool = False
    num_simulations: int = settings.bounded(16, 0)
    root: Literal["puct", "gumbel"] = "gumbel"
    explore: bool = False
    prior_temperature: float = settings.bounded(1.0, 1e-3)
    ucb_scaling: float = settings.bounded(1.0, 0)
    value_scale: float = settings.bounded(0.05, 0)
    max_num_considered_actions: int = settings.bounded(16, 1, 10**9)
    target_kl: float = settings.bounded(0.07, 1e-6)
    train_simulations: int = settings.bounded(8, 1)
    train_temperature: float = settings.bounded(1.2, 1e-3)
    test_simulations: int = settings.bounded(16, 0)
    batches: int = settings.bounded(1, 1, 1024)
    environments: int = settings.bounded(8, 1, 4096)
    steps_per_batch: int = settings.bounded(128, 1)
    opening_moves: int = settings.bounded(0, 0, 10**6)
    epsilon: float = settings.bounded(0.0, 0, 1)
    epsilon_decay_steps: int = settings.bounded(10_000, 0)
    persistence: float = settings.bounded(0.75, 0, 1)
    discount: float = settings.bounded(0.995, 0, 1)
    td_lambda: float = settings.bounded(0.93, 0, 1)
    n_step: int = settings.bounded(25, 1, 1000)
    unroll_steps: int = settings.bounded(3, 1, 64)
    reanalysis_ratio: float = settings.bounded(6.0, 0)
    samples_per_insert: float = settings.bounded(20.0, 1e-3)
    batch_size: int = settings.bounded(128, 1, 65536)
    min_replay_size: int = settings.bounded(500, 1)
    max_replay_size: int = settings.bounded(100_000, 1, 10**9)
    replay_window: float = settings.bounded(1.0, 0.01, 1)
    learning_rate: float = settings.bounded(2e-3, 0)
    weight_decay: float = settings.bounded(0.03, 0)
    max_gradient_norm: float | None = settings.bounded(10.0, 0)
    value_weight: float = settings.bounded(6.0, 0)
    consistency_weight: float = settings.bounded(12.0, 0)
    averaging: float = settings.bounded(0.03, 0, 1)

    preset = staticmethod(presets.preset)

    def check(self, seating: interfaces.Seating) -> None:
        game, team = seating.game, seating.team_spec
        if game and game.num_seats > 1 and not game.takes_turns:
            raise simultaneous(seating.name, bool(game.action_shape))
        if team.layout.is_real:
            raise errors.UsageError(
                f"muzero needs discrete actions, and those of {seating.name} are continuous; "
                "use sac, td3, ddpg or ppo"
            )
        if team.is_plural or seating.units or observation.part_shape(seating.spec):
            raise errors.UsageError(
                f"muzero makes one choice a step, and {seating.name} has several bodies or parts "
                "of an action to choose for at once; use ppo or mappo"
            )
        num_actions = config.check_spec(self.name, seating.spec)
        most = max(self.num_simulations, self.train_simulations, self.test_simulations)
        forest.check_size(most, num_actions)
        networks.check(self.model, catalogue.MODELS)
        if self.latent_network == "lines":
            self._check_lines(seating)

    def check_size(self, seating: interfaces.Seating) -> None:
        transition = self.latent_size + sum(self.dynamics_sizes[:1])
        weights = transition * (1 + bool(self.chance_codes)) + sum(self.prediction_sizes[-1:])
        sizes.check(self.name, seating, weights, settings="latent_size and dynamics_sizes")

    def _check_lines(self, seating: interfaces.Seating) -> None:
        game = seating.game
        shape: tuple[int, ...] = seating.spec.observations.observation.shape if game else ()
        is_square = len(shape) == 2 and shape[0] == shape[1]
        if not (game and is_square and survey.starts_with_observations(game, shape)):
            raise errors.UsageError(
                "latent_network=lines needs a game whose observation is a square array of cells"
            )
        if self.latent_size % shape[0] ** 2 or not (self.dynamics_sizes and self.prediction_sizes):
            raise errors.UsageError(
                f"latent_network=lines needs hidden layers, and a latent_size that is a multiple "
                f"of the {shape[0] ** 2} cells"
            )
        if self.hidden_sizes or self.network != "mlp" or self.observe_seat:
            raise errors.UsageError(
                "latent_network=lines sees only the board, and takes no network, hidden_sizes or "
                "observe_seat; leave those out, or set latent_network=mlp"
            )

    def searching(self, graph: frozen.SavedGraph, **changes: Any) -> playing.MuZeroFighter:
        """Returns the fighter that searches with a frozen `graph`, with `changes` to its search."""
        values = self.as_dict() | {"value_unit": graph["value_unit"]} | changes
        search = search_config.PlanConfig.pick(values).as_dict()
        return playing.MuZeroFighter(graph, search, self.model)

    def training(self, graph: frozen.SavedGraph) -> playing.MuZeroFighter:
        """Returns the fighter whose searches choose the moves of training, and give its targets."""
        search = {"num_simulations": self.train_simulations, "root": "gumbel", "explore": True}
        return self.searching(graph, prior_temperature=self.train_temperature, **search)

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter:
        return self.searching(state["graph"])


def simultaneous(name: str, has_parts: bool = False) -> errors.UsageError:
    """Returns the error for a game in which seats move at once."""
    others = "ppo or mappo" if has_parts else "ppo, or with native rules alphazero or cfr"
    return errors.UsageError(
        f"muzero needs seats that take turns, and in {name} they move at once; use {others}"
    )
