"""Trains an agent on an environment, both given by name, in a new run or a resumed one."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import dm_env

from mrl import interfaces, runs
from mrl.agents import catalogue, starting, trained
from mrl.agents import config as agent_configs
from mrl.agents.rollouts import league
from mrl.base import errors, settings
from mrl.environments import catalogue as environments
from mrl.environments import games
from mrl.environments.games import kaggle_game
from mrl.equilibria import trees
from mrl.experiments.lib import dependencies, seats
from mrl.interfaces import bodies
from mrl.process import plugins
from mrl.rules import survey
from mrl.runs import dependencies as recorded
from mrl.runs import files, running

_BUDGETS = ("minutes", "num_steps", "num_episodes")
_DEFAULT_MINUTES = 2
_TEST_MOVES = 2000  # The moves in one test of a game that is slow, or whose speed is unknown.
_QUICK_TEST_MOVES = 40_000  # The most moves in one test of a built-in game.
#: Takes a new agent, its settings, its seat's factory and a seed. Returns the agent to run instead.
Around = Callable[[interfaces.Agent, Any, seats.SeatFactory, int], interfaces.Agent]


def _resumed_settings(folder: runs.RunFolder, given: dict[str, Any]) -> dict[str, Any]:
    """Returns the stored settings of a run that is to be resumed.

    Raises:
        UsageError: A `given` setting differs from the stored one, or resuming would run code that
            only the folder names.
    """
    stored = trained.read_config(folder)
    if "agent" in stored:
        trained.require_plugins(stored, "resuming")
    if given["agent_config"].get("oracle") and "oracle" in stored.get("agent_config", ()):
        stored["agent_config"]["oracle"] = True  # The run counts as an oracle from here on.
    names = [getattr(each, "name", each) for each in given["opponents"]]
    for key, value in files.recordable(given | {"opponents": names}).items():
        if key not in stored:
            raise errors.UsageError(f"{folder.config_path} lacks {key!r}, so it cannot be resumed")
        old = stored[key]
        if isinstance(value, dict):
            old = {name: old.get(name) for name in value}
        if value not in (None, []) and value != old:
            raise errors.UsageError(f"cannot resume {folder.path} with {key} {value}: it has {old}")
    for key in ("opponents", "eval_opponents"):  # A folder from elsewhere must not run code.
        for name in () if given[key] else filter(catalogue.names_a_file, stored[key]):
            raise errors.UsageError(f"resuming would run {name}; give the --{key[:-1]} flags again")
    _check_stored_environment(env := stored["env"], stored.get("plugins", ()), given, "resuming")
    config = {**stored["env_config"], **given["env_config"]}
    opponents = given["opponents"] or stored["opponents"]
    return {**stored, "opponents": opponents, "env_config": environments.completed(env, config)}


def _inherited_settings(parent: trained.RunFighter, given: dict[str, Any]) -> dict[str, Any]:
    """Completes `given` with the environment, agent and settings of the `init_from` run."""
    if not given["env"]:
        _check_stored_environment(parent.env, parent.plugins, given, "starting from it")
        config = {k: v for k, v in parent.env_config.items() if k not in seats.OPPONENT_POOL_KEYS}
        config = environments.completed(str(parent.env), config)
        given = given | {"env": parent.env, "env_config": config | given["env_config"]}
    kind = catalogue.AGENTS[agent := given["agent"] or parent.config.name]
    values = starting.settings(parent, kind) | given["agent_config"]
    return given | {"agent": agent, "agent_config": values}


def _check_stored_environment(
    env: str | None, plugins: Sequence[str], given: Mapping[str, Any], what: str
) -> None:
    """Raises `UsageError` if a stored run's environment needs code that the user did not name.

    A run folder may come from someone else, so its settings alone must never import anything.

    Args:
        env: The environment's name in the stored run.
        plugins: The plugins with which the stored run was trained.
        given: The arguments that the user gave.
        what: The action, such as "resuming", which starts the error message.
    """
    if environments.imports_a_module(env := str(env)) and not given["env"]:
        raise errors.UsageError(f"{what} would import a module; give --env={env} again")
    if plugins and ":" not in env and env not in games.GAMES and env not in environments.SOLO:
        again = " ".join(f"--plugin={name}" for name in plugins)
        raise errors.UsageError(f"{what} needs the game {env}; give {again} again")


def _test_seat(env: str, training: seats.SeatFactory, given: Sequence[str]) -> seats.SeatFactory:
    """Returns the factory of the test environment, whose opponents are fixed.

    The opponents are those `given`, or else those of training without `self`, or else the game's
    reference fighters. The pool never favours the opponents that the agent loses to.
    """
    if catalogue.SELF in given:
        raise errors.UsageError("a test needs fixed opponents, which self is not")
    if not given and catalogue.SELF not in training.opponents:
        config = dict(training.config)
        is_fixed = not config.pop("prefer_losses", False)
        return training if is_fixed else seats.SeatFactory(env, training.opponents, config)
    fixed = [name for name in training.opponents if name != catalogue.SELF]
    return training.against(given or fixed or catalogue.yardsticks(training.seating))


def _default_eval_episodes(training: seats.SeatFactory) -> int:
    """Returns the default number of episodes in a test.

    A win rate needs many games, so a quick game gets 200. Slow or long games get fewer, and so do
    environments in which one episode yields the returns of many bodies.
    """
    seating, game, usual = training.seating, training.seating.game, runs.Schedule.eval_episodes
    if "football" in seating.name:
        return 50 if "academy" in seating.name else 2
    if seating.name.startswith("atari:"):
        return 3
    if game and survey.is_needed(game):
        return survey.games_within(game, _TEST_MOVES)
    most = usual if seating.units or seating.encoder else 200
    if isinstance(game, kaggle_game.KaggleGame) and not game.combinatorial:
        moves = _TEST_MOVES if seating.name.startswith("kaggle:") else _QUICK_TEST_MOVES
        return min(most, game.num_seats * max(moves // game.max_moves // game.num_seats, 1))
    if training.opponents:
        return most
    count = bodies.MultiAgentSpec(seating.spec).count
    return usual if count < 8 else -(-usual // count)


def _training_seat(chosen: Mapping[str, Any], imitates: bool = False) -> seats.SeatFactory:
    """Returns the factory of the training environment. The agent decides the default opponent."""
    kind = catalogue.AGENTS[chosen["agent"]]
    # An imitator does not learn from its games, and so needs no equilibrium's preset.
    default = kind.default_opponent if kind.plays_itself or not imitates else lambda _: "random"
    env, opponents, config = chosen["env"], chosen["opponents"], chosen["env_config"]
    return seats.SeatFactory(env, opponents, config, default, for_learning=True)


def _best_by(
    chosen: Mapping[str, Any], training: seats.SeatFactory, config: agent_configs.AgentConfig
) -> running.BestBy:
    """Returns what chooses a run's best checkpoint.

    The score does if the run was given only fixed opponents to beat. Otherwise NashConv does, where
    there is one. Without it, an agent that approaches an equilibrium is at its best at the end.
    """
    game, plays_itself = training.seating.game, catalogue.SELF in training.opponents
    if "best_by" in chosen or game is None or (chosen["opponents"] and not plays_itself):
        return chosen.get("best_by", "score")
    if (training.seating.needs_mixed_play or config.seeks_equilibrium) and trees.if_small(game):
        return "nash_conv"
    return "latest" if plays_itself and config.seeks_equilibrium else "score"


def _resolve(
    chosen: Mapping[str, Any], training: seats.SeatFactory
) -> tuple[agent_configs.AgentConfig, seats.SeatFactory, dict[str, str]]:
    """Returns a run's agent settings, the factory of its test environment and its `depends_on`."""
    kind = catalogue.AGENTS[chosen["agent"]]
    config = kind.tuned(training.seating, chosen.get("agent_config", {}))
    testing = _test_seat(chosen["env"], training, chosen["eval_opponents"])
    fighters = [*training.fighters, *testing.fighters]
    versions = dependencies.of(chosen["env"], chosen["agent"], config.as_dict(), fighters)
    return config, testing, versions | training.depends_on


class Resolved(NamedTuple):
    """The settings that a new run would record, with all presets and defaults filled in.

    Attributes:
        agent_config: All of the agent's settings.
        env_config: The environment's settings.
        depends_on: The versions of the user's code and fighters that the run uses.
        best_by: What chooses the run's best checkpoint.
    """

    agent_config: dict[str, Any]
    env_config: dict[str, Any]
    depends_on: dict[str, str]
    best_by: str

    def difference(self, config: Mapping[str, Any]) -> str | None:
        """Describes the first setting that differs in a stored run's `config`, if any does."""
        used, asked = config["agent_config"], files.recordable(self.agent_config)
        pairs = [(key, used[key], asked[key]) for key in used if key in asked]
        pairs = [pair for pair in pairs if pair[0] != "determinise"]  # It only permits a run.
        pairs.append(("best_by", config.get("best_by", "score"), self.best_by))
        for key in "masks", "team":
            pairs.append((key, bool(config["env_config"].get(key)), bool(self.env_config.get(key))))
        if seen := self.env_config.get("observation"):
            recorded = environments.completed(config["env"], config["env_config"])
            pairs.append(("observation", recorded.get("observation"), seen))
        return next((f"{key} {old}, not {new}" for key, old, new in pairs if old != new), None)


def check(arguments: Mapping[str, Any]) -> Resolved:
    """Checks the keyword arguments of a new run as `train` would, without building its agent.

    Returns:
        The settings that the run would record.
    """
    chosen = {"opponents": [], "eval_opponents": [], "env_config": {}, **arguments}
    training = _training_seat(chosen)
    given = {name: chosen[name] for name in runs.Schedule.names() if name in chosen}
    runs.Schedule(**{"minutes": _DEFAULT_MINUTES, **given})
    config, _, versions = _resolve(chosen, training)
    config.check_size(training.seating)
    return Resolved(config.as_dict(), training.config, versions, _best_by(chosen, training, config))


def train(
    run_dir: files.PathLike,
    env: str | None = None,
    agent: str | None = None,
    *,
    opponents: Sequence[Any] = (),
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
    """Trains an agent on an environment, with tests, checkpoints and a report: `mrl train`.

    A resumed run needs only `run_dir`. It keeps its settings, and may be given a new schedule.

    Args:
        run_dir: The folder for the run's settings, logs, checkpoints and report.
        env: The environment's name, such as `connectx` or `gymnasium:CartPole-v1`.
        agent: The agent's name, such as `dqn`.
        opponents: The names of the fighters for the other seats of a game. Several form a pool,
            and `self` stands for the agent's past versions. Defaults to `random`, or to `self` for
            an agent that learns by self-play, as `ppo` does under imperfect information.
        eval_opponents: The names of the opponents in tests. Defaults to the `opponents` other than
            `self`, or else to the game's reference fighters.
        env_config: The environment's settings.
        agent_config: Overrides of the agent's settings.
        seed: The seed of the environment, the agent and the opponents. Defaults to 0.
        jobs: The most processes that collect experience, for an agent that can use several.
            Defaults to one per core.
        ray_address: The address of a Ray cluster on which such an agent collects experience.
        tensorboard: Whether to also write TensorBoard logs to the run's `tensorboard/`.
        resume: Whether to continue the run in `run_dir` from its latest checkpoint.
        overwrite: Whether to replace the run that `run_dir` holds.
        show_progress: Whether to draw a progress bar.
        after_test: Called with the number and the scores of each test. The run ends if it returns
            `True`.
        init_from: The folder of a run whose weights the agent starts from. `env` and `agent` then
            default to those of that run.
        around: Called with the new agent, its settings, the factory of its environment and a seed.
            The agent that it returns is run instead. `imitate` uses this to wrap the learner.
        description: Further JSON values to store in the run's `config.json`.
        **schedule: The fields of `runs.Schedule`: the budget (`minutes`, `num_steps`,
            `num_episodes`), the goal (`goal_score`, `goal_win_rate`, `goal_nash_conv`) and the
            tests (`eval_every`, `eval_episodes`). The budget defaults to 2 minutes.

    Returns:
        The run's totals, and the scores of its last training episodes, last test and best test.

    Raises:
        UsageError: A name or a setting is invalid, or differs from that of the run to resume.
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
        chosen = _resumed_settings(folder, chosen)
        if origin not in (None, chosen.get("init_from")):
            raise errors.UsageError(
                f"cannot resume {folder.path} from {origin}: it began otherwise"
            )
        origin = chosen.get("init_from")
    is_new = not (resume and folder.checkpoint_path("latest").exists())
    parent = starting.source(origin) if origin and is_new else None
    if parent and not resume:
        chosen = _inherited_settings(parent, chosen)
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

    training = _training_seat(chosen, imitates=around is not None)
    if reason := trained.mismatch(chosen.get("trained_on", {}), training.seating):
        raise errors.UsageError(f"cannot resume {folder.path} in {chosen['env']}: {reason}")
    config, testing, versions = _resolve(chosen, training)
    if not (resume or parent):  # A stored network keeps its size.
        config.check_size(training.seating)
    if "eval_episodes" not in schedule:
        schedule["eval_episodes"] = _default_eval_episodes(training)
    pool = league.pool_in(training.fighters)
    versions |= {"run that it starts from": parent.version} if parent else {}
    if what := recorded.changed(chosen.get("depends_on", {}), versions):
        raise errors.UsageError(
            f"cannot resume {folder.path}: it was trained with {what}; a new run can start from "
            "its weights with --init_from"
        )

    def make_agent(environment: dm_env.Environment, seed: int) -> interfaces.Agent:
        if pool:
            league.check_unstacked(environment, "the opponent self")
        build = functools.partial(starting.agent, parent, config) if parent else config.build
        learner = build(training.seating, environment, seed)
        learner = around(learner, config, training, seed) if around else learner
        return league.SelfPlaying(learner, pool) if pool and not learner.keeps_league else learner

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
        start=parent.seen_as if parent else None,
        make_fighter=lambda agent: config.fighter(agent.save()) if agent.has_checkpoints else None,
        best_by="score" if around else _best_by(chosen, training, config),
    )
