"""The batch operations of `mrl.kernels.batch`, implemented for rules written in Python.

Each state record holds a `Position`, and caches what the rules returned for that position: which
seats are `acting`, the movers' `masks`, and the `scores`. Shapes: B states, S seats, A actions.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from mrl.base import copying
from mrl.rules import dice as dice_lib

if TYPE_CHECKING:
    from mrl.rules.game import RulesGame


class Position(copying.Shared):
    """A state of the user's rules, together with its history.

    Histories are linked lists (*chains*): `None`, or a pair of a shorter chain and the latest item.

    Attributes:
        state: The state as the rules returned it.
        move_chain: The chain of the moves that led to the state.
        unproven: In a game that does not declare `hides`, the chain of the earlier states whose
            successors `visibility.Prover` has yet to examine.
        seen: In a game whose actions have parts, the flat observations so far computed, by seat.
    """

    __slots__ = ("move_chain", "seen", "state", "unproven")

    def __init__(self, state: Any, move_chain: Any = None, unproven: Any = None):
        self.state, self.move_chain, self.unproven = state, move_chain, unproven
        self.seen: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling a long chain would overflow the stack.
        return _unpickle_position, (self.state, self.moves(), chain_to_list(self.unproven))

    def moves(self) -> list[Any]:
        """Returns the moves that led to this position, the earliest first."""
        return chain_to_list(self.move_chain)


def chain_to_list(chain: Any) -> list[Any]:
    """Returns the items of a chain, the earliest first."""
    items = []
    while chain:
        chain, item = chain
        items.append(item)
    return items[::-1]


def _list_to_chain(items: list[Any]) -> Any:
    chain: Any = None
    for item in items:
        chain = chain, item
    return chain


def _unpickle_position(state: Any, moves: list[Any], unproven: list[Any]) -> Position:
    return Position(state, _list_to_chain(moves), _list_to_chain(unproven))


class Kernels:
    """Python versions of the kernels in `mrl.kernels.batch`, with the same names and arguments."""

    def __init__(self, game: "RulesGame"):
        self._game = game

    def start(self, blank: np.ndarray, seeds: np.ndarray, states: np.ndarray) -> None:
        states[:] = blank
        states["rng"] = seeds
        rng_states = dice_lib.seeded(seeds, np.zeros(len(seeds)))
        positions = list(map(self._game.initial_position, rng_states))
        self.store(states, np.arange(len(states)), positions)

    def acting(self, states: np.ndarray, out: np.ndarray) -> None:
        out[:] = states["acting"]

    def legal(self, states: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
        places = np.arange(len(states))
        masks = states["masks"][places, seats % self._game.num_movers]
        out[:] = (masks & states["acting"][places, seats, None]).reshape(out.shape)

    def legal_for_all(self, states: np.ndarray, out: np.ndarray) -> None:
        out[:] = (states["masks"] & states["acting"][:, :, None]).reshape(out.shape)

    def observe(self, states: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
        self.observe_at(states, np.arange(len(states)), seats, out)

    def observe_at(
        self, states: np.ndarray, places: np.ndarray, seats: np.ndarray, out: np.ndarray
    ) -> None:
        positions = states["position"][places]
        if parts := self._game.parts:
            for k, seat in enumerate(seats.tolist()):
                out[k] = parts.seen(positions[k], seat)
            return
        values = [position.state for position in positions]
        out[:] = self._game.observations(values, seats.tolist(), lambda k: positions[k].moves())

    def observe_for_all(self, states: np.ndarray, out: np.ndarray) -> None:
        for seat in range(out.shape[1]):
            self.observe(states, np.full(len(states), seat), out[:, seat])

    def step(self, states: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        game, before = self._game, states["scores"].copy()
        acting, (is_allowed, actions) = states["acting"], self._checked(states, actions)
        is_illegal = acting & ~is_allowed
        playing = np.flatnonzero(~states["over"] & ~is_illegal.any(1))
        states["step"] += ~states["over"]
        if is_illegal.any():
            self.forfeit(states, is_illegal)
        chosen = np.where(acting[..., None] if game.parts else acting, actions, -1)[playing]
        moves = game.joint_moves(chosen.max(1, keepdims=True) if game.takes_turns else chosen)
        rng_states = dice_lib.seeded(states["rng"][playing], states["step"][playing])
        self.store(
            states, playing, list(map(game.after, states["position"][playing], moves, rng_states))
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
        game, places, redrawn = self._game, np.flatnonzero(~states["over"]), []
        states["rng"] = seeds
        if not game.redraws:
            return
        rng_states = dice_lib.seeded(seeds[places], np.full(len(places), -2))
        positions = states["position"][places]
        for position, seat, rng_state in zip(positions, seats[places].tolist(), rng_states):
            game.dice.memory.raw = rng_state
            with game.reporting_errors(position.moves):
                state = game.rules.redraw(position.state, seat, game.dice.rng)
            redrawn.append(Position(state, position.move_chain))
        self.store(states, places, redrawn)

    def store(self, states: np.ndarray, places: np.ndarray, positions: list[Position]) -> None:
        """Stores positions in `states[places]`, with their acting seats, masks and scores."""
        game, steps = self._game, states["step"][places].tolist()
        if game.parts:
            acting, masks, scores = game.parts.describe(positions, steps)
        else:
            values = [position.state for position in positions]
            acting, masks, scores = game.describe(values, steps, lambda k: positions[k].moves())
        states["position"][places], states["scores"][places] = positions, scores
        states["acting"][places], states["over"][places] = acting, ~acting.any(1)
        states["masks"][places] = masks.reshape(-1, *states["masks"].shape[1:])

    def allows(self, state: Any, seat: int, action: Any) -> bool:
        """Returns whether a seat's action is legal in one state."""
        game = self._game
        joint = np.broadcast_to(action, (1, game.num_seats, *game.action_shape))
        return bool(self._checked(game.copy(state), joint)[0][0, seat])

    def _checked(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns which actions are legal, [B, S], and the actions with 0 for idle entities."""
        game = self._game
        bounded, movers = actions.clip(0, game.num_actions - 1), np.arange(game.num_seats)
        if not game.parts:
            places = np.arange(len(states))[:, None]
            flags = states["masks"][places, movers % game.num_movers, bounded]
            return flags & (bounded == actions), actions
        masks = states["masks"][:, movers % game.num_movers]
        masks = masks.reshape(*actions.shape, game.num_actions)
        flags, acts = np.take_along_axis(masks, bounded[..., None], -1)[..., 0], masks.any(-1)
        return ((flags | ~acts) & (bounded == actions)).all(-1), actions * acts

    def forfeit(self, states: np.ndarray, is_illegal: np.ndarray) -> None:
        """Ends each game with an illegal move. An offender loses 1, which the other seats share."""
        ended, others = is_illegal.any(1), np.maximum((~is_illegal).sum(1, keepdims=True), 1)
        states["scores"] += np.where(is_illegal, -1, is_illegal.sum(1, keepdims=True) / others)
        states["forfeits"] |= is_illegal
        states["over"][ended], states["acting"][ended] = True, False
