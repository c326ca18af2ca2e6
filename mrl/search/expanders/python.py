"""The expander of a game written in Python."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.kernels import chance
from mrl.kernels.jit import njit
from mrl.rules import dice as dice_lib
from mrl.rules import game as rules_game
from mrl.search.expanders import base
from mrl.search.kernels.records import ALL, NOBODY


@njit
def read_leaves(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    leaves: np.ndarray,
    parents: np.ndarray,
    actions: np.ndarray,
    words: np.ndarray,
) -> None:
    """Fills each leaf's parent [K], actions [K, M] and generator states `words` [2, K, WORDS].

    `words[0]` is for the move, and `words[1]` for a redraw before it. All moves from a node get the
    same random draws (common random numbers), so that chance cancels when they are compared.
    """
    for k in range(len(leaves)):
        node, tree = nodes[leaves[k]], trees[leaves[k] // (len(nodes) // len(trees))]
        parents[k] = node.parent
        for mover in range(len(node.moves)):
            actions[k, mover] = edges[node.moves[mover]].action if node.moves[mover] >= 0 else -1
        for use in range(2):
            seed = chance.mix(tree.seed, 2 * (node.parent - tree.root) + use + (1 << 32))
            dice_lib.fill(seed, node.outcome, words[use, k])


@njit
def write_leaves(
    nodes: np.ndarray,
    leaves: np.ndarray,
    movers: np.ndarray,
    lucky: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Sets each leaf's mover, chance flag, discount and reward, from all `scores` [N, S]."""
    for k in range(len(leaves)):
        node = nodes[leaves[k]]
        node.mover, node.lucky = movers[k], lucky[k]
        node.discount = 0.0 if movers[k] == NOBODY else 1.0
        for seat in range(scores.shape[1] if node.parent >= 0 else 0):
            node.reward[seat] = scores[leaves[k], seat] - scores[node.parent, seat]


class PythonExpander(base.GameExpander):
    """Keeps each node's state in a list, and calls the rules once for each leaf.

    If seats take turns and the rules can `redraw`, the value of every move from a root is averaged
    over redrawn states, in the same way as over chance outcomes.
    """

    game: rules_game.RulesGame
    strata = dice_lib.STRATA

    def __init__(self, game: rules_game.RulesGame, roots: np.ndarray, oracle: bool = False):
        """Starts from the states `roots` [B]. With `oracle`, hidden values are never redrawn."""
        super().__init__(game, roots)
        self._redraws_at_root = game.redraws and game.takes_turns and not oracle

    def open(self, forest: base.Arrays, roots: np.ndarray) -> base.Leaves:
        self.game.vet()
        self._stride = len(forest.nodes) // len(forest.trees)
        self._states: list[Any] = [None] * len(forest.nodes)
        self._steps = [0] * len(forest.nodes)
        self._scores = np.empty((len(forest.nodes), self.num_seats))
        for node, position, step in zip(roots, self._roots["position"], self._roots["step"]):
            self._states[node], self._steps[node] = position.state, int(step)
        self._forest, self._seeds = forest, forest.trees["seed"]
        return self._make_leaves(roots, [False] * len(roots))

    def expand(self, forest: base.Arrays, nodes: np.ndarray) -> base.Leaves:
        game, states, steps, dice = self.game, self._states, self._steps, self.game.dice
        parents = np.empty(len(nodes), np.int64)
        actions = np.empty((len(nodes), self.num_movers), np.int64)
        words = np.empty((2, len(nodes), dice_lib.WORDS), np.uint64)
        read_leaves(*forest, nodes, parents, actions, words)
        self._forest, lucky, redraws_at_root = forest, [], self._redraws_at_root
        moves = actions[:, 0].tolist() if game.takes_turns else game.joint_moves(actions)
        step, rng, memory = game.rules.step, dice.rng, dice.memory
        try:
            for k, (node, parent, move, rng_state) in enumerate(
                zip(nodes.tolist(), parents.tolist(), moves, dice_lib.listed(words[0]))
            ):
                state, is_redrawn = states[parent], redraws_at_root and parent % self._stride == 0
                if is_redrawn:
                    memory.raw = words[1, k].tobytes()
                    state = game.rules.redraw(state, game.rules.mover(state), rng)
                memory.raw = rng_state
                states[node], steps[node] = step(state, move, rng), steps[parent] + 1
                lucky.append(is_redrawn or memory.raw != rng_state)
        except rules_game.FAILURES as error:
            raise game.rules_error(error, self._moves_to(node)) from error
        return self._make_leaves(nodes, lucky)

    def rows(
        self, features: interfaces.Features, leaves: base.Leaves, asks: np.ndarray
    ) -> np.ndarray:
        owners, nodes, seats = asks
        states = [self._states[node] for node in nodes.tolist()]
        seen = self.game.observations(states, seats.tolist(), lambda k: self._moves_to(nodes[k]))
        masks = leaves.masks.reshape(len(leaves.nodes), self.num_movers, -1)
        return features.compose(seen, masks[owners, seats if self.num_movers > 1 else 0], seats)

    def roll_out(self, leaves: base.Leaves) -> tuple[np.ndarray, np.ndarray]:
        values, game = np.zeros(leaves.asks.shape), self.game
        live = np.flatnonzero(leaves.asks.any(1))
        trees, places = np.divmod(nodes := leaves.nodes[live], self._stride)
        words = dice_lib.seeded(self._seeds[trees], places)
        for k, node, rng_state in zip(live.tolist(), nodes.tolist(), words):
            game.dice.memory.raw, played = rng_state, list[Any]()
            uniform = random.Random(int.from_bytes(rng_state[:8], "little")).random
            try:
                left = game.max_moves - self._steps[node]
                values[k] = game.rules.scores(
                    game.play_out(self._states[node], left, uniform, played)
                )
            except rules_game.FAILURES as error:
                raise game.rules_error(error, [*self._moves_to(node), *played]) from error
        values[live] -= self._scores[nodes]
        return np.ones(leaves.masks.shape, np.float32), values

    def _make_leaves(self, nodes: np.ndarray, lucky: Sequence[bool]) -> base.Leaves:
        """Queries the rules about the new states of `nodes`, and returns those nodes as leaves."""
        game, numbers = self.game, nodes.tolist()
        acting, masks, self._scores[nodes] = game.describe(
            [self._states[node] for node in numbers],
            [self._steps[node] for node in numbers],
            lambda k: self._moves_to(numbers[k]),
        )
        is_live = acting.any(1)
        movers = np.where(is_live, acting.argmax(1) if self.num_movers == 1 else ALL, NOBODY)
        write_leaves(self._forest.nodes, nodes, movers, np.array(lucky), self._scores)
        # With simultaneous moves, a seat that does not act at this step still needs a value.
        asks = acting if game.takes_turns else acting | acting.any(1, keepdims=True)
        return base.Leaves(nodes, masks, np.zeros(masks.shape, np.int16), asks)

    def _moves_to(self, node: int) -> list[Any]:
        """Returns the moves of the game up to a node's root, and then those of the search."""
        nodes, edges, path = self._forest.nodes, self._forest.edges, []
        while nodes[node]["parent"] >= 0:
            moves = nodes[node]["moves"]
            path.append(np.where(moves >= 0, edges["action"][moves], -1))
            node = nodes[node]["parent"]
        root = self._roots["position"][node // self._stride]
        return [*root.moves(), *self.game.joint_moves(np.array(path[::-1]))]
