"""The interfaces for writing a game in plain Python."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mrl.interfaces import entities
from mrl.interfaces import grid as grid_lib


class BaseRules(abc.ABC):
    """The members that `Rules` and `SimultaneousRules` have in common.

    A rules object holds no position: whatever changes during a game belongs in the *state*. A state
    can be any Python value, and no method may modify a state that it is given. All randomness must
    come from the `rng` argument. A *seat* is a player index.

    The keyword arguments of the constructor become the game's `--env_config` keys.

    Attributes:
        num_seats: The number of players S, from 1 to 100.
        num_actions: The number of actions A. An action is an integer from 0 to A - 1.
        max_moves: The number of moves after which a game ends with its current scores.
        hides: Whether a state holds information that a seat may not know, such as another seat's
            cards or the order of a deck. Defining `redraw` implies `True`. With the default,
            `None`, a game of several seats is searched only in positions where mrl can prove that
            every seat knows the state, and that proof takes time at every move.
        layout: An `EntityLayout`, if the observation holds sets of entities. `observe` then returns
            the dict that its `pack` takes. If the layout has parts, `num_actions` is not needed,
            `legal` returns the dict that `pack_masks` takes, and a seat's action in `step` is the
            dict that `unpack_action` returns, with 0 for an entity that has no legal choice.
        kaggle_game: Kaggle's name for the game that these rules implement, or `None`. Such a class
            also defines `from_kaggle(observation)`, which returns a state, and
            `action_to_kaggle(state, seat, action)`. The manual's page on rules for a Kaggle game
            lists the optional members.
    """

    num_seats: int
    num_actions: int
    max_moves: int = 10_000
    hides: bool | None = None
    layout: entities.EntityLayout | None = None
    kaggle_game: str | None = None

    @abc.abstractmethod
    def start(self, rng: np.random.Generator) -> Any:
        """Returns an initial state.

        Args:
            rng: The generator for any randomness in the setup, such as a shuffle.
        """

    @abc.abstractmethod
    def scores(self, state: Any) -> Sequence[float] | np.ndarray:
        """Returns each seat's cumulative score, shape [S].

        The reward for a move is the change in these scores. They may have any scale.

        Args:
            state: Any state, finished or not.
        """

    @abc.abstractmethod
    def observe(self, state: Any, seat: int) -> Any:
        """Returns one seat's observation, as an array of finite numbers.

        The shape must be the same for every state and every seat. Rules that have a `layout` return
        a dict instead, in which the numbers of entities may change.

        Args:
            state: Any state, finished or not.
            seat: The observing seat, which need not be the one to move.
        """

    def render(self, state: Any) -> str:
        """Returns the whole state as text for spectators, including its hidden parts.

        Without this method, a game that hides nothing is shown as its `grid_view`, if it has one.

        Args:
            state: Any state, finished or not.
        """
        return str(state)

    def view(self, state: Any, seat: int) -> str | None:
        """Returns the text that one seat may see, which `mrl play` shows to a human.

        Args:
            state: Any state, finished or not.
            seat: The seat for which the text is written.

        Returns:
            The text, or `None`, which is the default. With `None` the seat is shown `render` if the
            game hides nothing, and otherwise its `grid_view` or else the array from `observe`.
        """
        return None

    def grid_view(self, state: Any, seat: int) -> grid_lib.Grid | None:
        """Returns the board as one seat may see it, or by default `None`.

        With a grid, the game's pages draw a board, on which a human can click the moves.

        Args:
            state: Any state, finished or not.
            seat: The seat for which the board is drawn, which need not be the one to move.
        """
        return None

    def action_name(self, state: Any, action: int) -> str:
        """Returns an action's name, such as `c4` or `raise`. The default is its number.

        The name is shown to the seat that is to move, so it must not depend on what that seat
        cannot know.

        Args:
            state: An unfinished state.
            action: An action that is legal in that state.
        """
        return str(action)

    def symmetries(
        self, observation: np.ndarray, policy: np.ndarray
    ) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Yields an observation and a policy transformed by each of the game's symmetries.

        Self-play trains on every transformed pair. If this method yields nothing, as it does by
        default, self-play looks for rotations and reflections of the board under which random games
        stay the same.

        Args:
            observation: An array with the shape that `observe` returns.
            policy: An array with one entry for each action, shape [A].

        Yields:
            Pairs `(observation, policy)`. Each array must be a permutation of the corresponding
            argument, such as `np.rot90` produces.
        """
        return ()

    def redraw(self, state: Any, seat: int, rng: np.random.Generator) -> Any:
        """Returns a state in which everything that a seat cannot know is sampled again.

        This is the determinisation step of a search in a game of imperfect information. The seat
        must have the same observation and legal actions in the new state as in the old one. A
        shuffled deck that is stored in the state needs redrawing. Chance that `step` has yet to
        draw from `rng` does not. Sample from the sorted cards that the seat has not seen, so that
        the result does not depend on where they really lie.

        Args:
            state: An unfinished state, which must not be modified.
            seat: The seat whose knowledge the new state must agree with.
            rng: The generator from which to sample the hidden values.
        """
        return state

    def can_redraw(self) -> bool:
        """Returns whether `redraw` resamples hidden values; by default, if it is overridden."""
        return type(self).redraw is not BaseRules.redraw


class Rules(BaseRules):
    """A game in which one seat moves at a time.

    Implement `start`, `mover`, `legal`, `step`, `scores` and `observe`, set `num_seats` and
    `num_actions`, and give the class a name with `environments.register`.

    A *seat* is a player index. A *state* is any Python value that holds all that changes during a
    game. No method may modify a state, and all randomness must come from the `rng` argument.
    """

    @abc.abstractmethod
    def mover(self, state: Any) -> int | None:
        """Returns the seat that is to move, or `None` if the game is over.

        Seats may move in any order, and a seat may move several times in a row.

        Args:
            state: Any state, finished or not.
        """

    @abc.abstractmethod
    def legal(self, state: Any) -> Iterable[int]:
        """Returns the legal actions of the seat that is to move.

        Args:
            state: An unfinished state.

        Returns:
            At least one integer from 0 to A - 1. These are the actions themselves, not a mask.
        """

    @abc.abstractmethod
    def step(self, state: Any, action: int, rng: np.random.Generator) -> Any:
        """Returns the state that follows an action.

        Args:
            state: An unfinished state, which must not be modified.
            action: One of the actions from `legal(state)`.
            rng: The generator for any randomness in the move, such as the roll of a die.
        """


class SimultaneousRules(BaseRules):
    """A game in which several seats may move at once, without seeing each other's choices.

    It differs from `Rules` in three methods: `movers` replaces `mover`, `legal` takes a seat, and
    `step` takes an action for each seat that moves.
    """

    @abc.abstractmethod
    def movers(self, state: Any) -> Iterable[int]:
        """Returns the seats that are to move, or no seats if the game is over.

        Args:
            state: Any state, finished or not.
        """

    @abc.abstractmethod
    def legal(self, state: Any, seat: int) -> Iterable[int]:
        """Returns the legal actions of one of the seats that are to move.

        Args:
            state: An unfinished state.
            seat: One of the seats from `movers(state)`.

        Returns:
            At least one integer from 0 to A - 1. These are the actions themselves, not a mask.
        """

    @abc.abstractmethod
    def step(self, state: Any, actions: Mapping[int, int], rng: np.random.Generator) -> Any:
        """Returns the state that follows a joint action.

        Args:
            state: An unfinished state, which must not be modified.
            actions: A mapping from each seat in `movers(state)` to one of its legal actions.
            rng: The generator for any randomness in the move.
        """
