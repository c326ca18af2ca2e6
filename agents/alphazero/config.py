"""AlphaZero's settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from mrl import interfaces
from mrl.agents import config, presets
from mrl.agents.alphazero import examples
from mrl.base import errors, settings
from mrl.fighters import searching
from mrl.inference import frozen
from mrl.search import forest, games, planning

_CACHE_SIZE = 1 << 16


@dataclasses.dataclass(frozen=True)
class AlphaZeroConfig(planning.PlanConfig, config.NetworkConfig):
    """The settings of `alphazero`. Those of `PlanConfig` say how a trained run searches.

    Attributes:
        hidden_sizes: the widths of the dense layers, with which every network ends.
        filters: the number of channels of the networks `conv` and `tower`.
        blocks: the number of residual blocks of the network `tower`.
        inference: what runs the network in self-play. `auto` is TensorFlow for a convolutional
            network if there is a GPU, and otherwise NumPy.
        train_simulations: the number of simulations for each move of self-play.
        train_root: the rule at the root of self-play's searches.
        train_temperature: divides the network's logits in self-play's searches.
        cache: whether the network's evaluations are kept while its weights stay the same.
        batches: the number of batches of games in play at once, which bounds the processes used.
        games_per_batch: the number of games in a batch.
        moves_per_batch: the number of moves that a batch's games make with the same weights.
        opening_moves: the most moves at a game's start that are played at random.
        epsilon: the share of the later moves that are played at random.
        archive_share: the share of self-play's games that start from a position of an earlier game,
            after one or two random moves.
        past_share: the share of games against `self` in which a past version is the opponent.
        td_lambda: the λ of the value targets: 0 is the search's value, and 1 the game's outcome.
        learning_rate: the learning rate of the Adam optimiser.
        weight_decay: the weight decay, which is decoupled from the gradient as in AdamW.
        batch_size: the number of positions in an update.
        samples_per_insert: the number of positions learned from, for each that self-play makes.
        max_replay_size: the most positions that are kept. A young run samples the latest half.
        value_weight: the weight of the value's squared error, beside the policy's cross entropy.
        averaging: play uses the mean weights of about this share of the updates so far.
        test_simulations: the number of simulations for each move in the tests during training.
        challenge_games: the number of games in which a tested network meets the best so far.
        challenge_share: the score in those games, with a draw as half, at which it becomes the
            best.
        kl_weight: the weight of a KL penalty towards the initial policy, which `--init_from` gives.
        features: the name of the network's input, one of the game's `feature_sets`. Hungry Geese
            has `digest` beside `default`.
        determinise: whether it may learn a game with hidden information, by searching states whose
            hidden values are redrawn. That never learns to bluff, and so is exploitable.
    """

    name = "alphazero"
    builder = "mrl.agents.alphazero.agent:AlphaZero"
    narrows_last_layer = True
    plays_itself = True

    leaf_batch: int = settings.bounded(8, 1, forest.MAX_LEAF_BATCH)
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
    archive_share: float = settings.bounded(0.0, 0, 1)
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
    kl_weight: float = settings.bounded(0.0, 0)
    features: str = "default"
    determinise: bool = False

    @property
    def plans(self) -> bool:
        return self.num_simulations > 0

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        return cls.preset_under(seating, {})

    @classmethod
    def preset_under(cls, seating: interfaces.Seating, given: Mapping[str, Any]) -> dict[str, Any]:
        return presets.alphazero(seating, given, examples.size)

    def check(self, seating: interfaces.Seating) -> None:
        game = seating.game
        refusal, sound = (
            f"alphazero cannot learn {seating.name}",
            "use ppo, or cfr for a small game",
        )
        if (reason := games.refusal(game, self.oracle)) or game is None:
            hint = f"; without a search, {sound}" * bool(game and not games.refusal(game, True))
            raise errors.UsageError(f"{refusal}: {reason}{hint}")
        if game.num_seats > 1 and game.hides and not (self.determinise or self.oracle):
            raise errors.UsageError(
                f"{refusal}: it has hidden information, where a search never learns to bluff; "
                f"{sound}, or ask for determinised search with --agent_config=determinise=True"
            )
        if self.features not in game.feature_sets:
            raise errors.unknown(f"feature set of {game.name}:", self.features, game.feature_sets)
        if self.network in ("conv", "tower") and len(game.features.board) != 3:
            raise errors.UsageError(f"{game.name} has no board for a convolution; use network=mlp")
        width = game.num_movers * game.num_actions
        forest.check_size(max(self.num_simulations, self.test_simulations), width)
        forest.check_size(self.train_simulations, width, self.games_per_batch)

    def feature_set(self, game: interfaces.Game) -> interfaces.Features:
        """Returns the features of a `game` that are the network's input."""
        return game.feature_sets[self.features]

    def search(self, **changes: Any) -> planning.PlanConfig:
        """Returns the settings of a trained run's search, with some `changes`."""
        return planning.PlanConfig.pick({**self.as_dict(), **changes})

    def in_training(self, **changes: Any) -> dict[str, Any]:
        """Returns the search `changes` for past versions and tests, whose moves must vary."""
        return {"threshold": min(self.threshold, planning.PlanConfig.threshold), **changes}

    def self_play_search(self, graph: frozen.SavedGraph) -> planning.PlanConfig:
        """Returns the settings of self-play's search with a frozen `graph`."""
        return self.search(
            value_unit=self._unit(graph),
            num_simulations=self.train_simulations,
            root=self.train_root,
            prior_temperature=self.train_temperature,
            leaf_batch=1,
            explore=True,
        )

    def playing(self, graph: frozen.SavedGraph, **changes: Any) -> searching.SearchFighter:
        """Returns the fighter that searches with a frozen `graph`, with `changes` to its search."""
        search = self.search(value_unit=self._unit(graph), **changes).as_dict()
        return searching.SearchFighter(graph, search, self.features, _CACHE_SIZE * self.cache)

    def _unit(self, graph: frozen.SavedGraph) -> float | None:
        return self.value_unit or graph.get("value_unit")

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter:
        return self.playing(state["graph"])
