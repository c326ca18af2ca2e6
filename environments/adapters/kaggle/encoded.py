"""Gives any of Kaggle's games array observations and actions, through a `KaggleEncoding`."""

import inspect
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, settings
from mrl.environments import encodings, games
from mrl.environments.adapters.kaggle import tables
from mrl.interfaces import moves


class EncodedTable(tables.JsonTable):
    """A Kaggle game that accepts both the encoding's choices and bots' JSON actions."""

    def __init__(self, encoder: encodings.Encoder, config: dict[str, Any]):
        self._inputs: dict[int, Any] = {}  # The encoding's copy of what each seat sees.
        super().__init__(encoder.game, config)
        self._encoder = encoder
        progress = getattr(encoder.encoding.progress, "__func__", None)
        self._has_progress = progress is not encodings.KaggleEncoding.progress
        encoder.observe(self.inputs(self.acting()[0]))  # The first call fixes the shape.
        self.seating = encoder.seating()

    def start(self, seed: int) -> None:
        super().start(seed)
        self._inputs = {}

    def play(self, actions: Any) -> None:
        joint = list(actions)
        for seat in self.acting():
            if not isinstance(move := joint[seat], moves.EngineAction):
                choices = np.ravel(move).tolist()
                is_choice = 0 <= min(choices) <= max(choices) < self._encoder.encoding.num_actions
                decoded = is_choice and self._encoder.decode(move, self.inputs(seat))
                joint[seat] = moves.EngineAction(decoded, None if is_choice else "ERROR")
        super().play(joint)
        self._inputs = {}

    def inputs(self, seat: int) -> tuple[dict[str, Any], dict[str, Any]]:
        if seat not in self._inputs:
            self._inputs[seat] = super().inputs(seat)
        return self._inputs[seat]

    def observe(self, seat: int) -> interfaces.OLT:
        acting = self.acting()
        return self._encoder.observe(self.inputs(seat), seat in acting, not acting)

    def scores(self) -> np.ndarray:
        return np.array([self.score(seat) for seat in range(self.num_seats)])

    def score(self, seat: int) -> float:
        """Returns Kaggle's reward, plus the encoding's `progress` while the game is running.

        The `progress` term is dropped at the end, so an episode's return is Kaggle's reward.
        """
        is_shaped = self._has_progress and self._acting and self._runner.step_count
        progress = self._encoder.progress(self.inputs(seat)) if is_shaped else 0.0
        return float(self._scores[seat]) + progress


def load(name: str, config: dict[str, Any]) -> EncodedTable:
    """Returns the table of a registered `KaggleEncoding`.

    Args:
        name: The name under which the encoding is registered.
        config: The encoding's keyword arguments. All other keys configure Kaggle's game.
    """
    parameters = inspect.signature(games.GAMES[name]).parameters
    keywords = games.keywords(name, {key: config[key] for key in config if key in parameters})
    encoding = games.call(name, **keywords)
    if encoding.layout and encoding.layout.parts:
        encoding.num_actions = encoding.layout.mask_shape[1]
    for attribute in "game", "num_actions":
        if not hasattr(encoding, attribute):
            raise errors.RulesError(f"{name} lacks the attribute `{attribute}`")
    settings.checked("num_actions", encoding.num_actions, int, 1, 1 << 20)
    settings.checked("max_units", encoding.max_units, int | None, 1, 1 << 12)
    encoder = encodings.encoder_of(name, encoding, keywords)
    return EncodedTable(encoder, {key: config[key] for key in config if key not in parameters})
