"""The one trainer: it makes or restores an agent, takes the run's folder, and trains."""

import contextlib
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import dm_env

from mrl import interfaces
from mrl.base import errors, seeding
from mrl.interfaces import normalising
from mrl.networks import encoding
from mrl.process import compiling
from mrl.process import workers as workers_lib
from mrl.runs import checkpoints, files, limits, nash_conv, running, scores
from mrl.runs import folder as folder_lib
from mrl.runs import schedule as schedule_lib
from mrl.runs import tensorboard as tensorboard_lib

#: Called as `make(environment, seed)`.
AgentFactory = Callable[[dm_env.Environment, int], interfaces.Agent]


def _resume_point(folder: folder_lib.RunFolder) -> tuple[running.Progress, dict[str, Any] | None]:
    """Returns how far a run has come, and its latest checkpoint if it has one."""
    if not folder.checkpoint_path("latest").exists():
        if not folder.read_config()["checkpoints"]:
            folder.read_checkpoint("latest")  # It says why there is none.
        if folder.train_log.exists():
            raise errors.UsageError(f"{folder.path} has no latest checkpoint to resume from")
        return running.Progress(), None  # It was stopped before its first episode.
    saved = folder.read_checkpoint("latest")
    done = running.Progress(**saved["progress"])
    # The best checkpoint may be newer, and must not lose to a worse one.
    if folder.checkpoint_path("best").exists():
        try:
            done.best_test = folder.read_checkpoint("best")["progress"]["best_test"]
        except checkpoints.DamagedError as error:
            warnings.warn(f"{error}; the next test replaces it", stacklevel=1)
            done.test = done.best_test = None
    return done, saved


def _check_free(folder: folder_lib.RunFolder, overwrite: bool) -> None:
    folder.check_free()
    if not overwrite and folder.own_files():
        raise errors.UsageError(f"{folder.path} already holds a run; use --resume or --overwrite")


def train(
    run_dir: files.PathLike,
    make_environment: running.EnvironmentFactory,
    make_agent: AgentFactory,
    schedule: schedule_lib.Schedule,
    *,
    seed: int | None = None,
    make_test_environment: running.EnvironmentFactory | None = None,
    goal_in_tests: bool = False,
    jobs: int | None = None,
    ray_address: str | None = None,
    tensorboard: bool = False,
    description: Mapping[str, Any] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    show_progress: bool = False,
    after_test: running.AfterTest | None = None,
    start: Mapping[str, Any] | None = None,
    make_fighter: nash_conv.FighterFactory = nash_conv.own_fighter,
    best_by: running.BestBy | None = None,
) -> schedule_lib.Summary:
    """Trains an agent and records the run.

    Args:
        run_dir: where to write. Nothing is written until the agent has played a trial episode.
        make_environment: called with the keywords `seed` and `first_episode`.
        make_agent: called with the environment and a seed.
        schedule: the budget, the goal and the tests.
        seed: for everything. A resumed run keeps its own.
        make_test_environment: like `make_environment`, which it defaults to.
        goal_in_tests: whether the goal is judged on the latest test, as self-play needs.
        jobs: the most processes that play for an agent that can use them; by default one a core.
        ray_address: of a Ray cluster, whose cores then play for such an agent.
        tensorboard: whether to log to the folder's `tensorboard/` too.
        description: JSON values to add to `config.json`.
        resume: whether to continue from the latest checkpoint. Rows logged after it are redone.
        overwrite: whether to replace a run that the folder holds.
        show_progress: whether to draw a progress bar.
        after_test: called with each test's number and scores. The run ends if it returns true.
        start: the `encoding` and the `statistics` of a checkpoint whose weights `make_agent` gives
            the agent, so that they are shown observations as they were in training.
        make_fighter: given the agent, returns the fighter whose NashConv the tests report.
        best_by: what chooses the `best` checkpoint: the test's `nash_conv`, its `score`, or being
            the `latest`. By default NashConv does where there is one, unless all of the training's
            opponents are fixed.
    """
    folder = folder_lib.RunFolder(run_dir)
    if resume and overwrite:
        raise errors.UsageError("resume and overwrite exclude each other")
    workers = workers_lib.Workers.of(jobs, ray_address)
    if tensorboard:
        tensorboard_lib.require()
    earlier = folder.read_config() if resume else {}
    seed = seeding.resolve(earlier.get("seed", seed))
    make_test_environment = make_test_environment or make_environment
    with compiling.timed_run(), contextlib.ExitStack() as stack:
        done, saved = running.Progress(), None
        if resume:
            stack.enter_context(folder.claimed())
            done, saved = _resume_point(folder)
        else:
            _check_free(folder, overwrite)
        environment = make_environment(
            seed=seeding.derive(seed, "train"), first_episode=done.episodes
        )
        stack.enter_context(environment)
        if schedule.goal_win_rate is not None and not scores.has_winner(environment):
            raise errors.UsageError("nobody wins in this environment; give a --goal_score instead")
        source = saved or start or {"encoding": encoding.present_scheme(), "statistics": {}}
        normalising.resume(environment, source["statistics"])
        with encoding.encoded_as(scheme := source["encoding"]):
            agent = make_agent(environment, seeding.derive(seed, "agent"))
        if saved:
            agent.restore(saved["agent"])
        del saved, source  # They may be gigabytes.
        # Whatever can fail at once must do so before the folder is touched.
        if ray_address is not None and type(agent).loop is interfaces.Agent.loop:
            raise errors.UsageError("this agent learns in one process; leave out --ray_address")
        with make_test_environment(seed=seed, first_episode=0) as trial:
            briefly = limits.EpisodeGuard(trial, lambda: (0, 0), is_trial=True)
            scores.evaluate(briefly, agent.evaluator(trial, seed), 1)
            tested_against = scores.opponents_in(trial)
            exploitability = nash_conv.measure(trial, agent, make_fighter, seed)
        first = exploitability()
        if schedule.goal_nash_conv is not None and first is None:
            raise errors.UsageError("this run's tests have no NashConv; leave out --goal_nash_conv")
        if best_by is None:
            is_open = first and not interfaces.Seating.of(environment).fixed_opponents
            best_by = "nash_conv" if is_open else "score"
        facts = {
            "seed": seed,
            "schedule": schedule.as_dict(),
            "oracle": agent.oracle,
            "learner": agent.learner,
            "checkpoints": agent.has_checkpoints,
            "resumes_exactly": agent.resumes_exactly,
            "goal_in_tests": goal_in_tests,
            "has_winner": scores.has_winner(environment),
            "tested_against": tested_against,
            "best_by": best_by,
            "nash_conv": first and first.method,
            "tensorboard": tensorboard or earlier.get("tensorboard", False),
            "finished": False,
        }
        if not resume:
            stack.enter_context(folder.claimed(overwrite))
            _check_free(folder, overwrite)
        folder.write_config({**earlier, **files.recordable(description or {}), **facts})
        board = tensorboard_lib.Board(folder if tensorboard else None)
        stack.callback(board.close)
        run = running.Run(
            folder,
            schedule,
            environment,
            agent,
            make_environment,
            make_test_environment,
            seed,
            done,
            goal_in_tests,
            board,
            after_test,
            scheme,
            exploitability,
            best_by,
        )
        summary = run.run(workers, show_progress)
        if not summary.interrupted:
            folder.finish()
        return summary
