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
        super().__init__(encoder.game, config)
        self._encoder = encoder
        encoder.observe(self.inputs(self.acting()[0]))  # The first call fixes the shape.
        self.seating = encoder.seating()

    def play(self, actions: Any) -> None:
        joint = list(actions)
        for seat in self.acting():
            if not isinstance(move := joint[seat], moves.EngineAction):
                is_choice = 0 <= np.min(move) <= np.max(move) < self._encoder.encoding.num_actions
                decoded = is_choice and self._encoder.decode(move, self.inputs(seat))
                joint[seat] = moves.EngineAction(decoded, None if is_choice else "ERROR")
        super().play(joint)

    def observe(self, seat: int) -> interfaces.OLT:
        acting = self.acting()
        return self._encoder.observe(self.inputs(seat), seat in acting, not acting)

    def view(self, seat: int, seed: int) -> encodings.EncodedView:
        return encodings.EncodedView(self.seating, seat, seed, self.inputs(seat))

    def scores(self) -> np.ndarray:
        """Returns Kaggle's rewards, plus the encoding's `progress` while the game is running.

        The `progress` term is dropped at the end, so an episode's return is Kaggle's reward.
        """
        scores = super().scores()
        if self.acting() and len(self.engine.steps) > 1:
            scores += [self._encoder.progress(self.inputs(seat)) for seat in range(self.num_seats)]
        return scores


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
