"""Reference opponents for OpenSpiel's games, which use none of mrl's search or learning."""

import numpy as np
import pyspiel

from mrl import interfaces
from mrl.kernels import njit

GOAL = 100


class MCTSBot(interfaces.Fighter):
    """OpenSpiel's MCTS bot with its example's settings: c = 2, one rollout per leaf, solver on."""

    stateless = True

    def __init__(self, simulations):
        self.name, self._simulations = f"MCTSBot:{simulations}", simulations

    def act(self, views):
        moves = []
        for position, seed in zip(views.states["position"], (views.seeds % 2**31).tolist()):
            game, rollouts = position.state.get_game(), pyspiel.RandomRolloutEvaluator(1, seed)
            bot = pyspiel.MCTSBot(game, rollouts, 2.0, self._simulations, 1000, True, seed, False)
            moves.append(bot.step(position.state))
        return moves


@njit
def _iterate(wins, rolls):
    """Runs one sweep of value iteration for Pig, and returns the largest change in value.

    Both arrays are indexed by [own score, opponent's score, turn total], and updated in place.
    """
    change = 0.0
    for own in range(GOAL - 1, -1, -1):
        for other in range(GOAL - 1, -1, -1):
            for turn in range(GOAL - own - 1, -1, -1):
                roll = (1 - wins[other, own, 0]) / 6
                for face in range(2, 7):
                    roll += (
                        1.0 if own + turn + face >= GOAL else wins[own, other, turn + face]
                    ) / 6
                hold = 1 - wins[other, own + turn, 0]
                change = max(change, abs(max(roll, hold) - wins[own, other, turn]))
                wins[own, other, turn], rolls[own, other, turn] = max(roll, hold), roll >= hold
    return change


class OptimalPig(interfaces.Fighter):
    """Plays Pig optimally, with the policy that value iteration finds."""

    name, stateless = "optimal", True

    def __init__(self):
        wins, self._rolls = np.full((GOAL,) * 3, 0.5), np.zeros((GOAL, GOAL, GOAL + 1), bool)
        while _iterate(wins, self._rolls) > 1e-10:
            pass
        assert abs(wins[0, 0, 0] - 0.5306) < 1e-4  # Neller and Presser (2004).

    def act(self, views):
        seen = np.array([views.observation(k).observation.argmax(1) for k in range(len(views))])
        own, other = (
            seen[np.arange(len(seen)), 1 + seats] for seats in (views.seats, 1 - views.seats)
        )
        return 1 - self._rolls[own, other, seen[:, 0]]
