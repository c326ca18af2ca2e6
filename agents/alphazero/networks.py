"""AlphaZero's network, from a game's features to logits and values."""

import numpy as np
import sonnet as snt
import tensorflow as tf
from dm_env import specs

from mrl import interfaces
from mrl.agents.alphazero import config as config_lib
from mrl.networks import building, layers, ramps
from mrl.rules import survey


class Network(snt.Module):
    """A torso, and the policy and value head on top of it."""

    def __init__(self, body: snt.Module, head: snt.Module):
        super().__init__()
        self.body, self.head = body, head

    def __call__(self, inputs: tf.Tensor, is_training: bool) -> dict[str, tf.Tensor]:
        features = layers.call(self.body, inputs, is_training=is_training)
        logits, values = self.head(features)
        return {"logits": logits, "values": values, "features": features}


def count_values(game: interfaces.Game) -> int:
    """Returns V: one value for each seat in a turn-taking game of unknown scale, and else one."""
    return game.num_seats if survey.is_needed(game) and game.takes_turns else 1


def make_torso(
    config: config_lib.AlphaZeroConfig, game: interfaces.Game, seed: int
) -> tuple[snt.Module, layers.Initializer]:
    """Returns the torso, behind ramps in a game of unknown scale, and the heads' initialiser."""
    builder = building.Builder(
        config.as_dict(), specs.Array(config.feature_set(game).board, np.float32), seed
    )
    torso, has_ramps = builder.flat_torso(), survey.is_needed(game) and not builder.is_raw
    first = [ramps.Ramps(survey.of(game).rows)] if has_ramps else []
    return snt.Sequential([*first, torso]), builder.w_init
