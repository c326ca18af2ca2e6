"""Tuning a bot's constants, or a built-in fighter's options."""

import ast
import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import agents
from mrl.agents.opponents.bots import fighter as file_fighter
from mrl.agents.opponents.bots import sources
from mrl.arena import tally
from mrl.base import errors, seeding, settings
from mrl.experiments.lib import batches, contests, dependencies, studies
from mrl.process import workers as workers_lib
from mrl.runs import files, progress, results

_FINALISTS = 3
_LONGER = 4  # How many times a trial's games a finalist plays, and then the winner.
_REWARD_WEIGHT = 1e-4  # Rewards only break ties between equal shares.


class _Match(NamedTuple):
    values: dict[str, Any]
    games: int
    seed: int


class _Score(NamedTuple):
    """How a fighter did in some games."""

    share: float  # Of the points.
    reward: float
    games: int
    counted: int  # The games that did not merely repeat others.
    faults: int  # The games in which it raised, ran out of time or moved illegally.
    opponent_faults: int
    fault: str  # The first of its own, in a line.

    @property
    def objective(self) -> float:
        """Rewards break ties between equal shares. Each game with a fault costs a whole point."""
        return (
            self.share + _REWARD_WEIGHT * float(np.arcsinh(self.reward)) - self.faults / self.games
        )


def _play(
    env: str,
    fighter: str,
    groups: Sequence[Sequence[str]],
    config: dict[str, Any],
    seats: int,
    match: _Match,
) -> _Score | str:
    """Plays each group of opponents. Returns the fighter's score, or the cause of a failure."""
    found = []
    try:
        for opponents in groups:
            others = np.resize(opponents, seats - 1).tolist()
            lineup = [agents.fighter(fighter, **match.values), *others]
            found.append(
                contests.battle(env, lineup, match.games, env_config=config, seed=match.seed)
            )
    except errors.Error as error:
        return str(error)
    faults = [x for each in found for x in each.incidents if x.fighter == 0 and x.message]
    score = _Score(
        share=float(np.array([each.cross_table[0][1:] for each in found], float).mean()),
        reward=float(np.mean([each.fighters[0].mean_reward or 0.0 for each in found])),
        games=sum(each.games for each in found),
        counted=sum(each.games - each.repeats for each in found),
        faults=sum(each.fighters[0].faults for each in found),
        opponent_faults=sum(x.faults for each in found for x in each.fighters[1:]),
        fault="".join(f"{x.status}: {x.message.strip().splitlines()[-1]}" for x in faults[:1]),
    )
    return f"it had a fault in every game ({score.fault})" if score.faults == score.games else score


def _outcome(result: Any) -> studies.Outcome:
    if not isinstance(result, _Score):
        return studies.Outcome(None, notes={"cause": str(result)})
    return studies.Outcome(result.objective, notes={"score": result.share, "faults": result.faults})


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
    workers = workers_lib.Workers.of(jobs, ray_address)
    folder = results.ResultFolder(out_dir, results.STUDY)
    fixed["space"] = searched.plain()
    play = functools.partial(_play, env, fighter, groups, config, count)

    def played(candidates: list[dict[str, Any]], games: int, stage: str) -> list[Any]:
        matches = [_Match(values, games, seeding.derive(seed, stage)) for values in candidates]
        found = {}
        for (place, _), result in isolated_workers.each_done(enumerate(matches)):
            found[place] = result
            bar.update(games)
        return [found[place] for place in range(len(matches))]

    isolated_workers = workers_lib.IsolatedWorkers(
        lambda: lambda task: play(task[1]), workers, 10**6, apart=workers.jobs > 1
    )
    total = games * (trials + _LONGER * (_FINALISTS + 2))
    with (
        batches.opened(folder, fixed, {"trials": trials}, dependencies.of(env), workers, overwrite),
        contextlib.closing(isolated_workers),
        progress.bar("tune", total, show=show_progress, unit=" games") as bar,
    ):
        study = studies.Study(folder, searched, seed)
        while wave := study.wave(trials):
            found = played(list(map(searched.values, wave.values())), games, "trials")
            for parameters, result in zip(wave.values(), found):
                study.add(parameters, _outcome(result))
            study.write_table()
        study.write_table()
        ranked = [searched.values(trial.params) for trial in study.ranking()]
        finalists = [*ranked[:_FINALISTS], _middle(space, ranked[: max(len(ranked) // 4, 1)])]
        finals = map(_outcome, played(finalists, _LONGER * games, "final"))
        best = finalists[
            np.argmax([-np.inf if x.objective is None else x.objective for x in finals])
        ]
        (score,) = played([best], _LONGER * games, "confirm")
        if not isinstance(score, _Score):
            raise errors.Error(f"the best trial failed when it was confirmed: {score}")
        folder.finish()
    low, high = tally.wilson(score.share * score.counted, score.counted)
    return {
        "best": best,
        "score": score.share,
        "low": low,
        "high": high,
        "opponents": opponents,
        **{key: getattr(score, key) for key in ("games", "faults", "opponent_faults", "fault")},
        "trials": len(study.trials),
        "failed": study.failures(),
        "out_dir": str(folder.path),
    }
