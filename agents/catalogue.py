"""Turns names into agents' settings and into fighters."""

import dataclasses
import functools
import inspect
import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

from mrl import interfaces
from mrl.agents import learners
from mrl.agents.opponents.bots import bundles
from mrl.base import errors, registry, settings
from mrl.fighters import players

T = TypeVar("T")

AGENTS = learners.AGENTS
#: Each entry makes a fighter from options, and has their `names()`, as a `Settings` class does.
FIGHTERS = registry.Registry("fighter")
for _name, _target, _summary in (
    ("random", "random:Random", "any legal move"),
    ("negamax", "negamax:Negamax", "alpha-beta to a fixed depth"),
    ("mcts", "rollouts:RolloutMCTS", "search with random rollouts"),
    ("human", "human:Human", "you, at the terminal"),
    ("miner", "miner:Miner", "halite: mines, grows, defends and hunts"),
    ("simple_miner", "miner:SimpleMiner", "halite: mines and grows, but neither defends nor hunts"),
    ("greedy", "geese:Greedy", "hungry_geese: the nearest food"),
    ("flood_fill", "geese:FloodFill", "hungry_geese: room first, then food"),
    ("rock", "rps:Rock", "rps: always rock"),
    ("paper", "rps:Paper", "rps: always paper"),
    ("scissors", "rps:Scissors", "rps: always scissors"),
    ("frequency", "rps:Frequency", "rps: counters the opponent's frequencies"),
    ("history", "rps:History", "rps: counters what followed the same rounds before"),
    ("ensemble", "predictors:Ensemble", "rps: the best of many predictors, or else at random"),
    ("ucb", "bandits:UCB", "mab: upper confidence bounds"),
    ("thompson", "bandits:Thompson", "mab: Thompson sampling"),
    ("watcher", "watcher:Watcher", "mab: also learns from the opponent's pulls"),
    ("builtin_ai", "football:BuiltinAI", "football: the engine's own AI"),
    ("do_nothing", "football:DoNothing", "football: stands still"),
    ("run_left", "football:RunLeft", "football: runs towards its own goal"),
    ("run_right", "football:RunRight", "football: runs towards the other goal"),
):
    FIGHTERS.add(_name, f"mrl.agents.opponents.scripted.{_target}", _summary)

SELF = "self"  # The opponent that stands for the learner's past versions.
_FOOTBALL = "builtin_ai", "do_nothing", "run_left", "run_right"
_YARDSTICKS = {
    "hungry_geese": ["greedy", "flood_fill"],
    "rps": ["frequency"],
    "mab": ["ucb"],
    "halite": ["simple_miner"],
}


def yardsticks(seating: interfaces.Seating) -> list[str]:
    """Returns the fixed fighters that test a learner which trains against itself."""
    game = seating.game
    if game is not None and game.combinatorial:
        return ["negamax", "mcts"]
    return _YARDSTICKS.get(game.name if game else "", ["random"])


@dataclasses.dataclass(frozen=True)
class _Registered:
    """A user's function or class in the registry."""

    name: str
    target: Any

    def names(self) -> list[str]:
        parameters = inspect.signature(self.target).parameters.values()
        if inspect.isclass(self.target):
            return [each.name for each in parameters]
        return [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]

    def __call__(self, **options: Any) -> interfaces.Fighter:
        if not inspect.isclass(self.target):
            return players.named(
                players.as_fighter(functools.partial(self.target, **options)), self.name
            )
        try:
            inspect.signature(self.target).bind(**options)
        except TypeError as error:
            raise errors.UsageError(f"{self.name}: {error}; write {self.name}:key=value") from None
        try:
            made = players.as_fighter(self.target(**options))
        except errors.Error:
            raise
        except (Exception, SystemExit) as error:
            cause = errors.located(error)
            raise errors.UsageError(f"cannot make the fighter {self.name} ({cause})") from error
        object.__setattr__(made, "version", made.version or players.source_version(self.target))
        return players.named(made, self.name)


def register(name: str) -> Callable[[T], T]:
    """A decorator that names a Kaggle-style function, or a class of fighters or actors.

    The class's arguments, or the function's keyword-only ones, become options: `name:depth=3`.
    Registering a name of yours again replaces it, so a notebook's cell can be edited and run again.
    """
    registry.check_name(name)

    def add(target: T) -> T:
        summary = registry.summary_of(target, "a fighter of yours")
        FIGHTERS.replace(name, _Registered(name, target), summary)
        return target

    return add


def _split(description: str) -> tuple[str, dict[str, Any]]:
    """Reads `name` or `name:key=value,key=value`. A path may itself hold a colon."""
    colons = [found.start() for found in re.finditer(r":(?=\s*\w+\s*=)", description)]
    if not colons and description.rpartition(":")[0] in FIGHTERS:
        colons = [description.rindex(":")]
    if not colons or os.path.exists(description):
        return description, {}
    colon = next((at for at in reversed(colons) if os.path.exists(description[:at])), colons[0])
    # An option runs to the next `,key=` that is not inside quotes.
    option = r"""(?:(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|(?!,\s*\w+\s*=).)+"""
    pairs = re.findall(f"(?:^|,)({option})", description[colon + 1 :], re.DOTALL)
    return description[:colon], settings.parse(pairs)


def _is_file(name: str) -> bool:
    is_code = name.endswith(".py") or os.path.isfile(name) or bundles.is_bundle(name)
    return name not in FIGHTERS and is_code


def names_a_file(description: str) -> bool:
    """Whether making this fighter would run somebody's code."""
    return _is_file(_split(description)[0])


def fighter(player: Any, **options: Any) -> interfaces.Fighter:
    """Returns a fighter.

    Args:
        player: a name (`negamax`), a name with options (`mcts:simulations=200`), one of Kaggle's
            (`kaggle:greedy`), a run folder, a Kaggle submission (a file, a folder or a `.tar.gz`),
            a Kaggle-style function or an `acme.Actor`.
        **options: the same as options in the name.
    """
    if not isinstance(player, str | os.PathLike):
        settings.refuse_unknown("fighter", options)
        return players.as_fighter(player)
    name, named_options = _split(os.path.expanduser(player))
    options = {**named_options, **options}
    if name in FIGHTERS:
        settings.refuse_unknown(name, options, FIGHTERS[name])
        return FIGHTERS[name](**options)
    if name == SELF:
        from mrl.agents.rollouts import league

        settings.refuse_unknown(name, options)
        return league.PastVersions()
    if name.startswith("kaggle:"):
        from mrl.environments.adapters import kaggle

        settings.refuse_unknown(name, options)
        agent = name.removeprefix("kaggle:")
        return kaggle.KaggleFighter(agent, fighter(agent) if agent in _FOOTBALL else None)
    if os.path.isdir(name) and not _is_file(name):
        from mrl.agents import trained

        return trained.RunFighter(name, options)
    if _is_file(name):
        from mrl.agents.opponents.bots import fighter as file_fighter

        return file_fighter.FileFighter(name, options)
    if os.sep in name:
        raise errors.UsageError(f"there is no run folder {name!r}")
    raise errors.unknown("fighter", name, FIGHTERS.summaries)
