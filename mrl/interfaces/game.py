"""A game is rules only: compiled kernels over a batch of fixed-size states."""

import abc
import dis
import functools
import sys
import zlib
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from dm_env import specs

from mrl.base import copying, errors, seeding, settings
from mrl.interfaces import features as features_lib
from mrl.kernels import batch, jit, lookahead

# All that the bytecode of a function holds if its body is `pass` or a docstring.
_IDLE_OPERATIONS = {"RESUME", "NOP", "LOAD_CONST", "RETURN_VALUE", "RETURN_CONST"}


def observation_text(observation: Any) -> str:
    """Returns an observation as a person is shown it, with no entry left out."""
    with np.printoptions(threshold=sys.maxsize, precision=3, suppress=True, linewidth=100):
        return f"You see {observation}"


class Game(copying.Shared, abc.ABC):
    """The rules of one game at one configuration. It holds no position, so it can be shared.

    States are one-dimensional record arrays, and a checkpoint is a copy of one. Every state has:

    - `rng`: its own generator (see `mrl.kernels.chance`);
    - `step`: how many joint actions were played, counted for the rules;
    - `over`: whether the game has ended, as it does at the latest after `max_moves`;
    - `done` [S]: which seats have left a game that may still go on;
    - `scores` [S]: each seat's reward so far;
    - `forfeits` [S]: which seats made an illegal move.

    A subclass names a module of kernels, each of which takes one state:

    - `start(state)` sets up a game, in a copy of `blank` with a seeded generator;
    - `acts(state, seat)` says whether a seat is to act in an unfinished game;
    - `legal(state, seat, mask)` marks an acting seat's legal actions in a zeroed mask;
    - `step(state, actions)` plays the joint action [S]; any number may come, and one out of range
      forfeits. An action outside the mask does what the game says, usually the same;
    - `observe(state, seat, out)` fills a zeroed observation;
    - `redraw(state, seat)` guesses anew what the seat cannot know, with a fresh generator. Its body
      is empty in a game that hides nothing, which says so with `hides = False`;
    - optionally `sensible(state, seat, mask)` marks, like `legal`, the moves that are worth a
      search. It must leave one.

    Shapes: B states, S seats, A actions. Where a seat moves many units at once, its action is an
    array of `action_shape`, and so are the leading axes of its mask.
    """

    #: What it is registered as. `environments.register` sets it where a class does not.
    name: str = "game"
    #: Its settings, whose fields are the `--env_config` keys.
    Config: ClassVar[type[settings.Settings]] = settings.Settings
    #: The same game as a class of `Rules`, with the same keys. `mrl check` compares the two.
    twin: ClassVar[type | None] = None
    #: Whether just one seat acts at a time.
    takes_turns: bool = False
    #: Whether two seats alternate, nothing is hidden or random, and only the end pays: 1, 0 or -1.
    combinatorial: ClassVar[bool] = False
    #: Whether seats play for their final rank, so that the size of a score means nothing.
    ranked: ClassVar[bool] = False
    #: Whether a state holds something that a seat may not know. A class need not say if it is
    #: `combinatorial`, has a `redraw` kernel that is not empty, or has a `twin` that says.
    hides: bool | None = None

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
        """Describes the game.

        Args:
            config: an instance of `Config`.
            rules: the module of kernels.
            fields: those that its states have beside the common ones, as for `np.dtype`.
            num_seats: S.
            num_actions: A.
            observation_spec: of one seat.
            max_moves: after which a game is over.
            action_shape: of one seat's action, if that is not one number.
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
            ("stamp", np.uint32),  # Of the configuration, which sets the sizes that kernels trust.
            ("step", np.int32),
            ("max_moves", np.int32),
            ("over", np.bool_),
            ("done", np.uint8, (num_seats,)),
            ("forfeits", np.uint8, (num_seats,)),  # Numba has no arrays of bool in records.
        ]
        self.dtype = np.dtype((np.record, np.dtype([*common, *fields], align=True)))
        #: What every game starts from. A subclass writes its configuration here, for the kernels.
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

    @functools.cached_property
    def lookahead(self) -> Any:
        """The kernels of `mrl.kernels.lookahead` for these rules."""
        rules = self.kernels.rules
        return jit.specialise(lookahead, rules, sensible=vars(rules).get("sensible", rules.legal))

    @functools.cached_property
    def num_movers(self) -> int:
        """M, how many seats choose at a node of a search."""
        return 1 if self.takes_turns else self.num_seats

    @functools.cached_property
    def plays_for_rank(self) -> bool:
        """Whether it is `ranked`. A lone seat has no rank, and plays for its score."""
        return self.ranked and self.num_seats > 1

    @functools.cached_property
    def can_locate(self) -> bool:
        """Whether an observation determines its state, so that `locate` works."""
        return type(self).locate is not Game.locate

    @functools.cached_property
    def redraws(self) -> bool:
        """Whether `redraw` replaces hidden values, and not only the generator."""
        if self.hides is False:
            return False
        kernel = self.rules.redraw
        operations = dis.get_instructions(getattr(kernel, "py_func", kernel))
        return any(each.opname not in _IDLE_OPERATIONS for each in operations)

    @functools.cached_property
    def oracle(self) -> bool:
        """Whether every search in it may see what its seat could not, and is labelled so.

        That is a game of one seat that might hide something and has no `redraw`. With more seats
        such a search is refused, as `leak` explains.
        """
        return self.num_seats == 1 and self.hides is not False and not self.redraws

    @functools.cached_property
    def features(self) -> features_lib.Features:
        """What self-play shows its network: the observation, or what it would of the `twin`."""
        if self.twin is None:
            return features_lib.Features(self)
        return features_lib.MaskedFeatures(self, self.twin(**self.config.as_dict()).symmetries)

    @functools.cached_property
    def feature_sets(self) -> dict[str, features_lib.Features]:
        """The inputs that a network can be given, by name. The setting `features=NAME` picks one.

        `default` is always `features`. A game may add others, such as a summary for small networks.
        """
        return {"default": self.features}

    def start(self, seeds: Any) -> np.ndarray:
        """Returns a new game for each seed."""
        seeds = np.array(seeds, np.uint64, ndmin=1)
        states = np.empty(len(seeds), self.dtype)
        self.kernels.start(self.blank, seeds, states)
        return states

    def acting(self, states: np.ndarray) -> np.ndarray:
        """Returns which seats are to act, bool [B, S]. In a finished game none is."""
        out = np.empty((self._count(states), self.num_seats), bool)
        self.kernels.acting(states, out)
        return out

    def legal(self, states: np.ndarray, seats: Any = None) -> np.ndarray:
        """Returns the legal actions of one seat a state, bool [B, A], or of all, [B, S, A].

        A seat that is not to act has none.
        """
        if seats is None:
            out = np.zeros((self._count(states), self.num_seats, *self.mask_shape), bool)
            self.kernels.legal_for_all(states, out)
        else:
            out = np.zeros((self._count(states), *self.mask_shape), bool)
            self.kernels.legal(states, self._seats(states, seats), out)
        return out

    def observe(self, states: np.ndarray, seats: Any = None) -> np.ndarray:
        """Returns what one seat a state sees, [B, ...], or what all do, [B, S, ...]."""
        spec = self.observation_spec
        if seats is None:
            out = np.zeros((self._count(states), self.num_seats, *spec.shape), spec.dtype)
            self.kernels.observe_for_all(states, out)
        else:
            out = np.zeros((self._count(states), *spec.shape), spec.dtype)
            self.kernels.observe(states, self._seats(states, seats), out)
        return out

    def step(self, states: np.ndarray, actions: Any) -> np.ndarray:
        """Plays joint actions [B, S] in place and returns the rewards [B, S].

        The actions of seats that are not to act are ignored, and finished games stay as they are.
        """
        rewards = np.empty((self._count(states), self.num_seats))
        self.kernels.step(states, self.joint_actions(actions, len(states)), rewards)
        return rewards

    def redraw(self, states: np.ndarray, seats: Any, seeds: Any) -> np.ndarray:
        """Returns copies in which future chance, and all that a seat cannot know, is a guess."""
        seeds = np.array(np.broadcast_to(np.asarray(seeds, np.uint64), self._count(states)))
        states = self.copy(states)
        self.kernels.redraw(states, self._seats(states, seats), seeds)
        return states

    def reseed(self, states: np.ndarray, seeds: Any) -> np.ndarray:
        """Returns copies that keep their hidden values, but have other future chance."""
        states = self.copy(states)
        states["rng"] = seeding.derive_each(seeds, np.zeros(1))
        return states

    def random_moves(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Returns joint actions [B, S] that are uniform among the legal ones."""
        masks = self.legal(states)
        return (masks * (1 - rng.random(masks.shape, np.float32))).argmax(-1)

    def worths(self, states: np.ndarray) -> np.ndarray:
        """Returns what each seat has gained so far, [B, S]: its score, or the pay for its rank."""
        if not self.plays_for_rank:
            return states["scores"].copy()
        out = np.empty((self._count(states), self.num_seats))
        self.lookahead.worths(states, True, out)
        return out

    def pack(self, states: np.ndarray) -> np.ndarray:
        """Returns states as plain numbers, [B, ...], to be stored or sent."""
        return self.copy(states).view(np.uint8).reshape(len(states), -1)

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        """Returns new states from what `pack` returned."""
        return packed.reshape(-1).copy().view(self.dtype)

    def vet(self) -> None:
        """Raises `RulesError` for faults that would otherwise give wrong results without a word."""

    def leak(self, states: np.ndarray | None = None) -> str | None:
        """Returns why a search might read what its seat cannot know, and what to do about it.

        It returns `None` if the search is fair, and in a game of one seat, where `oracle` tells.

        Args:
            states: the positions to be searched, once they are known.
        """
        if self.num_seats == 1 or self.hides is False or self.redraws:
            return None
        cause = "it hides something" if self.hides else self._doubt(states)
        return cause and (
            f"a search might read what its seat cannot know, since {cause}; {self._remedy()}, "
            "or set oracle=True to let the search see everything"
        )

    def locate(self, observation: np.ndarray) -> np.ndarray:
        """Returns the state, [1], in which the seat to act sees `observation`."""
        raise errors.UsageError(f"an observation of {self.name} does not determine its state")

    @abc.abstractmethod
    def render(self, state: Any) -> str:
        """Returns the whole of one state as text, hidden parts included."""

    def view(self, state: Any, seat: int) -> str:
        """Returns the text that one seat may see of one state.

        By default that is `render` if the game hides nothing, and otherwise the seat's observation.
        """
        states = self.copy(state)
        if self.hides is False or (self.hides is None and not self._doubt(states)):
            return self.render(state)
        return observation_text(self.observe(states, seat)[0])

    def copy(self, states: Any) -> np.ndarray:
        """Returns a checkpoint of some states, or of one. NumPy's own copy goes field by field."""
        return np.frombuffer(bytearray(states.tobytes()), self.dtype)

    def joint_actions(self, actions: Any, *batch_shape: int) -> np.ndarray:
        """Returns actions in the form that the kernels take, or refuses them."""
        actions = np.asarray(actions)
        shape = (*batch_shape, self.num_seats, *self.action_shape)
        if actions.shape != shape or actions.dtype.kind not in "iu":
            raise errors.UsageError(
                f"{self.name} takes whole-number actions of shape {shape}, "
                f"got {actions.dtype} of shape {actions.shape}"
            )
        if actions.dtype == np.uint64:
            actions = np.minimum(actions, self.num_actions)  # Out of range must stay so.
        return np.ascontiguousarray(actions, np.int64)

    def _implied_hides(self) -> bool | None:
        """Returns what the game's other declarations say of `hides`, if they say anything."""
        if self.combinatorial:
            return False
        if self.redraws:
            return True
        if self.twin is None:
            return None
        twin = self.twin(**self.config.as_dict())
        return twin.can_redraw() or twin.hides

    def _doubt(self, states: np.ndarray | None) -> str | None:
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

    def _count(self, states: np.ndarray) -> int:
        if not isinstance(states, np.ndarray) or states.ndim != 1 or states.dtype != self.dtype:
            raise errors.UsageError(f"expected a one-dimensional array of {self.name} states")
        if (states["stamp"] != self._stamp).any():
            raise errors.UsageError(f"these are not states of {self.name} in this configuration")
        return len(states)

    def _seats(self, states: np.ndarray, seats: Any) -> np.ndarray:
        chosen = np.empty(len(states), np.int64)
        chosen[:] = seats
        if len(chosen) and chosen.view(np.uint64).max() >= self.num_seats:
            raise errors.UsageError(f"{self.name} has seats 0 to {self.num_seats - 1}, got {seats}")
        return chosen
