"""One match in the engine, without its Gym wrappers, which no longer work."""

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

ACTIONS = 19
BUILTIN_AI = 19  # One more action, which hands a player to the engine's own AI.
MAX_PLAYERS = 11


@functools.cache
def library() -> types.SimpleNamespace:
    if not building.is_installed():
        raise errors.UsageError(f"the football engine is not installed; run: {building.COMMAND}")
    names = "config", "football_env", "scenario_builder"
    with contextlib.redirect_stderr(io.StringIO()):  # Gym announces that it is unmaintained.
        lazy.require("gfootball", "football")
        return types.SimpleNamespace(**{name: lazy.load(f"gfootball.env.{name}") for name in names})


@dataclasses.dataclass(frozen=True)
class Recording(settings.Settings):
    """Folders for each episode's files. A video comes with a dump, which is the engine's pickle."""

    video: str | None = None
    dumps: str | None = None


class Match:
    """The built-in AI plays whoever is not among the `left` and `right` controlled players.

    Attributes:
        sizes: the players of each team.
        duration: the most steps.
    """

    def __init__(self, scenario: str, left: int, right: int, recording: Recording):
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
        plan = self._config.ScenarioConfig()
        self.sizes, self.duration = (len(plan.left_team), len(plan.right_team)), plan.game_duration
        for side, wanted in ("left", left), ("right", right):
            most = getattr(plan, f"controllable_{side}_players")
            if wanted > most:
                raise errors.UsageError(
                    f"{scenario} has {most} players on the {side}, not {wanted}"
                )
            if plan.control_all_players and 0 < wanted < most:
                raise errors.UsageError(f"in {scenario} a side controls all {most} of its players")
        self._environment: Any = None
        self.is_over = True

    def start(self, seed: int) -> None:
        """The seed also decides which side kicks off, where a scenario alternates."""
        values = {
            "game_engine_random_seed": seed % 2_000_000_000,
            "episode_number": (seed >> 40) % 2,
        }
        self._config.update({**values, "reverse_team_processing": bool(seed % 2)})
        if self._environment is None:  # Making it is a reset too, and the first loads the engine.
            self._environment = library().football_env.FootballEnv(self._config)
            self._core = self._environment._env
        else:
            self._core.reset(inc=0)
        self._core._env.waiting_for_game_count = 0
        self.is_over = False

    def step(self, actions: Sequence[int]) -> None:
        """Takes the left players' actions and then the right's, all as the left side sees them."""
        self.is_over = self._core.step(actions)[2]

    def step_both(self, actions: Sequence[int]) -> None:
        """The same, where the right side's directions are its own: it too attacks to the right."""
        self.is_over = self._environment.step(list(actions))[2]

    @property
    def field(self) -> dict[str, Any]:
        """The engine's raw observation of the whole field. It must not be changed."""
        return self._core._observation

    def players(self) -> list[dict[str, Any]]:
        """Returns each controlled player's raw observation, with its team on the left."""
        self._environment._cached_observation = None
        return self._environment.observation()

    def snapshot(self) -> Any:
        return self._core.get_state({}), self.is_over

    def restore(self, token: Any) -> None:
        self._core.set_state(token[0])
        self.is_over = token[1]

    def close(self) -> None:
        if self._environment is not None:
            self._environment.close()
            self._environment = None
