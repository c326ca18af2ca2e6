"""A Unity build as an environment."""

import dataclasses
import functools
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
    """How a build is run.

    Attributes:
        api: the client library. By default the build's own files tell.
        behavior: the behavior, or brain, to control. The others get actions of 0.
        watch: whether it runs in a window at its own speed, rather than as fast as it can.
        graphics: whether it renders while training, as cameras need.
        time_scale: of `mlagents`; by default 20, or 1 to watch.
        score: how the bodies' returns make an episode's score.
        port: the first to use on 127.0.0.1; by default any free one.
        timeout: seconds to wait for the player to start, and for each answer.
        channels: where a camera's are: `last`, as Sonnet's convolutions take them, or `as_sent`,
            which since release 21 is first.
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


def _executable(path: str) -> pathlib.Path:
    """Takes the file, with or without its suffix, or the folder or macOS bundle that holds it."""
    given = pathlib.Path(path).expanduser()
    inside = [*sorted(given.glob("*.x86_64")), *sorted(given.glob("Contents/MacOS/*"))]
    found = next(
        (p for p in (given, pathlib.Path(f"{given}.x86_64"), *inside) if p.is_file()), None
    )
    if found is None or not path:
        raise errors.UsageError(f"there is no Unity build at {path!r}")
    if not os.access(found, os.X_OK):
        raise errors.UsageError(f"{found} is not executable; chmod +x mends that")
    return found.absolute()


def _api(build: pathlib.Path) -> str:
    """Since release 1, ML-Agents is an assembly of its own; before, it was part of the game's."""
    folders = build.with_name(f"{build.stem}_Data"), build.parent.parent / "Resources/Data"
    names = {each.name for folder in folders for each in (folder / "Managed").glob("*.dll")}
    return "unityagents" if names and "Unity.ML-Agents.dll" not in names else "mlagents"


class Unity(plural.Plural):
    """Several agents are `Bodies`; a lone one is a plain environment.

    Discrete branches become one choice among all their combinations, the last changing fastest.
    """

    def __init__(self, path: str, config: UnityConfig, seed: int):
        build = _executable(path)
        api = _api(build) if config.api == "auto" else config.api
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
        found = link.ask(options, f"; it was started with api={api}")
        self.name = f"unity:{found['name'].partition('?')[0]}"
        self.combine_returns = getattr(np, config.score)
        self._branches, size = found["branches"], found["continuous"]
        if bool(size) == bool(self._branches) or math.prod(self._branches) > MAX_CHOICES:
            self.close()
            raise errors.UsageError(
                f"{self.name} has {size} continuous actions and the branches {self._branches}; mrl "
                f"takes one kind or the other, and up to {MAX_CHOICES} combinations"
            )
        self._first: Any = link.ask(None)
        self._count = len(self._first["ends"])
        seen = tree.map_structure(
            lambda x: specs.Array(x.shape[1:], x.dtype, "observation"), _seen(self._first)
        )
        action = specs.BoundedArray((size,), np.float32, -1, 1, "action")
        action = action if size else specs.DiscreteArray(math.prod(self._branches), name="action")
        self.spec = bodies.spec_of(self._count, seen, action)
        if self._count == 1:
            self.spec = observation_lib.seat_spec(seen, action, (getattr(action, "num_values", 0),))
            self.spec = self.spec._replace(observations=seen) if size else self.spec
        self._moves = moves.Moves(self.spec.actions)
        self._running = False

    def reseed(self, seed: int) -> None:
        """A running player takes no new seed, and starting another would take too long."""

    def reset(self) -> dm_env.TimeStep:
        reply, self._first = self._first or self._connection.ask(None), None
        if len(reply["ends"]) != self._count:
            raise errors.Error(
                f"{self.name} now has {len(reply['ends'])} agents, not {self._count}"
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
        reply = self._connection.ask(np.reshape(move, (self._count, -1)))
        self._running = None in reply["ends"]
        parts = np.array([reply["rewards"], [end != "ended" for end in reply["ends"]]], np.float32)
        reward, discount = parts if self._count > 1 else parts[:, 0]
        kind = dm_env.StepType.MID if self._running else dm_env.StepType.LAST
        return dm_env.TimeStep(kind, reward, discount, self._observation(reply))

    def close(self) -> None:
        self._connection.close()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Unity":
        raise errors.UsageError("a Unity player cannot be copied; mcts needs --nosimulator there")

    def _observation(self, reply: dict[str, Any]) -> Any:
        alive = np.array([end is None for end in reply["ends"]])
        start = np.ones((self._count, 1 if self._branches else 0), np.float32)
        masks = functools.reduce(
            lambda so_far, branch: (so_far[:, :, None] * branch[:, None]).reshape(self._count, -1),
            reply["masks"],
            start,
        )
        if self._count > 1:
            return bodies.Bodies(_seen(reply), masks, alive)
        seen = tree.map_structure(lambda x: x[0], _seen(reply))
        return (
            interfaces.OLT(seen, masks[0], (~alive).astype(np.float32)) if self._branches else seen
        )


def _seen(reply: dict[str, Any]) -> Any:
    """Joins the vectors into one. With images too, it is a tuple that has that vector first."""
    vectors = [part for part in reply["observations"] if part.ndim == 2]
    parts = [np.concatenate(vectors, 1)] if vectors else []
    parts += [part.copy() for part in reply["observations"] if part.ndim > 2]
    return parts[0] if len(parts) == 1 else tuple(parts)


def load(path: str, seed: int, first_episode: int, config: dict[str, Any]) -> Unity:
    """A player takes one seed, as it starts."""
    settings.refuse_unknown("unity", config, UnityConfig)
    return Unity(path, UnityConfig(**config), seeding.derive(seed, first_episode))
