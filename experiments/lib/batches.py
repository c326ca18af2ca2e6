"""Many training runs under one folder, on every core or a cluster, for a sweep or a study."""

import contextlib
import os
import pathlib
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mrl import runs
from mrl.base import errors
from mrl.experiments.lib import training
from mrl.process import plugins, workers
from mrl.runs import files, folder

VERSION = 1  # Of a batch's settings, and of each run's `result.json`.
_RESULT = "result.json"
_RUNS_PER_PROCESS = 16  # TensorFlow keeps what it has compiled for each agent.
_LOCK_SECONDS = 10  # For the workers of a killed command to notice, and let go of their runs.


class Job(NamedTuple):
    """One run."""

    name: str  # Its folder, below `runs/`.
    arguments: dict[str, Any]  # Of `lib.train`.
    stop: Callable[[int, runs.Scores], bool] | None = None  # As `after_test`.


def runs_in(path: files.PathLike) -> list[files.PathLike]:
    """Returns the finished runs of a batch; none for any other folder."""
    return [each.parent for each in sorted(files.path_of(path).glob(f"runs/**/{_RESULT}"))]


def _train(run_dir: pathlib.Path, job: Job) -> dict[str, Any]:
    """Resumes an unfinished run if that is known to change nothing, or else starts it again."""
    run, tests = runs.RunFolder(run_dir), {}
    for _ in range(_LOCK_SECONDS * 10 * run.path.exists()):
        with contextlib.suppress(errors.UsageError), run.locked():
            break
        time.sleep(0.1)
    resume = job.stop is None and run.checkpoint_path("latest").exists()
    resume = resume and bool(run.read_config().get("resumes_exactly"))
    was_stopped = False

    def after_test(number: int, scores: runs.Scores) -> bool:
        nonlocal was_stopped
        tests[number] = scores.mean_return
        was_stopped = job.stop is not None and job.stop(number, scores)
        return was_stopped

    options: dict[str, Any] = {
        "jobs": 1,
        "resume": resume,
        "overwrite": not resume,
        "after_test": after_test,
    }
    summary = training.train(run_dir, **job.arguments, **options)
    pruning = {"tests": list(tests.items()), "stopped": was_stopped} if job.stop else {}
    return {"score": summary.test.mean_return, **pruning}


class _Worker:
    """On a cluster no disk is shared, so there a run's files come back with its result."""

    def __init__(self, home: pathlib.Path | None):
        self._home = home

    def __call__(self, job: Job) -> tuple[dict[str, Any], dict[str, bytes]] | str:
        try:
            if self._home:
                return _train(self._home / job.name, job), {}
            with tempfile.TemporaryDirectory() as temporary:
                result = _train(path := pathlib.Path(temporary), job)
                made = (
                    each for each in path.rglob("*.*") if not each.name.startswith((".", "latest"))
                )
                return result, {os.path.relpath(each, path): each.read_bytes() for each in made}
        except Exception as error:
            return str(error) if isinstance(error, errors.Error) else errors.located(error)


class Batch:
    """The folder, while one command has it."""

    def __init__(self, path: pathlib.Path, crew: workers.Workers):
        self.path = path
        worker = _Worker(None if crew.ray_address else (path / "runs").absolute())
        self.lanes = workers.Lanes(lambda: worker, crew, _RUNS_PER_PROCESS)

    def run_dir(self, job: Job) -> pathlib.Path:
        return self.path / "runs" / job.name

    def finished(self, job: Job) -> dict[str, Any] | None:
        """Returns the job's result, if its folder has one and the run that it is of."""
        path = self.run_dir(job) / _RESULT
        if not (path.exists() and runs.RunFolder(path.parent).test_log.exists()):
            return None
        result = files.read_json(path, VERSION)
        return result if result.get("arguments") == files.recordable(job.arguments) else None

    def results(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, dict[str, Any] | str]]:
        """Yields each job with its result, or the cause of its failure, as they end."""
        due = []
        for job in jobs:
            if result := self.finished(job):
                yield job, result
                continue
            due.append(job)
            if (stale := self.run_dir(job) / _RESULT).exists():
                runs.RunFolder(stale.parent).clear()
                stale.unlink()
        for job, outcome in self.lanes.each_done(due):
            if not isinstance(outcome, tuple):
                yield job, str(outcome)
                continue
            for name, content in outcome[1].items():
                with files.atomic(self.run_dir(job) / name) as file:
                    file.write(content)
            result = {"arguments": files.recordable(job.arguments), **outcome[0]}
            files.write_json(self.run_dir(job) / _RESULT, VERSION, result)
            yield job, result


def stored_plan(path: files.PathLike, kind: str) -> dict[str, Any]:
    """Returns the arguments with which a `sweep` or a `study` was last started."""
    settings_path = files.path_of(path) / f"{kind}.json"
    if not settings_path.is_file():
        raise errors.UsageError(f"{path} holds no {kind}: it has no {kind}.json")
    content = files.read_json(settings_path, VERSION)
    if not all(isinstance(content.get(key), dict) for key in ("fixed", "plan")):
        raise errors.UsageError(f"{settings_path} does not say what the {kind} is to run")
    return content


def _clear(path: pathlib.Path, own_files: Sequence[str]) -> None:
    for result in path.glob(f"runs/**/{_RESULT}"):
        result.unlink()
    for config in list(path.glob("runs/**/config.json")):
        if folder.is_ours(config, folder.VERSION):
            runs.RunFolder(config.parent).clear()
    for name in own_files:
        (path / name).unlink(missing_ok=True)


@contextlib.contextmanager
def opened(
    path: files.PathLike,
    kind: str,
    fixed: Mapping[str, Any],
    plan: Mapping[str, Any],
    own_files: Sequence[str],
    crew: workers.Workers,
    overwrite: bool,
) -> Iterator[Batch]:
    """Takes a folder, and records what it is to hold.

    Args:
        path: the folder.
        kind: `sweep` or `study`.
        fixed: the arguments that must be those of earlier results.
        plan: those that may change, such as the seeds.
        own_files: what the command writes there, beside its settings and `runs/`.
        crew: who trains.
        overwrite: whether to drop earlier results.
    """
    path, fixed = files.path_of(path), files.recordable(fixed)
    settings_path = path / f"{kind}.json"
    if path.exists() and not path.is_dir():
        raise errors.UsageError(f"{path} is a file, not a folder")
    if not folder.is_ours(settings_path, VERSION):
        for name in (settings_path.name, "runs", *own_files):
            if (path / name).exists():
                raise errors.UsageError(f"{path / name} is in the way; choose another --out_dir")
    with folder.exclusive(path / ".lock", path):
        if settings_path.exists() and overwrite:
            _clear(path, own_files)
        elif settings_path.exists():
            earlier = stored_plan(path, kind)["fixed"]
            for key in sorted(k for k in {*fixed, *earlier} if earlier.get(k) != fixed.get(k)):
                raise errors.UsageError(
                    f"{path} holds a {kind} with {key} {earlier.get(key)}, not {fixed.get(key)}; "
                    "use --overwrite or another --out_dir"
                )
        content = {"fixed": fixed, "plan": files.recordable(plan), "plugins": plugins.names()}
        files.write_json(settings_path, VERSION, content | {"versions": folder.library_versions()})
        batch = Batch(path, crew)
        with contextlib.closing(batch.lanes):
            yield batch
