"""Exposes mrl's one-seat environments through Gymnasium's API."""

from typing import TYPE_CHECKING, Any, ClassVar

from mrl.base import errors, lazy, protocols
from mrl.environments import catalogue
from mrl.environments.adapters.gymnasium import spaces

if TYPE_CHECKING:
    from gymnasium import Env

gymnasium = lazy.require("gymnasium", "gymnasium")
_Env: Any = gymnasium.Env


class _GymnasiumEnv(_Env):
    """A `gymnasium.Env` around an mrl environment, which `reset(seed=...)` makes anew."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi"], "render_fps": 4}

    def __init__(
        self, name: str, render_mode: str | None, seed: int | None, config: dict[str, Any]
    ):
        self._name, self._config, self.render_mode = name, config, render_mode
        self._environment = catalogue.make(name, seed=seed, **config)
        if self._environment.reward_spec().shape:
            raise errors.UsageError(f"Gymnasium has one player, so {name} needs opponents")
        self.observation_space = spaces.to_space(self._environment.observation_spec())
        self.action_space = spaces.to_space(self._environment.action_spec())
        self._running = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._environment.close()
            self._environment = catalogue.make(self._name, seed=seed, **self._config)
        self._running = True
        return spaces.export(self._environment.reset().observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("the episode is over or has not begun: call reset()")
        timestep = self._environment.step(action)
        self._running = not timestep.last()
        terminated = timestep.last() and bool(timestep.discount == 0)
        truncated = timestep.last() and not terminated
        observation = spaces.export(timestep.observation)
        return observation, float(timestep.reward), terminated, truncated, {}

    def render(self) -> str | None:
        can_render = self.render_mode and protocols.declared(self._environment).render
        return self._environment.render() if can_render else None

    def close(self) -> None:
        self._environment.close()


def to_gymnasium(
    name: str, *, render_mode: str | None = None, seed: int | None = None, **config: Any
) -> "Env":
    """Makes an mrl environment and returns it as a `gymnasium.Env`.

    An observation with legal actions becomes a dict of `observation` and `action_mask`.

    Args:
        name: The environment's name, as for `make`.
        render_mode: `"ansi"` to have `render` return text, or `None`.
        seed: The seed of the episodes, until `reset` is given another.
        **config: Further arguments of `make`. A game with several seats needs `opponents`.

    Raises:
        UsageError: If the environment has a reward for each of several seats or bodies.
    """
    return _GymnasiumEnv(name, render_mode, seed, config)
