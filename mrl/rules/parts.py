"""Actions of several parts, for Python rules whose `layout` has parts.

One seat's move is stored as a tuple of P integers, and becomes a dict only for the rules. Shapes: K
states, S seats, M movers, P integers in an action, A choices.
"""

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mrl.base import errors

if TYPE_CHECKING:
    from mrl.rules.batch import Position
    from mrl.rules.game import RulesGame


class Parts:
    """Converts between the arrays of a game's layout and the dicts that its rules use."""

    def __init__(self, game: "RulesGame"):
        self._game, self._layout = game, game.rules.layout

    def seen(self, position: "Position", seat: int) -> np.ndarray:
        """Returns a seat's flat observation, which masks and moves need for its entity counts."""
        position.seen = position.seen or {}
        if seat not in position.seen:
            with self._game.reporting_errors(position.moves):
                position.seen[seat] = self._game.observation(position.state, seat)
        return position.seen[seat]

    def masks(self, position: "Position") -> dict[int, np.ndarray]:
        """Returns the mask [P, A] of each seat that is to move."""
        game, rules, state, masks = self._game, self._game.rules, position.state, {}
        with game.reporting_errors(position.moves):
            for seat in {rules.mover(state)} - {None} if game.takes_turns else rules.movers(state):
                if seat not in range(game.num_seats):
                    raise errors.UsageError(f"the mover is {seat!r}, which is not a seat")
                legal = rules.legal(state) if game.takes_turns else rules.legal(state, seat)
                seen = self.seen(position, seat := int(seat))
                masks[seat] = game.packed(self._layout.pack_masks, legal, seen) != 0
        return masks

    def describe(self, positions: Sequence["Position"], steps: Sequence[int]) -> tuple[Any, ...]:
        """Returns the acting seats [K, S], their masks [K, M, P, A] and the scores [K, S]."""
        game = self._game
        acting = np.zeros((len(positions), game.num_seats), bool)
        masks = np.zeros((len(positions), game.num_movers, *game.mask_shape), bool)
        scores = np.zeros(acting.shape)
        for k, (position, step) in enumerate(zip(positions, steps)):
            for seat, mask in self.masks(position).items() if step < game.max_moves else ():
                acting[k, seat], masks[k, seat % game.num_movers] = True, mask
            with game.reporting_errors(position.moves):
                given = np.array(game.rules.scores(position.state), np.float64)
                if given.shape != (game.num_seats,) or not np.isfinite(given).all():
                    raise errors.UsageError(f"scores must be {game.num_seats} finite numbers")
            scores[k] = given
        return acting, masks, scores

    def for_rules(self, position: "Position", move: Any) -> Any:
        """Returns a stored move, a tuple or a dict of tuples by seat, as `rules.step` takes it."""
        if self._game.takes_turns:
            return self.choices(position, int(self._game.rules.mover(position.state)), move)
        return {seat: self.choices(position, seat, action) for seat, action in move.items()}

    def choices(self, position: "Position", seat: int, action: Any) -> dict[str, Any]:
        """Returns one seat's P integers as a dict of choices by part."""
        return self._layout.unpack_action(action, self.seen(position, seat))

    def action(self, position: "Position", seat: int, choices: Any) -> np.ndarray:
        """Returns one seat's dict of choices by part as P integers."""
        return self._layout.pack_action(choices, self.seen(position, seat))

    def random_moves(self, position: "Position", rng: random.Random) -> dict[int, tuple[int, ...]]:
        """Returns a random legal move for each seat that is to move."""
        return {
            seat: tuple(rng.choice(np.flatnonzero(row).tolist() or [0]) for row in mask)
            for seat, mask in self.masks(position).items()
        }
