"""The settings that suit an environment better than an agent's defaults.

Each function is the `preset` of the agent that it is named after. `mrl describe --agent=NAME
--env=NAME` prints the result.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tree

from mrl import interfaces
from mrl.equilibria import recall, trees
from mrl.interfaces import entities, observation
from mrl.networks import encoding
from mrl.rules import survey
from mrl.search import games

Preset = dict[str, Any]

_MAX_TEAM_INPUTS = 1024  # A critic sees all bodies' observations if they fit into so many numbers.
_MAX_HISTORY_INPUTS, _SHORT_GAME_TURNS = 2048, 8
_WITH_GRU: Preset = {"hidden_sizes": (128,), "memory_size": 128, "sequence_length": 16}
_DQN_ON_PICTURES: Preset = {
    "network": "conv",
    "hidden_sizes": (256,),
    "learning_rate": 2.5e-4,
    "n_step": 3,
    "samples_per_insert": 8.0,
    "target_update_period": 250,
    "min_replay_size": 1000,
    "max_replay_size": 100_000,
    "epsilon_decay_steps": 20_000,
}

_PPO_ON_MINATAR: Preset = {
    "hidden_sizes": (128, 64),
    "activation": "relu",
    "normalise_observations": False,
    "steps_per_batch": 4096,
    "environments": 64,
    "batch_size": 384,
    "epochs": 3,
    "gae_lambda": 0.8,
    "learning_rate": 3e-3,
    "anneal_steps": 2_000_000,
    # With 0.01 the policy memorises one way through Breakout's first bricks, and stalls at 7.
    "entropy": 0.08,
}
# Close to the values of Schulman et al. (2017), with the smaller network of Mnih et al. (2013).
_PPO_ON_ATARI: Preset = {
    "network": "conv",
    "hidden_sizes": (256,),
    "shared_torso": True,
    "activation": "relu",
    "normalise_observations": False,
    "clip_rewards": True,
    "steps_per_batch": 1024,
    "environments": 8,
    "batch_size": 256,
    "epochs": 3,
    "clip": 0.1,
    "learning_rate": 2.5e-4,
    "anneal_steps": 10_000_000,
    "entropy": 0.01,
}


def _has_picture(seating: interfaces.Seating) -> bool:
    """Whether an observation begins with a picture that is too large for dense layers."""
    return encoding.is_picture(tree.flatten(seating.team_spec.body_spec.observations)[0])


def dqn(seating: interfaces.Seating) -> Preset:
    if seating.name.startswith("bsuite:"):  # One configuration, for all of its experiments.
        return {"full_rate_steps": 100_000}
    if seating.name.startswith("minatar:"):
        return {
            "hidden_sizes": (128, 128),
            "learning_rate": 5e-4,
            "n_step": 3,
            "batch_size": 64,
            "samples_per_insert": 16.0,
            "target_update_period": 250,
            "min_replay_size": 5000,
            "max_replay_size": 100_000,
            "priority_exponent": 0.0,
            "epsilon": 0.02,
            "epsilon_decay_steps": 100_000,
        }
    if seating.name.startswith("atari:"):
        values = {"clip_rewards": True, "scale_rewards": False, "learning_rate": 1e-4}
        return _DQN_ON_PICTURES | values | {"min_replay_size": 5000, "epsilon_decay_steps": 100_000}
    if _has_picture(seating):
        return dict(_DQN_ON_PICTURES)
    if any(map(observation.is_categorical, tree.flatten(seating.team_spec.body_spec.observations))):
        # Among discrete states, a move that changes nothing is only one discount worse than the
        # best. A wider gap and a steadier target keep the greedy policy out of such loops.
        return {
            "hidden_sizes": (64, 64),
            "discount": 0.95,
            "priority_exponent": 0.0,
            "batch_size": 64,
            "target_update_period": 200,
            "max_replay_size": 200_000,
            "epsilon": 0.1,
            "epsilon_decay_steps": 10_000,
        }
    if seating.game is None:
        # bsuite counts every random step as regret. Elsewhere only the final play matters.
        return {
            "hidden_sizes": (64, 64),
            # A slow drift towards failure shows only over a long horizon.
            "discount": 0.995,
            "n_step": 10,
            "batch_size": 64,
            "target_update_period": 50,
            "min_replay_size": 500,
            "max_replay_size": 200_000,
            "importance_sampling_exponent": 0.6,
            "epsilon": 0.05,
            "epsilon_decay_steps": 5000,
        }
    return {
        "hidden_sizes": (128, 128),
        # In a short board game, caring for quick wins sets good and bad moves further apart.
        "discount": 0.6 if seating.game.combinatorial else 0.95,
        "scale_rewards": survey.is_needed(seating.game),
        "learning_rate": 5e-4,
        "priority_exponent": 0.0,  # Here the largest errors are the opponent's luck.
        "batch_size": 128,
        "samples_per_insert": 16.0,
        "target_update_period": 200,
        "min_replay_size": 1000,
        "max_replay_size": 200_000,
        "epsilon": 0.05,
        "epsilon_decay_steps": 20_000,
    }


def actor_critic(seating: interfaces.Seating) -> Preset:
    count = seating.team_spec.count
    many = {"batch_size": 256, "iterations_per_learn": 10, "min_replay_size": 500 * count}
    return many if count > 4 else {}


def sac(seating: interfaces.Seating) -> Preset:
    if seating.name.startswith("gymnasium:HalfCheetah"):
        # No episode ends early here, and the pessimism of two critics only slows learning down.
        return {"critics": 1, "iterations_per_learn": 40, "min_replay_size": 5000}
    return actor_critic(seating)


def mcts(seating: interfaces.Seating) -> Preset:
    if seating.game is None:
        return {}
    return {"hidden_sizes": (128, 128), "num_simulations": 100, "max_replay_size": 50_000}


def ppo(seating: interfaces.Seating) -> Preset:
    if seating.units:
        return mappo(seating) | {"normalise_observations": False}
    if _has_entities(seating):
        return _for_entities()
    if seating.name.startswith("minatar:"):
        return dict(_PPO_ON_MINATAR)
    if seating.name.startswith("atari:"):
        return dict(_PPO_ON_ATARI)
    if _has_picture(seating):
        values = {"network": "conv", "hidden_sizes": (256,), "learning_rate": 2.5e-4}
        return values | {"epochs": 4, "entropy": 0.01, "anneal_steps": None}
    if seating.team_spec.layout.is_real:  # With a shorter horizon a fast fall beats a steady gait.
        return {"discount": 0.996, "anneal_steps": 200_000, "environments": 8}
    if seating.is_known:  # Normalising would blow up a board's rare flags.
        values = {"hidden_sizes": (128, 128), "activation": "relu", "epochs": 2, "entropy": 0.02}
        if seating.game:  # The games take one batched step, and more of them cost little.
            values |= {"steps_per_batch": 8192, "environments": 256, "batch_size": 384}
        return values | {"normalise_observations": False, "anneal_steps": 1_000_000}
    is_batched = seating.name.startswith("gymnasium:CartPole")  # Gymnasium steps it in NumPy.
    return {"entropy": 0.01} | ({"environments": 64} if is_batched else {})


def with_memory(seating: interfaces.Seating) -> Preset:
    """Returns what `memory=gru` changes in the presets of `ppo` and `mappo`."""
    if seating.units or _has_picture(seating):
        return {}
    values: Preset = {"hidden_sizes": (64,), "activation": "relu", "epochs": 3, "batch_size": 512}
    return values | {
        "steps_per_batch": 4096,
        "environments": 32,
        "learning_rate": 2e-3,
        "anneal_steps": 500_000,
    }


def _informed(game: Any, memory: str | None) -> Preset:
    """Returns the settings with which PPO's networks know their information set.

    A seat's whole history is the input where it fits, since that learns far faster than a GRU.
    """
    needs = recall.needs(game)
    turn_size = math.prod(game.observation_spec.shape) + 2 * game.num_actions
    if memory is None:
        memory = "gru" if needs.turns * max(turn_size, 32) > _MAX_HISTORY_INPUTS else "none"
        history = needs.turns if memory == "none" else int(needs.actions)
    else:
        history = int(memory == "gru" and needs.actions)
    values = {"observe_seat": needs.seat, "history": history, "history_actions": needs.actions}
    return values | {"memory": memory} | (_WITH_GRU if memory == "gru" else {})


def _for_card_games(game: Any) -> Preset:
    """Returns PPO's settings for noisy returns that count in full, however late they come."""
    values: Preset = {"discount": 1.0, "gae_lambda": 0.8, "learning_rate": 3e-3}
    values |= {"steps_per_batch": 8192, "environments": 512, "batch_size": 512}
    return values | ({"hidden_sizes": (128, 64)} if trees.if_small(game) else {})


def equilibrium(seating: interfaces.Seating, memory: str | None = None) -> Preset:
    """Returns the preset with which self-play approaches an equilibrium, given any `memory`.

    It is magnetic mirror descent (Sokota et al. 2023), with the averaged policy as its magnet.
    """
    game: Any = seating.game
    values: Preset = {"sample_actions": True, "past_share": 0.0, "averaging": 0.15}
    # Each regulariser costs something at every turn, so a long game can afford less of them.
    scale = min(1, max(0.25, _SHORT_GAME_TURNS / recall.needs(game).mean_turns))
    values |= {"entropy": round(0.4 * scale, 4), "entropy_anneal_steps": 200_000}
    values |= {"average_kl_weight": round(0.7 * scale, 4), "uniform_share": 0.025}
    if tree := trees.if_small(game):  # A reply that was never learned can lose the largest stake.
        stake = np.ptp(tree.nodes.scores) / 2 / survey.of(game).deviation
        values["uniform_share"] = round(float(np.clip(0.01 * stake, 0.01, 0.05)), 3)
    return _for_card_games(game) | values | _informed(game, memory)


def best_response(seating: interfaces.Seating, memory: str | None = None) -> Preset:
    """Returns what changes in the preset of `ppo` when it learns to exploit a fighter."""
    if not seating.needs_mixed_play:
        return {}
    values: Preset = {"entropy": 0.1, "entropy_anneal_steps": 1_000_000, "averaging": 0.1}
    return _for_card_games(seating.game) | values | _informed(seating.game, memory)


def _for_entities() -> Preset:
    values: Preset = {"network": "attention", "hidden_sizes": (64,), "shared_torso": True}
    values |= {"activation": "relu", "normalise_observations": False, "anneal_steps": 2_000_000}
    values |= {"steps_per_batch": 4096, "environments": 64, "batch_size": 256, "epochs": 2}
    return values | {
        "entropy": 0.003,
        "learning_rate": 1e-3,
        "batches": 1,
        "max_gradient_norm": 1.0,
    }


def _has_entities(seating: interfaces.Seating) -> bool:
    return entities.layout_in(seating.team_spec.body_spec.observations) is not None


def for_fleet(features: str) -> Preset:
    """Returns the preset of `ppo` and `mappo` for Halite's units with a feature set."""
    # A unit's observation already summarises its fleet.
    values: Preset = {"features": features, "critic": "none", "identities": False}
    values |= {"normalise_observations": False}
    if features != "targets":  # With these sets' rewards a shipyard must wait for able ships.
        values |= {"learning_rate": 1e-3, "discount": 0.98, "gae_lambda": 0.9, "epochs": 2}
        return values | {"steps_per_batch": 512, "batch_size": 512, "head_start": 100_000}
    # A step has some 25 units' moves to learn from, so a small network and one epoch do most.
    values |= {"hidden_sizes": (64, 32), "activation": "relu", "epochs": 1, "batch_size": 960}
    values |= {"learning_rate": 5e-4, "anneal_steps": 1_000_000, "max_gradient_norm": 10.0}
    values |= {"discount": 0.97, "gae_lambda": 0.85, "entropy": 0.003}
    return values | {"steps_per_batch": 4096, "environments": 64, "batches": 1}


def mappo(seating: interfaces.Seating) -> Preset:
    values: Preset = _for_entities() if _has_entities(seating) else {}
    if seating.units and seating.units.are_pooled:
        values |= {"critic": "mean", "identities": False, "gae_lambda": 0.9, "epochs": 3}
        return values | {"steps_per_batch": 2048, "batch_size": 1024, "environments": 4}
    if seating.units:
        return for_fleet("targets")
    if seating.name.startswith("football:"):  # A pass must pay the one who makes it.
        values |= {"share_rewards": True, "epochs": 5, "learning_rate": 1e-3, "clip": 0.25}
        values |= {"gae_lambda": 0.9, "steps_per_batch": 1536, "batch_size": 384}
        values |= {"anneal_steps": 150_000}
    if seating.name.startswith("pettingzoo:simple"):  # An episode is some 25 steps.
        values |= {"discount": 0.9, "gae_lambda": 0.9, "epochs": 6, "learning_rate": 1e-3}
    count = seating.team_spec.count
    size = encoding.Expanded(seating.team_spec.body_spec.observations).size + count * (count > 1)
    return values | ({"critic": "mean"} if count * size > _MAX_TEAM_INPUTS else {})


def qmix(seating: interfaces.Seating) -> Preset:
    if seating.name.startswith("football:"):  # A goal comes long after its pass.
        return {"discount": 0.99, "n_step": 8}
    is_brief = seating.name.startswith("pettingzoo:simple")  # An episode is some 25 steps.
    return {"discount": 0.9} if is_brief else {}


_REPLAY_BYTES = 250_000_000
# In a game of chance one move changes the odds little. Values must then travel far, and a
# policy that hardens early can shut out the positions that would correct it.
_AGAINST_CHANCE = {
    "hidden_sizes": (128, 128),
    "games_per_batch": 96,
    "moves_per_batch": 32,
    "samples_per_insert": 4.0,
    "td_lambda": 0.9,
    "train_temperature": 1.4,
    "value_scale": 0.4,
    "averaging": 0.05,
}
#: The settings that decide AlphaZero's network, with their defaults.
DESIGN = {"network": "mlp", "features": "default"}
# Tuned presets by game. Overriding `network` or `features` disables the whole preset.
_TUNED: dict[str, Preset] = {
    "connectx": {
        "network": "squared",
        "hidden_sizes": (768, 96),
        "learning_rate": 3e-3,
        "archive_share": 0.7,
        "max_replay_size": 1_000_000,
        "prior_temperature": 1.6,
    },
    "hungry_geese": {
        "features": "digest",
        "hidden_sizes": (192, 96),
        "samples_per_insert": 4.0,
        "max_replay_size": 250_000,
        "averaging": 0.06,
        "others_rate": 5.0,
        "threshold": 1.0,
    },
}
_SIMULTANEOUS = {
    "num_simulations": 100,
    "train_simulations": 12,
    "test_simulations": 0,
    "train_temperature": 1.1,
    "exploration_fraction": 0.4,
    "cache": False,  # With chance, and moves for every seat, a position hardly ever comes again.
    "games_per_batch": 128,
    "moves_per_batch": 32,
    "past_share": 0.2,
    "td_lambda": 0.9,
    "samples_per_insert": 2.5,
}


def _surveyed(game: interfaces.Game, example_bytes: int) -> Preset:
    """Returns AlphaZero's settings for an unknown game, from the statistics of random play."""
    facts, challenge = survey.of(game), survey.games_within(game, 500)
    is_wide = game.features.size > 64 or np.abs(facts.rows).max() > 1
    values: Preset = {
        "hidden_sizes": (256, 256) if is_wide else (128, 128),
        "discount": facts.discount,
        "max_replay_size": min(200_000, _REPLAY_BYTES // example_bytes),
        "leaf_batch": 1,  # Virtual loss distorts a narrow tree.
        "challenge_games": challenge,
        "challenge_share": round(max(0.5 - challenge**-0.5, 0), 3),  # Unless it is clearly worse.
    }
    if game.dtype.hasobject:  # Moves in Python are slow, so more is learned from each.
        values |= {"games_per_batch": 128, "moves_per_batch": 16, "batch_size": 256}
        values |= {"samples_per_insert": 12.0, "train_simulations": 16}
        values["test_simulations"] = 16 * game.takes_turns
    if game.takes_turns and game.num_seats > 1:
        values |= {"opening_moves": min(int(facts.length) // 10, 6), "epsilon": 0.02}
        if facts.has_chance:
            values |= _AGAINST_CHANCE
            values["train_simulations"] = int(np.clip(6 * round(facts.branching), 12, 24))
            values["num_simulations"] = 4 * values["train_simulations"]
            values["max_replay_size"] = min(values["max_replay_size"], 100_000)
    if not game.takes_turns:
        values["hedge_rate"] = 1.0
    if game.num_actions > 1000:
        values |= {"games_per_batch": 32, "moves_per_batch": 16, "samples_per_insert": 4.0}
    return values


def alphazero(
    seating: interfaces.Seating,
    given: Mapping[str, Any],
    example_size: Callable[[interfaces.Game], int],
) -> Preset:
    """Returns the preset under the user's `given` settings, for examples of so many bytes."""
    game = seating.game
    if game is None or games.refusal(game, oracle=True):
        return {}
    values: Preset = {}
    if game.features.size > 64:
        values["hidden_sizes"] = (256, 256) if game.takes_turns else (256, 128)
    if game.combinatorial:
        opening = game.max_moves // 5 + 1
        values |= {"num_simulations": 800, "discount": 0.98}
        values |= {"opening_moves": opening, "epsilon": 0.03}
    if not game.takes_turns:
        values |= _SIMULTANEOUS
        values["max_replay_size"] = min(150_000, 150_000_000 // game.dtype.itemsize)
    if not game.takes_turns and game.plays_for_rank:
        values["hedge_rate"] = 10.0  # In a long game one move changes a rank little.
    if survey.is_needed(game):
        values |= _surveyed(game, example_size(game))
    tuned = _TUNED.get(game.name, {})
    design = {key: tuned.get(key, usual) for key, usual in DESIGN.items()}
    is_kept = all(given.get(key, value) == value for key, value in design.items())
    return values | tuned if is_kept and design["features"] in game.feature_sets else values
