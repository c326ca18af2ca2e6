"""Trains the many runs of a sweep or a study under one folder, locally or on a cluster."""

import contextlib
import errno
import functools
import json
import pathlib
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mrl import runs
from mrl.base import errors
from mrl.experiments.lib import training
from mrl.process import plugins
from mrl.process import workers as workers_lib
from mrl.runs import dependencies, files, migrations, results

_RESULT = "result.json"
_RUNS_PER_PROCESS = 16  # Processes are replaced, as TensorFlow never frees compiled graphs.
_DISK_FULL_ERRNOS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class Job(NamedTuple):
    """The description of one training run.

    Attributes:
        name: The run's folder, relative to the batch's `runs/`.
        arguments: Keyword arguments of `lib.train`. They are recorded, and identify the run.
        stop: The `after_test` callback of `lib.train`, which returns whether to stop the run early.
        settings: Keyword arguments that override `arguments` in training, and are not recorded.
    """

    name: str
    arguments: dict[str, Any]
    stop: Callable[[int, float], bool] | None = None
    settings: Mapping[str, Any] = {}


class Failure(NamedTuple):
    """The reason why a run has no result.

    Attributes:
        cause: A one-line description of what went wrong.
        was_stopped: Whether a signal stopped the run, in which case its settings are not at fault.
    """

    cause: str
    was_stopped: bool = False


def key_of(arguments: Mapping[str, Any]) -> str:
    """Returns canonical JSON of a run's arguments, which is unchanged by saving and loading."""
    return json.dumps(files.recordable(arguments), sort_keys=True)


def result_of(run_dir: pathlib.Path) -> dict[str, Any] | None:
    """Returns the `arguments` and `score` of a batch's run, or `None` if it has not finished."""
    path = run_dir / _RESULT
    return migrations.read(path, "result") if path.is_file() else None


def runs_in(path: files.PathLike) -> list[pathlib.Path] | None:
    """Returns the finished runs of a sweep or a study, and `None` for any other folder."""
    for folder in (results.ResultFolder(path, kind) for kind in (results.SWEEP, results.STUDY)):
        if folder.holds_result():
            return sorted(filter(result_of, (folder.path / name for name in folder.runs())))
    return None


def _train(run: runs.RunFolder, job: Job) -> Failure | None:
    """Trains one job and writes its `result.json`. Returns a `Failure` if it was interrupted.

    An unfinished run is resumed if that is known to give the same result, and otherwise starts
    again.
    """
    run.wait_for_lock()
    resume = job.stop is None and run.checkpoint_path("latest").exists() and run.holds_result()
    resume = resume and run.read_config()["resumes_exactly"] and not result_of(run.path)
    tests, was_pruned = {}, False

    def score_of(test: runs.Scores) -> float:
        if test.nash_conv is not None and run.read_config()["best_by"] == "nash_conv":
            return -test.nash_conv
        return test.mean_return

    def after_test(number: int, scores: runs.Scores) -> bool:
        nonlocal was_pruned
        tests[number] = score_of(scores)
        was_pruned = job.stop is not None and job.stop(number, tests[number])
        return was_pruned

    options: dict[str, Any] = {"jobs": 1, "resume": resume, "overwrite": not resume}
    summary = training.train(
        run.path, **{**job.arguments, **job.settings}, **options, after_test=after_test
    )
    if summary.interrupted:
        return Failure("a signal stopped it; the same command goes on", was_stopped=True)
    result = {"arguments": job.arguments, "score": score_of(summary.test)}
    result |= {"tests": list(tests.items()), "stopped": was_pruned} if job.stop else {}
    with run.claimed():
        run.write_json(_RESULT, result)
    return None


def _work(runs_dir: pathlib.Path | None, job: Job) -> Failure | dict[str, tuple[bytes, str]]:
    """Trains a job in a worker process, and returns a failure or the run's files to send back.

    The run is written under `runs_dir`, and no files are sent. If `runs_dir` is `None`, as on a
    cluster, the run is written to a temporary folder.
    """
    try:
        if runs_dir:
            return _train(runs.RunFolder(runs_dir / job.name), job) or {}
        with tempfile.TemporaryDirectory() as temporary:
            failure = _train(runs.RunFolder(temporary), job)
            contents = runs.RunFolder(temporary).contents()
            return failure or {k: v for k, v in contents.items() if "/latest." not in k}
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _DISK_FULL_ERRNOS:
            raise  # A full disk is not a failure of this run's settings.
        return Failure(str(error) if isinstance(error, errors.Error) else errors.located(error))


class Batch:
    """The folder of a sweep or a study, with the workers that train its runs. See `opened`."""

    def __init__(self, folder: results.ResultFolder, workers: workers_lib.Workers):
        self.folder = folder
        runs_dir = None if workers.ray_address else (folder.path / "runs").absolute()
        work = functools.partial(_work, runs_dir)
        self.workers = workers_lib.IsolatedWorkers(lambda: work, workers, _RUNS_PER_PROCESS)

    def run_dir(self, job: Job) -> pathlib.Path:
        return self.folder.path / "runs" / job.name

    def finished_jobs(self) -> list[Job]:
        """Returns the jobs of all the finished runs that the folder holds."""
        found = ((name, result_of(self.folder.path / name)) for name in self.folder.runs())
        return [Job(name.removeprefix("runs/"), each["arguments"]) for name, each in found if each]

    def finished(self, job: Job) -> dict[str, Any] | None:
        """Returns the job's result, or `None` if the folder has no finished run of the job."""
        run = runs.RunFolder(self.run_dir(job))
        if self.folder.is_foreign(f"runs/{job.name}") or not (result := result_of(run.path)):
            return None
        if key_of(result["arguments"]) != key_of(job.arguments) or not run.holds_result():
            return None
        config = run.read_config()
        for key in job.arguments.keys() & set(runs.Schedule.names()):
            if config["schedule"].get(key) != job.arguments[key]:
                raise self.folder.mismatch_error(
                    f"a run that was since trained further, {job.name}"
                )
        return result if config["finished"] else None

    def results(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, dict[str, Any] | Failure]]:
        """Trains the unfinished jobs, and yields every job with its result as soon as it has one.

        A job that a signal stopped, or whose process died, is tried a second time.
        """
        pending = []
        for job in jobs:
            if result := self.finished(job):
                yield job, result
            else:
                self.folder.reserve_run(f"runs/{job.name}")
                pending.append(job)
        for is_last_try in False, True:
            stopped = []
            for job, outcome in self.workers.each_done(pending):
                has_died = isinstance(outcome, workers_lib.WorkerDiedError)
                if isinstance(outcome, dict):
                    yield job, self._store_files(job, outcome)
                elif not is_last_try and (has_died or outcome.was_stopped):
                    stopped.append(job)
                else:
                    yield job, Failure(str(outcome)) if has_died else outcome
            pending = stopped

    def _store_files(self, job: Job, sent: dict[str, tuple[bytes, str]]) -> dict[str, Any]:
        """Writes the files that a worker sent, `result.json` last. Returns the run's result."""
        run = runs.RunFolder(self.run_dir(job))
        if sent:
            with run.claimed(overwrite=True):
                for name in sorted(sent, key=lambda name: name == _RESULT):
                    run.write(name, *sent[name])
                run.finish()
        return migrations.read(run.path / _RESULT, "result")


def stored_plan(folder: results.ResultFolder) -> dict[str, Any]:
    """Returns the arguments with which a sweep or a study was last started."""
    content = folder.read_settings()
    if not all(isinstance(content.get(key), dict) for key in ("fixed", "plan", "depends_on")):
        path = folder.path / str(folder.kind.settings)
        raise errors.UsageError(f"{path} does not say what the {folder.kind.name} is to run")
    return content


@contextlib.contextmanager
def opened(
    folder: results.ResultFolder,
    fixed: Mapping[str, Any],
    plan: Mapping[str, Any],
    depends_on: Mapping[str, str],
    workers: workers_lib.Workers,
    overwrite: bool,
) -> Iterator[Batch]:
    """Locks a folder, records the plan in it, and yields its `Batch`.

    Call `folder.finish()` once all runs have ended.

    Args:
        folder: The folder of a sweep or a study.
        fixed: The arguments that must equal those of the folder's earlier results.
        plan: The arguments that may change between calls, such as the seeds.
        depends_on: The versions of code and fighters, which must also equal the earlier ones.
        workers: The processes or the cluster to train on.
        overwrite: Whether to replace earlier results.
    """
    fixed = files.recordable(fixed)
    for name in folder.runs() if overwrite else ():
        runs.RunFolder(folder.path / name).wait_for_lock()
    with folder.claimed(overwrite):
        if folder.holds_result():
            stored = stored_plan(folder)
            earlier = stored["fixed"]
            for key in sorted(k for k in {*fixed, *earlier} if earlier.get(k) != fixed.get(k)):
                raise folder.mismatch_error(f"{key} {earlier.get(key)}, not {fixed.get(key)}")
            if what := dependencies.changed(stored["depends_on"], depends_on):
                raise folder.mismatch_error(what)
            depends_on = {**stored["depends_on"], **depends_on}
        content = {"fixed": fixed, "plan": plan, "depends_on": depends_on}
        folder.write_settings(content | {"plugins": plugins.names()})
        batch = Batch(folder, workers)
        with contextlib.closing(batch.workers):
            yield batch
