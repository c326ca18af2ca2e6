"""What `mrl.kernels.batch` does for compiled rules, for rules in Python.

A state's record holds its `Position`, and what the rules said of it: who is `acting`, the `masks`
of the movers, and the scores. Shapes: B states, S seats, A actions.
"""

from typing import Any

import numpy as np

from mrl.base import copying
from mrl.rules import dice as dice_lib


class Position(copying.Shared):
    """A user's state, and how it came about. A chain is `None` or (earlier chain, latest item).

    Attributes:
        state: as the rules returned it.
        trail: the chain of the moves that led to it.
        unproven: in a game that does not declare `hides`, the chain of the earlier states whose
            moves `visibility.Prover` has yet to examine.
    """

    __slots__ = ("state", "trail", "unproven")

    def __init__(self, state: Any, trail: Any = None, unproven: Any = None):
        self.state, self.trail, self.unproven = state, trail, unproven

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling a long chain would overflow the stack.
        return _position, (self.state, self.moves(), unchained(self.unproven))

    def moves(self) -> list[Any]:
        return unchained(self.trail)


def unchained(chain: Any) -> list[Any]:
    """Returns the items of a chain, the earliest first."""
    items = []
    while chain:
        chain, item = chain
        items.append(item)
    return items[::-1]


def _chained(items: list[Any]) -> Any:
    chain: Any = None
    for item in items:
        chain = chain, item
    return chain


def _position(state: Any, moves: list[Any], unproven: list[Any]) -> Position:
    return Position(state, _chained(moves), _chained(unproven))


class Kernels:
    """Each method has the arguments of the kernel of its name."""

    def __init__(self, game: Any):
        self._game = game

    def start(self, blank: np.ndarray, seeds: np.ndarray, states: np.ndarray) -> None:
        game, positions = self._game, []
        states[:] = blank
        states["rng"] = seeds
        for luck in dice_lib.seeded(seeds, np.zeros(len(seeds))):
            game.dice.memory.raw = luck
            with game.blamed([]):
                positions.append(Position(game.rules.start(game.dice.rng)))
        self.settle(states, np.arange(len(states)), positions)

    def acting(self, states: np.ndarray, out: np.ndarray) -> None:
        out[:] = states["acting"]

    def legal(self, states: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
        places = np.arange(len(states))
        masks = states["masks"][places, seats % self._game.num_movers]
        out[:] = masks & states["acting"][places, seats, None]

    def legal_for_all(self, states: np.ndarray, out: np.ndarray) -> None:
        out[:] = states["masks"] & states["acting"][:, :, None]

    def observe(self, states: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
        self.observe_at(states, np.arange(len(states)), seats, out)

    def observe_at(
        self, states: np.ndarray, places: np.ndarray, seats: np.ndarray, out: np.ndarray
    ) -> None:
        positions = states["position"][places]
        own = [position.state for position in positions]
        out[:] = self._game.observations(own, seats.tolist(), lambda k: positions[k].moves())

    def observe_for_all(self, states: np.ndarray, out: np.ndarray) -> None:
        for seat in range(out.shape[1]):
            self.observe(states, np.full(len(states), seat), out[:, seat])

    def step(self, states: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        game, before = self._game, states["scores"].copy()
        acting, bounded = states["acting"], actions.clip(0, game.num_actions - 1)
        places, movers = (
            np.arange(len(states))[:, None],
            np.arange(game.num_seats) % game.num_movers,
        )
        offends = acting & ~(states["masks"][places, movers, bounded] & (bounded == actions))
        playing = np.flatnonzero(~states["over"] & ~offends.any(1))
        states["step"] += ~states["over"]
        if offends.any():
            self._forfeit(states, offends)
        chosen = np.where(acting, actions, -1)[playing]
        moves = game.joint_moves(chosen.max(1, keepdims=True) if game.takes_turns else chosen)
        lucks = dice_lib.seeded(states["rng"][playing], states["step"][playing])
        self.settle(
            states, playing, list(map(game.after, states["position"][playing], moves, lucks))
        )
        rewards[:] = states["scores"] - before

    def look(self, states: np.ndarray, observations: np.ndarray, masks: np.ndarray) -> None:
        self.observe_for_all(states, observations[None])
        self.legal_for_all(states, masks[None])

    def step_and_look(
        self,
        states: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        observations: np.ndarray,
        masks: np.ndarray,
    ) -> bool:
        self.step(states, actions[None], rewards[None])
        self.look(states, observations, masks)
        return bool(states["over"][0])

    def redraw(self, states: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> None:
        game, places, guesses = self._game, np.flatnonzero(~states["over"]), []
        states["rng"] = seeds
        if not game.redraws:
            return
        lucks = dice_lib.seeded(seeds[places], np.full(len(places), -2))
        for position, seat, luck in zip(states["position"][places], seats[places].tolist(), lucks):
            game.dice.memory.raw = luck
            with game.blamed(position.moves):
                state = game.rules.redraw(position.state, seat, game.dice.rng)
            guesses.append(Position(state, position.trail))
        self.settle(states, places, guesses)

    def settle(self, states: np.ndarray, places: np.ndarray, positions: list[Position]) -> None:
        """Puts new positions into the records at some places."""
        game, steps = self._game, states["step"][places].tolist()
        own = [position.state for position in positions]
        acting, masks, scores = game.describe(own, steps, lambda k: positions[k].moves())
        states["position"][places], states["scores"][places] = positions, scores
        states["acting"][places], states["over"][places] = acting, ~acting.any(1)
        states["masks"][places] = masks.reshape(-1, game.num_movers, game.num_actions)

    def _forfeit(self, states: np.ndarray, offends: np.ndarray) -> None:
        """An illegal move ends the game and costs 1, which the other seats share."""
        ended, others = offends.any(1), np.maximum((~offends).sum(1, keepdims=True), 1)
        states["scores"] += np.where(offends, -1, offends.sum(1, keepdims=True) / others)
        states["forfeits"] |= offends
        states["over"][ended], states["acting"][ended] = True, False
