"""The interface of a compiled game: Numba kernels that act on a batch of fixed-size states."""

import abc
import dis
import functools
import sys
import zlib
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

import numpy as np
from dm_env import specs

from mrl.base import copying, errors, seeding, settings
from mrl.interfaces import entities
from mrl.interfaces import features as features_lib
from mrl.interfaces import grid as grid_lib
from mrl.kernels import batch, jit, lookahead

# The only bytecode operations in a function whose body is just `pass` or a docstring.
_EMPTY_BODY_OPERATIONS = {"RESUME", "NOP", "LOAD_CONST", "RETURN_VALUE", "RETURN_CONST"}


def observation_text(observation: Any) -> str:
    """Formats an observation for a human player, without abbreviating large arrays."""
    with np.printoptions(threshold=sys.maxsize, precision=3, suppress=True, linewidth=100):
        return f"You see {observation}"


class Game(copying.Shared, abc.ABC):
    """The rules of one game in one configuration, applied to batches of states.

    A `Game` holds no position, so any number of environments and searches can share it. Shapes use
    B for the number of states, S for seats (player indices) and A for actions.

    A batch of states is a one-dimensional NumPy record array, and a checkpoint is a copy of that
    array. Every state has these fields:

    - `rng`: the state's random generator (see `mrl.kernels.chance`).
    - `step`: the number of joint actions played. mrl increments it, not the kernels.
    - `over`: whether the game has ended, which it does after `max_moves` at the latest.
    - `done` [S]: which seats have left a game that may still go on.
    - `scores` [S]: each seat's cumulative reward.
    - `forfeits` [S]: which seats have made an illegal move.

    A subclass passes the constructor a module of `@njit` kernels, each of which takes one state:

    - `start(state)` sets up a game. The state is a copy of `blank` with a seeded generator.
    - `acts(state, seat)` returns whether a seat is to act in an unfinished game.
    - `legal(state, seat, mask)` marks an acting seat's legal actions in a zeroed mask.
    - `step(state, actions)` plays the joint action [S] in place. It must accept any integers. An
      action that is out of range forfeits. The game decides what an action that is in range but not
      legal does; usually it forfeits too.
    - `observe(state, seat, out)` writes a seat's observation into a zeroed array.
    - `redraw(state, seat)` resamples whatever the seat cannot know, from the state's freshly seeded
      generator. A game that hides nothing leaves the body empty and sets `hides = False`.
    - `sensible(state, seat, mask)` is optional. Like `legal` it fills a mask, but only with the
      actions that are worth searching. It must mark at least one.

    If a seat moves many units at once, its action is an array of shape `action_shape`, and its mask
    has the shape `[*action_shape, A]`. A game with an `EntityLayout` passes that layout's
    `observation_spec`, and takes `action_shape=(P,)` and `num_actions=A` from its `mask_shape`.

    Attributes:
        name: The name under which the game is registered. `environments.register` sets it if the
            class does not.
        Config: The class of the game's settings, whose fields are the `--env_config` keys.
        twin: An optional `Rules` class that implements the same game in Python and takes the same
            keys. `mrl check` compares the two implementations.
        takes_turns: Whether only one seat acts at a time.
        combinatorial: Whether two seats alternate, nothing is hidden or random, and the only reward
            is 1, 0 or -1 at the end.
        ranked: Whether seats play for their final rank, so that the size of a score is irrelevant.
        hides: Whether a state holds information that a seat may not know. A class may leave this at
            `None` if it is `combinatorial`, has a `redraw` kernel that is not empty, or has a
            `twin` that declares it.
        kaggle_game: Kaggle's name for the game that these rules implement, or `None`. Such a class
            also defines `from_kaggle(observation)`, which returns states of shape [1], and
            `action_to_kaggle(state, seat, action)`. The manual's page on rules for a Kaggle game
            lists the optional members.
        kaggle_actions_fit: Whether `action_from_kaggle` finds an action with exactly the effect of
            any action that a Kaggle agent can send, so that the game needs no `kaggle_step`.
        blank: The state from which every game starts, shape [1]. A subclass writes its
            configuration into this state so that the kernels can read it.
    """

    name: str = "game"
    Config: ClassVar[type[settings.Settings]] = settings.Settings
    twin: ClassVar[type | None] = None
    takes_turns: bool = False
    combinatorial: ClassVar[bool] = False
    ranked: ClassVar[bool] = False
    hides: bool | None = None
    kaggle_game: str | None = None
    kaggle_actions_fit: bool = False

    def __init__(
        self,
        config: settings.Settings,
        rules: Any,
        fields: Sequence[tuple[Any, ...]],
        *,
        num_seats: int,
        num_actions: int,
        observation_spec: specs.Array,
        max_moves: int,
        action_shape: tuple[int, ...] = (),
    ):
        """Builds the record type of a state and binds the kernels.

        Args:
            config: The game's settings, an instance of `Config`.
            rules: The module that holds the kernels.
            fields: The fields that a state has in addition to the common ones, in the form that
                `np.dtype` takes.
            num_seats: The number of players, S.
            num_actions: The number of actions, A.
            observation_spec: The spec of one seat's observation.
            max_moves: The number of joint actions after which a game ends.
            action_shape: The shape of one seat's action. The default is a single integer.

        Raises:
            RulesError: If a kernel is missing, or if a `combinatorial` game sets `hides = True`.
        """
        self.config = config
        self.rules = rules
        self.num_seats = num_seats
        self.num_actions = num_actions
        self.action_shape = action_shape
        self.mask_shape = (*action_shape, num_actions)
        self.observation_spec = observation_spec
        common = [
            ("rng", np.uint64),
            ("scores", np.float64, (num_seats,)),
            ("stamp", np.uint32),  # A hash of the configuration, whose sizes the kernels trust.
            ("step", np.int32),
            ("max_moves", np.int32),
            ("over", np.bool_),
            ("done", np.uint8, (num_seats,)),
            ("forfeits", np.uint8, (num_seats,)),  # Numba has no arrays of bool in records.
        ]
        self.dtype = np.dtype((np.record, np.dtype([*common, *fields], align=True)))
        self.blank = np.zeros(1, self.dtype)
        self.blank["stamp"] = self._stamp = zlib.crc32(f"{self.name} {config}".encode())
        self.blank["max_moves"] = self.max_moves = max_moves
        self.kernels = self._batch_kernels()
        if self.hides and self.combinatorial:
            raise errors.RulesError(f"{self.name} hides something, so it is not combinatorial")
        if self.hides is None:
            self.hides = self._implied_hides()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config,)

    @property
    def definition(self) -> Any:
        """The object whose class the game's author wrote: this game, or its Python rules."""
        return self

    @functools.cached_property
    def identity(self) -> Hashable:
        """A value that is equal for two objects only if they are the same game, for caches."""
        return type(self), self.kernels, repr(self.config)

    @functools.cached_property
    def lookahead(self) -> Any:
        """The kernels of `mrl.kernels.lookahead`, specialised for this game."""
        rules = self.kernels.rules
        return jit.specialise(lookahead, rules, sensible=vars(rules).get("sensible", rules.legal))

    @functools.cached_property
    def num_movers(self) -> int:
        """The number of seats M that choose at a search node: 1 if they take turns, otherwise S."""
        return 1 if self.takes_turns else self.num_seats

    @functools.cached_property
    def plays_for_rank(self) -> bool:
        """Whether the game is `ranked` and has several seats. A lone seat plays for its score."""
        return self.ranked and self.num_seats > 1

    @functools.cached_property
    def may_hide(self) -> bool:
        """Whether the game has several seats, and is not known to show each of them its state."""
        if self.num_seats == 1 or self.hides is not None:
            return self.num_seats > 1 and bool(self.hides)
        return bool(self._why_it_may_hide(None))

    @functools.cached_property
    def has_imperfect_information(self) -> bool:
        """Whether seats move at once or the game `may_hide`, so that good play must be mixed."""
        return self.num_seats > 1 and (not self.takes_turns or self.may_hide)

    @functools.cached_property
    def can_locate(self) -> bool:
        """Whether the game implements `locate`, which recovers a state from an observation."""
        return type(self).locate is not Game.locate

    @functools.cached_property
    def redraws(self) -> bool:
        """Whether `redraw` resamples hidden values, in addition to reseeding the generator."""
        if self.hides is False:
            return False
        kernel = self.rules.redraw
        operations = dis.get_instructions(getattr(kernel, "py_func", kernel))
        return any(each.opname not in _EMPTY_BODY_OPERATIONS for each in operations)

    @functools.cached_property
    def oracle(self) -> bool:
        """Whether every search of this game may see hidden values, and is labelled an oracle.

        This is true of a one-seat game that might hide something and has no `redraw`. In a game of
        several seats such a search is refused instead; see `leak`.
        """
        return self.num_seats == 1 and self.hides is not False and not self.redraws

    @functools.cached_property
    def features(self) -> features_lib.Features:
        """The network's input in self-play.

        By default this is the observation. A game with a `twin` uses `MaskedFeatures`, so that the
        two implementations give a network the same input.
        """
        if self.twin is None:
            return features_lib.Features(self)
        return features_lib.MaskedFeatures(self, self.twin(**self.config.as_dict()).symmetries)

    @functools.cached_property
    def feature_sets(self) -> dict[str, features_lib.Features]:
        """The inputs that a network can be given, by name. The setting `features=NAME` picks one.

        `default` is always `features`. A game may add others, such as a summary for small networks.
        """
        return {"default": self.features}

    def start(self, seeds: int | Sequence[int] | np.ndarray) -> np.ndarray:
        """Returns initial states, shape [B].

        Args:
            seeds: One unsigned 64-bit seed for each game, shape [B]. A single seed gives B = 1.
        """
        seeds = np.array(seeds, np.uint64, ndmin=1)
        states = np.empty(len(seeds), self.dtype)
        self.kernels.start(self.blank, seeds, states)
        return states

    def acting(self, states: np.ndarray) -> np.ndarray:
        """Returns which seats are to act, bool [B, S]. No seat acts in a finished game.

        Args:
            states: The states, shape [B].
        """
        out = np.empty((self._batch_size(states), self.num_seats), bool)
        self.kernels.acting(states, out)
        return out

    def legal(self, states: np.ndarray, seats: int | np.ndarray | None = None) -> np.ndarray:
        """Returns masks of the legal actions. A seat that is not to act has no legal action.

        Args:
            states: The states, shape [B].
            seats: One seat for each state, shape [B]; one seat for all states; or `None` for every
                seat.

        Returns:
            A bool array of shape [B, A], or [B, S, A] if `seats` is `None`.
        """
        if seats is None:
            out = np.zeros((self._batch_size(states), self.num_seats, *self.mask_shape), bool)
            self.kernels.legal_for_all(states, out)
        else:
            out = np.zeros((self._batch_size(states), *self.mask_shape), bool)
            self.kernels.legal(states, self._checked_seats(states, seats), out)
        return out

    def observe(self, states: np.ndarray, seats: int | np.ndarray | None = None) -> np.ndarray:
        """Returns the observations of some seats.

        Args:
            states: The states, shape [B].
            seats: One seat for each state, shape [B]; one seat for all states; or `None` for every
                seat.

        Returns:
            An array of shape [B, ...], or [B, S, ...] if `seats` is `None`.
        """
        spec = self.observation_spec
        if seats is None:
            out = np.zeros((self._batch_size(states), self.num_seats, *spec.shape), spec.dtype)
            self.kernels.observe_for_all(states, out)
        else:
            out = np.zeros((self._batch_size(states), *spec.shape), spec.dtype)
            self.kernels.observe(states, self._checked_seats(states, seats), out)
        return out

    def step(self, states: np.ndarray, actions: Any) -> np.ndarray:
        """Plays one joint action in each state, in place, and returns the rewards [B, S].

        Args:
            states: The states to advance, shape [B]. Finished games stay unchanged.
            actions: Integer actions, shape [B, S, *action_shape]. The actions of seats that are not
                to act are ignored.
        """
        rewards = np.empty((self._batch_size(states), self.num_seats))
        self.kernels.step(states, self.joint_actions(actions, len(states)), rewards)
        return rewards

    def redraw(
        self, states: np.ndarray, seats: int | np.ndarray, seeds: int | np.ndarray
    ) -> np.ndarray:
        """Returns copies of states with new future chance and resampled hidden values.

        Args:
            states: The states, shape [B], which are not modified.
            seats: The seat whose knowledge each copy must agree with, shape [B], or one seat for
                all states.
            seeds: The seed for each copy, shape [B], or one seed for all states.
        """
        seeds = np.array(np.broadcast_to(np.asarray(seeds, np.uint64), self._batch_size(states)))
        states = self.copy(states)
        self.kernels.redraw(states, self._checked_seats(states, seats), seeds)
        return states

    def reseed(self, states: np.ndarray, seeds: int | np.ndarray) -> np.ndarray:
        """Returns copies of states with new future chance and unchanged hidden values.

        Args:
            states: The states, shape [B], which are not modified.
            seeds: The seed for each copy, shape [B], or one seed for all states.
        """
        states = self.copy(states)
        states["rng"] = seeding.derive_each(seeds, np.zeros(1))
        return states

    def random_moves(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Returns joint actions [B, S], sampled uniformly from the legal ones.

        Args:
            states: The states, shape [B].
            rng: The generator to sample from.
        """
        masks = self.legal(states)
        return (masks * (1 - rng.random(masks.shape, np.float32))).argmax(-1)

    def worths(self, states: np.ndarray) -> np.ndarray:
        """Returns each seat's utility so far, shape [B, S].

        The utility is the seat's score, or the payoff for its rank if the game `plays_for_rank`.

        Args:
            states: The states, shape [B].
        """
        if not self.plays_for_rank:
            return states["scores"].copy()
        out = np.empty((self._batch_size(states), self.num_seats))
        self.lookahead.worths(states, True, out)
        return out

    def pack(self, states: np.ndarray) -> np.ndarray:
        """Serialises states to a plain integer array [B, ...] that can be stored or sent.

        Args:
            states: The states, shape [B].
        """
        return self.copy(states).view(np.uint8).reshape(len(states), -1)

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        """Rebuilds states [B] from their serialised form.

        Args:
            packed: An array that `pack` returned.
        """
        return packed.reshape(-1).copy().view(self.dtype)

    def has_drawn(self, before: np.ndarray, states: np.ndarray) -> bool:
        """Returns whether the rules drew a random number in the step that they have just played.

        Args:
            before: A copy of the state from before the step, shape [1].
            states: The state after the step, shape [1].
        """
        return bool(before["rng"][0] != states["rng"][0])

    def lacks(self, signature: str, who: str) -> str | None:
        """Returns a line that asks the game's author for a method, or `None` if it is defined.

        Args:
            signature: The method's name and parameters, such as `redraw(self, state, seat, rng)`.
            who: What needs the method, as a plural.
        """
        if hasattr(self.definition, signature.partition("(")[0]):
            return None
        return f"{who} need the method `{type(self.definition).__name__}.{signature}`"

    def vet(self) -> None:
        """Checks the rules for faults that would silently give wrong results.

        The base class checks nothing.

        Raises:
            RulesError: If the rules have such a fault.
        """

    def leak(self, states: np.ndarray | None = None) -> str | None:
        """Explains why a search might read hidden information, and how to prevent that.

        Args:
            states: The positions to be searched, shape [B], or `None` if they are not yet known.

        Returns:
            The explanation, or `None` if a search is fair. A game of one seat always returns
            `None`, and reports hidden information through `oracle` instead.
        """
        if self.num_seats == 1 or self.hides is False or self.redraws:
            return None
        cause = "it hides something" if self.hides else self._why_it_may_hide(states)
        return cause and (
            f"a search might read what its seat cannot know, since {cause}; {self._remedy()}, "
            "or set oracle=True to let the search see everything"
        )

    def locate(self, observation: np.ndarray) -> np.ndarray:
        """Returns the state, shape [1], in which the acting seat has a given observation.

        Override this method in a game whose observations determine its state.

        Args:
            observation: The observation of the seat that is to act.

        Raises:
            UsageError: If the game does not override this method.
        """
        raise errors.UsageError(f"an observation of {self.name} does not determine its state")

    @abc.abstractmethod
    def render(self, state: Any) -> str:
        """Returns one whole state as text, including its hidden parts.

        Args:
            state: A single record, such as `states[0]`.
        """

    def view(self, state: Any, seat: int) -> str:
        """Returns the text that one seat may see of one state.

        The default is `render` if the game hides nothing, and otherwise the seat's `grid_view` or
        else its observation.

        Args:
            state: A single record, such as `states[0]`.
            seat: The seat for which the text is written.
        """
        if self.is_public(state):
            return self.render(state)
        if grid := self.checked_grid(state, seat):
            return grid_lib.as_text(grid)
        return observation_text(self.observe(self.copy(state), seat)[0])

    def is_public(self, state: Any) -> bool:
        """Returns whether every seat is known to see all of one state.

        Args:
            state: A single record, such as `states[0]`.
        """
        if self.hides is None:
            return not self._why_it_may_hide(self.copy(state))
        return not self.hides

    def grid_view(self, state: Any, seat: int) -> grid_lib.Grid | None:
        """Returns the board as one seat may see it, or by default `None`.

        With a grid, the game's pages draw a board, on which a human can click the moves.

        Args:
            state: A single record, such as `states[0]`.
            seat: The seat for which the board is drawn, which need not be the one to move.
        """
        return None

    def checked_grid(self, state: Any, seat: int) -> grid_lib.Grid | None:
        """Returns `grid_view` after checking it, with a `Cell` in place of each string.

        Args:
            state: A single record, such as `states[0]`.
            seat: The seat for which the board is drawn.

        Raises:
            RulesError: If the grid is malformed.
        """
        grid = self.grid_view(state, seat)
        try:
            return None if grid is None else grid_lib.checked(grid, self.num_seats)
        except (errors.UsageError, TypeError) as error:
            raise errors.RulesError(f"{self.name}: {error}") from None

    def action_name(self, state: Any, seat: int, action: int) -> str:
        """Returns the name of a legal action. The default is its number.

        Args:
            state: A single record, such as `states[0]`.
            seat: The seat that would play the action.
            action: The action.
        """
        return str(action)

    def part_name(self, state: Any, seat: int, part: int) -> str:
        """Returns the name of one part of an action that is an array, such as a unit's id.

        The default comes from the game's `EntityLayout`, or else is the part's index.

        Args:
            state: A single record, such as `states[0]`.
            seat: The seat that is to act.
            part: The index of the part in the flattened action.
        """
        return self._layout.part_name(part) if self._layout else str(part)

    def choice_name(self, state: Any, seat: int, part: int, choice: int) -> str:
        """Returns one word that names a legal choice for a part of an action.

        The default comes from the game's `EntityLayout`, or else is the choice's number.

        Args:
            state: A single record, such as `states[0]`.
            seat: The seat that is to act.
            part: The index of the part in the flattened action.
            choice: The choice.
        """
        return self._layout.choice_name(part, choice) if self._layout else str(choice)

    def copy(self, states: Any) -> np.ndarray:
        """Returns a copy of some states, shape [B], which can serve as a checkpoint.

        This is faster than NumPy's `copy`, which copies records field by field.

        Args:
            states: The states, shape [B], or a single record, which gives B = 1.
        """
        return np.frombuffer(bytearray(np.ascontiguousarray(states).view(np.uint8)), self.dtype)

    def joint_actions(self, actions: Any, *batch_shape: int) -> np.ndarray:
        """Checks joint actions and converts them to the contiguous int64 array that kernels take.

        Args:
            actions: Integer actions, shape [*batch_shape, S, *action_shape].
            *batch_shape: The expected sizes of the leading axes.

        Raises:
            UsageError: If the actions have another shape or are not integers.
        """
        actions = np.asarray(actions)
        shape = (*batch_shape, self.num_seats, *self.action_shape)
        if actions.shape != shape or actions.dtype.kind not in "iu":
            raise errors.UsageError(
                f"{self.name} takes whole-number actions of shape {shape}, "
                f"got {actions.dtype} of shape {actions.shape}"
            )
        if actions.dtype == np.uint64:
            actions = np.minimum(actions, self.num_actions)  # Avoids wrapping around in int64.
        return np.ascontiguousarray(actions, np.int64)

    @functools.cached_property
    def _layout(self) -> entities.EntityLayout | None:
        layout = entities.EntityLayout.of(self.observation_spec)
        return layout if layout and layout.parts else None

    def _implied_hides(self) -> bool | None:
        """Returns the value of `hides` that the game's other declarations imply, or `None`."""
        if self.combinatorial:
            return False
        if self.redraws:
            return True
        if self.twin is None:
            return None
        twin = self.twin(**self.config.as_dict())
        return twin.can_redraw() or twin.hides

    def _why_it_may_hide(self, states: np.ndarray | None) -> str | None:
        """Returns why a game that does not declare `hides` is not known to hide nothing."""
        return "it does not say whether it hides anything"

    def _remedy(self) -> str:
        """Returns the change to the game's code that would make a search fair."""
        declare = f"add `hides = False` to {type(self).__name__} if it hides nothing, "
        return declare * (not self.hides) + "fill in its kernel `redraw(state, seat)`"

    def _batch_kernels(self) -> Any:
        for name in "start", "acts", "legal", "step", "observe", "redraw":
            if not jit.is_kernel(vars(self.rules).get(name)):
                raise errors.RulesError(f"the rules of {self.name} lack an @njit kernel `{name}`")
        return jit.specialise(batch, jit.pinned(self.rules))

    def _batch_size(self, states: np.ndarray) -> int:
        if not isinstance(states, np.ndarray) or states.ndim != 1 or states.dtype != self.dtype:
            raise errors.UsageError(f"expected a one-dimensional array of {self.name} states")
        if (states["stamp"] != self._stamp).any():
            raise errors.UsageError(f"these are not states of {self.name} in this configuration")
        return len(states)

    def _checked_seats(self, states: np.ndarray, seats: Any) -> np.ndarray:
        chosen = np.empty(len(states), np.int64)
        chosen[:] = seats
        if len(chosen) and chosen.view(np.uint64).max() >= self.num_seats:
            raise errors.UsageError(f"{self.name} has seats 0 to {self.num_seats - 1}, got {seats}")
        return chosen
