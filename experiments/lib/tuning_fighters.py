"""Searches for the best values of a bot's constants, or of a built-in fighter's options."""

import ast
import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import agents, interfaces
from mrl.agents.opponents.bots import fighter as file_fighter
from mrl.agents.opponents.bots import sources
from mrl.arena import tally
from mrl.base import errors, seeding, settings
from mrl.experiments.lib import batches, contests, dependencies, studies
from mrl.process import workers as workers_lib
from mrl.runs import files, progress, results

_FINALISTS = 3
_FINAL_GAMES_FACTOR = 4  # Finalists and the winner play this many times the games of a trial.
_REWARD_WEIGHT = 1e-4  # Rewards only break ties between equal shares.


class _Match(NamedTuple):
    """The games of one candidate. `place` is its index among the candidates that play at once."""

    place: int
    values: dict[str, Any]
    games: int
    seed: int


class _Score(NamedTuple):
    """A fighter's results over a set of games.

    Attributes:
        share: The fighter's share of the points, with a draw as half a point.
        reward: The fighter's mean reward.
        games: The number of games played.
        counted: The number of games that were not repeats of another game.
        faults: The number of games in which the fighter raised, timed out or moved illegally.
        opponent_faults: The number of such faults by the opponents.
        fault: A one-line description of the fighter's first fault.
    """

    share: float
    reward: float
    games: int
    counted: int
    faults: int
    opponent_faults: int
    fault: str

    @property
    def objective(self) -> float:
        """The value to maximise: share + 1e-4 * asinh(reward) - faults / games."""
        tie_break = _REWARD_WEIGHT * float(np.arcsinh(self.reward))
        return self.share + tie_break - self.faults / self.games


def _play(
    env: str,
    fighter: str,
    groups: Sequence[Sequence[str]],
    config: dict[str, Any],
    num_seats: int,
    match: _Match,
) -> _Score | str:
    """Plays each group of opponents. Returns the fighter's score, or the cause of a failure."""
    battles = []
    try:
        for opponents in groups:
            others = np.resize(opponents, num_seats - 1).tolist()
            lineup = [agents.fighter(fighter, **match.values), *others]
            battles.append(
                contests.battle(env, lineup, match.games, env_config=config, seed=match.seed)
            )
    except errors.Error as error:
        return str(error)
    faults = [x for each in battles for x in each.incidents if x.fighter == 0 and x.message]
    score = _Score(
        share=float(np.array([each.cross_table[0][1:] for each in battles], float).mean()),
        reward=float(np.mean([each.fighters[0].mean_reward or 0.0 for each in battles])),
        games=sum(each.games for each in battles),
        counted=sum(each.games - each.repeats for each in battles),
        faults=sum(each.fighters[0].faults for each in battles),
        opponent_faults=sum(x.faults for each in battles for x in each.fighters[1:]),
        fault="".join(f"{x.status}: {x.message.strip().splitlines()[-1]}" for x in faults[:1]),
    )
    return f"it had a fault in every game ({score.fault})" if score.faults == score.games else score


def _outcome(result: _Score | str | workers_lib.WorkerDiedError) -> studies.Outcome:
    if not isinstance(result, _Score):
        return studies.Outcome(None, notes={"cause": str(result)})
    return studies.Outcome(result.objective, notes={"score": result.share, "faults": result.faults})


def _is_integer(fighter: interfaces.Fighter, key: str) -> bool:
    """Returns whether a constant or an option takes only integers, judging by its value."""
    if not isinstance(fighter, file_fighter.FileFighter):
        return not isinstance(getattr(fighter, key, 0), float)
    node = sources.constants(fighter.source).get(key)
    return node is not None and not any(
        isinstance(each, ast.Constant) and isinstance(each.value, float) for each in ast.walk(node)
    )


def _median_values(space: Mapping[str, Any], rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns the median settings of some good trials, which averages out their luck.

    A setting with a list of values takes the value of the first trial.
    """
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
    """Searches for a fighter's best constants or options, as `mrl tune --fighter` does.

    Every trial plays games with the same seeds. The three best trials, and the median of the best
    quarter, then play a final on new seeds. The winner is scored on new seeds again, so that
    selection does not bias its score.

    Args:
        out_dir: The folder for `study.db` and `trials.csv`. A second call with the same folder
            continues the search, and may ask for more trials.
        env: The game's name.
        fighter: The path of a bot, or the name of a built-in fighter.
        space: For each constant or option to search, a `Range` or a list of values.
        opponents: The names of the fighters to play against. Defaults to the unchanged fighter.
        trials: The total number of trials.
        num_episodes: The number of games that a trial plays against each table of opponents. The
            final and the scoring use four times as many.
        env_config: The game's settings.
        seed: The seed of the search and of the games.
        jobs: How many trials play at once. Defaults to one per core.
        ray_address: The address of a Ray cluster to play on.
        overwrite: Whether to replace the study that the folder holds.
        show_progress: Whether to draw a progress bar.

    Returns:
        The dict that `mrl tune --fighter --json` prints. `best` has the winner's values. `score` is
        its share of the points, and `low` and `high` bound the 95% Wilson interval. `failed` gives
        the cause of each failed trial.
    """
    trials, seed = settings.checked("trials", trials, int, 1, 10_000), seeding.resolve(seed)
    games = settings.checked("num_episodes", num_episodes, int, 1)
    opponents, config = list(opponents) or [fighter], dict(env_config or {})
    made = [agents.fighter(name) for name in (fighter, *opponents)]
    for values in studies.extremes(space):
        agents.fighter(fighter, **values)
    searched = studies.Space(space, functools.partial(_is_integer, made[0]))
    num_seats = contests.num_seats(env, config)
    fixed = {"env": env, "fighters": [fighter, *opponents], "env_config": config, "seed": seed}
    fixed |= {"fighter versions": [each.version for each in made], "num_episodes": games}
    starts = range(0, len(opponents), max(num_seats - 1, 1))
    groups = [opponents[start:] + opponents[:start] for start in starts]
    workers = workers_lib.Workers.of(jobs, ray_address)
    folder = results.ResultFolder(out_dir, results.STUDY)
    fixed["space"] = searched.plain()
    play = functools.partial(_play, env, fighter, groups, config, num_seats)

    def play_all(candidates: list[dict[str, Any]], games: int, stage: str) -> list[Any]:
        stage_seed, found = seeding.derive(seed, stage), [None] * len(candidates)
        matches = [_Match(n, values, games, stage_seed) for n, values in enumerate(candidates)]
        for match, result in pool.each_done(matches):
            found[match.place] = result
            bar.update(games)
        return found

    pool = workers_lib.IsolatedWorkers(lambda: play, workers, 10**6, apart=workers.jobs > 1)
    total = games * (trials + _FINAL_GAMES_FACTOR * (_FINALISTS + 2))
    with (
        batches.opened(folder, fixed, {"trials": trials}, dependencies.of(env), workers, overwrite),
        contextlib.closing(pool),
        progress.bar("tune", total, show=show_progress, unit=" games") as bar,
    ):
        study = studies.Study(folder, searched, seed)
        while wave := study.wave(trials):
            found = play_all(list(map(searched.values, wave.values())), games, "trials")
            for parameters, result in zip(wave.values(), found):
                study.add(parameters, _outcome(result))
            study.write_table()
        study.write_table()
        ranked = [searched.values(trial.params) for trial in study.ranking()]
        best_quarter = ranked[: max(len(ranked) // 4, 1)]
        finalists = [*ranked[:_FINALISTS], _median_values(space, best_quarter)]
        finals = map(_outcome, play_all(finalists, _FINAL_GAMES_FACTOR * games, "final"))
        objectives = [-np.inf if x.objective is None else x.objective for x in finals]
        best = finalists[np.argmax(objectives)]
        (score,) = play_all([best], _FINAL_GAMES_FACTOR * games, "confirm")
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
