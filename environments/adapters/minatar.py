"""MinAtar's five miniature Atari games (Young and Tian 2019), as `dm_env` environments."""

import dataclasses
import functools
import importlib.util
import operator
import pathlib
import runpy
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from mrl.base import errors, lazy, seeding, settings

GAMES = ("asterix", "breakout", "freeway", "seaquest", "space_invaders")
_MID, _LAST = dm_env.StepType.MID, dm_env.StepType.LAST
_SYMBOLS = "@o+#*x=%&$"  # One for each channel of a game.


@dataclasses.dataclass(frozen=True)
class MinAtarConfig(settings.Settings):
    """The settings of a MinAtar game, with the library's names and defaults.

    Attributes:
        sticky_action_prob: The probability that the previous action replaces the chosen one.
        difficulty_ramping: Whether a game gets faster as an episode goes on.
        use_minimal_action_set: Whether to offer only the actions that have an effect in the game,
            in place of all six.
    """

    sticky_action_prob: float = settings.bounded(0.1, 0, 1)
    difficulty_ramping: bool = True
    use_minimal_action_set: bool = False


@functools.cache
def _game_class(name: str) -> Any:
    """Runs one game's file alone, since `import minatar` takes seconds to load plotting tools."""
    package = importlib.util.find_spec("minatar") or lazy.require("minatar", "minatar").__spec__
    path = pathlib.Path(str(package.origin)).with_name("environments") / f"{name}.py"
    return runpy.run_path(str(path), run_name=f"minatar.environments.{name}")["Env"]


class MinAtarEnvironment(dm_env.Environment):
    """A MinAtar game that seeds each episode from `seed` and the episode's number.

    An episode is the one that a new `minatar.Environment` plays after `seed` and `reset`.

    Args:
        name: One of `GAMES`.
        seed: The seed from which each episode's seed is derived.
        first_episode: The number of the first episode to play.
        config: The game's settings.
    """

    def __init__(self, name: str, seed: int, first_episode: int, config: MinAtarConfig):
        self.name = f"minatar:{name}"
        self.always_ends = name == "freeway"  # Only this game has a time limit.
        self._game = game = _game_class(name)(ramping=config.difficulty_ramping)
        everything = range(len(game.action_map))
        is_minimal = config.use_minimal_action_set
        self._actions = dict(enumerate(game.minimal_action_set() if is_minimal else everything))
        self._stickiness, self._previous_action = config.sticky_action_prob, 0
        self._seed, self._episode, self._running = seed, first_episode, False

    def reset(self) -> dm_env.TimeStep:
        self._game.random.seed(seeding.derive(self._seed, self._episode) >> 32)
        self._game.reset()
        self._episode += 1
        self._running, self._previous_action = True, 0
        return dm_env.restart(self._game.state())

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        try:
            chosen = self._actions[operator.index(action)]
        except (KeyError, TypeError):
            raise errors.UsageError(
                f"{self.name} takes an action from 0 to {len(self._actions) - 1}, not {action!r}"
            ) from None
        game = self._game
        if game.random.random_sample() >= self._stickiness:
            self._previous_action = chosen
        reward, is_over = game.act(self._previous_action)
        if is_over:
            self._running = False
            return dm_env.TimeStep(_LAST, float(reward), 0.0, game.state())
        return dm_env.TimeStep(_MID, float(reward), 1.0, game.state())

    def observation_spec(self) -> specs.BoundedArray:
        return specs.BoundedArray(self._game.state_shape(), bool, False, True, "observation")

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(len(self._actions), name="action")

    def render(self) -> str:
        """Returns the board and a legend. A cell shows the first of its channels that is set."""
        state = self._game.state()
        cells = np.where(state.any(-1), np.array(list(_SYMBOLS))[state.argmax(-1)], ".")
        legend = (f"{_SYMBOLS[channel]} {name}" for name, channel in self._game.channels.items())
        return "\n".join([*map(" ".join, cells), "  ".join(legend)])


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> dm_env.Environment:
    """Returns the environment `minatar:<name>`. `config` holds fields of `MinAtarConfig`."""
    settings.refuse_unknown("minatar", config, MinAtarConfig)
    if name not in GAMES:
        raise errors.unknown("MinAtar game", name, GAMES)
    return MinAtarEnvironment(name, seed, first_episode, MinAtarConfig(**config))
