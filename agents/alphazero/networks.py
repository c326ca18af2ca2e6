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


def make(config: config_lib.AlphaZeroConfig, game: interfaces.Game, seed: int) -> snt.Module:
    """Returns the network. In a game of unknown scale it gets input ramps, and a value per seat."""
    is_fitted = survey.is_needed(game)
    num_values = game.num_seats if is_fitted and game.takes_turns else 1
    builder = building.Builder(
        config.as_dict(), specs.Array(config.feature_set(game).board, np.float32), seed
    )
    first = [ramps.Ramps(survey.of(game).rows)] if is_fitted else []
    body = snt.Sequential([*first, builder.flat_torso()])
    return Network(body, layers.PolicyValueHead(game.num_actions, builder.w_init, num_values))
