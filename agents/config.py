"""What a command needs to know of an agent. Each agent's `config.py` fills it in."""

import dataclasses
import types
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import dm_env
import tree

from mrl import interfaces
from mrl.base import errors, lazy, settings
from mrl.interfaces import observation
from mrl.networks import catalogue as network_catalogue
from mrl.networks import encoding


@dataclasses.dataclass(frozen=True)
class AgentConfig(settings.Settings):
    """An agent's settings, as the fields of a frozen dataclass, with its presets.

    They load without TensorFlow, which only `build` needs.
    """

    name: ClassVar[str]
    #: The path `module:function` of what `build` calls, with this and its own arguments.
    builder: ClassVar[str]
    #: Whether it runs its own games against `self`, which is then its default opponent.
    plays_itself: ClassVar[bool] = False
    #: Whether its moves depend on earlier ones, so that a run of it follows one game at a time.
    remembers: ClassVar[bool] = False

    @property
    def plans(self) -> bool:
        """Whether a trained run searches a game's states as it plays."""
        return False

    @classmethod
    def named(cls, name: str, **members: Any) -> Any:
        """Returns a subclass for the agent of that name."""
        return types.new_class(name, (cls,), {}, lambda body: body.update(members, name=name))

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        """Returns the values that suit an environment better than the defaults."""
        return {}

    @classmethod
    def preset_under(cls, seating: interfaces.Seating, given: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the preset, where that depends on the values that the user has `given`."""
        return cls.preset(seating)

    @classmethod
    def tuned(cls, seating: interfaces.Seating, values: Mapping[str, Any]) -> Self:
        """Returns the settings for an environment, with the user's `values` on top."""
        settings.refuse_unknown(cls.name, values, cls)
        config = cls(**{**cls.preset_under(seating, values), **values})
        config.check(seating)
        return config

    def check(self, seating: interfaces.Seating) -> None:
        """Refuses an environment that the agent does not fit."""
        check_spec(self.name, seating.spec)

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        """Returns the fighter of a saved state, if that takes no agent and no TensorFlow."""
        return None

    def build(
        self, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
    ) -> interfaces.Agent:
        """Returns a new agent. `environment` is where it will act; an opponent has none."""
        return lazy.load(self.builder)(self, seating, environment, seed)


@dataclasses.dataclass(frozen=True)
class NetworkConfig(AgentConfig):
    """The settings of an agent with a network.

    Attributes:
        network: `mlp`, `conv`, `tower`, or a name of yours from `networks.register`.
    """

    network: str = dataclasses.field(default="mlp", kw_only=True)

    @classmethod
    def tuned(cls, seating: interfaces.Seating, values: Mapping[str, Any]) -> Self:
        chosen = super().tuned(seating, values)
        network_catalogue.check(chosen.network)
        return chosen


def has_picture(seating: interfaces.Seating) -> bool:
    """Whether an observation begins with a picture that is too large for dense layers."""
    return encoding.is_picture(tree.flatten(seating.team_spec.one.observations)[0])


def check_spec(name: str, spec: Any) -> int:
    """Returns A if the environment has one discrete action and one reward a step."""
    num_actions = observation.count_actions(spec.actions, name)
    if getattr(spec.rewards, "shape", None) != ():
        raise errors.UsageError(f"{name} needs one discrete action and one reward a step")
    seen = spec.observations
    if observation.is_masked(seen) and seen.legal_actions.shape != (num_actions,):
        raise errors.UsageError(
            f"{name} needs one discrete action a step, with a mask of {num_actions} entries; "
            f"the environment's has the shape {seen.legal_actions.shape}"
        )
    return num_actions
