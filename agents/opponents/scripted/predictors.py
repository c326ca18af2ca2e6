"""A player of rock, paper, scissors that bets on whichever of many predictors has been right."""

import dataclasses
import functools
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents.opponents.scripted import specialist
from mrl.environments.games.rps import rules

_DEPTHS = 1, 2, 3, 4, 6, 9, 14, 20  # Of the contexts whose latest sequel is remembered.
_COUNTED = 0, 1, 2  # Of those whose sequels are counted,
_COUNT_DECAY = 0.9  # with the latest counting most.
_DECAYS = np.array([0.5, 0.8, 0.93, 0.98, 1.0])  # Of the predictors' records.
_SLOW_DECAY = 0.99


class _Memory:
    """Three levels, each of which chooses among the one below by what it would have won.

    A predictor guesses either side's next sign from one side's last rounds, or both sides'. Each
    guess is tried with every shift, which covers an opponent who expects it and one who expects
    that. Selectors follow the best of those over short and long spans, for this side and as the
    opponent might. The best of these, shifted again, is the ensemble's choice.
    """

    def __init__(self, signs: int):
        self._signs, self._shifts = signs, np.arange(signs)
        pairs = [[rules.payoff(own, other) for own in range(signs)] for other in range(signs)]
        self._gains = np.array(pairs, float)  # By the opponent's sign, and then one's own.
        self._streams: list[list[Any]] = [[], [], []]
        self._latest: dict[Any, tuple[int, int]] = {}
        self._counts: dict[Any, np.ndarray] = {}
        self._recalled: list[Any] = []
        self._counted: list[np.ndarray] = []
        self._records: Any = 0.0
        self._selectors: Any = 0.0
        self._choices: list[Any] = []
        self.record = 0.0

    def learn(self, own: int, other: int) -> None:
        if self._choices:
            guesses, selected, chosen = self._choices
            gains = self._gains[[other, own]][:, None, guesses]
            self._records = _DECAYS[:, None] * self._records + gains
            self._selectors = _SLOW_DECAY * self._selectors + self._gains[other, selected]
            self.record = _SLOW_DECAY * self.record + self._gains[other, chosen]
        self._latest.update(dict.fromkeys(self._recalled, (own, other)))
        for counts in self._counted:
            counts *= _COUNT_DECAY
            counts[(0, 1), (own, other)] += 1
        for stream, item in zip(self._streams, (own, other, (own, other))):
            stream.append(item)

    def choose(self, fallback: int) -> int:
        guesses, self._recalled, self._counted = list[int](), [], []
        for number, stream in enumerate(self._streams):
            guess = fallback, fallback
            for depth in _DEPTHS:  # A context that is new falls back on the longest that is not.
                self._recalled.append(context := (number, *stream[-depth:]))
                guesses += (guess := self._latest.get(context, guess))
            for depth in _COUNTED[number > 0 :]:
                context = (number, depth, *stream[len(stream) - depth :])
                self._counted.append(self._counts.setdefault(context, np.zeros((2, self._signs))))
        tried = self._shifted(np.append(guesses, np.argmax(self._counted, 2)))
        records = np.broadcast_to(self._records, (2, len(_DECAYS), len(tried)))
        selected = self._shifted(tried[records.argmax(2).ravel()])
        self._choices = [tried, selected, selected[np.argmax(self._selectors)]]
        return int(self._choices[-1])

    def _shifted(self, signs: np.ndarray) -> np.ndarray:
        return ((signs[:, None] + self._shifts) % self._signs).ravel()


@dataclasses.dataclass(frozen=True)
class Ensemble(specialist.Specialist):
    """Plays its predictors' choice while that has lately won by `margin`, and else at random."""

    name, game = "ensemble", "rps"
    stateless = False

    margin: float = 1.0

    @functools.cached_property
    def _memories(self) -> list[_Memory]:
        return []

    def enter(self) -> "Ensemble":
        return dataclasses.replace(self)

    def act(self, views: interfaces.Views) -> list[int]:
        state, seat = views.states[0], int(views.seats[0])
        if not self._memories:
            self._memories.append(_Memory(int(state["signs"])))
        (memory,), latest = self._memories, state["history"][(state["rounds"] - 1) % rules.MEMORY]
        if latest.min() >= 0:
            memory.learn(int(latest[seat]), int(latest[1 - seat]))
        drawn = int(views.seeds[0] >> np.uint64(8)) % int(state["signs"])
        chosen = memory.choose(drawn)
        return [chosen if memory.record >= self.margin else drawn]
