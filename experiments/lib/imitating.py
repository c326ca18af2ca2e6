"""Trains an agent to imitate the moves in episode files, or those of a teacher."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mrl import agents, interfaces, runs
from mrl.agents import catalogue
from mrl.base import errors, seeding, settings
from mrl.environments.games import bridge
from mrl.experiments.lib import seats, training
from mrl.interfaces import normalising
from mrl.process import workers as workers_lib
from mrl.runs import files

if TYPE_CHECKING:
    from mrl.agents.imitation import converters
    from mrl.agents.imitation import episodes as episode_files

_TEST_EPISODES = 10  # Only for the learning curve: checkpoints are ranked by agreement.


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
    """Trains an agent by behavioural cloning or DAgger, as `mrl imitate` does.

    Give either `episodes` or `teacher`. A resumed run must be given the same source again, and
    keeps its `teams`, `winners`, `dagger` and `reuse`.

    Args:
        run_dir: The folder for the run's settings, logs, checkpoints and report.
        env: The environment's name. A resumed run does not need it.
        agent: The agent's name: `alphazero`, `ppo`, `mappo` or `dqn`.
        episodes: A folder of Kaggle episode files to learn from.
        teams: If given, only the moves of the Kaggle teams with these names are learned.
        winners: Whether to learn only from the seats that finished first.
        teacher: The name of a fighter to learn from. It also takes the other seats, unless
            `opponents` are given.
        dagger: The share of games in which the agent plays, while the teacher only labels the
            positions. Defaults to 0.5.
        reuse: How many times a move is trained on, on average, each time that it is read from a
            file or played. Defaults to 8.
        agent_config: Overrides of the agent's settings.
        **options: The other arguments of `train`, such as the budget. One step is one demonstrated
            move.

    Returns:
        A dict of statistics, and the run's summary. The dict has the `agreement` with the moves of
        held-out games, the number of usable `episodes`, the number of files `skipped` for each
        cause, and the number of files still `unread`.
    """
    from mrl.agents.imitation import converters, teachers
    from mrl.agents.imitation import episodes as episode_files

    given = {"teams": sorted(teams), "winners": winners, "dagger": dagger, "reuse": reuse}
    given = {key: x for key, x in given.items() if x not in ([], None) and x is not False}
    stored = runs.RunFolder(run_dir).read_config() if options.get("resume") else {}
    earlier = stored.get("imitation", {})
    defaults: dict[str, Any] = {"teams": [], "winners": False, "dagger": 0.5, "reuse": 8.0}
    chosen = defaults | earlier | given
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
    if episodes is not None:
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
    made: list[Any] = []  # The source and the imitator, once `train` has called `around`.

    def around(student: interfaces.Agent, config: Any, seat: seats.SeatFactory, seed: int) -> Any:
        from mrl.agents.imitation import agent as imitation

        converter, source_seed = converters.of(config), seeding.derive(seed, "source")
        if episodes is None:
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
                teachers.Demonstrator(make, fighter, converter), dagger, source_seed
            )
        else:
            reader = _episode_reader(seat, converter, teams, winners)
            workers = workers_lib.Workers.of(options.get("jobs"), None)
            show_progress = options.get("show_progress", False)
            source = episode_files.Folder(episodes, reader, source_seed, workers, show_progress)
        made[:] = source, imitation.Imitator(student, source, reuse, seed)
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


def _episode_reader(
    seat: seats.SeatFactory, converter: "converters.Converter", teams: Sequence[str], winners: bool
) -> "episode_files.Reader":
    """Returns the reader that turns Kaggle episodes of the seat's game into demonstrations."""
    from mrl.agents.imitation import episodes

    if not (seat.seating.kaggle and seat.seating.is_known):
        raise errors.UsageError(f"{seat.seating.name} has no episodes of Kaggle's; use a --teacher")
    with seat(seed=0) as environment:
        table = environment.table
        seen_configuration = table.view(0, 0).kaggle(0)[1] if seat.seating.encoder else {}
    if game := seat.seating.game:
        seen_configuration = bridge.Bridge(game).configuration()
    configuration = files.recordable(seen_configuration)
    return episodes.Reader(seat.seating, table.num_seats, configuration, converter, teams, winners)
