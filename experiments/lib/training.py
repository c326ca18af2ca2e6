"""Training a named agent on a named environment."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import dm_env

from mrl import interfaces, runs
from mrl.agents import catalogue, starting, trained
from mrl.agents.rollouts import league
from mrl.base import errors, settings
from mrl.environments import catalogue as environments
from mrl.environments import games
from mrl.experiments.lib import dependencies, seats
from mrl.interfaces import bodies
from mrl.process import plugins
from mrl.rules import survey
from mrl.runs import dependencies as recorded
from mrl.runs import files

_BUDGETS = ("minutes", "num_steps", "num_episodes")
_DEFAULT_MINUTES = 2
_TEST_MOVES = 2000  # In a game of unknown speed.
Around = Callable[[interfaces.Agent, Any, seats.SeatFactory, int], interfaces.Agent]


def _continued(folder: runs.RunFolder, given: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings of an earlier run, which those now given may only repeat."""
    earlier = trained.read_config(folder)
    if "agent" in earlier:
        trained.require_plugins(earlier, "resuming")
    if given["agent_config"].get("oracle") and "oracle" in earlier.get("agent_config", ()):
        earlier["agent_config"]["oracle"] = True  # The run is labelled so from then on.
    for key, value in files.recordable(given).items():
        if key not in earlier:
            raise errors.UsageError(f"{folder.config_path} lacks {key!r}, so it cannot be resumed")
        old = earlier[key]
        if isinstance(value, dict):
            old = {name: old.get(name) for name in value}
        if value not in (None, []) and value != old:
            raise errors.UsageError(f"cannot resume {folder.path} with {key} {value}: it has {old}")
    for key in ("opponents", "eval_opponents"):  # A folder from elsewhere must not run code.
        for name in () if given[key] else filter(catalogue.names_a_file, earlier[key]):
            raise errors.UsageError(f"resuming would run {name}; give the --{key[:-1]} flags again")
    _require_environment(env := earlier["env"], earlier.get("plugins", ()), given, "resuming")
    config = {**earlier["env_config"], **given["env_config"]}
    return {**earlier, "env_config": environments.completed(env, config)}


def _inherited(first: trained.RunFighter, given: dict[str, Any]) -> dict[str, Any]:
    """Fills in what a new run takes over from the one that it starts from."""
    if not given["env"]:
        _require_environment(first.env, first.plugins, given, "starting from it")
        own = {k: v for k, v in first.env_config.items() if k not in seats.OPPONENT_POOL_KEYS}
        own = environments.completed(str(first.env), own)
        given = given | {"env": first.env, "env_config": own | given["env_config"]}
    kind = catalogue.AGENTS[agent := given["agent"] or first.config.name]
    values = starting.settings(first, kind) | given["agent_config"]
    return given | {"agent": agent, "agent_config": values}


def _require_environment(env: Any, plugins: Sequence[str], given: Any, what: str) -> None:
    """A folder alone never runs code."""
    if environments.imports_a_module(env := str(env)) and not given["env"]:
        raise errors.UsageError(f"{what} would import a module; give --env={env} again")
    if plugins and ":" not in env and env not in games.GAMES and env not in environments.SOLO:
        again = " ".join(f"--plugin={name}" for name in plugins)
        raise errors.UsageError(f"{what} needs the game {env}; give {again} again")


def _testing(env: str, training: seats.SeatFactory, given: Sequence[str]) -> seats.SeatFactory:
    """Tests meet fixed fighters: those given, or else those of training, or the game's own."""
    if catalogue.SELF in given:
        raise errors.UsageError("a test needs fixed opponents, which self is not")
    if not given and catalogue.SELF not in training.opponents:
        config = dict(training.config)
        is_fixed = not config.pop("prefer_losses", False)
        return training if is_fixed else seats.SeatFactory(env, training.opponents, config)
    fixed = [name for name in training.opponents if name != catalogue.SELF]
    return training.against(given or fixed or catalogue.yardsticks(training.seating))


def _test_length(training: seats.SeatFactory) -> int:
    """Returns the episodes in a test: many where wins are the measure and games are quick."""
    seating, usual = training.seating, runs.Schedule.eval_episodes
    if "football" in seating.name:
        return 50 if "academy" in seating.name else 2
    if seating.game and survey.is_needed(seating.game):
        return survey.games_within(seating.game, _TEST_MOVES)
    if training.opponents:
        return usual if seating.units or seating.encoder else 200
    count = bodies.MultiAgentSpec(seating.spec).count
    return usual if count < 8 else -(-usual // count)


def _seat(chosen: Mapping[str, Any]) -> seats.SeatFactory:
    default = catalogue.SELF if catalogue.AGENTS[chosen["agent"]].plays_itself else "random"
    return seats.SeatFactory(chosen["env"], chosen["opponents"], chosen["env_config"], default)


def _versions(
    chosen: Mapping[str, Any], config: Any, training: seats.SeatFactory, testing: seats.SeatFactory
) -> dict[str, str]:
    fighters = [*training.fighters, *testing.fighters]
    return (
        dependencies.of(chosen["env"], chosen["agent"], config.as_dict(), fighters)
        | training.depends_on
    )


class Resolved(NamedTuple):
    """What a run would record, once presets and the environment's own facts are filled in."""

    agent_config: dict[str, Any]
    env_config: dict[str, Any]
    depends_on: dict[str, str]

    def difference(self, config: Mapping[str, Any]) -> str | None:
        """Names a setting in which a stored run with the same arguments is unlike this one."""
        used, asked = config["agent_config"], files.recordable(self.agent_config)
        pairs = [(key, used[key], asked[key]) for key in used if key in asked]
        for key in "masks", "team":
            pairs.append((key, bool(config["env_config"].get(key)), bool(self.env_config.get(key))))
        return next((f"{key} {old}, not {new}" for key, old, new in pairs if old != new), None)


def check(arguments: Mapping[str, Any]) -> Resolved:
    """Refuses the arguments of a new run as `train` would, without building its agent."""
    chosen = {"opponents": [], "eval_opponents": [], "env_config": {}, **arguments}
    training = _seat(chosen)
    testing = _testing(chosen["env"], training, chosen["eval_opponents"])
    given = {name: chosen[name] for name in runs.Schedule.names() if name in chosen}
    runs.Schedule(**{"minutes": _DEFAULT_MINUTES, **given})
    config = catalogue.AGENTS[chosen["agent"]].tuned(
        training.seating, chosen.get("agent_config", {})
    )
    return Resolved(config.as_dict(), training.config, _versions(chosen, config, training, testing))


def train(
    run_dir: files.PathLike,
    env: str | None = None,
    agent: str | None = None,
    *,
    opponents: Sequence[str] = (),
    eval_opponents: Sequence[str] = (),
    env_config: Mapping[str, Any] | None = None,
    agent_config: Mapping[str, Any] | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    ray_address: str | None = None,
    tensorboard: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    show_progress: bool = False,
    after_test: Callable[[int, runs.Scores], bool] | None = None,
    init_from: files.PathLike | None = None,
    around: Around | None = None,
    description: Mapping[str, Any] | None = None,
    **schedule: Any,
) -> runs.Summary:
    """Does what `mrl train` does. `schedule` takes the fields of `runs.Schedule`.

    A resumed run needs only its folder. It keeps its settings, and may get a new schedule.

    With `init_from` it starts from that run's weights, and by default in its environment and with
    its agent. `around` takes the new agent, its settings, its seat and a seed, and returns the
    agent that is run in its place, as imitation does. `description` has further JSON values for
    `config.json`.
    """
    folder = runs.RunFolder(run_dir)
    settings.refuse_unknown("schedule", schedule, runs.Schedule)
    schedule = {key: value for key, value in schedule.items() if value is not None}
    chosen: dict[str, Any] = {
        "env": env,
        "agent": agent,
        "opponents": list(opponents),
        "eval_opponents": list(eval_opponents),
        "env_config": dict(env_config or {}),
        "agent_config": dict(agent_config or {}),
        "seed": seed,
    }
    origin = os.fspath(init_from) if init_from else None
    if resume:
        chosen = _continued(folder, chosen)
        if origin not in (None, chosen.get("init_from")):
            raise errors.UsageError(
                f"cannot resume {folder.path} from {origin}: it began otherwise"
            )
        origin = chosen.get("init_from")
    is_new = not (resume and folder.checkpoint_path("latest").exists())
    first = starting.source(origin) if origin and is_new else None
    if first and not resume:
        chosen = _inherited(first, chosen)
    if resume:
        new_budget = dict.fromkeys(_BUDGETS) if schedule.keys() & set(_BUDGETS) else {}
        schedule = {**chosen.get("schedule", {}), **new_budget, **schedule}
        settings.refuse_unknown(f"{folder.config_path}'s schedule", schedule, runs.Schedule)
    elif chosen["env"] is None or chosen["agent"] is None:
        raise errors.UsageError("a new run needs --env and --agent")
    else:
        if len(set(opponents)) > 1 and "opponent_weights" not in chosen["env_config"]:
            chosen["env_config"] = {"prefer_losses": True} | chosen["env_config"]
        if not schedule.keys() & set(_BUDGETS):
            schedule["minutes"] = _DEFAULT_MINUTES

    kind, training = catalogue.AGENTS[chosen["agent"]], _seat(chosen)
    if reason := trained.mismatch(chosen.get("trained_on", {}), training.seating):
        raise errors.UsageError(f"cannot resume {folder.path} in {chosen['env']}: {reason}")
    config = kind.tuned(training.seating, chosen["agent_config"])
    if "eval_episodes" not in schedule:
        schedule["eval_episodes"] = _test_length(training)
    pool = league.pool_in(training.fighters)
    testing = _testing(chosen["env"], training, chosen["eval_opponents"])
    versions = _versions(chosen, config, training, testing)
    versions |= {"run that it starts from": first.version} if first else {}
    if what := recorded.changed(chosen.get("depends_on", {}), versions):
        raise errors.UsageError(
            f"cannot resume {folder.path}: it was trained with {what}; a new run can start from "
            "its weights with --init_from"
        )

    def make_agent(environment: dm_env.Environment, seed: int) -> interfaces.Agent:
        if pool:
            league.check_unstacked(environment, "the opponent self")
        build = functools.partial(starting.agent, first, config) if first else config.build
        made = build(training.seating, environment, seed)
        made = around(made, config, training, seed) if around else made
        return league.SelfPlaying(made, pool) if pool and not made.keeps_league else made

    return runs.train(
        run_dir,
        training,
        make_agent,
        runs.Schedule(**schedule),
        seed=chosen["seed"] or 0,
        make_test_environment=testing,
        goal_in_tests=pool is not None,
        jobs=jobs,
        ray_address=ray_address,
        tensorboard=tensorboard,
        description={
            **(description or {}),
            **{key: chosen[key] for key in ("env", "agent", "eval_opponents")},
            "plugins": plugins.names() or chosen.get("plugins", []),
            "opponents": training.opponents,
            "depends_on": chosen.get("depends_on", {}) | versions,
            "env_config": training.config,
            "agent_config": config.as_dict(),
            **({"init_from": origin} if origin else {}),
            "bodies": bodies.MultiAgentSpec(training.seating.spec).count,
            "trained_on": trained.signature(training.seating),
        },
        resume=resume,
        overwrite=overwrite,
        show_progress=show_progress,
        after_test=after_test,
        start=first.seen_as if first else None,
    )
