"""Atari 2600 games from the Arcade Learning Environment, with Gymnasium's preprocessing.

The defaults are those of Machado et al. (2018). `environments.make` stacks the frames.
"""

import dataclasses
import functools
import zlib
from typing import Any

import dm_env
import numpy as np

from mrl.base import errors, lazy, settings

ale_py = lazy.require("ale_py", "atari")
gymnasium = lazy.require("gymnasium", "atari")
lazy.require("cv2", "atari")  # The preprocessing resizes frames with OpenCV.

from mrl.environments.adapters.gymnasium import inward  # noqa: E402  (it names another extra)

MAX_FRAMES = 108_000  # Half an hour of play.
_MAX_STALL = 1000  # Steps, which are over a minute of play.
_SHADES = np.array(list(" .:-=+*#%@"))


@dataclasses.dataclass(frozen=True)
class AtariConfig(settings.Settings):
    """The settings of an Atari game, under the names that ALE and Gymnasium give them.

    Attributes:
        repeat_action_probability: The probability, in each frame, that the previous action replaces
            the chosen one.
        full_action_space: Whether to offer all 18 actions, in place of those that the game uses.
        noop_max: The largest number of frames without an action at the start of an episode.
    """

    repeat_action_probability: float = settings.bounded(0.25, 0, 1)
    full_action_space: bool = False
    noop_max: int = settings.bounded(0, 0, 1000)


class _StallLimit(gymnasium.Wrapper):  # type: ignore[name-defined]
    """Truncates an episode after `_MAX_STALL` steps without a reward or a new picture.

    Some games wait for a key, and a greedy policy that does not press it at once never will.
    """

    def reset(self, **arguments: Any) -> Any:
        self._seen: set[int] = set()
        self._stall = 0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        picture, reward, terminated, truncated, info = self.env.step(action)
        digest = zlib.crc32(picture)
        self._stall = self._stall + 1 if digest in self._seen and not reward else 0
        self._seen.add(digest)
        return picture, reward, terminated, truncated or self._stall >= _MAX_STALL, info


def _preprocessed(name: str, config: AtariConfig) -> Any:
    """Returns a game whose steps are four frames long, and whose screen is 84×84 grey bytes."""
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # It would print a banner.
    game = gymnasium.make(
        f"ALE/{name}-v5",
        obs_type="grayscale",
        frameskip=1,
        repeat_action_probability=config.repeat_action_probability,
        full_action_space=config.full_action_space,
        max_num_frames_per_episode=MAX_FRAMES,
        disable_env_checker=True,
    )
    return _StallLimit(gymnasium.wrappers.AtariPreprocessing(game, noop_max=config.noop_max))


class AtariEnvironment(inward.GymnasiumEnvironment):
    """A preprocessed Atari game. Its rewards are the game's own points."""

    def __init__(self, *arguments: Any):
        """Takes the arguments of `GymnasiumEnvironment`."""
        super().__init__(*arguments)
        self.always_ends = True

    def render(self) -> str:
        """Returns the screen as 80 columns of text, with denser characters for brighter pixels."""
        screen = self._environment.get_wrapper_attr("ale").getScreenGrayscale()
        blocks = screen[: len(screen) // 6 * 6].reshape(-1, 6, 80, 2).max((1, 3))
        return "\n".join(map("".join, _SHADES[blocks.astype(int) * len(_SHADES) // 256]))


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> dm_env.Environment:
    """Returns single frames of the game `atari:<name>`. `config` holds fields of `AtariConfig`."""
    settings.refuse_unknown("atari", config, AtariConfig)
    specs = gymnasium.registry.values()
    games = [spec.name for spec in specs if (spec.namespace, spec.version) == ("ALE", 5)]
    if name not in games:
        raise errors.unknown("Atari game", name, games)
    make = functools.partial(_preprocessed, name, AtariConfig(**config))
    return AtariEnvironment(f"atari:{name}", make, seed, first_episode)
