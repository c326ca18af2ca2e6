"""What `battle`, `tournament` and `play` share: their options, and how they print."""

import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from mrl import arena, runs
from mrl.base import protocols
from mrl.experiments import command, flags
from mrl.interfaces import moves
from mrl.reports import arena as reports
from mrl.reports import numbers
from mrl.runs import files

FLAGS = flags.FLAGS
FLAG_NAMES = """env fighter num_episodes num_steps jobs ray_address render verbose force out_dir
    replays     resume overwrite env_config seed"""


def is_human(fighter: str) -> bool:
    return fighter.partition(":")[0] == "human"


class Commentator:
    """Prints the steps of games as they are played, less what a human at the table may not see."""

    def __init__(self, render: bool, verbose: bool):
        self._render, self._verbose = render, verbose
        given = [*FLAGS.fighter, *(FLAGS.opponent if "opponent" in FLAGS else ())]
        self._names = reports.labels([command.printable(name) for name in given])
        self._has_human = any(map(is_human, given))
        self._before: Any = None

    def __call__(self, step: arena.Step) -> None:
        # The other seats' actions and rewards may be as secret as the position.
        is_open = not self._has_human or step.table.seating.hides_nothing
        if step.number == 0:
            seats = (f"seat {seat}: {self._names[index]}" for seat, index in enumerate(step.lineup))
            command.say(f"game {step.game}; {', '.join(seats)}")
        elif self._verbose and is_open:
            actions = [self._action(step, seat) for seat in range(len(step.lineup))]
            command.say(
                f"step {step.number}: actions {json.dumps(actions)}, rewards {step.rewards}, "
                f"statuses {' '.join(step.statuses)}"
            )
        if self._render and is_open:
            command.say(f"{step.table.render()}\n")
        table, self._before = step.table, None
        if step.table.seating.kaggle and protocols.offers(table, protocols.HasStates):
            self._before = table.states.copy()[0]

    def _action(self, step: arena.Step, seat: int) -> Any:
        if isinstance(sent := step.actions.get(seat), moves.Sent):
            return files.recordable(sent.action)
        if seat not in step.actions or self._before is None:
            return np.asarray(step.actions.get(seat)).tolist()
        game: Any = step.table.seating.game
        return game.recorded_action(self._before, seat, step.actions[seat])


def options() -> dict[str, Any]:
    is_watched = FLAGS.render or FLAGS.verbose
    return {
        "env_config": flags.env_config(),
        "seed": flags.one("seed", 0),
        "watch": Commentator(FLAGS.render, FLAGS.verbose) if is_watched else None,
        "show_progress": not is_watched and "human" not in FLAGS.fighter,
        **{
            name: FLAGS[name].value
            for name in ("jobs", "ray_address", "force", "replays", "overwrite")
        },
    }


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[command.printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def result(results: arena.Results, out_dir: str | None, *, rated: bool) -> command.Result:
    """A rated table is printed best first. The JSON always has the fighters in the order given."""
    order = reports.ranking(results) if rated else list(range(len(results.fighters)))
    rows, records = reports.rows(results, order), [each._asdict() for each in results.fighters]
    names = reports.labels([record.name for record in results.fighters])
    if rated:
        records = [record | rating._asdict() for record, rating in zip(records, results.ratings)]
        rows = [
            {"rating": reports.rating_text(results.ratings[i]), **row}
            for i, row in zip(order, rows)
        ]
    lines = columns([list(rows[0]), *(list(row.values()) for row in rows)])
    lines.append(reports.summary(results))
    if results.resumed:
        lines.append(f"{results.resumed:,} of the games were already in {out_dir}.")
    if rated:
        shares = [[results.cross_table[row][column] for column in order] for row in order]
        cells = [["-" if share is None else f"{share:.0%}" for share in row] for row in shares]
        places = [str(place + 1) for place in range(len(order))]
        lines += [
            "",
            *columns(
                [
                    ["", "", *places],
                    *([p, names[i], *row] for p, i, row in zip(places, order, cells)),
                ]
            ),
        ]
    firsts = {(each.fighter, each.status): each for each in results.incidents[::-1]}
    for incident in sorted(each for each in firsts.values() if each.message):
        lines += [
            "",
            command.printable(
                f"{names[incident.fighter]}: {incident.status} in game {incident.game}"
                + f", at step {incident.step}" * (incident.step is not None)
            ),
        ]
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


def group_lines(groups: Sequence[dict[str, Any]]) -> list[str]:
    """Returns the table of a sweep's groups; nothing if there are none."""
    if not groups:
        return []
    from mrl.reports import groups as groups_lib

    rows = [
        [
            groups_lib.label(each),
            str(each["runs"]),
            numbers.with_interval(each["iqm"], each["low"], each["high"])
            if each["runs"]
            else "none",
        ]
        for each in groups
    ]
    return columns([["group", "runs", "interquartile mean (95% interval)"], *rows])


def body_lines(scores: runs.Scores | None) -> list[str]:
    """Returns each body's mean return, ten to a line; nothing where there is one body."""
    each = [f"{x:.2f}" for x in scores.body_returns] if scores else []
    return [" ".join(each[at : at + 10]) for at in range(0, len(each) if len(each) > 1 else 0, 10)]


def scored(scores: runs.Scores) -> command.Result:
    """Returns the result of one fighter's episodes."""
    text = f"{scores}; {scores.illegal_moves} illegal moves in {scores.episodes:,} episodes"
    lines = [command.printable(text)]
    lines += [f"  each body  {line}" for line in body_lines(scores)]
    return command.Result("\n".join(lines), scores._asdict())
