"""Defines and reads the flags of all commands. They share a module as absl's flags are global."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from absl import flags

from mrl.base import errors, settings
from mrl.runs import files, schedule

_TEXT, _INTEGER, _NUMBER = flags.DEFINE_string, flags.DEFINE_integer, flags.DEFINE_float
_SWITCH, _REPEATED = flags.DEFINE_boolean, flags.DEFINE_multi_string

#: For each flag: the function that defines it, its default, and its help text.
_FLAGS: dict[str, tuple[Callable[..., object], Any, str]] = {
    "env": (_REPEATED, [], "The environment, such as connectx or bsuite:catch/0."),
    "env_config": (_REPEATED, [], "Set an environment, seating or wrapper option: key=value."),
    "agent": (_REPEATED, [], "The learning algorithm; `mrl describe` lists them."),
    "agent_config": (_REPEATED, [], "Set one of the agent's settings, as key=value."),
    "fighter": (_REPEATED, [], "A player, such as mcts:simulations=200, a run folder or a bot.py."),
    "opponent": (_REPEATED, [], "A fighter to play against, or self. Several form a pool."),
    "eval_opponent": (_REPEATED, [], "An opponent in tests (default: those of training)."),
    "seed": (_INTEGER, None, "The random seed (default: 0; random in `mrl play`)."),
    "seeds": (_TEXT, None, "The seeds, as 1,2,3 or 0..9 (default: five seeds)."),
    "vary": (_REPEATED, [], "Compare values of a setting: key=a,b (agent) or env.key=a,b."),
    "space": (_REPEATED, [], "A setting to search, as key=low..high or key=a,b,c."),
    "trials": (_INTEGER, 20, "How many combinations of settings to try."),
    "init_from": (_TEXT, None, "Start from the weights of the run in this folder."),
    "episodes": (_TEXT, None, "A folder of Kaggle episode files to learn from."),
    "team": (_REPEATED, [], "Learn only from the moves of this Kaggle team."),
    "winners": (_SWITCH, False, "Learn only from the seats that finished first."),
    "teacher": (_TEXT, None, "A fighter whose moves the agent learns to copy."),
    "dagger": (
        _NUMBER,
        None,
        "The share of games in which the agent plays and the teacher only labels (default: 0.5).",
    ),
    "reuse": (
        _NUMBER,
        None,
        "How many times to train on a move each time it is read (default: 8).",
    ),
    "margin": (_NUMBER, None, "Smaller differences count as equal (default: 0.075 of the points)."),
    "by": (_TEXT, "points", "Compare by points (finishing order) or by reward."),
    "debug": (_SWITCH, False, "Run the bot in this process up to --step, for a debugger."),
    "minutes": (_NUMBER, None, "Train this many minutes (2 if no other budget is set)."),
    "num_steps": (_INTEGER, None, "Stop after this many environment steps."),
    "num_episodes": (_INTEGER, None, "How many episodes to play."),
    "max_episode_steps": (_INTEGER, None, "Truncate each episode after this many steps."),
    "goal_score": (_NUMBER, None, "Stop when the last 100 episodes reach this mean return."),
    "goal_win_rate": (_NUMBER, None, "Stop when the last 100 episodes reach this win rate."),
    "goal_nash_conv": (_NUMBER, None, "Stop when a test's NashConv is at most this."),
    "samples": (_INTEGER, None, "Ask a fighter without probabilities for N moves at each turn."),
    "eval_every": (_INTEGER, None, "Test every N steps (default: a tenth of the budget)."),
    "eval_episodes": (_INTEGER, None, "Test on N episodes (default: 20; 200 in most games)."),
    "run_dir": (_REPEATED, [], "The folder of a training run."),
    "resume": (_SWITCH, False, "Continue the work that the output folder holds."),
    "overwrite": (_SWITCH, False, "Replace the results of an earlier command."),
    "bsuite_id": (_TEXT, "catch/0", "Comma-separated bsuite ids or experiments, or SWEEP for all."),
    "results_dir": (_REPEATED, [], "A folder of bsuite results."),
    "baseline": (_REPEATED, [], "Show mrl's own bsuite results of dqn or generalist."),
    "simulator": (_SWITCH, True, "Plan in a copy of the environment, not in a learned model."),
    "positions": (_TEXT, None, "A file of solved positions to grade the fighter on."),
    "file": (_TEXT, None, "An episode's JSON file, saved by Kaggle or by mrl."),
    "verify": (_SWITCH, False, "Replay the episode under mrl's rules and count mismatches."),
    "step": (_INTEGER, None, "The step to show; -1 is the last."),
    "seat": (_INTEGER, None, "The seat (player index) for the fighter (default: the first)."),
    "html": (_TEXT, None, "Write an HTML replay of the episode to this file."),
    "moves": (_TEXT, None, "The moves so far, as names or numbers with commas between them."),
    "state": (_TEXT, None, "A state of your rules, or Kaggle's observation, as a Python literal."),
    "effort": (_NUMBER, None, "Search undecided positions again, N times as much (default: 16)."),
    "browser": (_SWITCH, False, "Play on a board in the browser, which a local server provides."),
    "port": (_INTEGER, None, "The port of that server (default: any free one)."),
    "analyst": (_TEXT, None, "The fighter that gives hints (default: a run that plays, or mcts)."),
    "jobs": (_INTEGER, None, "Use N processes (default: one per core; 1 in battles and the like)."),
    "ray_address": (_TEXT, None, "Use a Ray cluster: ray://HOST:PORT, or HOST:PORT from a node."),
    "stop_when_solved": (_SWITCH, False, "End a deep_sea or memory setting once it is solved."),
    "mnist_dir": (_TEXT, None, "A folder with the MNIST files (default: download them)."),
    "render": (_SWITCH, False, "Print every position."),
    "verbose": (_SWITCH, False, "Print each step's actions, rewards and statuses."),
    "force": (_SWITCH, False, "Let a fighter play even if it does not support the game."),
    "out_dir": (_TEXT, None, "The folder to write the results and their report to."),
    "replays": (
        _INTEGER,
        None,
        "Save N replays in --out_dir (default: 12; 1 in Kaggle's JSON games).",
    ),
    "plugin": (_REPEATED, [], "A file or module that adds games, agents, networks or fighters."),
    "delay": (_NUMBER, None, "Seconds between steps (default: 0.3 when watching a game)."),
    "part": (_TEXT, None, "The component to install: unity or football."),
    "tensorboard": (_SWITCH, False, "Also write TensorBoard logs to RUN_DIR/tensorboard."),
    "rehearse": (_SWITCH, True, "Test the submission in Kaggle's runner before writing it."),
    "out": (_TEXT, None, "The file to write."),
    "json": (_SWITCH, False, "Print only the result on standard output, as JSON."),
}

#: The flags whose values may be paths.
_PATH_FLAGS = """run_dir results_dir out_dir out html file positions mnist_dir plugin episodes
    fighter opponent eval_opponent teacher init_from analyst"""

#: The flags that `training` reads.
TRAINING = """opponent minutes num_steps num_episodes goal_score goal_win_rate goal_nash_conv
    max_episode_steps eval_every eval_episodes eval_opponent env_config agent_config simulator
    resume overwrite tensorboard jobs ray_address seed"""
FLAGS = flags.FLAGS


def define(names: Iterable[str]) -> None:
    """Defines the named flags with absl, skipping any that are already defined."""
    for name in names:
        if name not in FLAGS:
            definer, default, description = _FLAGS[name]
            definer(name, default, description)


def expand_flag_files(arguments: Iterable[str], parents: Sequence[str] = ()) -> Iterator[str]:
    """Yields the arguments, with each `--flagfile` replaced by the lines of that file.

    absl can do this too, but only for files in the locale's encoding.

    Args:
        arguments: The command-line arguments.
        parents: The flag files that are being expanded, to detect a file that includes itself.
    """
    arguments = iter(arguments)
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if "\0" in argument:
            raise errors.UsageError(f"{argument!r} has a null character")
        if name not in ("--flagfile", "-flagfile"):
            yield argument
            continue
        path = os.path.realpath(files.path_of(path if equals else next(arguments, "")))
        if path in parents:
            raise errors.UsageError(f"the flag file {path} includes itself")
        with files.open_text(path) as file:
            lines = [line.strip() for line in file]
        kept = (line for line in lines if line and not line.startswith(("#", "//")))
        yield from expand_flag_files(kept, [*parents, path])


def expand_paths(names: Iterable[str]) -> None:
    """Rejects empty paths in the named flags, and expands `~`, which shells leave after `=`."""
    for name in set(names) & set(_PATH_FLAGS.split()):
        value = FLAGS[name].value
        if value == "" or value == [""]:
            raise errors.UsageError(f"--{name} is empty")
        if isinstance(value, list):
            FLAGS[name].value = list(map(os.path.expanduser, value))
        elif value is not None:
            FLAGS[name].value = os.path.expanduser(value)


def usage(name: str) -> str:
    """Returns a flag's line in the output of `--help`."""
    definer, default, description = _FLAGS[name]
    spelling = f"--[no]{name}" if default is True else f"--{name}"
    notes = " Repeatable." * (
        definer is _REPEATED
        and name.endswith(("config", "opponent", "plugin", "vary", "space", "baseline", "team"))
    )
    notes += f" Default: {default}." if type(default) in (str, int) else ""
    return f"  {spelling:<22}{description}{notes}"


def one(name: str, default: Any = None) -> Any:
    """Returns the single value of a flag, or `default` if the flag is not set.

    If `--env` or `--agent` is repeated, the last value wins, as with an ordinary absl flag.

    Raises:
        UsageError: Any other repeatable flag was given more than once.
    """
    value = FLAGS[name].value
    if isinstance(value, list):
        if len(value) > 1 and name not in ("env", "agent"):
            raise errors.UsageError(f"this command takes one --{name}, got {len(value)}")
        value = value[-1] if value else None
    return default if value is None else value


def values(names: str) -> dict[str, Any]:
    """Returns the single value of each flag in the whitespace-separated `names`, by name."""
    return {name: one(name) for name in names.split()}


def key_value_pairs(name: str) -> dict[str, str]:
    """Parses a repeated flag of the form `key=text` into a dict from key to text."""
    texts: dict[str, str] = {}
    for pair in FLAGS[name].value or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise errors.UsageError(f"--{name} takes key=values, not {pair!r}")
        if texts.setdefault(key, text) != text:
            raise errors.UsageError(f"--{name} has {key} twice")
    return texts


def seeds() -> list[int] | None:
    """Returns the seeds that `--seeds` or else `--seed` gives, or `None` if neither is set."""
    if FLAGS.seeds is None:
        return None if one("seed") is None else [one("seed")]
    if ends := re.fullmatch(r"\s*(\d{1,9})\s*\.\.\s*(\d{1,9})\s*", FLAGS.seeds):
        first, last = map(int, ends.groups())
        settings.checked("the number of seeds", last + 1 - first, int, 1, 10_000)
        return list(range(first, last + 1))
    return [settings.checked("a seed", each, int, 0) for each in settings.literals(FLAGS.seeds)]


def training() -> dict[str, Any]:
    """Returns the keyword arguments that all training commands take from their flags."""
    return {
        "opponents": FLAGS.opponent,
        "eval_opponents": FLAGS.eval_opponent,
        "env_config": env_config(),
        "agent_config": agent_config(),
        "show_progress": True,
        **{name: one(name) for name in schedule.Schedule.names()},
        **values("jobs ray_address tensorboard overwrite"),
    }


def required(name: str) -> Any:
    """Returns the single value of a flag, and raises a `UsageError` if the flag is not set."""
    if not one(name):
        raise errors.UsageError(f"--{name} is required")
    return one(name)


def new_folder(stem: str) -> str:
    """Creates `runs/STEM_N` with the first free N. Concurrent commands get different folders."""
    stem = re.sub(r"\W+", "_", stem)[:100]
    for number in itertools.count(1):
        os.makedirs("runs", exist_ok=True)
        # Another command may take this name, or fail and remove the empty `runs/`.
        with contextlib.suppress(FileExistsError, FileNotFoundError):
            os.mkdir(path := os.path.join("runs", f"{stem}_{number}"))
            break
    return path


@contextlib.contextmanager
def folder_or_new(name: str, stem: Callable[[], str]) -> Iterator[str]:
    """Yields the folder in a flag, or else a new one, which is removed again if it stays empty.

    Args:
        name: The flag in which the user may choose the folder. With `--resume` it is required.
        stem: Returns the start of a new folder's name. It is called only if a new one is needed.
    """
    given = required(name) if FLAGS.resume else one(name)
    path = given or new_folder(stem())
    try:
        yield path
    finally:
        if not given:
            with contextlib.suppress(OSError):
                os.removedirs(path)


@contextlib.contextmanager
def resumable_out_dir(kind: str) -> Iterator[str]:
    """Yields `--out_dir`, or a new folder `runs/ENV_KIND_N`. On Ctrl-C, says how to resume."""
    with folder_or_new("out_dir", lambda: f"{required('env')}_{kind}") as out_dir:
        try:
            yield out_dir
        except KeyboardInterrupt:
            message = f"interrupted; the same command with --out_dir={out_dir} goes on"
            raise KeyboardInterrupt(message) from None


def env_config() -> dict[str, Any]:
    """Returns the environment's settings from `--env_config` and `--max_episode_steps`."""
    config = settings.parse(FLAGS.env_config)
    if "max_episode_steps" in FLAGS and FLAGS.max_episode_steps is not None:
        config["max_episode_steps"] = FLAGS.max_episode_steps
    return config


def agent_config() -> dict[str, Any]:
    """Returns the agent's settings from `--agent_config` and `--nosimulator`.

    `--simulator` is the default and adds no setting, so agents without a model accept it.
    """
    config = settings.parse(FLAGS.agent_config)
    return config if FLAGS.simulator else {**config, "simulator": False}
