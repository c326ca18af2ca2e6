"""B games in progress, as one array of native states or as a list of any engine's tables.

Shapes: B games of S seats. `games` and `seats` are index arrays of one length, K.
"""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import tree

from mrl import interfaces
from mrl.environments.games import bridge
from mrl.interfaces import moves
from mrl.interfaces import table as table_lib


class Tables:
    """Calls each game's own `Table`. The methods are batched forms of a table's."""

    def __init__(self, tables: Sequence[interfaces.Table]):
        self._tables, self.num_seats = tables, tables[0].num_seats
        self.moves = moves.of(tables[0].seating)

    def start(self, games: np.ndarray, seeds: np.ndarray) -> None:
        for game, seed in zip(games.tolist(), seeds.tolist()):
            self._tables[game].start(seed)

    def acting(self, games: np.ndarray) -> np.ndarray:
        """Returns which seats are to act, bool [K, S]."""
        out = np.zeros((len(games), self.num_seats), bool)
        for row, game in zip(out, games.tolist()):
            row[self._tables[game].acting()] = True
        return out

    def put(self, joint: np.ndarray, games: np.ndarray, seats: np.ndarray, actions: Any) -> None:
        """Validates K actions, and writes them into the joint actions [B, S, ...]."""
        for game, seat, action in zip(games.tolist(), seats.tolist(), actions):
            joint[game, seat] = self.moves.read(action)

    def play(self, games: np.ndarray, joint: np.ndarray) -> None:
        for game, actions in zip(games.tolist(), joint):
            self._tables[game].play(actions)

    def observe(self, games: np.ndarray, seats: np.ndarray) -> interfaces.OLT:
        """Returns K observations. A seat that was truncated keeps its last legal actions."""
        seen = []
        for game, seat in zip(games.tolist(), seats.tolist()):
            table = self._tables[game]
            observation, mask = (
                table.observe(seat),
                None if table.acting() else table.last_mask(seat),
            )
            seen.append(observation if mask is None else observation._replace(legal_actions=mask))
        return tree.map_structure(lambda *parts: np.stack(parts), *seen)

    def view(self, game: int, seat: int, seed: int) -> interfaces.Views:
        return self._tables[game].view(seat, seed)

    def views(
        self, games: np.ndarray, seats: np.ndarray, seeds: np.ndarray
    ) -> list[interfaces.Views]:
        """Returns K views, in as few batches as possible."""
        return list(map(self.view, games.tolist(), seats.tolist(), seeds.tolist()))

    def scores(self, games: np.ndarray) -> np.ndarray:
        return self._each("scores", games)

    def standings(self, games: np.ndarray) -> np.ndarray:
        return self._each("standings", games)

    def final_discounts(self, games: np.ndarray) -> np.ndarray:
        """Returns the discounts [K, S] of finished games."""
        return self._each("discounts", games)

    def goals(self, game: int) -> np.ndarray | None:
        return self._tables[game].goals()

    def _each(self, method: str, games: np.ndarray) -> np.ndarray:
        found = [getattr(self._tables[game], method)() for game in games.tolist()]
        return np.reshape(found, (len(games), self.num_seats))


class States(Tables):
    """Steps the states of a `Game` by its batched kernels, which skip the checks in `Game`."""

    def __init__(self, table: interfaces.Table, size: int):
        super().__init__([table])
        self._game = cast(Any, table.seating.game)
        self.moves = moves.Moves(table.seating.spec.actions)
        self._sent: dict[
            int, dict[int, moves.EngineAction]
        ] = {}  # Bots' actions, by game and seat.
        self._states = self._game.start(np.zeros(size, np.uint64))
        dtype = self._states.dtype
        self._whole = dtype if dtype.hasobject else np.dtype(f"V{dtype.itemsize}")

    def start(self, games: np.ndarray, seeds: np.ndarray) -> None:
        self._store(games, self._game.start(seeds))

    def acting(self, games: np.ndarray) -> np.ndarray:
        out = np.empty((len(self._states), self.num_seats), bool)
        self._game.kernels.acting(self._states, out)
        return out[games]

    def put(self, joint: np.ndarray, games: np.ndarray, seats: np.ndarray, actions: Any) -> None:
        if isinstance(actions, list):
            actions = actions.copy()
            for k, action in enumerate(actions):
                if isinstance(action, moves.EngineAction):
                    self._sent.setdefault(int(games[k]), {})[int(seats[k])] = action
                    actions[k] = np.zeros(self._game.action_shape, np.int64)
        joint[games, seats] = self.moves.read_each(actions)

    def play(self, games: np.ndarray, joint: np.ndarray) -> None:
        if self._sent:
            has_bot = np.isin(games, list(self._sent))
            for game, choices in zip(games[has_bot].tolist(), joint[has_bot]):
                sent = self._sent.pop(game)
                actions = [sent.get(seat, choice) for seat, choice in enumerate(choices)]
                bridge.Bridge(self._game).play(self._states[game : game + 1], actions)
            games, joint = games[~has_bot], joint[~has_bot]
        is_all = len(games) == len(self._states)
        states = self._states if is_all else self._states.take(games)
        self._game.kernels.step(states, joint, np.empty((len(games), self.num_seats)))
        if not is_all:
            self._store(games, states)

    def observe(self, games: np.ndarray, seats: np.ndarray) -> interfaces.OLT:
        game, states = self._game, self._states.take(games)
        seen = np.zeros((len(games), *game.observation_spec.shape), game.observation_spec.dtype)
        masks = np.zeros((len(games), *game.mask_shape), np.float32)
        game.kernels.observe(states, seats, seen)
        game.kernels.legal(states, seats, masks)
        return interfaces.OLT(seen, masks, states["over"][:, None].astype(np.float32))

    def view(self, game: int, seat: int, seed: int) -> interfaces.Views:
        return self.views(np.array([game]), np.array([seat]), np.array([seed], np.uint64))[0]

    def views(
        self, games: np.ndarray, seats: np.ndarray, seeds: np.ndarray
    ) -> list[interfaces.Views]:
        return [self._tables[0].views(self._states.take(games), seats, seeds)]

    def scores(self, games: np.ndarray) -> np.ndarray:
        return self._states["scores"][games]

    def standings(self, games: np.ndarray) -> np.ndarray:
        return table_lib.standings(self.scores(games), self._states["forfeits"][games])

    def final_discounts(self, games: np.ndarray) -> np.ndarray:
        return np.zeros((len(games), self.num_seats), np.float32)

    def goals(self, game: int) -> None:
        return None

    def _store(self, games: np.ndarray, states: np.ndarray) -> None:
        """Copies whole records, which NumPy would otherwise copy field by field."""
        self._states.view(self._whole)[games] = states.view(self._whole)
