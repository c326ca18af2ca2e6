"""Adapts a Unity build to `dm_env`."""

import dataclasses
import math
import os
import pathlib
from typing import Any, Literal

import dm_env
import numpy as np
import tree
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, seeding, settings
from mrl.environments import plural
from mrl.environments.adapters.unity import connection
from mrl.interfaces import bodies, moves
from mrl.interfaces import observation as observation_lib

MAX_CHOICES = 10_000
_TRAINING_TIME_SCALE = 20


@dataclasses.dataclass(frozen=True)
class UnityConfig(settings.Settings):
    """The settings for running a Unity build.

    Attributes:
        api: The client library. With `auto`, it is detected from the build's files.
        behavior: The behavior (in `unityagents`, the brain) to control. The agents of all other
            behaviors get actions of 0.
        watch: Whether the build runs in a window at normal speed, rather than as fast as it can.
        graphics: Whether the build renders during training, which camera observations need.
        time_scale: The simulation speed under `mlagents`. The default is 20, or 1 with `watch`.
        score: How the bodies' returns are combined into an episode's score.
        port: The first port to try on 127.0.0.1. By default any free port is used.
        timeout: The seconds to wait for the player to start, and for each reply.
        channels: The position of the channel axis in camera observations. `last` suits Sonnet's
            convolutions. `as_sent` keeps the build's order, which is channels first since ML-Agents
            release 21.
    """

    api: Literal["auto", "mlagents", "unityagents"] = "auto"
    behavior: str | None = None
    watch: bool = False
    graphics: bool = False
    time_scale: float | None = settings.bounded(None, 0.01, 100)
    score: Literal["mean", "max", "sum"] = "mean"
    port: int | None = settings.bounded(None, 1, 65_000)
    timeout: float = settings.bounded(60.0, 0.1, 10**6)
    channels: Literal["last", "as_sent"] = "last"


def _find_executable(path: str) -> pathlib.Path:
    """Finds a build's executable, given the file (suffix optional), its folder or macOS bundle."""
    given = pathlib.Path(path).expanduser()
    inside = [*sorted(given.glob("*.x86_64")), *sorted(given.glob("Contents/MacOS/*"))]
    candidates = given, pathlib.Path(f"{given}.x86_64"), *inside
    found = next(filter(pathlib.Path.is_file, candidates), None)
    if found is None or not path:
        raise errors.UsageError(f"there is no Unity build at {path!r}")
    if not os.access(found, os.X_OK):
        raise errors.UsageError(f"{found} is not executable; chmod +x mends that")
    return found.absolute()


def _detect_api(build: pathlib.Path) -> str:
    """Detects the client library that a build needs, from its assemblies.

    Since release 1, ML-Agents is a separate assembly. In older builds it is part of the game's.
    """
    folders = build.with_name(f"{build.stem}_Data"), build.parent.parent / "Resources/Data"
    names = {each.name for folder in folders for each in (folder / "Managed").glob("*.dll")}
    return "unityagents" if names and "Unity.ML-Agents.dll" not in names else "mlagents"


class Unity(plural.SpecEnvironment):
    """A running Unity build as a `dm_env` environment.

    With several agents, observations are `Bodies`. With one agent, they have no body axis. Discrete
    action branches become one choice among all their combinations, with the last branch changing
    fastest.
    """

    is_slow_to_start = True

    def __init__(self, path: str, config: UnityConfig, seed: int):
        build = _find_executable(path)
        api = _detect_api(build) if config.api == "auto" else config.api
        self._connection = link = connection.Connection(build, config.port, config.timeout)
        flags = ["--port" if api == "unityagents" else "--mlagents-port", str(link.port)]
        flags += [] if config.watch or config.graphics else ["-nographics", "-batchmode"]
        options = {
            **config.as_dict(),
            "api": api,
            "port": link.port,
            "command": [os.fspath(build), *flags],
            "seed": seed % 2**31,
            "time_scale": config.time_scale or (1 if config.watch else _TRAINING_TIME_SCALE),
        }
        found = link.request(options, f"; it was started with api={api}")
        self.name = f"unity:{found['name'].partition('?')[0]}"
        self.combine_returns = getattr(np, config.score)
        self._branches, size = found["branches"], found["continuous"]
        if bool(size) == bool(self._branches) or math.prod(self._branches) > MAX_CHOICES:
            self.close()
            raise errors.UsageError(
                f"{self.name} has {size} continuous actions and the branches {self._branches}; mrl "
                f"takes one kind or the other, and up to {MAX_CHOICES} combinations"
            )
        self._first_reply: Any = link.request(None)
        self._num_agents = len(self._first_reply["ends"])
        arrays = _sensor_arrays(self._first_reply)
        obs = tree.map_structure(lambda x: specs.Array(x.shape[1:], x.dtype, "observation"), arrays)
        action = specs.BoundedArray((size,), np.float32, -1, 1, "action")
        action = action if size else specs.DiscreteArray(math.prod(self._branches), name="action")
        self.spec = bodies.spec_of(self._num_agents, obs, action)
        if self._num_agents == 1:
            self.spec = observation_lib.seat_spec(obs, action, (getattr(action, "num_values", 0),))
            self.spec = self.spec._replace(observations=obs) if size else self.spec
        self._moves = moves.Moves(self.spec.actions)
        self._running = False

    def reset(self) -> dm_env.TimeStep:
        reply, self._first_reply = self._first_reply or self._connection.request(None), None
        if len(reply["ends"]) != self._num_agents:
            raise errors.Error(
                f"{self.name} now has {len(reply['ends'])} agents, not {self._num_agents}"
            )
        self._running = True
        return dm_env.restart(self._observation(reply))

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        move = self._moves.read(action)
        if not np.all((move >= self.spec.actions.minimum) & (move <= self.spec.actions.maximum)):
            raise errors.IllegalMoveError(f"{self.name} takes actions of {self.spec.actions}")
        if self._branches:
            move = np.transpose(np.unravel_index(np.ravel(move), self._branches))
        reply = self._connection.request(np.reshape(move, (self._num_agents, -1)))
        self._running = None in reply["ends"]
        parts = np.array([reply["rewards"], [end != "ended" for end in reply["ends"]]], np.float32)
        reward, discount = parts if self._num_agents > 1 else parts[:, 0]
        kind = dm_env.StepType.MID if self._running else dm_env.StepType.LAST
        return dm_env.TimeStep(kind, reward, discount, self._observation(reply))

    def close(self) -> None:
        self._connection.close()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Unity":
        raise errors.UsageError("a Unity player cannot be copied; mcts needs --nosimulator there")

    def _observation(self, reply: dict[str, Any]) -> Any:
        """Builds the observation from a reply, with the branches' masks combined into one mask."""
        alive = np.array([end is None for end in reply["ends"]])
        masks = np.ones((self._num_agents, 1 if self._branches else 0), np.float32)
        for branch in reply["masks"]:
            masks = (masks[:, :, None] * branch[:, None]).reshape(self._num_agents, -1)
        if self._num_agents > 1:
            return bodies.Bodies(_sensor_arrays(reply), masks, alive)
        obs = tree.map_structure(lambda x: x[0], _sensor_arrays(reply))
        return interfaces.OLT(obs, masks[0], (~alive).astype(np.float32)) if self._branches else obs


def _sensor_arrays(reply: dict[str, Any]) -> Any:
    """Concatenates a reply's vector observations. With cameras, returns (vector, *images)."""
    vectors = [part for part in reply["observations"] if part.ndim == 2]
    parts = [np.concatenate(vectors, 1)] if vectors else []
    parts += [part.copy() for part in reply["observations"] if part.ndim > 2]
    return parts[0] if len(parts) == 1 else tuple(parts)


def load(path: str, seed: int, first_episode: int, config: dict[str, Any]) -> Unity:
    """Returns the environment `unity:<path>`. The player is seeded only once, as it starts."""
    settings.refuse_unknown("unity", config, UnityConfig)
    return Unity(path, UnityConfig(**config), seeding.derive(seed, first_episode))
