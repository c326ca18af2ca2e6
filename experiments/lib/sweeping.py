"""Sweeps, which train every combination of agents, settings, environments and seeds."""

import hashlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mrl import runs
from mrl.agents import catalogue
from mrl.base import errors, seeding, settings
from mrl.environments import catalogue as environments
from mrl.experiments.lib import batches, reporting, training
from mrl.process import plugins
from mrl.process import workers as workers_lib
from mrl.runs import files, progress, results

if TYPE_CHECKING:
    from mrl.reports.groups import Group

ENV = "env."  # The prefix of a varied key that belongs to the environment.
_MOST_RUNS = 10_000
_SHARED = ("opponents", "eval_opponents", "env_config", "agent_config", "tensorboard")


def shared_arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """Checks the arguments of `train` that all runs share, and returns the non-empty ones."""
    for key in options.keys() - {*_SHARED, *runs.Schedule.names()}:
        raise errors.unknown("argument", key, [*_SHARED, *runs.Schedule.names()])
    given = {key: value for key, value in options.items() if value is not None}
    return {key: value for key, value in given.items() if value or key not in _SHARED}


def with_values(arguments: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `train`'s arguments with `values` set: agent settings, or `env.KEY` ones."""
    own = {key: value for key, value in values.items() if not key.startswith(ENV)}
    others = {key.removeprefix(ENV): value for key, value in values.items() if key not in own}
    return {
        **arguments,
        "agent_config": {**arguments.get("agent_config", {}), **own},
        "env_config": {**arguments.get("env_config", {}), **others},
    }


def _has_setting(agent: str, key: str) -> bool:
    kind = catalogue.AGENTS[agent]
    return key.startswith(ENV) or key in kind.names()


def refuse_unknown(agents: Sequence[str], keys: Sequence[str]) -> None:
    """Raises `UsageError` for a key that is a setting of none of the agents."""
    for key in keys:
        if not any(_has_setting(agent, key) for agent in agents):
            names = {name for agent in agents for name in catalogue.AGENTS[agent].names()}
            error = errors.unknown(f"{' or '.join(agents)} setting", key, names)
            hint = "" if "did you mean" in str(error) else f"; an environment's key is {ENV}{key}"
            raise errors.UsageError(f"{error}{hint}")


def _folder_name(text: str) -> str:
    """Returns a safe folder name. If characters are lost, a hash keeps different texts apart."""
    safe = re.sub(r"[^\w.=+,-]+", "_", plain := text.replace(" ", ","), flags=re.ASCII)[:80]
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:6]
    return safe if safe == plain else f"{safe}-{digest}"


def _combinations(
    agents: Sequence[str], vary: Mapping[str, Any]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each agent with each combination of values of the varied keys that it has."""
    for agent in agents:
        keys = [key for key in vary if _has_setting(agent, key)]
        for values in itertools.product(*(vary[key] for key in keys)):
            yield agent, dict(zip(keys, values))


def _listed(name: str, values: Any) -> list[Any]:
    """Returns one value or several as a list, which must be non-empty and free of repeats."""
    items = list(values) if isinstance(values, list | tuple | range) else [values]
    if not items or values is None:
        raise errors.UsageError(f"a sweep needs one or more of {name}")
    if len(set(map(str, items))) < len(items):
        raise errors.UsageError(f"{name} has a value twice")
    return items


def _stored_arguments(folder: results.ResultFolder) -> dict[str, Any]:
    """Returns a stored sweep's arguments, unless they would run code that the folder names."""
    stored = batches.stored_plan(folder)
    arguments = stored["fixed"] | stored["plan"]
    if stored["plugins"] and not plugins.names():
        again = " ".join(f"--plugin={name}" for name in stored["plugins"])
        raise errors.UsageError(f"the sweep was made with plugins; give {again} again")
    fighters = [*arguments.get("opponents", ()), *arguments.get("eval_opponents", ())]
    code = [*filter(catalogue.names_a_file, fighters)]
    for name in *code, *filter(environments.imports_a_module, arguments.get("env", ())):
        raise errors.UsageError(f"resuming would run {name}; give the whole command again")
    for key in {"env", "agents", "seeds", "vary"} - arguments.keys():
        raise errors.UsageError(f"the sweep.json of {folder.path} lacks its {key}")
    return arguments


def _seedless_key(arguments: Mapping[str, Any]) -> str:
    """Returns a text that is the same for the runs that differ only in their seed."""
    return batches.key_of({**arguments, "seed": None})


def _settings_to_keep(
    batch: batches.Batch, resolved: Mapping[str, training.Resolved], resume: bool
) -> dict[str, dict[str, Any]]:
    """Checks the folder's finished runs against the planned ones, as defaults may have changed.

    Returns:
        By `_seedless_key`, the settings that new runs must take over to be like the earlier ones.
    """
    taken_over = {}
    for job in batch.finished_jobs():
        if (key := _seedless_key(job.arguments)) in resolved:
            config = runs.RunFolder(batch.run_dir(job)).read_config()
            if what := resolved[key].difference(config):
                if not resume:
                    raise batch.folder.mismatch_error(
                        f"{what} (--resume alone keeps the folder's settings)"
                    )
                taken_over[key] = {
                    "agent_config": config["agent_config"],
                    "env_config": environments.completed(config["env"], config["env_config"]),
                }
    return taken_over


def _plan_jobs(
    envs: Sequence[str],
    groups: Sequence[tuple[str, dict[str, Any]]],
    seeds: Sequence[int],
    shared: Mapping[str, Any],
) -> tuple[list[batches.Job], dict[str, training.Resolved]]:
    """Plans and checks every run of a sweep.

    Returns:
        The jobs, and by `_seedless_key` the resolved settings that each run would record.
    """
    from mrl.reports import groups as groups_lib

    jobs, resolved = [], {}
    for (agent, values), name in itertools.product(groups, envs):
        own = {k: v for k, v in shared.get("agent_config", {}).items() if _has_setting(agent, k)}
        arguments = with_values(
            {**shared, "env": name, "agent": agent, "agent_config": own}, values
        )
        resolved[_seedless_key(arguments)] = training.check(arguments)
        place = f"{_folder_name(name)}/{_folder_name(groups_lib.name_of(agent, values))}"
        for seed in seeds:
            jobs.append(batches.Job(f"{place}/seed_{seed}", arguments | {"seed": seed}))
    return jobs, resolved


def _grouped(
    batch: batches.Batch,
    jobs: Sequence[batches.Job],
    vary: Sequence[str],
    shared: Mapping[str, Any],
) -> list["Group"]:
    """Returns the jobs' groups, each with its finished runs, by environment and seed."""
    from mrl.reports import groups, stored

    def settings_of(arguments: Mapping[str, Any]) -> dict[str, Any]:
        others = {ENV + key: value for key, value in arguments.get("env_config", {}).items()}
        return files.recordable(arguments.get("agent_config", {}) | others)

    found: dict[str, groups.Group] = {}
    common = settings_of(shared)
    for job in jobs:
        own = settings_of(job.arguments)
        varied = {key: own[key] for key in vary if key in own}
        varied |= {k: v for k, v in own.items() if k not in common or common[k] != v}
        name = groups.name_of(job.arguments["agent"], varied)
        group = found.setdefault(name, groups.Group(name, varied, []))
        group.runs.extend([stored.Run(batch.run_dir(job))] if batch.finished(job) else [])
    envs = {name: n for n, name in enumerate(dict.fromkeys(job.arguments["env"] for job in jobs))}
    for group in found.values():
        group.runs.sort(key=lambda run: (envs[run.environment], run.config["seed"]))
    return list(found.values())


def sweep(
    out_dir: files.PathLike,
    env: str | Sequence[str] | None = None,
    agents: str | Sequence[str] | None = None,
    *,
    seeds: Sequence[int] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    jobs: int | None = None,
    ray_address: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    show_progress: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Trains every combination of agents, settings and seeds, and compares them: `mrl sweep`.

    Args:
        out_dir: The folder that gets `runs/`, `results.csv`, `figures/` and `report.html`. Finished
            runs are kept, so a second call continues, and may add agents, values or seeds. The
            results cover all the folder's finished runs.
        env: The name of an environment, or several.
        agents: The name of an agent, or several.
        seeds: The seeds of each group's runs, by default 0 to 4.
        vary: The values to try for each agent setting, or as `env.KEY` for an environment's.
        jobs: How many runs train at once, by default one for each core.
        ray_address: The address of a Ray cluster to train on.
        resume: Whether to take the arguments from the folder, if `env` and `agents` are left out.
            Any `seeds` are then added to the earlier ones.
        overwrite: Whether to replace the folder's runs.
        show_progress: Whether to draw a progress bar.
        **options: The opponents, settings and schedule, as `train` takes them.

    Returns:
        What `mrl sweep --json` prints: the `groups`, the causes of `failed` runs, how many runs
        `ran` or were `skipped`, and the paths of the `report` and the `table`. Each group has the
        interquartile mean and 95% interval of its last tests (`iqm`, `low`, `high`) and of the
        areas under its learning curves (`auc`, `auc_low`, `auc_high`).
    """
    if resume and overwrite:
        raise errors.UsageError("resume and overwrite exclude each other")
    shared, folder = shared_arguments(options), results.ResultFolder(out_dir, results.SWEEP)
    if is_resumed := resume and not (env or agents):
        stored = _stored_arguments(folder)
        env, agents, stored_vary = (stored.pop(key) for key in ("env", "agents", "vary"))
        seeds = list(dict.fromkeys([*stored.pop("seeds"), *(seeds or ())]))
        shared, vary = shared_arguments(stored) | shared, vary or stored_vary
    envs, names = _listed("--env", env), _listed("--agent", agents)
    seeds = list(map(seeding.resolve, _listed("--seeds", range(5) if seeds is None else seeds)))
    vary = {key: _listed(f"--vary={key}", values) for key, values in (vary or {}).items()}
    refuse_unknown(names, [*vary, *shared.get("agent_config", {})])
    groups = list(itertools.islice(_combinations(names, vary), _MOST_RUNS + 1))
    settings.checked("the number of runs", len(groups) * len(envs) * len(seeds), int, 1, _MOST_RUNS)
    planned, resolved = _plan_jobs(envs, groups, seeds, shared)
    versions = {k: v for each in resolved.values() for k, v in each.depends_on.items()}
    plan = {"env": envs, "agents": names, "seeds": seeds, "vary": vary}
    workers = workers_lib.Workers.of(jobs, ray_address)
    failed: dict[str, str] = {}
    with batches.opened(folder, shared, plan, versions, workers, overwrite) as batch:
        earlier = {batches.key_of(job.arguments): job for job in batch.finished_jobs()}
        taken_over = _settings_to_keep(batch, resolved, is_resumed)
        planned = [
            job._replace(settings=taken_over.get(_seedless_key(job.arguments), {}))
            for job in planned
        ]
        planned = [earlier.pop(batches.key_of(job.arguments), job) for job in planned]
        skipped = sum(batch.finished(job) is not None for job in planned)
        by_seed = sorted(planned, key=lambda job: seeds.index(job.arguments["seed"]))
        with progress.bar("sweep", len(planned), show=show_progress, unit=" runs") as bar:
            for job, result in batch.results(by_seed):
                failed |= {job.name: result.cause} if isinstance(result, batches.Failure) else {}
                bar.update()
        found = _grouped(batch, [*planned, *earlier.values()], list(vary), shared)
        failed = dict(sorted(failed.items()))
        page, summary = reporting.write_groups(folder, found, failed)
        folder.write_page(results.REPORT, page)
        if failed:
            folder.warn_of_kept()
        else:
            folder.finish()
    return {
        "groups": summary,
        "failed": failed,
        "ran": len(planned) - skipped - len(failed),
        "skipped": skipped,
        "report": str(folder.path / results.REPORT),
        "table": str(folder.path / reporting.TABLE),
    }
