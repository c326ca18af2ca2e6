"""`mrl play`: shows a game, or lets you play one, in the terminal or in the browser."""

import contextlib
import functools
import os
import secrets
import sys
import time
from typing import Any

import dm_env
import numpy as np

from mrl import arena, interfaces, runs
from mrl.arena import match as match_lib
from mrl.base import errors, protocols, settings
from mrl.environments import catalogue
from mrl.experiments import command, contest_text, flags, lib, terminal
from mrl.experiments.lib import contests, tables

FLAGS = flags.FLAGS


def _delay(default: float) -> float:
    return settings.checked("delay", flags.one("delay", default), float, 0, 3600)


def _analyst() -> interfaces.Fighter | None:
    return FLAGS.analyst and contests.named_fighter(FLAGS.analyst)


def _watch_alone(env: str, fighter: str, seed: int) -> command.Result:
    """Plays one fighter in a single-agent or cooperative environment."""
    delay = _delay(0)

    def show(environment: dm_env.Environment) -> None:
        if FLAGS.render and protocols.declared(environment).render:
            command.say(environment.render())
        time.sleep(delay)

    scores = lib.watch(
        env,
        fighter,
        num_episodes=flags.one("num_episodes", 1),
        env_config=flags.env_config(),
        seed=seed,
        html=FLAGS.html,
        show=show,
    )
    return contest_text.scored(scores)


def _play_alone(env: str, seed: int) -> command.Result:
    """Lets a person play a single-agent environment."""
    person, returns = terminal.Terminal([], analyst := _analyst(), _delay(0)), []
    with contextlib.closing(tables.make(env, flags.env_config(), analyst)) as table:
        for number in range(settings.checked("num_episodes", flags.one("num_episodes", 1), int, 1)):
            people, seeds = [person] * table.num_seats, tables.seeds(table, seed, number)
            with match_lib.Match(table, people, *seeds, records_names=True) as match:
                match.play_out(person.show)
            returns.append(table.score(0))
    mean, deviation = float(np.mean(returns)), float(np.std(returns))
    return contest_text.scored(runs.Scores(len(returns), mean, deviation, None, 0))


def _play_at_table(env: str, seed: int) -> command.Result:
    """Plays a game with one fighter for each seat."""
    fighters: list[Any] = FLAGS.fighter
    commentator, person = contest_text.Commentator(render=True, verbose=True), None
    delay, endings = _delay(0.3 * os.isatty(1)), []
    if any(map(contest_text.is_human, fighters)):
        fighters = _lineup(contests.num_seats(env, flags.env_config()))
        person, delay = terminal.Terminal(fighters, _analyst(), _delay(0)), 0
        fighters = [person if each.needs_terminal else each for each in fighters]

    def watch(step: arena.Step) -> None:
        if person:
            person.show(step.match)
        else:
            commentator(step)
        if "ACTIVE" in step.statuses:
            time.sleep(delay)
        else:
            endings.append(command.printable(step.match.ending()))

    results = lib.battle(
        env,
        fighters,
        flags.one("num_episodes", 1),
        env_config=flags.env_config(),
        seed=seed,
        force=FLAGS.force,
        watch=watch,
    )
    table = contest_text.result(results, None, rated=False)
    return table if results.games > 1 or results.incidents else table._replace(text=endings[0])


def _lineup(num_seats: int) -> list[interfaces.Fighter]:
    """Returns the fighter of each seat. The last `--fighter` also takes any seats that are left."""
    fighters = list(map(contests.named_fighter, FLAGS.fighter))
    if not 0 < len(fighters) <= num_seats:
        raise errors.UsageError(
            f"{flags.one('env')} needs {num_seats} fighters, but got {len(fighters)}"
        )
    return fighters + fighters[-1:] * (num_seats - len(fighters))


def _play_in_browser(env: str, seed: int) -> command.Result:
    """Serves games to a page until the command is interrupted."""
    from mrl.experiments.browser import server, session

    port = settings.checked("port", flags.one("port", 0), int, 0, 65535)
    analyst, config = _analyst(), flags.env_config()
    if not catalogue.is_competitive(env, config, fighters=2):  # Its one fighter sets the view.
        (player,) = _lineup(1)
        shown_to = analyst if player.needs_terminal else player
    else:
        shown_to = analyst
    make_table = functools.partial(tables.make, env, config, shown_to)

    def start() -> session.Session:
        table = make_table()
        fighters = _lineup(table.num_seats)
        return session.Session(table, make_table, fighters, analyst, seed, FLAGS.force)

    print("Loading the game and its fighters...", file=sys.stderr)
    games = server.serve(start, port, _delay(0.3), announce=command.say)
    return command.Result("The server has stopped.", {"games": games})


def main() -> command.Result:
    """Plays a game. Give one --fighter for each seat; --fighter=human is you.

    With --browser you play on a board in the browser, and can review the game afterwards. In the
    terminal, type a move's name, or hint, undo or help.

    A human sees only what that seat may see. Each call uses a new random seed, unless you give
    --seed.

    In a single-agent environment, the --fighter plays without exploration. A Unity build is shown
    in its own window, and the reacher is written to an --html page.
    """
    env, seed = flags.required("env"), flags.one("seed", secrets.randbits(32))
    is_game = catalogue.is_competitive(env, flags.env_config(), len(FLAGS.fighter))
    has_human = any(map(contest_text.is_human, FLAGS.fighter))
    if FLAGS.html and (is_game or has_human or FLAGS.browser):
        raise errors.UsageError("a game's pages come from mrl battle --out_dir; leave out --html")
    if FLAGS.port is not None and not FLAGS.browser:
        raise errors.UsageError("--port needs --browser")
    if FLAGS.browser and FLAGS.num_episodes is not None:
        raise errors.UsageError("the browser plays any number of games; leave out --num_episodes")
    if FLAGS.analyst and not (has_human or FLAGS.browser):
        raise errors.UsageError("--analyst gives hints to a --fighter=human")
    if FLAGS.browser:
        result = _play_in_browser(env, seed)
    elif is_game:
        result = _play_at_table(env, seed)
    else:
        fighter = flags.required("fighter")
        result = _play_alone(env, seed) if has_human else _watch_alone(env, fighter, seed)
    if flags.one("seed") is None:  # Printed last, as the seed reveals hidden information.
        print(f"--seed={seed} plays this again.", file=sys.stderr)
    return result


COMMAND = command.Command(
    "play",
    main,
    "env fighter browser port analyst num_episodes delay render html force env_config seed",
)

if __name__ == "__main__":
    COMMAND.run()
