"""Any of Kaggle's games, as an encoding shows it."""

import inspect
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, settings
from mrl.environments import encodings, games
from mrl.environments.adapters.kaggle import tables
from mrl.interfaces import moves


class EncodedTable(tables.JsonTable):
    """Takes choices, and Kaggle's own actions from bots."""

    def __init__(self, encoder: encodings.Encoder, config: dict[str, Any]):
        super().__init__(encoder.game, config)
        self._encoder = encoder
        encoder.observe(self.shown(self.acting()[0]))  # That sets the shape.
        self.seating = encoder.seating()

    def play(self, actions: Any) -> None:
        joint = list(actions)
        for seat in self.acting():
            if not isinstance(move := joint[seat], moves.Sent):
                is_choice = 0 <= np.min(move) <= np.max(move) < self._encoder.encoding.num_actions
                decoded = is_choice and self._encoder.decode(move, self.shown(seat))
                joint[seat] = moves.Sent(decoded, None if is_choice else "ERROR")
        super().play(joint)

    def observe(self, seat: int) -> interfaces.OLT:
        acting = self.acting()
        return self._encoder.observe(self.shown(seat), seat in acting, not acting)

    def view(self, seat: int, seed: int) -> Any:
        return encodings.EncodedView(self.seating, seat, seed, self.shown(seat))

    def scores(self) -> np.ndarray:
        """With the `progress` of a game that goes on, so that a whole one pays Kaggle's reward."""
        scores = super().scores()
        if self.acting() and len(self.engine.steps) > 1:
            scores += [self._encoder.progress(self.shown(seat)) for seat in range(self.num_seats)]
        return scores


def load(name: str, config: dict[str, Any]) -> EncodedTable:
    """`name` is that of a registered encoding."""
    own = inspect.signature(games.GAMES[name]).parameters
    keywords = games.keywords(name, {key: config[key] for key in config if key in own})
    encoding = games.call(name, **keywords)
    for attribute in "game", "num_actions":
        if not hasattr(encoding, attribute):
            raise errors.RulesError(f"{name} lacks the attribute `{attribute}`")
    settings.checked("num_actions", encoding.num_actions, int, 1, 1 << 20)
    settings.checked("max_units", encoding.max_units, int | None, 1, 1 << 12)
    encoder = encodings.Encoder(name, encoding, keywords=keywords)
    return EncodedTable(encoder, {key: config[key] for key in config if key not in own})
