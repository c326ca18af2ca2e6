"""Battles and tournaments from names, with their replays and report."""

import dataclasses
import functools
import pathlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mrl import agents, arena, environments
from mrl.agents import catalogue as fighters_by_name
from mrl.arena import battle as battles
from mrl.arena import comparing, ledger
from mrl.base import errors, protocols
from mrl.environments import catalogue, table_wrappers
from mrl.environments.games import kaggle_game
from mrl.experiments.lib import replaying
from mrl.fighters import players
from mrl.runs import files


def _named(fighter: Any, earlier: dict[str, Any]) -> Any:
    """A fighter keeps the name that it was asked for by, and in a folder the play that it had."""
    if not isinstance(fighter, str):
        return agents.fighter(fighter)
    is_first = (fighter, "") in zip(
        earlier.get("fighters", ()), earlier.get("fighter versions", ())
    )
    name = fighters_by_name.as_first_released(fighter) if is_first else fighter
    return players.named(agents.fighter(name), fighter)


def _replayed(contest: arena.Battle, kept: arena.Kept) -> Any:
    table = table_wrappers.Recorded(contest.table)
    table.start(kept.seed)
    for joint in kept.actions:
        table.play(joint)
    episode = table.episode()
    if isinstance(episode, environments.Transcript):
        episode.steps[-1]["statuses"] = kept.statuses  # The rules know only that it was a forfeit.
    else:
        for agent, status in (pair for step in episode.steps for pair in zip(step, kept.statuses)):
            agent["status"] = status if agent["status"] in kaggle_game.OFFENCES else agent["status"]
    return episode


def _save_replay(contest: arena.Battle, folder: pathlib.Path, kept: arena.Kept) -> None:
    from mrl.reports import arena as reports

    labels = reports.labels(contest.names)
    names = [labels[index] for index in kept.lineup]
    episode = dataclasses.replace(kept.episode or _replayed(contest, kept), names=names)
    path = folder / f"{kept.game}.json"
    if path not in ledger.own_episodes(folder, path.name):
        for other in filter(pathlib.Path.exists, (path, path.with_suffix(".html"))):
            return warnings.warn(f"{other} is not mrl's, so that game is not saved", stacklevel=1)
    episode.save(path)
    files.write_text(path.with_suffix(".html"), episode.html())


def _links(folder: pathlib.Path) -> list[tuple[str, str]]:
    links = []
    for path in ledger.own_episodes(folder):
        if not path.with_suffix(".html").exists():
            continue
        episode, number = replaying.load(path), path.stem
        sides = (
            f"{name} ({'forfeit' if r is None else f'{r:g}'})"
            for name, r in zip(episode.names, episode.rewards)
        )
        links.append((f"{folder.name}/{number}.html", f"Game {number}: {', '.join(sides)}"))
    return links


def _limit(table: Any) -> float | None:
    """Returns the seconds that one of Kaggle's games gives a move."""
    if not table.seating.kaggle:
        return None
    table.start(0)
    return table.view(0, 0).kaggle(0)[1].get("actTimeout")


def _maker(env: str, env_config: Mapping[str, Any]) -> Callable[[], Any]:
    config = dict(env_config)
    if str(env).startswith("kaggle:") and "seed" in config:
        config["randomSeed"] = config.pop("seed")
    for key in config.keys() & {*catalogue.VIEW_KEYS, *catalogue.ARGUMENTS, "record"}:
        raise errors.UsageError(f"{key} does not apply in the arena")
    return functools.partial(environments.make, env, seed=0, **config)


def num_seats(env: str, env_config: Mapping[str, Any]) -> int:
    return battles.table_of(_maker(env, env_config)).num_seats


def _contest(
    kind: Callable[..., arena.Battle],
    env: str,
    fighters: Sequence[Any],
    num_episodes: int | None = None,
    *,
    num_steps: int | None = None,
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    ray_address: str | None = None,
    force: bool = False,
    watch: Callable[[arena.Step], Any] | None = None,
    out_dir: files.PathLike | None = None,
    replays: int = 12,
    resume: bool = False,
    overwrite: bool = False,
    show_progress: bool = False,
) -> tuple[Any, arena.Results]:
    from mrl.reports import arena as reports

    config = dict(env_config or {})
    earlier = ledger.stored(out_dir) if out_dir and resume and not overwrite else {}
    contest = kind(
        _maker(env, config),
        [_named(each, earlier) for each in fighters],
        seed=seed,
        jobs=jobs,
        ray_address=ray_address,
        force=force,
    )
    folder = files.path_of(out_dir or "") / "games"
    can_record = contest.table.records or protocols.offers(contest.table, protocols.HasStates)
    results = contest.run(
        num_episodes,
        num_steps=num_steps,
        watch=watch,
        out_dir=out_dir,
        resume=resume,
        overwrite=overwrite,
        description={"env_config": config},
        keep=replays if out_dir and can_record else 0,
        on_kept=functools.partial(_save_replay, contest, folder),
        show_progress=show_progress,
    )
    if out_dir:
        title = f"{type(contest).__name__}: {env}"
        verdict = contest.verdict() if isinstance(contest, arena.Comparison) else None
        page = reports.page(title, results, _links(folder), _limit(contest.table), verdict)
        files.write_text(folder.with_name("report.html"), page)
    return contest, results


def battle(
    env: str, fighters: Sequence[Any], num_episodes: int | None = None, **options: Any
) -> arena.Results:
    """Does what `mrl battle` does.

    The options are those of `arena.Battle` and its `run`, with `env_config`, and `replays`: how
    many games `out_dir` gets as episodes and pages.
    """
    return _contest(arena.Battle, env, fighters, num_episodes, **options)[1]


def tournament(
    env: str, fighters: Sequence[Any], num_episodes: int, **options: Any
) -> arena.Results:
    """Does what `mrl tournament` does. It takes `battle`'s options, and resumes unasked.

    Fighters that the folder's tournament lacks join it.
    """
    return _contest(arena.Tournament, env, fighters, num_episodes, **{"resume": True, **options})[1]


def compare(
    env: str,
    new: Any,
    old: Any,
    *,
    opponents: Sequence[Any] = (),
    margin: float = comparing.MARGIN,
    num_episodes: int = 2000,
    **options: Any,
) -> tuple[arena.Verdict, arena.Results]:
    """Does what `mrl compare` does, in at most `num_episodes` games, with `battle`'s options."""
    kind = functools.partial(arena.Comparison, margin=margin)
    contest, results = _contest(kind, env, [new, old, *opponents], num_episodes, **options)
    return contest.verdict(), results
