"""Training a named agent on a named environment."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dm_env

from mrl import interfaces, runs
from mrl.agents import catalogue, league, trained
from mrl.base import errors, protocols, settings
from mrl.environments import catalogue as environments
from mrl.environments import games
from mrl.experiments.lib import seats
from mrl.interfaces import bodies
from mrl.process import plugins
from mrl.rules import survey
from mrl.runs import files

_BUDGETS = ("minutes", "num_steps", "num_episodes")
_DEFAULT_MINUTES = 2
_TEST_MOVES = 2000  # In a game of unknown speed.


def _continued(folder: runs.RunFolder, given: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings of an earlier run, which those now given may only repeat."""
    earlier = trained.read_config(folder)
    if "agent" in earlier:
        trained.require_plugins(earlier, "resuming")
    if earlier.get("agent", "") in catalogue.AGENTS and "agent_config" in earlier:
        kind = catalogue.AGENTS[earlier["agent"]]
        earlier["agent_config"] = kind.stored(earlier["agent_config"])
        given = {**given, "agent_config": kind.respelled(given["agent_config"])}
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
    if environments.imports_a_module(env := earlier["env"]) and not given["env"]:
        raise errors.UsageError(f"resuming would import a module; give --env={env} again")
    if earlier.get("plugins") and ":" not in env and env not in games.GAMES:
        again = " ".join(f"--plugin={name}" for name in earlier["plugins"])
        raise errors.UsageError(f"resuming needs the game {env}; give {again} again")
    view = environments.as_trained(env, earlier["env_config"])
    return {**earlier, "env_config": {**view, **earlier["env_config"], **given["env_config"]}}


def _testing(env: str, training: seats.SeatFactory, given: Sequence[str]) -> seats.SeatFactory:
    """Tests meet fixed fighters: those given, or else those of training, or the game's own."""
    if catalogue.SELF in given:
        raise errors.UsageError("a test needs fixed opponents, which self is not")
    if not given and catalogue.SELF not in training.opponents:
        return training
    fixed = [name for name in training.opponents if name != catalogue.SELF]
    unweighted = {k: v for k, v in training.config.items() if k != "opponent_weights"}
    names = given or fixed or catalogue.yardsticks(training.seating)
    return seats.SeatFactory(env, names, unweighted)


def _test_length(training: seats.SeatFactory) -> int:
    """Returns the episodes in a test: many where wins are the measure and games are quick."""
    seating, usual = training.seating, runs.Schedule.eval_episodes
    if "football" in seating.name:
        return 50 if "academy" in seating.name else 2
    if seating.game and survey.is_needed(seating.game):
        return survey.games_within(seating.game, _TEST_MOVES)
    if training.opponents:
        return usual if protocols.offers(seating.game, protocols.HasUnits) else 200
    count = bodies.Roster(seating.spec).count
    return usual if count < 8 else -(-usual // count)


def _seat(chosen: Mapping[str, Any]) -> seats.SeatFactory:
    default = catalogue.SELF if catalogue.AGENTS[chosen["agent"]].plays_itself else "random"
    return seats.SeatFactory(chosen["env"], chosen["opponents"], chosen["env_config"], default)


def check(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Refuses the arguments of a new run as `train` would, without building its agent.

    Returns:
        The agent's settings.
    """
    chosen = {"opponents": [], "eval_opponents": [], "env_config": {}, **arguments}
    added = environments.for_learning(chosen["env"], chosen["env_config"])
    training = _seat(chosen | {"env_config": added | chosen["env_config"]})
    _testing(chosen["env"], training, chosen["eval_opponents"])
    given = {name: chosen[name] for name in runs.Schedule.names() if name in chosen}
    runs.Schedule(**{"minutes": _DEFAULT_MINUTES, **given})
    kind = catalogue.AGENTS[chosen["agent"]]
    return kind.tuned(training.seating, chosen.get("agent_config", {})).as_dict()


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
    **schedule: Any,
) -> runs.Summary:
    """Does what `mrl train` does. `schedule` takes the fields of `runs.Schedule`.

    A resumed run needs only its folder. It keeps its settings, and may get a new schedule.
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
    if resume:
        chosen = _continued(folder, chosen)
        new_budget = dict.fromkeys(_BUDGETS) if schedule.keys() & set(_BUDGETS) else {}
        schedule = {**chosen.get("schedule", {}), **new_budget, **schedule}
        settings.refuse_unknown(f"{folder.config_path}'s schedule", schedule, runs.Schedule)
    elif env is None or agent is None:
        raise errors.UsageError("a new run needs --env and --agent")
    else:
        added = environments.for_learning(env, chosen["env_config"])
        chosen["env_config"] = added | chosen["env_config"]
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

    def make_agent(environment: dm_env.Environment, seed: int) -> interfaces.Agent:
        if pool:
            league.check_unstacked(environment, "the opponent self")
        made = config.build(training.seating, environment, seed)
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
            **{key: chosen[key] for key in ("env", "agent", "eval_opponents")},
            "plugins": plugins.names() or chosen.get("plugins", []),
            "opponents": training.opponents,
            "env_config": training.config,
            "agent_config": config.as_dict(),
            "bodies": bodies.Roster(training.seating.spec).count,
            "trained_on": trained.signature(training.seating),
        },
        resume=resume,
        overwrite=overwrite,
        show_progress=show_progress,
        after_test=after_test,
    )
