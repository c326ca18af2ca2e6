"""Drives the football engine directly, because its Gym wrappers fail with current Gym."""

import contextlib
import dataclasses
import functools
import io
import os
import types
from collections.abc import Sequence
from typing import Any

from mrl.base import errors, lazy, settings
from mrl.environments.adapters.football import building

ACTIONS = 19  # The engine also accepts action 19, which hands a player to the built-in AI.


@functools.cache
def library() -> types.SimpleNamespace:
    """Imports the engine's modules, or raises `UsageError` with the command to install them."""
    if not building.is_installed():
        raise errors.UsageError(f"the football engine is not installed; run: {building.COMMAND}")
    names = "config", "football_env", "scenario_builder"
    with contextlib.redirect_stderr(io.StringIO()):  # Gym announces that it is unmaintained.
        lazy.require("gfootball", "football")
        return types.SimpleNamespace(**{name: lazy.load(f"gfootball.env.{name}") for name in names})


@dataclasses.dataclass(frozen=True)
class Recording(settings.Settings):
    """The settings for recording football episodes.

    Attributes:
        video: The folder for a video of each episode. The episode's dump is written there too.
        dumps: The folder for a dump of each episode, which is the engine's pickled trace.
    """

    video: str | None = None
    dumps: str | None = None


class Match:
    """One match in the engine. The built-in AI plays every player that is not controlled.

    Attributes:
        team_sizes: The numbers of players in the left and the right team.
        duration: The maximum number of steps in an episode.
        is_over: Whether the episode has ended, or none has started.
    """

    def __init__(self, scenario: str, left: int, right: int, recording: Recording):
        """Configures a match. The engine itself is loaded by the first `start`.

        Args:
            scenario: The name of one of the engine's scenarios.
            left: The number of controlled players in the left team.
            right: The number of controlled players in the right team.
            recording: Where to write videos and dumps.
        """
        known = [name for name in library().scenario_builder.all_scenarios() if "test" not in name]
        if scenario not in known:
            raise errors.unknown("football scenario", scenario, known)
        if recording.video and recording.dumps not in (None, recording.video):
            raise errors.UsageError("a video and its dump share one folder; give video alone")
        folder = recording.video or recording.dumps
        self._config = library().config.Config(
            {
                "level": scenario,
                "players": [f"agent:left_players={left},right_players={right}"],
                "action_set": "v2",
                "game_engine_random_seed": 0,
                "dump_full_episodes": folder is not None,
                "write_video": recording.video is not None,
                "video_format": "webm",
                **({"tracesdir": os.path.abspath(folder)} if folder else {}),
            }
        )
        layout = self._config.ScenarioConfig()
        self.team_sizes = len(layout.left_team), len(layout.right_team)
        self.duration = layout.game_duration
        for side, wanted in ("left", left), ("right", right):
            limit = getattr(layout, f"controllable_{side}_players")
            if wanted > limit:
                raise errors.UsageError(
                    f"{scenario} has {limit} players on the {side}, not {wanted}"
                )
            if layout.control_all_players and 0 < wanted < limit:
                raise errors.UsageError(f"in {scenario} a side controls all {limit} of its players")
        self._environment: Any = None
        self.is_over = True

    def start(self, seed: int) -> None:
        """Starts an episode. Where a scenario alternates the kick-off, the seed picks the side."""
        values = {
            "game_engine_random_seed": seed % 2_000_000_000,
            "episode_number": (seed >> 40) % 2,
        }
        self._config.update({**values, "reverse_team_processing": bool(seed % 2)})
        if self._environment is None:  # The constructor resets, and loads the engine if needed.
            self._environment = library().football_env.FootballEnv(self._config)
            self._core = self._environment._env
        else:
            self._core.reset(inc=0)
        self._core._env.waiting_for_game_count = 0
        self.is_over = False

    def step(self, actions: Sequence[int]) -> None:
        """Plays the left players' actions and then the right's, all in the left team's frame."""
        self.is_over = self._core.step(actions)[2]

    def step_both(self, actions: Sequence[int]) -> None:
        """Plays actions as `step` does, but each in its own team's frame: attacking rightwards."""
        self.is_over = self._environment.step(list(actions))[2]

    @property
    def field(self) -> dict[str, Any]:
        """The engine's raw observation of the whole field. Callers must not modify it."""
        return self._core._observation

    def players(self) -> list[dict[str, Any]]:
        """Returns each controlled player's raw observation, with its team on the left."""
        self._environment._cached_observation = None
        return self._environment.observation()

    def snapshot(self) -> tuple[bytes, bool]:
        return self._core.get_state({}), self.is_over

    def restore(self, token: tuple[bytes, bool]) -> None:
        self._core.set_state(token[0])
        self.is_over = token[1]

    def close(self) -> None:
        if self._environment is not None:
            self._environment.close()
            self._environment = None
