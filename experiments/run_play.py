"""`mrl play`: shows a game in the terminal, or lets you play one."""

import os
import secrets
import sys
import time

import dm_env

from mrl import arena, interfaces
from mrl.agents.opponents.scripted import human
from mrl.base import errors, protocols, settings
from mrl.environments import catalogue, native
from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def _seat_text(table: interfaces.Table, seat: int) -> str:
    """Returns the position as text, showing only what the seat may see."""
    views = table.view(seat, 0)
    has_board = table.seating.game and table.seating.hides_nothing
    return (
        table.render() if has_board and not isinstance(views, native.GameViews) else views.text(0)
    )


def _show_humans(step: arena.Step) -> None:
    """Prints what the human players may see. If several share the terminal, only movers see it."""
    seats = [
        seat
        for seat, index in enumerate(step.lineup)
        if contest_text.is_human(FLAGS.fighter[index])
    ]
    if len(seats) > 1 and step.table.seating.hides_nothing:
        seats = [seat for seat in seats if step.statuses[seat] == "ACTIVE"][:1] or seats[:1]
    elif len(seats) > 1 and "ACTIVE" in step.statuses:
        seats = [seat for seat in seats if step.statuses[seat] == "ACTIVE"]
    for seat in seats:
        heading = f"Seat {seat}:\n" * (len(seats) > 1)
        command.say(f"{heading}{_seat_text(step.table, seat)}\n")


def _play_alone(env: str, fighter: str, seed: int) -> command.Result:
    """Plays one fighter in a single-agent or cooperative environment."""
    delay = settings.checked("delay", flags.one("delay", 0), float, 0, 3600)

    def show(environment: dm_env.Environment) -> None:
        is_open = protocols.declared(environment).hides_nothing
        may_see = is_open or not contest_text.is_human(fighter)
        if FLAGS.render and may_see and protocols.declared(environment).render:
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


def main() -> command.Result:
    """Plays a game in the terminal. Give one --fighter for each seat; --fighter=human is you.

    A human sees only what that seat may see. Each call uses a new random seed, unless you give
    --seed.

    In a single-agent environment, the --fighter plays without exploration. A Unity build is shown
    in its own window, and the reacher is written to an --html page.
    """
    env, seed = flags.required("env"), flags.one("seed", secrets.randbits(32))
    if catalogue.is_competitive(env, flags.env_config(), len(FLAGS.fighter)):
        result = _play_at_table(env, seed)
    else:
        result = _play_alone(env, flags.required("fighter"), seed)
    if flags.one("seed") is None:  # Printed last, as the seed reveals hidden information.
        print(f"--seed={seed} plays this again.", file=sys.stderr)
    return result


def _play_at_table(env: str, seed: int) -> command.Result:
    """Plays a game with one fighter for each seat."""
    if FLAGS.html:
        raise errors.UsageError("a game's pages come from mrl battle --out_dir; leave out --html")
    has_human = any(map(contest_text.is_human, FLAGS.fighter))
    commentator = contest_text.Commentator(render=not has_human, verbose=True)
    is_live = os.isatty(1) and not has_human
    delay = settings.checked("delay", flags.one("delay", 0.3 * is_live), float, 0, 3600)
    endings = []

    def watch(step: arena.Step) -> None:
        commentator(step)
        _show_humans(step)
        if "ACTIVE" in step.statuses:
            time.sleep(delay)
            return
        winners = [seat for seat, outcome in enumerate(step.table.outcomes()) if outcome > 0]
        lines = [f"Seat {seat} ({FLAGS.fighter[step.lineup[seat]]}) wins." for seat in winners]
        endings.append(command.printable(lines[0]) if lines else "Nobody wins.")

    results = lib.battle(
        env,
        [human.HumanWithoutView() if name == human.Human.name else name for name in FLAGS.fighter],
        flags.one("num_episodes", 1),
        env_config=flags.env_config(),
        seed=seed,
        force=FLAGS.force,
        watch=watch,
    )
    table = contest_text.result(results, None, rated=False)
    return table if results.games > 1 or results.incidents else table._replace(text=endings[0])


COMMAND = command.Command(
    "play", main, "env fighter num_episodes delay render html force env_config seed"
)

if __name__ == "__main__":
    COMMAND.run()
