"""Running a named agent on bsuite: one setting, or hundreds."""

import contextlib
import dataclasses
import functools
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


def _is_finished(results_dir: files.PathLike, bsuite_id: str, runner: _Runner) -> bool:
    """Refuses results that are somebody else's. Our own are redone if short or damaged."""
    from mrl.environments.adapters.bsuite import results

    if not (path := results.csv_path(results_dir, bsuite_id)).exists():
        return False
    facts = results.describe(results_dir, bsuite_id)
    for key, value in runner.identity().items():
        if facts.get(key) != value:
            raise errors.UsageError(
                f"{path} has results of another {key}; use --overwrite or another --results_dir"
            )
    try:
        episodes = results.read(results_dir, bsuite_id).episode.max()
    except errors.UsageError as error:
        warnings.warn(f"{error}; running it again", stacklevel=1)
        return False
    is_solved = runner.stop_when_solved and bool(facts.get("solved"))
    return is_solved or episodes >= runner.length(bsuite_id)


def _outcome(results_dir: files.PathLike, ids: list[str]) -> dict[str, Any]:
    """Returns the scores of the experiments that were asked for, with all that the folder has."""
    from mrl.environments.adapters.bsuite import environment, results, summary

    ids = [each for each in ids if results.csv_path(results_dir, each).exists()]
    found = (
        summary.experiments(results_dir, dict.fromkeys(map(environment.experiment_of, ids)))
        if ids
        else {}
    )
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
        due = [each for each in ids if overwrite or not _is_finished(results_dir, each, runner)]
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
    outcome = _outcome(results_dir, [each for each in ids if each not in failed])
    return outcome | {
        "ran": len(due) - len(failed),
        "skipped": skipped,
        "failed": failed,
        "gaps": gaps,
    }
