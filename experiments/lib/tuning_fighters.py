"""Tuning a bot's constants, or a built-in fighter's options."""

import ast
import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import agents
from mrl.agents.files import fighter as file_fighter
from mrl.agents.files import sources
from mrl.arena import tally
from mrl.base import errors, seeding, settings
from mrl.experiments.lib import batches, contests, studies
from mrl.process import workers
from mrl.runs import files, logs, progress

_TABLE = "trials.csv"
_FINALISTS = 3
_LONGER = 4  # How many times a trial's games a finalist plays, and then the winner.
_REWARD_WEIGHT = 1e-4  # Rewards only break ties between equal shares.


class _Match(NamedTuple):
    values: dict[str, Any]
    games: int
    seed: int


def _play(
    env: str,
    fighter: str,
    opponents: Sequence[str],
    config: dict[str, Any],
    seats: int,
    match: _Match,
) -> tuple[float, float] | str:
    """Returns the fighter's share of the points, and its mean reward; or the cause of a failure."""
    lineup = [agents.fighter(fighter, **match.values), *np.resize(opponents, seats - 1).tolist()]
    try:
        results = contests.battle(env, lineup, match.games, env_config=config, seed=match.seed)
    except errors.Error as error:
        return str(error)
    shares = np.array(results.cross_table[0][1:], float)
    return float(shares.mean()), results.fighters[0].mean_reward or 0.0


def _is_whole(fighter: Any, key: str) -> bool:
    """Goes by the value that the constant or the option has now."""
    if not isinstance(fighter, file_fighter.FileFighter):
        return not isinstance(getattr(fighter, key, 0), float)
    node = sources.constants(fighter.source).get(key)
    return node is not None and not any(
        isinstance(each, ast.Constant) and isinstance(each.value, float) for each in ast.walk(node)
    )


def _middle(space: Mapping[str, Any], rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns the median of some good trials' values, which averages their luck out."""
    return {
        key: type(rows[0][key])(np.median([row[key] for row in rows]))
        if isinstance(each, studies.Range)
        else rows[0][key]
        for key, each in space.items()
    }


def tune_fighter(
    out_dir: files.PathLike,
    env: str,
    fighter: str,
    space: Mapping[str, Any],
    *,
    opponents: Sequence[str] = (),
    trials: int = 20,
    num_episodes: int = 40,
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    ray_address: str | None = None,
    overwrite: bool = False,
    show_progress: bool = False,
) -> dict[str, Any]:
    """Does what `mrl tune --fighter` does, and returns what its `--json` prints.

    Each trial plays the same `num_episodes` games against the `opponents`; by default against the
    fighter as it is. A few finalists then play new games, and the winner's `score`, its share of
    the points, is from yet others. The other arguments are those of `tune`.
    """
    trials, seed = settings.checked("trials", trials, int, 1, 10_000), seeding.resolve(seed)
    games = settings.checked("num_episodes", num_episodes, int, 1)
    opponents, config = list(opponents) or [fighter], dict(env_config or {})
    made = [agents.fighter(name) for name in (fighter, *opponents)]
    for values in studies.extremes(space):
        agents.fighter(fighter, **values)
    searched = studies.Space(space, functools.partial(_is_whole, made[0]))
    count = contests.num_seats(env, config)
    fixed = {"env": env, "fighters": [fighter, *opponents], "env_config": config, "seed": seed}
    fixed |= {"fighter versions": [each.version for each in made], "num_episodes": games}
    groups = [opponents[at:] + opponents[:at] for at in range(0, len(opponents), max(count - 1, 1))]
    crew, own_files = workers.Workers.of(jobs, ray_address), (studies.STORE, _TABLE)

    def play(match: _Match) -> Any:
        found: list[Any] = [_play(env, fighter, each, config, count, match) for each in groups]
        return next((x for x in found if isinstance(x, str)), None) or tuple(np.mean(found, 0))

    def played(candidates: list[dict[str, Any]], games: int, stage: str) -> list[Any]:
        matches = [_Match(values, games, seeding.derive(seed, stage)) for values in candidates]
        found = {}
        for (place, _), result in lanes.each_done(enumerate(matches)):
            found[place] = result
            bar.update(games)
        return [found[place] for place in range(len(matches))]

    def objective(result: Any) -> float | None:
        is_score = isinstance(result, tuple)
        return float(result[0] + _REWARD_WEIGHT * np.arcsinh(result[1])) if is_score else None

    lanes = workers.Lanes(lambda: lambda task: play(task[1]), crew, 10**6, apart=crew.jobs > 1)
    total = games * (trials + _LONGER * (_FINALISTS + 2))
    with (
        batches.opened(
            out_dir,
            "study",
            fixed | {"space": searched.plain()},
            {"trials": trials},
            own_files,
            crew,
            overwrite,
        ) as batch,
        contextlib.closing(lanes),
        progress.bar("tune", total, show=show_progress, unit=" games") as bar,
    ):
        study = studies.Study(batch.path, searched, seed)
        causes: dict[str, str] = {}
        while wave := study.wave(trials):
            results = played(list(map(searched.values, wave.values())), games, "trials")
            for (number, parameters), result in zip(wave.items(), results):
                study.add(parameters, studies.Outcome(objective(result)))
                causes |= {} if isinstance(result, tuple) else {f"trial_{number}": str(result)}
            logs.write_rows(batch.path / _TABLE, study.rows())
        rows = sorted(
            (x for x in study.rows() if x["score"] is not None), key=lambda x: -x["score"]
        )
        if not rows:
            raise errors.Error(f"every trial failed: {next(iter(causes.values()), 'earlier')}")
        finalists = [{key: row[key] for key in space} for row in rows[:_FINALISTS]]
        finalists.append(_middle(space, rows[: max(len(rows) // 4, 1)]))
        scores = [objective(x) or 0 for x in played(finalists, _LONGER * games, "final")]
        best = finalists[int(np.argmax(scores))]
        (result,) = played([best], _LONGER * games, "confirm")
    if not isinstance(result, tuple):
        raise errors.Error(f"the best trial failed when it was confirmed: {result}")
    confirming = _LONGER * games * len(groups)
    low, high = tally.wilson(round(result[0] * confirming), confirming)
    return {
        "best": best,
        "score": float(result[0]),
        "low": low,
        "high": high,
        "games": confirming,
        "trials": len(study.trials),
        "failed": causes,
        "out_dir": str(batch.path),
    }
