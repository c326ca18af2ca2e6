"""A fighter for rock, paper, scissors that follows the most successful of many predictors."""

import dataclasses
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents.opponents.scripted import specialist
from mrl.environments.games.rps import rules

# A context is a sequence of the most recent rounds. A predictor expects either the round that last
# followed the same context, or the signs that have most often followed it.
_MATCH_DEPTHS = 1, 2, 3, 4, 6, 9, 14, 20  # The context lengths of the first kind of predictor.
_COUNT_DEPTHS = 0, 1, 2  # The context lengths of the second kind.
_COUNT_DECAY = 0.9  # Discounts older counts.
_DECAYS = np.array([0.5, 0.8, 0.93, 0.98, 1.0])  # Discount the predictors' past payoffs.
_SLOW_DECAY = 0.99  # Discounts the selectors' past payoffs (`_meta_scores`) and the ensemble's.


class _Predictors:
    """A three-level ensemble, in which each level picks from the one below by past payoff.

    1. A predictor guesses either player's next sign from the recent signs of one player or both.
    Each guess is also tried with every cyclic shift, to counter an opponent who anticipates it.
    2. A selector follows the predictor with the best discounted payoff, for each discount, both
    from this seat's point of view and from the opponent's.
    3. The ensemble plays the selector, again with every shift, that has the best discounted payoff.

    Attributes:
        score: The discounted sum of the payoffs that the ensemble's choices would have earned.
    """

    def __init__(self, signs: int):
        self._signs, self._shifts = signs, np.arange(signs)
        pairs = [[rules.payoff(own, other) for own in range(signs)] for other in range(signs)]
        self._payoffs = np.array(pairs, float)  # Indexed by [opponent's sign, own sign].
        self._histories: list[list[Any]] = [[], [], []]
        self._last_successor: dict[Any, tuple[int, int]] = {}
        self._counts: dict[Any, np.ndarray] = {}
        self._contexts: list[Any] = []
        self._to_count: list[np.ndarray] = []
        self._predictor_scores: Any = 0.0
        self._meta_scores: Any = 0.0
        self._choices: list[Any] = []
        self.score = 0.0

    def learn(self, own: int, other: int) -> None:
        """Updates the scores and the predictors with the signs of the last round."""
        if self._choices:
            guesses, selected, chosen = self._choices
            payoffs = self._payoffs[[other, own]][:, None, guesses]
            self._predictor_scores = _DECAYS[:, None] * self._predictor_scores + payoffs
            self._meta_scores = _SLOW_DECAY * self._meta_scores + self._payoffs[other, selected]
            self.score = _SLOW_DECAY * self.score + self._payoffs[other, chosen]
        self._last_successor.update(dict.fromkeys(self._contexts, (own, other)))
        for counts in self._to_count:
            counts *= _COUNT_DECAY
            counts[(0, 1), (own, other)] += 1
        for history, item in zip(self._histories, (own, other, (own, other))):
            history.append(item)

    def choose(self, fallback: int) -> int:
        """Returns the ensemble's next sign. A predictor with no data guesses `fallback`."""
        guesses, self._contexts, self._to_count = list[int](), [], []
        for number, history in enumerate(self._histories):
            guess = fallback, fallback
            for depth in _MATCH_DEPTHS:  # An unseen context falls back on the longest one seen.
                self._contexts.append(context := (number, *history[-depth:]))
                guesses += (guess := self._last_successor.get(context, guess))
            for depth in _COUNT_DEPTHS[number > 0 :]:
                context = (number, depth, *history[len(history) - depth :])
                self._to_count.append(self._counts.setdefault(context, np.zeros((2, self._signs))))
        tried = self._shifted(np.append(guesses, np.argmax(self._to_count, 2)))
        scores = np.broadcast_to(self._predictor_scores, (2, len(_DECAYS), len(tried)))
        selected = self._shifted(tried[scores.argmax(2).ravel()])
        self._choices = [tried, selected, selected[np.argmax(self._meta_scores)]]
        return int(self._choices[-1])

    def _shifted(self, signs: np.ndarray) -> np.ndarray:
        return ((signs[:, None] + self._shifts) % self._signs).ravel()


@dataclasses.dataclass(frozen=True)
class Ensemble(specialist.StatefulSpecialist):
    """Plays the choice of an ensemble of predictors while that is winning, and else at random.

    Attributes:
        margin: The discounted payoff that the ensemble's past choices must reach to be played.
    """

    name, game = "ensemble", "rps"

    margin: float = 1.0

    def act(self, views: interfaces.Views) -> list[int]:
        state, seat = views.states[0], int(views.seats[0])
        if not self._memories:
            self._memories.append(_Predictors(int(state["signs"])))
        (memory,), latest = self._memories, state["history"][(state["rounds"] - 1) % rules.MEMORY]
        if latest.min() >= 0:
            memory.learn(int(latest[seat]), int(latest[1 - seat]))
        random_sign = int(views.seeds[0] >> np.uint64(8)) % int(state["signs"])
        chosen = memory.choose(random_sign)
        return [chosen if memory.score >= self.margin else random_sign]
