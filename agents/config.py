"""The base of every agent's settings, which tell the commands how to build and check it."""

import copy
import dataclasses
import types
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import acme
import dm_env

from mrl import interfaces
from mrl.agents import sizes
from mrl.base import errors, lazy, settings
from mrl.fighters import networks
from mrl.interfaces import observation
from mrl.networks import catalogue as network_catalogue


@dataclasses.dataclass(frozen=True)
class AgentConfig(settings.Settings):
    """An agent's settings, as the fields of a frozen dataclass, with its presets.

    The class loads without TensorFlow, which only `build` needs.

    Attributes:
        name: the name under which the agent is registered.
        builder: the path `module:function` of the function that `build` calls, with these settings
            and `build`'s own arguments.
        plays_itself: whether the agent plays its own games, so that `self` is its default opponent.
        remembers: whether its moves depend on earlier ones, so that it follows one game at a time.
    """

    name: ClassVar[str]
    builder: ClassVar[str]
    plays_itself: ClassVar[bool] = False
    remembers: ClassVar[bool] = False

    @property
    def plans(self) -> bool:
        """Whether a trained run searches a game's states as it plays."""
        return False

    @property
    def seeks_equilibrium(self) -> bool:
        """Whether self-play aims at an equilibrium, which a score against others cannot judge."""
        return False

    @classmethod
    def named(cls, name: str, **members: Any) -> Any:
        """Returns a subclass with another `name`, and with `members` as class attributes."""
        return types.new_class(name, (cls,), {}, lambda body: body.update(members, name=name))

    @classmethod
    def default_opponent(cls, seating: interfaces.Seating) -> str:
        """Returns the name of the opponent in the game `seating`, for a run that is given none."""
        return "self" if cls.plays_itself else "random"

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        """Returns the settings that suit an environment, `seating`, better than the defaults."""
        return {}

    @classmethod
    def preset_under(cls, seating: interfaces.Seating, given: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the preset. Override this if it depends on the user's `given` settings."""
        return cls.preset(seating)

    @classmethod
    def tuned(cls, seating: interfaces.Seating, values: Mapping[str, Any]) -> Self:
        """Returns the checked settings for `seating`: the user's `values` over the preset."""
        settings.refuse_unknown(cls.name, values, cls)
        config = cls(**{**cls.preset_under(seating, values), **values})
        config.check(seating)
        return config

    def check(self, seating: interfaces.Seating) -> None:
        """Raises a `UsageError` if the agent cannot learn in the environment `seating`."""
        check_spec(self.name, seating.spec)

    def check_size(self, seating: interfaces.Seating) -> None:
        """Raises a `UsageError` if a new run in `seating` would store far too much."""

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        """Returns a fighter for a saved `state`, or `None` if the agent must be rebuilt to play."""
        return None

    def build(
        self, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
    ) -> interfaces.Agent:
        """Returns a new agent.

        Args:
            seating: the specs of the agent's seat, and the game's rules if there are any.
            environment: the environment in which it will act; `None` when it is an opponent.
            seed: for all of the agent's randomness.
        """
        return lazy.load(self.builder)(self, seating, environment, seed)


@dataclasses.dataclass(frozen=True)
class NetworkConfig(AgentConfig):
    """The settings of a built-in agent, or of a user's subclass of one.

    Here `builder` is the path of the agent's class, whose `from_config` builds it.

    Attributes:
        network: the torso: `mlp`, `squared`, `conv`, `tower`, `attention`, or a name from
            `networks.register`.
    """

    #: The registered subclass that is built in place of the built-in class, if there is one.
    subclass: ClassVar[Any] = None
    #: Whether the preset's last hidden layer is narrowed where there are very many actions.
    narrows_last_layer: ClassVar[bool] = False

    network: str = dataclasses.field(default="mlp", kw_only=True)

    def __init_subclass__(cls) -> None:
        """Lets `learning_rate = 0.01` change a default, which a dataclass would ignore."""
        bases = list(filter(dataclasses.is_dataclass, reversed(cls.__mro__)))
        fields = {each.name: each for base in bases for each in dataclasses.fields(base)}
        known = {name for base in bases for name in base.__annotations__}
        for name, value in list(vars(cls).items()):
            if name in fields and not isinstance(value, dataclasses.Field):
                field = copy.copy(fields[name])
                field.default = value
                cls.__annotations__.setdefault(name, field.type)
                setattr(cls, name, field)
            elif isinstance(value, int | float | str | tuple) and not (
                name in known or name[0] == "_"
            ):
                raise errors.UsageError(
                    f"the new setting {name} needs a type, as in {name}: float = 1.0"
                )

    @classmethod
    def tuned(cls, seating: interfaces.Seating, values: Mapping[str, Any]) -> Self:
        chosen = super().tuned(seating, values)
        network_catalogue.check(chosen.network)
        layers = getattr(chosen, "hidden_sizes", ())
        if "hidden_sizes" in values or not (cls.narrows_last_layer and layers):
            return chosen
        return cls.pick(chosen.as_dict() | {"hidden_sizes": sizes.narrowed(layers, seating)})

    def check_size(self, seating: interfaces.Seating) -> None:
        sizes.check(self.name, seating, weights=sum(getattr(self, "hidden_sizes", ())[-1:]))

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        kind = networks.RecurrentFighter if self.remembers else networks.PolicyFighter
        return kind.of(state) if "graph" in state else None

    def build(
        self, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
    ) -> interfaces.Agent:
        kind = self.subclass or lazy.load(self.builder)
        return kind.from_config(self, seating, environment, seed)


def check_spec(name: str, spec: acme.specs.EnvironmentSpec) -> int:
    """Returns the number of actions, after checking for one discrete action and one reward."""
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
