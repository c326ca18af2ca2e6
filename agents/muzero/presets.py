"""The settings of `muzero` that suit an environment better than its defaults.

The defaults are for a small environment whose steps are costly. A game's steps are cheap, so there
the agent plays more and reuses less.
"""

import math
from typing import Any

import numpy as np
import tree

from mrl import interfaces
from mrl.interfaces import observation
from mrl.networks import encoding
from mrl.rules import survey

Preset = dict[str, Any]

_REPLAY_BYTES, _REPLAY_STEPS = 400_000_000, 100_000
_CHANCE_CODES, _LARGEST_LATENT, _FEW_NUMBERS = 6, 192, 16
_GAMES: Preset = {
    "prediction_sizes": (256, 64),
    "num_bins": 11,
    "value_weight": 2.0,
    "num_simulations": 64,
    "test_simulations": 32,
    "train_simulations": 16,
    "value_scale": 0.2,
    "batches": 2,
    "environments": 256,
    "steps_per_batch": 2048,
    "epsilon_decay_steps": 0,
    "persistence": 0.0,
    "td_lambda": 0.8,
    "n_step": 10,
    "reanalysis_ratio": 0.0,
    "samples_per_insert": 3.0,
    "batch_size": 256,
    "min_replay_size": 4000,
    "max_replay_size": 400_000,
    "replay_window": 0.5,
}
# A move takes two transitions and two simulations here, so the networks and the unroll are smaller.
_AGAINST_CHANCE: Preset = {
    "chance_codes": _CHANCE_CODES,
    "prediction_sizes": (128, 64),
    "unroll_steps": 2,
    "batch_size": 128,
    "samples_per_insert": 4.0,
    "train_simulations": 12,
    "environments": 128,
    "steps_per_batch": 1024,
    "value_weight": 4.0,
    "td_lambda": 0.9,
    "n_step": 20,
}
_SLOW_GAMES: Preset = {
    **{key: _GAMES[key] for key in ("prediction_sizes", "num_bins", "value_weight", "persistence")},
    "chance_codes": _CHANCE_CODES,
    "environments": 32,
    "steps_per_batch": 256,
    "samples_per_insert": 8.0,
}
_CATEGORIES: Preset = {"chance_codes": _CHANCE_CODES, "discount": 0.97, "epsilon": 0.05}
_PICTURES: Preset = {
    "network": "conv",
    "hidden_sizes": (256,),
    "samples_per_insert": 4.0,
    "reanalysis_ratio": 2.0,
    "batch_size": 32,
}
# Tuned presets, by the name of the game or by the prefix of the environment's name.
_TUNED: dict[str, Preset] = {
    "connectx": {
        "value_weight": 1.0,
        "latent_size": 96,
        "dynamics_sizes": (128,),
        "latent_network": "squared",
        "prediction_sizes": (512, 96),
        "num_bins": 5,
        "num_simulations": 200,
        "unroll_steps": 4,
        "value_scale": 0.15,
        "batch_size": 192,
        "learning_rate": 2.5e-3,
        "averaging": 0.04,
    },
    "openspiel:2048": {
        "latent_network": "lines",
        "latent_size": 192,
        "dynamics_sizes": (96, 96),
        "prediction_sizes": (64, 64),
        "num_bins": 41,
        "chance_codes": 0,  # Sliding is learned faster towards the mean of the new tiles.
        "num_simulations": 4,
        "test_simulations": 4,
        "train_simulations": 4,
        "target_kl": 0.3,
        "train_temperature": 1.4,
        "environments": 64,
        "steps_per_batch": 1024,
        "discount": 0.99,
        "td_lambda": 0.8,
        "n_step": 12,
        "unroll_steps": 1,
        "reanalysis_ratio": 1.0,
        "samples_per_insert": 6.0,
        "batch_size": 128,
        "replay_window": 1.0,
        "value_weight": 4.0,
    },
    "gymnasium:LunarLander": {
        "environments": 16,
        "steps_per_batch": 256,
        "samples_per_insert": 8.0,
        "reanalysis_ratio": 4.0,
    },
    "minatar:": {
        "latent_size": 96,
        "dynamics_sizes": (192,),
        "prediction_sizes": (128,),
        "num_bins": 21,
        "value_weight": 3.0,
        "discount": 0.99,
        "td_lambda": 0.9,
        "n_step": 15,
        "environments": 32,
        "steps_per_batch": 512,
        "reanalysis_ratio": 2.0,
        "samples_per_insert": 8.0,
        "min_replay_size": 2000,
        "train_temperature": 1.4,
        "weight_decay": 0.1,
    },
}


def _for_game(seating: interfaces.Seating, game: interfaces.Game) -> Preset:
    values = _GAMES | {"observe_seat": game.num_seats > 1 and not game.can_locate}
    if game.combinatorial:
        length, has_chance, discount = game.max_moves // 2, False, 0.98
    else:
        facts = survey.of(game)
        length, has_chance = int(facts.length), facts.has_chance or game.may_hide
        discount = facts.discount
        if np.count_nonzero(facts.rows, 1).mean() <= _FEW_NUMBERS:  # Such as a few one-hot counts.
            values |= {"latent_size": 64, "dynamics_sizes": (128,)}
    if has_chance or seating.fixed_opponents:
        values |= _AGAINST_CHANCE
    if game.num_seats == 1 or seating.fixed_opponents:
        return values | {"discount": discount, "value_scale": 0.05, "num_bins": 31}
    return values | {"discount": discount, "opening_moves": min(length // 3, 8), "epsilon": 0.03}


def _for_size(spec: Any, is_game: bool) -> Preset:
    """Returns layers that are wide enough for a linear representation to keep an observation."""
    size = sum(math.prod(x.shape) for x in tree.flatten(encoding.Expanded(spec).seen_spec()))
    latent_size = min(max(size + -size % 32, 64 if is_game else 32), _LARGEST_LATENT)
    return {"latent_size": latent_size, "dynamics_sizes": (max(128, 3 * latent_size // 2),)}


def preset(seating: interfaces.Seating) -> Preset:
    """Returns the preset for an environment, or none for one that `muzero` will refuse."""
    game, spec = seating.game, seating.team_spec.body_spec.observations
    if game and (game.action_shape or not (game.takes_turns or game.num_seats == 1)):
        return {}
    leaves, is_game = tree.flatten(spec), seating.is_known or seating.fixed_opponents
    values = _for_size(spec, is_game)
    if is_game:
        values |= _for_game(seating, game) if game else _SLOW_GAMES
    elif any(map(observation.is_categorical, leaves)):
        values |= _CATEGORIES
    if encoding.is_picture(leaves[0]):
        values |= _PICTURES
    name = game.name if game else seating.name
    for key, tuned in _TUNED.items():
        values |= tuned if name == key or (not game and name.startswith(key)) else {}
    step_bytes = sum(math.prod(x.shape) * x.dtype.itemsize for x in leaves) + 64
    most = values.get("max_replay_size", _REPLAY_STEPS)
    return values | {"max_replay_size": max(min(most, _REPLAY_BYTES // step_bytes), 1000)}
