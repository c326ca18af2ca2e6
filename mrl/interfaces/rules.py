"""A game in plain Python."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np


class BaseRules(abc.ABC):
    """What `Rules` and `SimultaneousRules` share.

    The object holds no position: whatever changes during a game belongs in the state. A state is
    any value, and no method may change one that it is given.

    The constructor's keywords are the game's `--env_config` keys.

    Attributes:
        num_seats: S, from 1 to 100.
        num_actions: A. An action is a whole number from 0 to A - 1.
        max_moves: after this many moves a game ends, with the scores that it has.
        hides: whether a state holds something that a seat may not know, such as another seat's
            cards or the order of a deck. Defining `redraw` implies `True`. If it is left at `None`,
            a game of several seats is searched only where mrl can prove that every seat knows the
            state, which takes time at every move.
    """

    num_seats: int
    num_actions: int
    max_moves: int = 10_000
    hides: bool | None = None

    @abc.abstractmethod
    def start(self, rng: np.random.Generator) -> Any:
        """Returns a first state. All chance, here and in the other methods, comes from `rng`."""

    @abc.abstractmethod
    def scores(self, state: Any) -> Sequence[float] | np.ndarray:
        """Returns each seat's total so far, [S], at any scale. A reward is its change."""

    @abc.abstractmethod
    def observe(self, state: Any, seat: int) -> Any:
        """Returns what a seat sees, as an array of one fixed shape, in a finished game too."""

    def render(self, state: Any) -> str:
        """Returns the whole of a state as text, hidden parts included, for spectators."""
        return str(state)

    def view(self, state: Any, seat: int) -> str | None:
        """Returns the text that one seat may see, which is all that `mrl play` shows a human.

        With the default, `None`, the seat is shown `render` if the game hides nothing, and
        otherwise the array from `observe`.
        """
        return None

    def symmetries(
        self, observation: np.ndarray, policy: np.ndarray
    ) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Yields an observation and a policy [A] as they are under each of the game's symmetries.

        Both may only be rearranged, as by `np.rot90`. Self-play learns from every such form. If
        none are given, it looks for turns and flips of a board that leave random games the same.
        """
        return ()

    def redraw(self, state: Any, seat: int, rng: np.random.Generator) -> Any:
        """Returns a state that looks the same to a seat, with all that it cannot know drawn anew.

        Chance that is still to be drawn from `rng` needs no redrawing. A deck that was shuffled
        into the state does.
        """
        return state

    def can_redraw(self) -> bool:
        """Whether `redraw` does its job. By default that is so wherever a class has its own."""
        return type(self).redraw is not BaseRules.redraw


class Rules(BaseRules):
    """A game in which one seat moves at a time. Name it with `environments.register`."""

    @abc.abstractmethod
    def mover(self, state: Any) -> int | None:
        """Returns the seat that is to move, in any order of turns; `None` once the game is over."""

    @abc.abstractmethod
    def legal(self, state: Any) -> Iterable[int]:
        """Returns the mover's actions. There must be one at least."""

    @abc.abstractmethod
    def step(self, state: Any, action: int, rng: np.random.Generator) -> Any:
        """Returns the state after a legal action, and leaves the old one as it was."""


class SimultaneousRules(BaseRules):
    """A game in which several seats may move at once, each unaware of the others' choices."""

    @abc.abstractmethod
    def movers(self, state: Any) -> Iterable[int]:
        """Returns the seats that are to move; none once the game is over."""

    @abc.abstractmethod
    def legal(self, state: Any, seat: int) -> Iterable[int]:
        """Returns one mover's actions. There must be one at least."""

    @abc.abstractmethod
    def step(self, state: Any, actions: Mapping[int, int], rng: np.random.Generator) -> Any:
        """Returns the state after each mover's legal action, which `actions` has by seat."""
