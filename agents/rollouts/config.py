"""The settings that PPO, MAPPO and QMIX share."""

import dataclasses
from typing import Any

from mrl import interfaces
from mrl.agents import config, sizes
from mrl.base import errors, settings
from mrl.networks import encoding
from mrl.replay import memory

_MIN_SEGMENT = 16
_BATCH_COPIES = 3  # That the learner makes, beside the batches that workers hold.


@dataclasses.dataclass(frozen=True)
class RolloutConfig(config.NetworkConfig):
    """The settings of an agent whose workers collect segments of play from many environments.

    Attributes:
        hidden_sizes: the widths of the torso's dense layers.
        learning_rate: the learning rate of the Adam optimiser.
        discount: the discount factor γ, which multiplies the environment's own discount.
        batch_size: the number of samples in one gradient step.
        max_gradient_norm: the limit of the gradients' global norm; `None` does not clip.
        batches: the number of batches in play at once, which bounds the processes used. Each has
            its own copies of the environment.
        steps_per_batch: the number of moves in a batch, over all its copies of the environment. An
            episode goes on from one batch to the next.
        identities: whether each of several bodies is told its index.
        environments: the number of copies of the environment that play a batch together. It is
            lowered where a copy would get fewer than 16 steps of a batch, against bots in files,
            and in an engine that is slow to start.
        past_share: the share of the opponent `self`'s seats that an earlier version plays. The
            agent plays the others itself, and learns from their moves too.
        features: the feature set that a game's units see. Halite has `targets`, its preset, and
            the simpler `bearings` and `default`.
    """

    hidden_sizes: tuple[int, ...] = settings.bounded((128, 128), 1, 16384)
    learning_rate: float = settings.bounded(5e-4, 0)
    discount: float = settings.bounded(0.99, 0, 1)
    batch_size: int = settings.bounded(128, 1, 65536)
    max_gradient_norm: float | None = settings.bounded(10.0, 0)
    batches: int = settings.bounded(2, 1, 1024)
    steps_per_batch: int = settings.bounded(1024, 1)
    identities: bool = True
    environments: int = settings.bounded(8, 1, 4096)
    past_share: float = settings.bounded(0.2, 0, 1)
    features: str = "default"

    @property
    def num_copies(self) -> int:
        """The number of copies of the environment that play a batch."""
        return max(min(self.environments, self.steps_per_batch // _MIN_SEGMENT), 1)

    def context(self, num_seats: int) -> dict[str, Any]:
        """Returns what a network is told beside its observation, as the fields of a `Context`."""
        return {}

    def check(self, seating: interfaces.Seating) -> None:
        seating.units_with_features(self.features)
        config.check_spec(self.name, seating.team_spec.body_spec)

    def check_size(self, seating: interfaces.Seating) -> None:
        first, last = (self.hidden_sizes or (1,))[0], (self.hidden_sizes or (1,))[-1]
        sizes.check(self.name, seating, weights=2 * first + last)  # Two networks read the mask.
        if seating.units:
            return
        each = (
            4
            * seating.team_spec.count
            * encoding.Expanded(seating.team_spec.body_spec.observations).size
        )
        if each * self.steps_per_batch * (self.batches + _BATCH_COPIES) > memory.limit():
            raise errors.UsageError(
                f"a batch would take {each * self.steps_per_batch / 1e9:,.1f} GB, and several "
                "must fit in memory; lower steps_per_batch"
            )
