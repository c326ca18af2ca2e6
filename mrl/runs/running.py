"""A run in progress: its episodes, tests, logs and checkpoints."""

import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, Literal

import acme
import dm_env
import numpy as np
from acme.utils import counting

from mrl import interfaces
from mrl.base import protocols, seeding
from mrl.interfaces import normalising
from mrl.process import compiling, interrupts
from mrl.process import workers as workers_lib
from mrl.runs import checkpoints, limits, live, nash_conv, progress, scores, stored_specs
from mrl.runs import folder as folder_lib
from mrl.runs import schedule as schedule_lib
from mrl.runs import tensorboard as tensorboard_lib

WINDOW = 100  # Episodes over which training is scored and goals are judged.
_CHECKPOINT_SECONDS = 30
_CHECKPOINT_SHARE = 0.01  # Of the time, at most, goes into saving.

#: Called as `make(seed=, first_episode=)`, like `environments.make`.
EnvironmentFactory = Callable[..., dm_env.Environment]
BestBy = Literal["nash_conv", "score", "latest"]
AfterTest = Callable[[int, scores.Scores], bool]


@dataclasses.dataclass
class Progress:
    """How far a run has come. It is the trainer's own part of a checkpoint."""

    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0
    recent: list[Any] = dataclasses.field(default_factory=list)
    test: Any = None
    test_steps: int = -1
    best_test: Any = None
    standings: Any = ()


@dataclasses.dataclass
class Run:
    """Alternates training, tests and checkpoints until the schedule ends it.

    Fields that share a name with an argument of `train` have that argument's meaning.

    Attributes:
        folder: The run's folder, which the caller has claimed.
        environment: The environment that the agent trains in.
        done: How far the run has come. It is updated in place.
        board: Receives the rows of both logs, for TensorBoard.
        scheme: The name of the observations' encoding, which is stored in each checkpoint.
        exploitability: Measures the agent's present play, where that can be done.
    """

    folder: folder_lib.RunFolder
    schedule: schedule_lib.Schedule
    environment: dm_env.Environment
    agent: interfaces.Agent
    make_environment: EnvironmentFactory
    make_test_environment: EnvironmentFactory
    seed: int
    done: Progress
    goal_in_tests: bool
    board: tensorboard_lib.Board
    after_test: AfterTest | None
    scheme: str
    exploitability: nash_conv.Measure
    best_by: BestBy

    def __post_init__(self) -> None:
        folder, environment, agent, done = self.folder, self.environment, self.agent, self.done
        self._spec = agent.learner and stored_specs.pack(acme.make_environment_spec(environment))
        self._league = environment if protocols.offers(environment, protocols.InLeague) else None
        if self._league:
            self._league.set_standings(done.standings)
        self._window = scores.Window(WINDOW, done.recent)
        self._train_log = folder.open_log("train.csv", "episodes", done.episodes, buffered=True)
        self._test_log = folder.open_log("test.csv", "steps", done.test_steps)
        self._started = compiling.clock() - done.seconds
        self._save_at = done.seconds + _CHECKPOINT_SECONDS
        self._test_seconds = self._test_ended = 0.0  # The latest test's length, and its end.

    def run(self, workers: workers_lib.Workers, show_progress: bool) -> schedule_lib.Summary:
        done = self.done
        counter = counting.Counter()
        counter.increment(steps=done.steps, episodes=done.episodes)
        report = live.Report(self.folder)
        layout = "{l_bar}{bar}| {elapsed} passed, {remaining} left{postfix}"
        with (
            contextlib.ExitStack() as stack,
            contextlib.closing(self._train_log),
            interrupts.deferred() as stop,
            progress.bar(
                "train", 1, show=show_progress, initial=min(self._spent(), 1), bar_format=layout
            ) as bar,
        ):
            limited = limits.EpisodeGuard(self.environment, self._left)
            loop = self.agent.loop(limited, counter, workers, self.make_environment)
            if hasattr(loop, "close"):
                stack.callback(loop.close)
            if done.test is None:
                self._test()
                self._save()
            with contextlib.suppress(interrupts.StopRequested):
                self._train(loop, stop, report, bar)
            self._save()
        with interrupts.saving():
            if not stop.is_set():
                self.folder.write_config(self.folder.read_config() | {"finished": True})
            report.draw(is_final=True)
        if recent := self._recent():
            opponents = scores.opponents_in(self.environment)
            recent = recent._replace(opponents=opponents, oracle=self.agent.oracle)
        return schedule_lib.Summary(
            *(done.steps, done.episodes, done.seconds, recent),
            test=scores.Scores(*done.test),
            best_test=scores.Scores(*done.best_test),
            goal_reached=self._is_reached(recent),
            interrupted=stop.is_set(),
            oracle=self.agent.oracle,
        )

    def _train(self, loop: Any, stop: threading.Event, report: live.Report, bar: Any) -> None:
        done, recent, period = self.done, self._recent(), self._period()
        while not (self._spent() >= 1 or stop.is_set() or self._is_reached(recent)):
            recent = self._record(loop.run_episode())
            if self._period() > period and self._has_time_to_test():
                self._test()
                period = self._period()
                if self.after_test and self.after_test(period, scores.Scores(*done.test)):
                    break
            if done.seconds > self._save_at:
                self._save()
            if report.is_due() and not stop.is_set():
                self._train_log.flush()
                report.draw(is_final=False)
            if not bar.disable:
                rate = done.steps / done.seconds
                test = scores.Scores(*done.test)
                shown = recent if recent and test.nash_conv is None else test
                bar.set_postfix_str(f"{done.steps} steps, {rate:.0f}/s, {shown}", refresh=False)
                bar.update(min(self._spent(), 1) - bar.n)
        if not stop.is_set():
            if done.test_steps < done.steps:
                self._test()
            self._save_weights("final")

    def _recent(self) -> scores.Scores | None:
        return self._window.scores() if self._window.episodes else None

    def _is_reached(self, recent: scores.Scores | None) -> bool:
        """Whether the goal is met. In self-play, where half of all games are won, tests decide."""
        goal, latest = self.schedule.goal_nash_conv, scores.Scores(*self.done.test).nash_conv
        if goal is not None and latest is not None and latest <= goal:
            return True
        if self.goal_in_tests:
            return self.schedule.is_reached(scores.Scores(*self.done.test))
        return recent is not None and recent.episodes >= WINDOW and self.schedule.is_reached(recent)

    def _spent(self) -> float:
        return self.schedule.spent(self.done.seconds, self.done.steps, self.done.episodes)

    def _left(self) -> tuple[float, float]:
        return self.schedule.left(compiling.clock() - self._started, self.done.steps)

    def _period(self) -> int:
        """Returns the index of the present period of training. A test is due whenever it rises."""
        every = self.schedule.eval_every
        return self.done.steps // every if every else int(10 * min(self._spent(), 2))

    def _has_time_to_test(self) -> bool:
        """Whether a test that is due may run now.

        Under a budget of `minutes` without `eval_every`, a test waits until training has lasted as
        long as the previous test did.
        """
        if self.schedule.minutes is None or self.schedule.eval_every:
            return True
        return compiling.clock() - self._test_ended >= self._test_seconds

    def _counts(self) -> dict[str, Any]:
        done = self.done
        done.seconds = compiling.clock() - self._started
        return {"steps": done.steps, "episodes": done.episodes, "seconds": round(done.seconds, 3)}

    def _record(self, result: Mapping[str, Any]) -> scores.Scores | None:
        self.done.steps, self.done.episodes = result["steps"], result["episodes"]
        if result.get("batch") == []:
            self._counts()
            return self._recent()
        episodes = result.get("batch") or [scores.score_episode(result, self.environment)]
        self._window.episodes.extend(episodes)
        recent = self._window.scores()
        each = [math.fsum(x) / len(x) for x in zip(*(episode.bodies for episode in episodes))]
        row = {
            **self._counts(),
            "episode_length": result["episode_length"],
            "episode_return": math.fsum(episode.score for episode in episodes) / len(episodes),
            **self._columns(recent),
            "illegal_moves": sum(episode.illegal_moves for episode in episodes),
            **{f"return_{body}": round(x, 5) for body, x in enumerate(each)},
        }
        own = {f"own_{x}" if x in row else x: y for x, y in self.agent.diagnostics().items()}
        own |= result.get("columns", {})
        if league := self._league:
            own |= {f"against {x.name}": y for x, y in zip(league.opponents, league.standings)}
        row |= {name: _rounded(value) for name, value in own.items() if name not in row}
        self._train_log.write(row)
        self.board.write("train", row)
        return recent

    def _columns(self, result: scores.Scores) -> dict[str, Any]:
        names = ["mean_return", "std_return", "win_rate"]
        if result.win_rate is not None:
            names.append("draw_rate")
        rounded = {name: _rounded(getattr(result, name), 7) for name in names}
        return {**rounded, **dict(result.counts), "oracle": int(self.agent.oracle)}

    def _test(self) -> None:
        """Tests the agent, always on the same episodes, in an environment apart from training's."""
        done, episodes = self.done, self.schedule.eval_episodes
        began, test_seed = compiling.clock(), seeding.derive(self.seed, "test")
        seed = seeding.derive(test_seed, "actor")
        with self._test_environment(seed=test_seed, first_episode=0) as environment:
            seconds = limits.seconds_allowed(environment, self._left()[1])
            copies = self._test_environment
            evaluation = self.agent.examine_copies(copies, episodes, test_seed, seconds)
            evaluation = evaluation or self.agent.examine(environment, episodes, seed)
            if evaluation is None:
                actor = self.agent.evaluator(environment, seed)
                limited = limits.EpisodeGuard(environment, lambda: (math.inf, self._left()[1]))
                evaluation = scores.Evaluation(scores.evaluate(limited, actor, episodes), {}, None)
            opponents = scores.opponents_in(environment)
        result, is_best = evaluation.scores, evaluation.is_best
        is_best = self.best_by == "latest" or (
            self._is_best(result) if is_best is None else is_best
        )
        if found := self.exploitability():
            result = result._replace(nash_conv=found.nash_conv, nash_conv_sampled=not found.exact)
            if self.best_by == "nash_conv":
                is_best = self._is_least_exploitable(found.nash_conv)
        self._test_ended = compiling.clock()
        self._test_seconds = self._test_ended - began
        if done.test is None:  # The run's time starts after the first test.
            self._started = self._test_ended
        done.test = result._replace(opponents=opponents, oracle=self.agent.oracle)
        done.test_steps = done.steps
        row = self._counts() | ({"nash_conv": found.nash_conv} if found else {})
        row |= self._columns(evaluation.scores)
        row["illegal_moves"] = evaluation.scores.illegal_moves
        row |= {f"against {name}": share for name, share in evaluation.against.items()}
        row |= evaluation.columns
        self._test_log.write(row)
        self.board.write("test", row)
        if is_best or done.best_test is None:
            done.best_test = done.test
            self._save_weights("best")

    def _test_environment(self, *, seed: int, first_episode: int) -> dm_env.Environment:
        """Makes a test environment that normalises its observations as training now does."""
        environment = self.make_test_environment(seed=seed, first_episode=first_episode)
        normalising.freeze(environment, normalising.statistics_of(self.environment))
        return environment

    def _is_best(self, result: scores.Scores) -> bool:
        def rank(test: scores.Scores) -> tuple[float, ...]:
            return (test.win_rate or 0, test.mean_return)

        best = self.done.best_test
        return best is None or rank(result) >= rank(scores.Scores(*best))

    def _is_least_exploitable(self, nash_conv: float) -> bool:
        best = self.done.best_test and scores.Scores(*self.done.best_test).nash_conv
        return best is None or nash_conv <= best

    def _write(self, name: str, agent_state: dict[str, Any]) -> None:
        self.done.recent = list(self._window.episodes)
        self.done.standings = self._league.standings if self._league else ()
        state = {
            "agent": agent_state,
            "progress": vars(self.done),
            "encoding": self.scheme,
            "spec": self._spec,
            "statistics": normalising.statistics_of(self.environment),
        }
        if self.agent.has_checkpoints:
            self.folder.write_checkpoint(name, state)

    def _save_weights(self, name: str) -> None:
        self._write(name, checkpoints.without_training(self.agent.save()))

    @interrupts.saving()
    def _save(self) -> None:
        self._train_log.flush()  # The log must never be behind the checkpoint.
        began = time.monotonic()
        self._write("latest", self.agent.save())
        pause = max(_CHECKPOINT_SECONDS, (time.monotonic() - began) / _CHECKPOINT_SHARE)
        self._save_at = compiling.clock() - self._started + pause


def _rounded(value: Any, digits: int = 5) -> Any:
    return float(f"{value:.{digits}g}") if isinstance(value, float | np.floating) else value
