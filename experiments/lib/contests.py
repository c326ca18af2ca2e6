"""Runs battles, tournaments and comparisons, and writes their replays and report."""

import dataclasses
import functools
import pathlib
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dm_env

from mrl import agents, arena, environments, interfaces
from mrl.arena import battle as battles
from mrl.base import errors
from mrl.environments import catalogue, table_wrappers
from mrl.environments.adapters.kaggle import replays as kaggle_replays
from mrl.environments.games import bridge, kaggle_game
from mrl.experiments.lib import dependencies, replaying, seats
from mrl.fighters import players
from mrl.runs import files, results


def named_fighter(fighter: seats.FighterLike) -> interfaces.Fighter:
    """Builds a fighter. One that is given as a string is listed under that string."""
    made = agents.fighter(fighter)
    return players.named(made, fighter) if isinstance(fighter, str) else made


def replay_game(table: interfaces.Table, kept: arena.Kept) -> replaying.GameEpisode:
    """Rebuilds the episode of a game from its seed and its actions."""
    table = table_wrappers.Recorded(table)
    table.start(kept.seed)
    for joint in kept.actions:
        table.play(joint)
    episode = table.episode()
    if isinstance(episode, environments.Transcript):
        episode.steps[-1]["statuses"] = kept.statuses  # The rules do not know a forfeit's cause.
    else:
        for step in episode.steps:
            for agent, status in zip(step, kept.statuses):
                if agent["status"] in kaggle_game.FORFEIT_STATUSES:
                    agent["status"] = status
    return episode


class _ReplayWriter:
    """Writes games to a folder's `games/`, each as an episode file and as an HTML page."""

    def __init__(self, contest: arena.Battle, folder: results.ResultFolder):
        self._contest, self._folder = contest, folder
        self._captions: dict[int, str] = {}
        self._scripts: set[str] = set()

    def save(self, kept: arena.Kept) -> None:
        from mrl.reports import arena as reports

        labels = reports.labels(self._contest.names)
        names = [labels[index] for index in kept.lineup]
        episode = dataclasses.replace(
            kept.episode or replay_game(self._contest.table, kept), names=names
        )
        with tempfile.TemporaryDirectory() as temporary:
            episode.save(path := pathlib.Path(temporary, "episode.json"))
            if not self._folder.write(f"games/{kept.game}.json", path.read_bytes()):
                return
        page = episode.linked_html() if isinstance(episode, kaggle_replays.Replay) else None
        if page and page.script_name not in self._scripts:
            self._scripts.add(page.script_name)
            self._folder.write(f"games/{page.script_name}", page.script())
        self._folder.write_page(f"games/{kept.game}.html", page.html if page else episode.html())
        self._captions[kept.game] = _caption(episode)

    def links(self) -> list[tuple[str, str]]:
        """Returns the path and the caption of each replay page, including those of earlier runs."""
        written, links = set(self._folder.own_files()), []
        numbers = (
            int(found[1]) for x in written if (found := re.fullmatch(r"games/(\d+)\.json", x))
        )
        for number in sorted(numbers):
            if f"games/{number}.html" in written:
                path = self._folder.path / f"games/{number}.json"
                caption = self._captions.get(number) or _caption(
                    replaying.load(path, with_rules=False)
                )
                links.append((f"games/{number}.html", f"Game {number}: {caption}"))
        return links


def _caption(episode: Any) -> str:
    """Returns each seat's name and final reward."""
    return ", ".join(
        f"{name} ({'forfeit' if reward is None else f'{reward:g}'})"
        for name, reward in zip(episode.names, episode.rewards)
    )


def _time_limit(table: interfaces.Table) -> float | None:
    """Returns the seconds that a Kaggle game allows for a move, or `None` for other games."""
    if not table.seating.kaggle:
        return None
    if table.seating.game:
        return bridge.Bridge(table.seating.game).configuration().get("actTimeout")
    table.start(0)
    return table.view(0, 0).kaggle(0)[1].get("actTimeout")


def _env_factory(env: str, env_config: Mapping[str, Any]) -> Callable[[], dm_env.Environment]:
    """Returns a function that makes the environment with all of its seats, as the arena needs."""
    config = dict(env_config)
    if str(env).startswith("kaggle:") and "seed" in config:
        config["randomSeed"] = config.pop("seed")
    for key in config.keys() & {*catalogue.VIEW_KEYS, *catalogue.ARGUMENTS, "record"}:
        raise errors.UsageError(f"{key} does not apply in the arena")
    return functools.partial(environments.make, env, seed=0, **config)


def table_of(env: str, env_config: Mapping[str, Any]) -> interfaces.Table:
    """Returns a new table of a game with the given settings."""
    return battles.table_of(_env_factory(env, env_config))


def num_seats(env: str, env_config: Mapping[str, Any]) -> int:
    """Returns the number of seats (players) in a game with the given settings."""
    return table_of(env, env_config).num_seats


def _run_contest(
    kind: Callable[..., arena.Battle],
    env: str,
    fighters: Sequence[seats.FighterLike],
    num_episodes: int | None = None,
    *,
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    ray_address: str | None = None,
    force: bool = False,
    out_dir: files.PathLike | None = None,
    replays: int | None = None,
    **run_options: Any,
) -> tuple[Any, arena.Results]:
    """Builds a contest of class `kind` and plays it. Returns the contest and its results.

    The arguments are those of `battle`. `run_options` are passed on to `arena.Battle.run`.
    """
    from mrl.reports import arena as reports

    config = dict(env_config or {})
    contest = kind(
        _env_factory(env, config),
        list(map(named_fighter, fighters)),
        seed=seed,
        jobs=jobs,
        ray_address=ray_address,
        force=force,
    )
    folder: Any = results.ResultFolder(out_dir, results.CONTEST) if out_dir else None
    can_record = contest.table.records or hasattr(contest.table, "states")
    if replays is None:
        replays = 1 if contest.table.has_large_records else 12
    writer = _ReplayWriter(contest, folder)

    def write_report(found: arena.Results) -> None:
        title = f"{type(contest).__name__}: {env}"
        verdict = contest.verdict() if isinstance(contest, arena.Comparison) else None
        links, limit = writer.links(), _time_limit(contest.table)
        folder.write_page(results.REPORT, reports.page(title, found, links, limit, verdict))

    return contest, contest.run(
        num_episodes,
        out_dir=folder,
        description={
            "env_config": config,
            "depends_on": dependencies.of(env) | dependencies.of_engine(env, contest.table),
        },
        keep=replays if folder and can_record else 0,
        on_kept=writer.save,
        on_end=write_report if folder else lambda found: None,
        **run_options,
    )


def battle(
    env: str, fighters: Sequence[seats.FighterLike], num_episodes: int | None = None, **options: Any
) -> arena.Results:
    """Plays fighters against each other, rotating them through the seats, as `mrl battle` does.

    Args:
        env: The game's name, such as `connectx`.
        fighters: One fighter for each seat, each in any form that `agents.fighter` accepts. Fewer
            fighters take several seats each, if the seats divide evenly among them.
        num_episodes: How many games to play. Either this or `num_steps` is required.
        **options: Any of these keyword arguments:

            - `num_steps`: A budget in steps. The game that reaches it is played to its end.
            - `env_config`: The game's settings.
            - `seed`: The seed of the games and the fighters. Defaults to 0.
            - `jobs`: How many processes play. Defaults to 1, or to every core of a cluster.
            - `ray_address`: The address of a Ray cluster to play on.
            - `force`: Whether to seat a fighter that does not support the game. Its errors then
              forfeit.
            - `watch`: A function that is called with every `arena.Step`. The games are then played
              in this process.
            - `out_dir`: A folder for the results, the replays and the report.
            - `replays`: How many games to save in `out_dir`, besides forfeits and each fighter's
              worst losses. Defaults to 12, or to 1 in a Kaggle game without native rules.
            - `resume`: Whether to continue from the games in `out_dir`.
            - `overwrite`: Whether to replace the games in `out_dir`.
            - `show_progress`: Whether to draw a progress bar.

    Returns:
        The results, with the fighters in the order given.
    """
    return _run_contest(arena.Battle, env, fighters, num_episodes, **options)[1]


def tournament(
    env: str, fighters: Sequence[seats.FighterLike], num_episodes: int, **options: Any
) -> arena.Results:
    """Rates fighters in a round robin, as `mrl tournament` does.

    If `out_dir` already holds a tournament, it is resumed, and any new fighters join it.

    Args:
        env: The game's name, such as `connectx`.
        fighters: Two or more fighters, each in any form that `agents.fighter` accepts.
        num_episodes: How many times each pair of fighters meets. This is approximate in a game of
            more than two seats.
        **options: The options of `battle`. Here `resume` defaults to `True`.

    Returns:
        The results, including the ratings, with the fighters in the order given.
    """
    options.setdefault("resume", True)
    return _run_contest(arena.Tournament, env, fighters, num_episodes, **options)[1]


def compare(
    env: str,
    new: seats.FighterLike,
    old: seats.FighterLike,
    *,
    opponents: Sequence[seats.FighterLike] = (),
    margin: float | None = None,
    by: str = "points",
    num_episodes: int = 2000,
    **options: Any,
) -> tuple[arena.Verdict, arena.Results]:
    """Tests whether a new fighter is better than an old one, as `mrl compare` does.

    The games are played on paired seeds and seats, until a sequential test reaches a verdict.

    Args:
        env: The game's name, such as `connectx`.
        new: The new fighter, in any form that `agents.fighter` accepts.
        old: The fighter to compare it with.
        opponents: Common opponents that both fighters play. By default they play each other.
        margin: The largest difference that counts as equal. Defaults to 0.075 of the points, or to
            0.15 standard deviations of the difference in reward.
        by: `points` compares by finishing order, and `reward` by the lead in reward.
        num_episodes: The largest number of games to play.
        **options: The options of `battle`.

    Returns:
        The verdict, and the results of the games that were played.
    """
    kind = functools.partial(arena.Comparison, margin=margin, by=by)
    contest, found = _run_contest(kind, env, [new, old, *opponents], num_episodes, **options)
    return contest.verdict(), found
