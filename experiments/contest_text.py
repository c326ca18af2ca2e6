"""Options and text output shared by the commands that play, score and compare."""

import json
import os
from collections.abc import Sequence
from typing import Any

from mrl import arena, runs
from mrl.experiments import command, flags
from mrl.reports import arena as reports

FLAGS = flags.FLAGS
FLAG_NAMES = """env fighter num_episodes num_steps jobs ray_address render verbose force out_dir
    replays resume overwrite env_config seed"""


def is_human(fighter: str) -> bool:
    return fighter.partition(":")[0] == "human"


class Commentator:
    """Prints each step of a game as it is played, omitting what a human player may not see."""

    def __init__(self, render: bool, verbose: bool):
        self._render, self._verbose = render, verbose
        fighters = [*FLAGS.fighter, *(FLAGS.opponent if "opponent" in FLAGS else ())]
        self._names = reports.labels([command.printable(name) for name in fighters])
        self._has_human = any(map(is_human, fighters))

    def __call__(self, step: arena.Step) -> None:
        # With hidden information, the other seats' actions and rewards may be secret too.
        may_show = not self._has_human or step.table.seating.hides_nothing
        if step.number == 0:
            seats = (f"seat {seat}: {self._names[index]}" for seat, index in enumerate(step.lineup))
            command.say(f"game {step.game}; {', '.join(seats)}")
        elif self._verbose and may_show:
            names = step.match.turns[-1].names
            actions = [names.get(seat) for seat in range(len(step.lineup))]
            command.say(
                f"step {step.number}: actions {json.dumps(actions)}, rewards {step.rewards}, "
                f"statuses {' '.join(step.statuses)}"
            )
        if self._render and may_show:
            command.say(f"{step.table.render()}\n")


def options() -> dict[str, Any]:
    """Returns the keyword arguments that all arena commands take from their flags."""
    is_watched = FLAGS.render or FLAGS.verbose
    return {
        "env_config": flags.env_config(),
        "seed": flags.one("seed", 0),
        "watch": Commentator(FLAGS.render, FLAGS.verbose) if is_watched else None,
        "show_progress": not is_watched and not any(map(is_human, FLAGS.fighter)),
        **flags.values("num_steps jobs ray_address force out_dir replays resume overwrite"),
    }


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Formats rows of cells as lines of left-aligned columns."""
    cells = [[command.printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _table(rows: Sequence[dict[str, str]]) -> list[str]:
    """Formats rows of cells by column heading, under a line of those headings."""
    return columns([list(rows[0]), *(list(row.values()) for row in rows)])


def group_lines(entries: Sequence[dict[str, Any]]) -> list[str]:
    """Formats the `groups` of a sweep or a report as a table, with notes on the areas."""
    if not entries:
        return []
    from mrl.reports import curves, groups

    spans = {name: span for entry in entries for name, span in entry["auc_spans"].items()}
    notes = [command.printable(curves.area_note(*each)) for each in spans.items()]
    return _table(groups.overview(entries, is_scaled=len(spans) > 1)) + notes


def result(results: arena.Results, out_dir: str | None, *, rated: bool) -> command.Result:
    """Formats the results of a battle, a comparison or a tournament.

    Args:
        results: The results to format.
        out_dir: The folder that holds the report, if there is one.
        rated: Whether to add ratings and the cross table, and to print the best fighter first. The
            JSON always lists the fighters in the order given.
    """
    order = reports.ranking(results) if rated else list(range(len(results.fighters)))
    rows, records = reports.rows(results, order), [each._asdict() for each in results.fighters]
    names = reports.labels([record.name for record in results.fighters])
    if rated:
        records = [record | rating._asdict() for record, rating in zip(records, results.ratings)]
        rows = [
            {"rating": reports.rating_text(results.ratings[i]), **row}
            for i, row in zip(order, rows)
        ]
    lines = [*_table(rows), reports.summary(results)]
    if results.resumed:
        lines.append(f"{results.resumed:,} of the games were already in {out_dir}.")
    if rated:
        shares = [[results.cross_table[row][column] for column in order] for row in order]
        cells = [["-" if share is None else f"{share:.0%}" for share in row] for row in shares]
        places = [str(place + 1) for place in range(len(order))]
        cross_rows = [[place, names[i], *row] for place, i, row in zip(places, order, cells)]
        lines += ["", *columns([["", "", *places], *cross_rows])]
    first_incidents = {(each.fighter, each.status): each for each in results.incidents[::-1]}
    for incident in sorted(each for each in first_incidents.values() if each.message):
        heading = f"{names[incident.fighter]}: {incident.status} in game {incident.game}"
        heading += f", at step {incident.step}" * (incident.step is not None)
        lines += ["", command.printable(heading)]
        lines += [f"  {command.printable(line)}" for line in incident.message.splitlines()[-20:]]
    if out_dir:
        lines += ["", f"Report: {os.path.join(out_dir, 'report.html')}"]
    data = {
        "games": results.games,
        "resumed": results.resumed,
        "repeats": results.repeats,
        "steps": results.steps,
        "fighters": records,
        **({"cross_table": results.cross_table} if rated else {}),
        "move_seconds": [
            {"mean": mean, "longest": longest} for mean, longest in results.move_seconds
        ],
        "incidents": [each._asdict() for each in results.incidents],
        "worst_losses": [each._asdict() for each in results.worst_losses],
        "out_dir": out_dir,
    }
    return command.Result("\n".join(lines), data)


def body_lines(scores: runs.Scores | None) -> list[str]:
    """Formats the mean return of each body, ten to a line. A single body gives no lines."""
    each = [f"{x:.2f}" for x in scores.body_returns] if scores else []
    return [" ".join(each[at : at + 10]) for at in range(0, len(each) if len(each) > 1 else 0, 10)]


def scored(scores: runs.Scores) -> command.Result:
    """Formats the scores of one fighter as a command's result."""
    text = f"{scores}; {scores.illegal_moves} illegal moves in {scores.episodes:,} episodes"
    lines = [command.printable(text)]
    lines += [f"  each body  {line}" for line in body_lines(scores)]
    return command.Result("\n".join(lines), scores._asdict())
