"""Teaching a named agent the moves of episode files, or of a fighter."""

from collections.abc import Mapping, Sequence
from typing import Any

from mrl import agents, interfaces, runs
from mrl.agents import catalogue
from mrl.base import errors, seeding, settings
from mrl.experiments.lib import seats, training
from mrl.interfaces import normalising
from mrl.process import workers as workers_lib
from mrl.runs import files

_TEST_EPISODES = 10  # Tests go by agreement, and their games are only for the curve.


def imitate(
    run_dir: files.PathLike,
    env: str | None = None,
    agent: str | None = None,
    *,
    episodes: files.PathLike | None = None,
    teams: Sequence[str] = (),
    winners: bool = False,
    teacher: str | None = None,
    dagger: float | None = None,
    reuse: float | None = None,
    agent_config: Mapping[str, Any] | None = None,
    **options: Any,
) -> tuple[dict[str, Any], runs.Summary]:
    """Does what `mrl imitate` does.

    Args:
        run_dir, env, agent, agent_config: as in `train`.
        episodes: a folder of Kaggle's episodes.
        teams: learn only from the seats with these names.
        winners: learn only from seats that came first.
        teacher: a fighter, in place of `episodes`. It also takes the other seats, unless there
            are `opponents`.
        dagger: the share of games that the learner plays, while the teacher labels its positions.
            By default it is 0.5.
        reuse: how often each move is learned from, for each time that it is read or made.
            By default it is 8.
        **options: the others of `train`. A resumed imitation keeps its source and these choices.

    Returns:
        The `agreement` on held-out games, how many `episodes` were of use, how many were `skipped`
        by cause, and how many files are still `unread`; and the run's summary.
    """
    from mrl.agents.imitation import converters, teachers
    from mrl.agents.imitation import episodes as episode_files

    given = {"teams": sorted(teams), "winners": winners, "dagger": dagger, "reuse": reuse}
    given = {
        key: value for key, value in given.items() if value not in ([], None) and value is not False
    }
    earlier = (
        runs.RunFolder(run_dir).read_config().get("imitation", {}) if options.get("resume") else {}
    )
    chosen: dict[str, Any] = (
        {"teams": [], "winners": False, "dagger": 0.5, "reuse": 8.0} | earlier | given
    )
    teams, winners = chosen["teams"], chosen["winners"]
    if (episodes is None) == (teacher is None):
        raise errors.UsageError("imitation needs --episodes or a --teacher, and not both")
    if teacher and (teams or winners):
        raise errors.UsageError("--team and --winners choose among --episodes")
    dagger = settings.checked("dagger", chosen["dagger"], float, 0, 1)
    reuse = settings.checked("reuse", chosen["reuse"], float, 0.01, 10_000)
    if options.get("ray_address"):
        raise errors.UsageError("imitation runs on one machine; leave out --ray_address")
    if not options.get("resume"):
        options["eval_episodes"] = options.get("eval_episodes") or _TEST_EPISODES
        if agent == "dqn":  # Otherwise large returns would drown the differences between moves.
            agent_config = {"scale_rewards": True, **(agent_config or {})}
    if teacher is None:
        chosen |= {"teacher": None, "source_version": episode_files.version_of(episodes)}
    else:
        fighter = agents.fighter(teacher)
        name = teacher if isinstance(teacher, str) else fighter.name
        chosen |= {"teacher": name, "source_version": fighter.version}
    for key in (key for key in earlier if earlier[key] != chosen[key]):
        what = "other episodes, or another version of its teacher"
        what = what if key == "source_version" else f"{key} {earlier[key]}, not {chosen[key]}"
        raise errors.UsageError(
            f"cannot resume {run_dir}: it learned with {what}; a new run can start from its "
            "weights with --init_from"
        )
    made: list[Any] = []

    def around(pupil: interfaces.Agent, config: Any, seat: seats.SeatFactory, seed: int) -> Any:
        from mrl.agents.imitation import agent as imitation

        converter, own = converters.of(config), seeding.derive(seed, "source")
        if teacher is not None:
            fighter.check(seat.seating)
            others = [x for x in options.get("opponents", ()) if x != catalogue.SELF] or [teacher]
            make = seat.against(others) if seat.opponents else seat
            with make(seed=0) as environment:
                if normalising.statistics_of(environment):
                    raise errors.UsageError(
                        "a teacher's moves cannot be learned behind a wrapper that normalises, "
                        "whose statistics keep changing; leave the wrapper out"
                    )
            source: Any = teachers.Teacher(
                teachers.Demonstrator(make, fighter, converter), dagger, own
            )
        else:
            source = _folder(episodes, seat, converter, teams, winners, own, options)
        made[:] = source, imitation.Imitator(pupil, source, reuse, seed)
        return made[1]

    summary = training.train(
        run_dir,
        env,
        agent,
        agent_config=agent_config,
        around=around,
        description={"imitation": chosen},
        **options,
    )
    return {"agreement": made[1].agreement, **made[0].facts()}, summary


def _folder(
    path: Any,
    seat: seats.SeatFactory,
    converter: Any,
    teams: Sequence[str],
    winners: bool,
    seed: int,
    options: Mapping[str, Any],
) -> Any:
    from mrl.agents.imitation import episodes

    if not (seat.seating.kaggle and seat.seating.is_known):
        raise errors.UsageError(f"{seat.seating.name} has no episodes of Kaggle's; use a --teacher")
    with seat(seed=0) as environment:
        table = environment.table
        shown = table.view(0, 0).kaggle(0)[1] if seat.seating.encoder else {}
    configuration = files.recordable(shown)
    reader = episodes.Reader(
        seat.seating, table.num_seats, configuration, converter, teams, winners
    )
    workers = workers_lib.Workers.of(options.get("jobs"), None)
    return episodes.Folder(path, reader, seed, workers, options.get("show_progress", False))
