"""Battles and tournaments from names, with their replays and report."""

import dataclasses
import functools
import pathlib
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mrl import agents, arena, environments
from mrl.arena import battle as battles
from mrl.base import errors, protocols
from mrl.environments import catalogue, table_wrappers
from mrl.environments.games import kaggle_game
from mrl.experiments.lib import dependencies, replaying
from mrl.fighters import players
from mrl.runs import files, results


def _named(fighter: Any) -> Any:
    """A fighter keeps the name that it was asked for by."""
    made = agents.fighter(fighter)
    return players.named(made, fighter) if isinstance(fighter, str) else made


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


def _save_replay(contest: arena.Battle, folder: results.ResultFolder, kept: arena.Kept) -> None:
    from mrl.reports import arena as reports

    labels = reports.labels(contest.names)
    names = [labels[index] for index in kept.lineup]
    episode = dataclasses.replace(kept.episode or _replayed(contest, kept), names=names)
    with tempfile.TemporaryDirectory() as temporary:
        episode.save(path := pathlib.Path(temporary, "episode.json"))
        if folder.write(f"games/{kept.game}.json", path.read_bytes()):
            folder.write_page(f"games/{kept.game}.html", episode.html())


def _links(folder: results.ResultFolder) -> list[tuple[str, str]]:
    own, links = set(folder.own_files()), []
    numbers = (int(found[1]) for x in own if (found := re.fullmatch(r"games/(\d+)\.json", x)))
    for number in sorted(numbers):
        if f"games/{number}.html" not in own:
            continue
        episode = replaying.load(folder.path / f"games/{number}.json")
        sides = (
            f"{name} ({'forfeit' if r is None else f'{r:g}'})"
            for name, r in zip(episode.names, episode.rewards)
        )
        links.append((f"games/{number}.html", f"Game {number}: {', '.join(sides)}"))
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
    contest = kind(
        _maker(env, config),
        list(map(_named, fighters)),
        seed=seed,
        jobs=jobs,
        ray_address=ray_address,
        force=force,
    )
    folder: Any = results.ResultFolder(out_dir, results.CONTEST) if out_dir else None
    can_record = contest.table.records or protocols.offers(contest.table, protocols.HasStates)

    def write_report(found: arena.Results) -> None:
        title = f"{type(contest).__name__}: {env}"
        verdict = contest.verdict() if isinstance(contest, arena.Comparison) else None
        page = reports.page(title, found, _links(folder), _limit(contest.table), verdict)
        folder.write_page(results.REPORT, page)

    return contest, contest.run(
        num_episodes,
        num_steps=num_steps,
        watch=watch,
        out_dir=folder,
        resume=resume,
        overwrite=overwrite,
        description={
            "env_config": config,
            "depends_on": dependencies.of(env) | dependencies.of_engine(env, contest.table),
        },
        keep=replays if folder and can_record else 0,
        on_kept=functools.partial(_save_replay, contest, folder),
        on_end=write_report if folder else lambda found: None,
        show_progress=show_progress,
    )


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
    margin: float | None = None,
    by: str = "points",
    num_episodes: int = 2000,
    **options: Any,
) -> tuple[arena.Verdict, arena.Results]:
    """Does what `mrl compare` does, in at most `num_episodes` games, with `battle`'s options.

    `margin` and `by` are those of `arena.Comparison`.
    """
    kind = functools.partial(arena.Comparison, margin=margin, by=by)
    contest, found = _contest(kind, env, [new, old, *opponents], num_episodes, **options)
    return contest.verdict(), found
