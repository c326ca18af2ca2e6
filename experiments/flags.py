"""Every flag of every command, defined once because absl's flags are global."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from absl import flags

from mrl.base import errors, settings
from mrl.runs import files, schedule

_TEXT, _WHOLE, _NUMBER = flags.DEFINE_string, flags.DEFINE_integer, flags.DEFINE_float
_SWITCH, _REPEATED = flags.DEFINE_boolean, flags.DEFINE_multi_string


class _Remembering(flags.Flag[str]):
    """Text of which the last counts, but for a command that asks for `every` one."""

    def __init__(self, name: str, default: Any, description: str):
        self.given: list[str] = []
        super().__init__(
            flags.ArgumentParser(), flags.ArgumentSerializer(), name, default, description
        )

    def parse(self, argument: Any) -> None:
        super().parse(argument)
        self.given = [*self.given[: self.present - 1], argument]


def _remembered(name: str, default: Any, description: str) -> None:
    flags.DEFINE_flag(_Remembering(name, default, description))


_FLAGS: dict[str, tuple[Any, Any, str]] = {
    "env": (_remembered, None, "The environment, such as connectx or bsuite:catch/0."),
    "env_config": (_REPEATED, [], "key=literal: the game's keys, seating, shaping or wrappers."),
    "agent": (_remembered, None, "The agent; `mrl describe` lists them."),
    "agent_config": (_REPEATED, [], "key=literal: one of the agent's settings."),
    "fighter": (_REPEATED, [], "A fighter such as mcts:simulations=200, a run folder or a bot.py."),
    "opponent": (_REPEATED, [], "A fighter for the other seats, or self; several make a pool."),
    "eval_opponent": (_REPEATED, [], "The opponent in tests, if not that of training."),
    "seed": (_WHOLE, None, "The source of all randomness (0; in play, a new one)."),
    "seeds": (_TEXT, None, "Seeds with commas, or a range such as 0..9 (five)."),
    "vary": (_REPEATED, [], "key=a,b: values of an agent's setting, or of env.key."),
    "space": (_REPEATED, [], "key=low..high, or key=a,b,c: where a setting is searched."),
    "trials": (_WHOLE, 20, "How many settings to try."),
    "init_from": (_TEXT, None, "A run whose weights this one starts from."),
    "episodes": (_TEXT, None, "A folder of Kaggle's episodes."),
    "team": (_REPEATED, [], "Learn only from the seats of this team."),
    "winners": (_SWITCH, False, "Learn only from seats that came first."),
    "teacher": (_TEXT, None, "A fighter to learn from."),
    "dagger": (_NUMBER, None, "The share of games that the learner plays for its teacher (0.5)."),
    "reuse": (_NUMBER, None, "How often a move is learned from, each time that it is read (8)."),
    "margin": (_NUMBER, None, "The difference that counts as none (0.075 of the points)."),
    "by": (_TEXT, "points", "Compare by points, for finishing first, or by the lead in reward."),
    "debug": (_SWITCH, False, "Run the bot in this process up to --step, for a debugger."),
    "minutes": (_NUMBER, None, "A budget in minutes (2, if there is no other budget)."),
    "num_steps": (_WHOLE, None, "A budget in steps."),
    "num_episodes": (_WHOLE, None, "How many episodes to play."),
    "max_episode_steps": (_WHOLE, None, "Cut episodes short after this many steps."),
    "goal_score": (_NUMBER, None, "Stop at this mean return over the last 100 episodes."),
    "goal_win_rate": (_NUMBER, None, "Stop at this share of wins in the last 100 episodes."),
    "eval_every": (_WHOLE, None, "Steps between tests (a tenth of the budget)."),
    "eval_episodes": (_WHOLE, None, "Episodes in a test (20; in most games, 200)."),
    "run_dir": (_REPEATED, [], "A run's folder."),
    "resume": (_SWITCH, False, "Continue what the folder holds."),
    "overwrite": (_SWITCH, False, "Replace earlier results."),
    "bsuite_id": (_TEXT, "catch/0", "Ids, experiments or SWEEP, with commas."),
    "results_dir": (_REPEATED, [], "A folder of bsuite results."),
    "baseline": (_REPEATED, [], "bsuite results that come with mrl: dqn or generalist."),
    "simulator": (_SWITCH, True, "Plan in a copy of the environment, not in a learned model."),
    "positions": (_TEXT, None, "A file of solved positions to grade the fighter on."),
    "file": (_TEXT, None, "An episode: Kaggle's JSON, or one that mrl saved."),
    "verify": (_SWITCH, False, "Play it again under the native rules, and count what differs."),
    "step": (_WHOLE, None, "The step to show; -1 is the last."),
    "seat": (_WHOLE, None, "The seat that the fighter takes (0)."),
    "html": (_TEXT, None, "Write a page that plays the episode."),
    "jobs": (_WHOLE, None, "How many processes work (one a core; in the arena, 1)."),
    "ray_address": (
        _TEXT,
        None,
        "A Ray cluster: ray://HOST:PORT, or HOST:PORT on one of its nodes.",
    ),
    "stop_when_solved": (_SWITCH, False, "End a deep_sea or memory setting once it is solved."),
    "mnist_dir": (_TEXT, None, "A folder with MNIST's files; without one they are downloaded."),
    "render": (_SWITCH, False, "Print every position."),
    "verbose": (_SWITCH, False, "Print each step's actions, rewards and statuses."),
    "force": (_SWITCH, False, "Seat a fighter even if it says that it cannot play."),
    "out_dir": (_TEXT, None, "A folder for the results and their report."),
    "replays": (_WHOLE, 12, "How many games --out_dir gets as episodes and pages."),
    "plugin": (
        _REPEATED,
        [],
        "A Python file or module that registers games, agents, networks or fighters.",
    ),
    "delay": (_NUMBER, None, "Seconds between steps (0.3 when only watching)."),
    "part": (_TEXT, None, "What to install: unity or football."),
    "tensorboard": (_SWITCH, False, "Also log to the run's folder tensorboard."),
    "rehearse": (_SWITCH, True, "Play the submission in Kaggle's runner before writing it."),
    "out": (_TEXT, None, "The file to write."),
    "json": (_SWITCH, False, "Print the result as JSON, alone on standard output."),
}

_PATHS = [
    "run_dir",
    "results_dir",
    "out_dir",
    "out",
    "html",
    "file",
    "positions",
    "mnist_dir",
    "plugin",
    "episodes",
]
_FIGHTERS = ("fighter", "opponent", "eval_opponent", "teacher", "init_from")

#: The flags that `training` reads.
TRAINING = """opponent minutes num_steps num_episodes goal_score goal_win_rate max_episode_steps
    eval_every eval_episodes eval_opponent env_config agent_config simulator resume overwrite
    tensorboard jobs ray_address seed"""
FLAGS = flags.FLAGS


def define(names: Iterable[str]) -> None:
    for name in names:
        if name not in FLAGS:
            definer, default, description = _FLAGS[name]
            definer(name, default, description)


def expanded(arguments: Iterable[str], within: Sequence[str] = ()) -> Iterator[str]:
    """Replaces each `--flagfile` by its lines. absl would read only the locale's encoding."""
    arguments = iter(arguments)
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if "\0" in argument:
            raise errors.UsageError(f"{argument!r} has a null character")
        if name not in ("--flagfile", "-flagfile"):
            yield argument
            continue
        path = os.path.realpath(files.path_of(path if equals else next(arguments, "")))
        if path in within:
            raise errors.UsageError(f"the flag file {path} includes itself")
        with files.open_text(path) as file:
            lines = [line.strip() for line in file]
        kept = (line for line in lines if line and not line.startswith(("#", "//")))
        yield from expanded(kept, [*within, path])


def settle_paths(names: Iterable[str]) -> None:
    """Refuses an empty path, and expands the `~` that a shell leaves alone after `=`."""
    for name in set(names) & {*_PATHS, *_FIGHTERS}:
        value = FLAGS[name].value
        if value == "" or value == [""]:
            raise errors.UsageError(f"--{name} is empty")
        if isinstance(value, list):
            FLAGS[name].value = list(map(os.path.expanduser, value))
        elif value is not None:
            FLAGS[name].value = os.path.expanduser(value)


def usage(name: str) -> str:
    definer, default, description = _FLAGS[name]
    spelling = f"--[no]{name}" if default is True else f"--{name}"
    notes = " Repeatable." * (
        definer is _REPEATED
        and name.endswith(("config", "opponent", "plugin", "vary", "space", "baseline", "team"))
    )
    notes += f" Default: {default}." if type(default) in (str, int) else ""
    return f"  {spelling:<22}{description}{notes}"


def one(name: str, default: Any = None) -> Any:
    """Returns the value of a flag that this command takes once."""
    value = FLAGS[name].value
    if isinstance(value, list) and len(value) > 1:
        raise errors.UsageError(f"this command takes one --{name}, got {len(value)}")
    if isinstance(value, list):
        value = value[0] if value else None
    return default if value is None else value


def every(name: str) -> list[str]:
    """Returns all values that `--env` or `--agent` was given."""
    flag: Any = FLAGS[name]
    return list(flag.given)


def keyed(name: str) -> dict[str, str]:
    """Returns the texts of a repeated flag of the form `key=text`."""
    found: dict[str, str] = {}
    for pair in FLAGS[name].value or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise errors.UsageError(f"--{name} takes key=values, not {pair!r}")
        if found.setdefault(key, text) != text:
            raise errors.UsageError(f"--{name} has {key} twice")
    return found


def seeds() -> list[int] | None:
    if FLAGS.seeds is None:
        return None if one("seed") is None else [one("seed")]
    if ends := re.fullmatch(r"\s*(\d{1,9})\s*\.\.\s*(\d{1,9})\s*", FLAGS.seeds):
        first, last = map(int, ends.groups())
        settings.checked("the number of seeds", last + 1 - first, int, 1, 10_000)
        return list(range(first, last + 1))
    return [settings.checked("a seed", each, int, 0) for each in settings.literals(FLAGS.seeds)]


def training() -> dict[str, Any]:
    """Returns the arguments that `train`, `sweep` and `tune` take alike."""
    passed = *schedule.Schedule.names(), "jobs", "ray_address", "tensorboard", "overwrite"
    return {
        "opponents": FLAGS.opponent,
        "eval_opponents": FLAGS.eval_opponent,
        "env_config": env_config(),
        "agent_config": agent_config(),
        "show_progress": True,
        **{name: FLAGS[name].value for name in passed},
    }


def required(name: str) -> Any:
    if not one(name):
        raise errors.UsageError(f"--{name} is required")
    return one(name)


def new_folder(stem: str) -> str:
    """Makes a new folder under `runs/`, which no command that starts at the same time can get."""
    stem = re.sub(r"\W+", "_", stem)[:100]
    for number in itertools.count(1):
        os.makedirs("runs", exist_ok=True)
        # A command that fails takes an empty `runs/` away with it.
        with contextlib.suppress(FileExistsError, FileNotFoundError):
            os.mkdir(path := os.path.join("runs", f"{stem}_{number}"))
            break
    return path


@contextlib.contextmanager
def folder_or_new(given: str | None, stem: Callable[[], str]) -> Iterator[str]:
    """Yields the folder given, or else a new one, which is removed again if it stays empty."""
    path = given or new_folder(stem())
    try:
        yield path
    finally:
        if not given:
            with contextlib.suppress(OSError):
                os.removedirs(path)


def env_config() -> dict[str, Any]:
    config = settings.parse(FLAGS.env_config)
    if "max_episode_steps" in FLAGS and FLAGS.max_episode_steps is not None:
        config["max_episode_steps"] = FLAGS.max_episode_steps
    return config


def agent_config() -> dict[str, Any]:
    """`--simulator` is the default, so it is no mistake with an agent that has no model."""
    config = settings.parse(FLAGS.agent_config)
    return config if FLAGS.simulator else {**config, "simulator": False}
