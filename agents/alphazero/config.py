"""AlphaZero's settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from mrl import interfaces
from mrl.agents import config
from mrl.agents.alphazero import examples
from mrl.base import errors, settings
from mrl.fighters import searching
from mrl.networks import catalogue
from mrl.rules import survey
from mrl.search import forest, games, planning

_CACHE_SIZE = 1 << 16
_REPLAY_BYTES = 250_000_000
# One move changes the odds but little. Values must then travel far, from fresh examples, and a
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
#: The settings that make a network's design, as they are for a module of the user's, and for a
#: preset that does not say.
DESIGN = {"network": "mlp", "features": "default"}
# Each was measured as a whole. Whoever changes its design gets none of it.
_MEASURED: dict[str, dict[str, Any]] = {
    "connectx": {"network": "squared", "hidden_sizes": (512, 64), "learning_rate": 3e-3},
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


def _surveyed(game: interfaces.Game) -> dict[str, Any]:
    """Returns the settings of a game of which only random play tells anything."""
    facts, challenge = survey.of(game), survey.games_within(game, 500)
    is_wide = game.features.size > 64 or np.abs(facts.rows).max() > 1
    # Enough to prefer getting on, but not so much that a large sure pay outweighs what is at stake.
    impatience = 0.1 * 2 * facts.deviation / max(abs(facts.mean), 2 * facts.deviation)
    values: dict[str, Any] = {
        "hidden_sizes": (256, 256) if is_wide else (128, 128),
        "discount": round(1 - impatience / max(facts.length, 5), 5),
        "max_replay_size": min(200_000, _REPLAY_BYTES // examples.size(game)),
        "leaf_batch": 1,  # Virtual loss distorts a narrow tree.
        "challenge_games": challenge,
        "challenge_share": round(max(0.5 - challenge**-0.5, 0), 3),  # Unless it is clearly worse.
    }
    if game.dtype.hasobject:  # Moves in Python are dear, so more is learned from each.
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


@dataclasses.dataclass(frozen=True)
class AlphaZeroConfig(planning.PlanConfig, config.AgentConfig):
    """The fields of `PlanConfig` say how a trained run plays. Self-play changes those named here.

    Attributes:
        network: `mlp`; `squared`, whose first layer's outputs are squared; `conv`, with one
            convolution of `filters` first; `tower`, with residual `blocks`; or a name of yours from
            `networks.register`.
        features: the name of one of the game's `feature_sets`, which is the network's input.
            Hungry Geese has `digest` beside `default`.
        hidden_sizes: of the dense layers, with which every network ends.
        filters, blocks: of the convolutional networks.
        weight_decay: decoupled from the gradient, as in AdamW.
        inference: what runs the network in self-play. `auto` is TensorFlow for a convolutional
            one if it sees a GPU, and otherwise NumPy.
        train_simulations, train_root, train_temperature: the search of self-play.
        cache: whether a network's answers are kept while its weights stay the same.
        batches, games_per_batch, moves_per_batch: how many batches are in play at once, which
            bounds the processes in use; their size; and how far each goes on the same weights.
        opening_moves, epsilon: up to that many first moves are random, and that share of the rest.
        past_share: the share of games against `self` that a past version plays.
        td_lambda: how far a value target leans from the search's value to the outcome.
        samples_per_insert: examples learned from, for each that self-play makes.
        max_replay_size: the most positions kept. A young run keeps the latest half.
        value_weight: of the value's squared error, against the policy's cross entropy.
        averaging: play uses the mean weights of about this share of the updates so far.
        test_simulations: in tests.
        challenge_games: in which a tested network meets the best so far.
        challenge_share: the score in them, with a draw as half, at which it replaces that.
        full_search_share, fast_simulations: only that share of the moves of self-play gets the
            whole search. The others get a fast one, and teach only the value (Wu 2019).
        reply_weight, outlook_weight: of two auxiliary losses (Wu 2019): the cross entropy of the
            next move's policy, and the mean squared error of the board eight moves on.
        kl_weight: of a penalty for straying from the first policy, which `--init_from` gives.
    """

    name = "alphazero"
    builder = "mrl.agents.alphazero.agent:build"
    plays_itself = True

    leaf_batch: int = settings.bounded(8, 1, forest.MAX_LEAF_BATCH)
    network: str = "mlp"
    hidden_sizes: tuple[int, ...] = settings.bounded((128, 128), 1, 16384)
    filters: int = settings.bounded(32, 1, 2048)
    blocks: int = settings.bounded(4, 1, 128)
    inference: Literal["auto", "numpy", "tensorflow"] = "auto"
    train_simulations: int = settings.bounded(32, 1)
    train_root: Literal["puct", "gumbel"] = "gumbel"
    train_temperature: float = settings.bounded(1.2, 1e-3)
    cache: bool = True
    batches: int = settings.bounded(2, 1, 1024)
    games_per_batch: int = settings.bounded(256, 1, 1 << 16)
    moves_per_batch: int = settings.bounded(16, 1, 4096)
    opening_moves: int = settings.bounded(0, 0, 10**6)
    epsilon: float = settings.bounded(0.0, 0, 1)
    past_share: float = settings.bounded(0.0, 0, 1)
    td_lambda: float = settings.bounded(0.7, 0, 1)
    learning_rate: float = settings.bounded(1e-3, 0)
    weight_decay: float = settings.bounded(0.03, 0)
    batch_size: int = settings.bounded(512, 1, 65536)
    samples_per_insert: float = settings.bounded(4.0, 1e-3)
    max_replay_size: int = settings.bounded(500_000, 1, 10**9)
    value_weight: float = settings.bounded(2.0, 0)
    averaging: float = settings.bounded(0.03, 0, 1)
    test_simulations: int = settings.bounded(32, 0)
    challenge_games: int = settings.bounded(200, 1)
    challenge_share: float = settings.bounded(0.5, 0, 1)
    full_search_share: float = settings.bounded(1.0, 0.01, 1)
    fast_simulations: int = settings.bounded(8, 1, 4096)
    reply_weight: float = settings.bounded(0.0, 0)
    outlook_weight: float = settings.bounded(0.0, 0)
    kl_weight: float = settings.bounded(0.0, 0)
    features: str = "default"

    @property
    def plans(self) -> bool:
        return self.num_simulations > 0

    @property
    def looks_ahead(self) -> bool:
        return self.reply_weight + self.outlook_weight > 0

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        return cls.preset_under(seating, {})

    @classmethod
    def preset_under(cls, seating: interfaces.Seating, given: Mapping[str, Any]) -> dict[str, Any]:
        game, values = seating.game, cls._for_any_network(seating)
        measured = _MEASURED.get(game.name, {}) if game and values else {}
        design = {key: measured.get(key, usual) for key, usual in DESIGN.items()}
        is_kept = all(given.get(key, value) == value for key, value in design.items())
        is_possible = game is not None and design["features"] in game.feature_sets
        return values | measured if is_kept and is_possible else values

    @classmethod
    def _for_any_network(cls, seating: interfaces.Seating) -> dict[str, Any]:
        game = seating.game
        if game is None or games.refusal(game, oracle=True):
            return {}
        values: dict[str, Any] = {}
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
            values["hedge_rate"] = 10.0  # In a long game one move changes a rank but little.
        if survey.is_needed(game):
            values |= _surveyed(game)
        return values

    def check(self, seating: interfaces.Seating) -> None:
        game = seating.game
        if (reason := games.refusal(game, self.oracle)) or game is None:
            raise errors.UsageError(f"alphazero cannot learn {seating.name}: {reason}")
        catalogue.check(self.network)
        if self.features not in game.feature_sets:
            raise errors.unknown(f"feature set of {game.name}:", self.features, game.feature_sets)
        if self.network in ("conv", "tower") and len(game.features.board) != 3:
            raise errors.UsageError(f"{game.name} has no board for a convolution; use network=mlp")
        width = game.num_movers * game.num_actions
        forest.check_size(max(self.num_simulations, self.test_simulations), width)
        forest.check_size(self.train_simulations, width, self.games_per_batch)

    def feature_set(self, game: interfaces.Game) -> interfaces.Features:
        """Returns what the network is shown."""
        return game.feature_sets[self.features]

    def search(self, **changes: Any) -> planning.PlanConfig:
        return planning.PlanConfig.pick({**self.as_dict(), **changes})

    def in_training(self, **changes: Any) -> dict[str, Any]:
        """Returns the changes for past versions and tests, whose moves must stay varied."""
        return {"threshold": min(self.threshold, planning.PlanConfig.threshold), **changes}

    def self_play_search(self, program: dict[str, Any]) -> planning.PlanConfig:
        return self.search(
            value_unit=self._unit(program),
            num_simulations=self.train_simulations,
            root=self.train_root,
            prior_temperature=self.train_temperature,
            leaf_batch=1,
            explore=True,
        )

    def playing(self, program: dict[str, Any], **changes: Any) -> searching.GuidedFighter:
        """Returns the fighter that searches with a frozen network."""
        search = self.search(value_unit=self._unit(program), **changes).as_dict()
        return searching.GuidedFighter(program, search, self.features, _CACHE_SIZE * self.cache)

    def _unit(self, program: dict[str, Any]) -> float | None:
        return self.value_unit or program.get("value_unit")

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter:
        return self.playing(state["program"])
