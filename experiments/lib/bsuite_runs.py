"""Running a named agent on bsuite: one setting, or hundreds."""

import contextlib
import dataclasses
import functools
import math
import pathlib
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from acme.utils import counting

from mrl import environments, errors, interfaces, seeding, settings, workers
from mrl.agents import catalogue
from mrl.runs import files, folder, progress, scores, trainer

_SETTINGS_PER_PROCESS = 24  # TensorFlow keeps what it has compiled for each agent.


class _ForeignError(errors.UsageError):
    pass


class _Result(NamedTuple):
    rows: list[dict[str, Any]]
    facts: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class _Runner:
    """A worker. It reads and writes no file, so it may be on another machine."""

    config: Any
    seed: int
    num_episodes: int | None
    stop_when_solved: bool
    digits: Any
    after_episode: Callable[[], Any] = lambda: None

    def __call__(self, bsuite_id: str) -> _Result | str:
        """Returns the cause if the setting fails."""
        try:
            return self._run(bsuite_id)
        except Exception as error:
            return str(error) if isinstance(error, errors.Error) else errors.summary(error)

    def identity(self) -> dict[str, Any]:
        """Returns what must be the same for earlier results to count."""
        return files.recordable(
            {"agent": self.config.name, "agent_config": self.config.as_dict(), "seed": self.seed}
        )

    def length(self, bsuite_id: str) -> int:
        from mrl.environments.adapters.bsuite import environment as adapter

        return self.num_episodes or adapter.num_episodes(bsuite_id)

    def _run(self, bsuite_id: str) -> _Result:
        from mrl.environments.adapters.bsuite import environment as adapter
        from mrl.environments.adapters.bsuite import plan, results

        started, seed = time.process_time(), seeding.derive(self.seed, bsuite_id)
        make = functools.partial(adapter.BsuiteEnvironment, bsuite_id, digits=self.digits)
        environment, length = make(seed=seed, first_episode=0), self.length(bsuite_id)
        seating = interfaces.Seating.of(environment)
        agent = self.config.build(seating, environment, seeding.derive(seed, "agent"))
        recorded, window = results.Recorded(environment, length), scores.Window(trainer.WINDOW)
        # bsuite scores the episodes of this one environment, so the agent must play them itself.
        loop = interfaces.Agent.loop(agent, recorded, counting.Counter(), workers.Crew(), make)
        is_solved = False
        while len(window.episodes) == 0 or not (
            is_solved or recorded.rows[-1]["episode"] == length
        ):
            window.episodes.append(scores.judge(loop.run_episode(), environment))
            is_solved = self.stop_when_solved and plan.is_solved(bsuite_id, recorded.rows[-1])
            self.after_episode()
        facts = {
            "oracle": agent.oracle,
            "solved": bool(is_solved),
            "mean_return": window.scores().mean_return,
            "cpu_seconds": round(time.process_time() - started, 1),
            "versions": folder.library_versions(),
        }
        return _Result(recorded.rows, self.identity() | facts)


def _own_episodes(results_dir: files.PathLike, bsuite_id: str, runner: _Runner) -> float:
    """Returns how far a setting has run: 0 if it is missing or damaged, and all if it is solved.

    Raises:
        _ForeignError: its results are of another agent, configuration or seed.
    """
    from mrl.environments.adapters.bsuite import results

    if not (path := results.csv_path(results_dir, bsuite_id)).exists():
        return 0
    try:
        facts = results.describe(results_dir, bsuite_id)
        for key, value in runner.identity().items():
            if facts.get(key) != value:
                raise _ForeignError(f"{path} has results of another {key}")
        episodes = results.read(results_dir, bsuite_id).episode.max()
    except (_ForeignError, files.NewerVersionError):
        raise
    except errors.UsageError as error:
        warnings.warn(f"{error}; it counts as not run", stacklevel=1)
        return 0
    return math.inf if runner.stop_when_solved and facts.get("solved") else episodes


def _due(results_dir: files.PathLike, ids: list[str], runner: _Runner) -> list[str]:
    try:
        return [
            each for each in ids if _own_episodes(results_dir, each, runner) < runner.length(each)
        ]
    except _ForeignError as error:
        raise errors.UsageError(f"{error}; use --overwrite or another --results_dir") from None


def _outcome(results_dir: files.PathLike, asked: list[str], runner: _Runner) -> dict[str, Any]:
    """Scores the experiments of some ids, on all of this runner's results that the folder has."""
    from mrl.environments.adapters.bsuite import environment, plan, results, summary

    own = []
    for each in plan.ids_of(",".join(set(map(environment.experiment_of, asked)))):
        try:
            own += [each] if _own_episodes(results_dir, each, runner) else []
        except _ForeignError as error:
            warnings.warn(f"{error}; it is left out of the score", stacklevel=1)
    found, ids = summary.experiments(results_dir, own), [each for each in own if each in asked]
    capable = {k: v for k, v in summary.capabilities(found).items() if v.score is not None}
    both: dict[str, Any] = found | capable
    return {
        "scores": {name: each.score for name, each in found.items()},
        "capabilities": {name: each.score for name, each in capable.items()},
        "partial": [name for name, each in both.items() if each.is_partial],
        "oracle": [name for name, each in both.items() if each.is_oracle],
        "settings": {
            each: {
                key: results.describe(results_dir, each).get(key)
                for key in ("mean_return", "solved", "cpu_seconds")
            }
            for each in ids
        },
    }


def run_bsuite(
    agent: str,
    bsuite_id: str,
    results_dir: files.PathLike,
    *,
    num_episodes: int | None = None,
    stop_when_solved: bool = False,
    mnist_dir: files.PathLike | None = None,
    agent_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    ray_address: str | None = None,
    overwrite: bool = False,
    show_progress: bool = False,
) -> dict[str, Any]:
    """Does what `mrl bsuite` does, and returns what its `--json` prints.

    `bsuite_id` is ids, experiments or `SWEEP`, with commas between them.
    """
    from mrl.environments.adapters.bsuite import mnist, plan, results

    kind, ids, crew = (
        catalogue.AGENTS[agent],
        plan.ids_of(bsuite_id),
        workers.Crew.of(jobs, ray_address),
    )
    config = kind.tuned(
        interfaces.Seating.of(environments.make("bsuite:catch/0")), agent_config or {}
    )
    num_episodes = settings.checked("num_episodes", num_episodes, int | None, 1)
    runner = _Runner(config, seeding.resolve(seed), num_episodes, stop_when_solved, None)
    failed, gaps = {}, {}
    with folder.exclusive(pathlib.Path(results_dir, ".lock"), results_dir):
        due = list(ids) if overwrite else _due(results_dir, ids, runner)
        skipped = len(ids) - len(due)
        if needy := [each for each in due if each.startswith("mnist")]:
            try:
                runner = dataclasses.replace(runner, digits=mnist.load(mnist_dir))
            except mnist.MissingError as error:
                if len(needy) == len(ids):
                    raise
                gaps = {each.partition("/")[0]: str(error) for each in needy}
                due = [each for each in due if each not in needy]
        costs = {each: runner.length(each) * plan.typical_steps(each) for each in due}
        layout = "{l_bar}{bar}| {elapsed} passed, {remaining} left{postfix}"
        with progress.bar(
            "bsuite", sum(costs.values()), show=show_progress, bar_format=layout
        ) as bar:
            if is_watched := len(due) == 1 and crew.ray_address is None:
                step = functools.partial(bar.update, plan.typical_steps(due[0]))
                runner = dataclasses.replace(runner, after_episode=step)
            due.sort(key=lambda each: -costs[each])
            finished = workers.each_done(lambda: runner, due, crew, _SETTINGS_PER_PROCESS)
            with contextlib.closing(finished):
                for count, (each, result) in enumerate(finished, 1):
                    if isinstance(result, _Result):
                        results.write(results_dir, each, *result)
                    else:
                        failed[each] = str(result)
                    bar.set_postfix_str(f"{count} of {len(due)} settings", refresh=False)
                    bar.update(0 if is_watched else costs[each])
    outcome = _outcome(results_dir, ids, runner)
    return outcome | {
        "ran": len(due) - len(failed),
        "skipped": skipped,
        "failed": failed,
        "gaps": gaps,
    }
