"""`mrl analyse`: shows what a fighter thinks of a position, or reviews a recorded game."""

from typing import Any

from mrl.agents.analysing import review
from mrl.base import errors, settings
from mrl.experiments import analysis_text, command, flags, lib
from mrl.experiments.lib import analysing, replaying

FLAGS = flags.FLAGS


def _refuse(names: str, reason: str) -> None:
    for name in names.split():
        if FLAGS[name].present:
            raise errors.UsageError(f"--{name} {reason}")


def _state() -> Any:
    if FLAGS.state is None:
        return None
    if (state := settings.literal(FLAGS.state)) is FLAGS.state:
        raise errors.UsageError("--state is not a Python literal; a string needs its own quotes")
    return state


def _review(fighter: str, seed: int) -> command.Result:
    _refuse("moves state seat env_config", "is for a position, and --file has a whole game")
    episode = replaying.load(FLAGS.file, env := flags.one("env"))
    options = {"env": env, "seed": seed, "effort": flags.one("effort", review.EFFORT)}
    grades = lib.review(episode, fighter, html=FLAGS.html, show_progress=True, **options)
    lines = analysis_text.of_review(grades, episode.names)
    lines += [f"Page: {FLAGS.html}"] * bool(FLAGS.html)
    return command.Result("\n".join(lines), {"steps": [grade._asdict() for grade in grades]})


def main() -> command.Result:
    """Shows what a --fighter thinks of a position, or grades each move of the game in a --file.

    A position is the start of the --env, or a --state, followed by any --moves. The output has each
    move's value, probability, prior, visits and main line, as far as the fighter has them.

    A review judges each move by what its seat knew, and --html writes it as a page.
    """
    fighter, seed = flags.required("fighter"), flags.one("seed", 0)
    if FLAGS.file:
        return _review(fighter, seed)
    _refuse("html effort", "is for the review of a --file")
    where = FLAGS.moves or (), _state(), FLAGS.seat, flags.env_config(), seed
    with analysing.position(flags.required("env"), fighter, *where) as (analyst, views):
        found, view = analyst.analyse(views), views.text(0)
    lines = [*map(command.printable, view.splitlines()), "", *analysis_text.of_analysis(found)]
    data = found._asdict() | {"moves": [move._asdict() for move in found.moves]}
    return command.Result("\n".join(lines), data)


COMMAND = command.Command(
    "analyse", main, "env fighter moves state seat file html effort env_config seed"
)

if __name__ == "__main__":
    COMMAND.run()
