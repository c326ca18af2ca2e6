"""Asks a fighter about one position, or reviews a recorded game with it."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mrl import environments, interfaces
from mrl.agents.analysing import analyst as analyst_lib
from mrl.agents.analysing import review as review_lib
from mrl.base import errors, seeding, settings
from mrl.environments import native
from mrl.environments.games import bridge
from mrl.experiments.lib import contests, replaying, seats, tables
from mrl.interfaces import moves as moves_lib
from mrl.interfaces import notation
from mrl.reports import pages
from mrl.rules import game as rules_game
from mrl.runs import files, progress


def _is_unclosed(text: str) -> bool:
    return sum(map(text.count, "([{")) > sum(map(text.count, ")]}"))


def _next_move(moves: notation.Notation, pending: list[Any], is_split: bool) -> Any:
    """Removes a move from the end of `pending`, and returns its action.

    If a text `is_split` at its commas, a name or a list that has commas takes several items.
    """
    if is_split and isinstance(moves, notation.Listed):
        most = 1 + max(name.count(",") for name in moves.names.values())
        for count in range(min(len(pending), most), 0, -1):
            if (action := moves.find(",".join(pending[: -count - 1 : -1]))) is not None:
                del pending[-count:]
                return action
    while is_split and len(pending) > 1 and _is_unclosed(pending[-1]):
        pending[-2:] = [f"{pending[-1]},{pending[-2]}"]
    if isinstance(given := pending.pop(), str):
        return moves.parse(given)
    if not moves.is_legal(given):
        raise errors.IllegalMoveError(
            f"{given!r:.100} is not legal. Choose from {moves.summary()}."
        )
    return given


def _play(
    table: interfaces.Table, given: str | Sequence[Any], analyst: analyst_lib.Analyst
) -> None:
    """Plays a list of moves, in which the seats that move at once follow each other in order."""
    is_split = isinstance(given, str)
    pending = list(given.split(",") if isinstance(given, str) and given else given)[::-1]
    checker, count = moves_lib.of(table.seating), 0
    while pending:
        if not (acting := table.acting()):
            raise errors.UsageError(f"the game is over after {count} of these moves")
        joint = checker.idle(table.num_seats)
        for seat in acting:
            if not pending:
                raise errors.UsageError(f"seats {acting} move at once; give a move for seat {seat}")
            views, count = table.view(seat, 0), count + 1
            try:
                joint[seat] = checker.read(_next_move(notation.of(views), pending, is_split))
            except errors.IllegalMoveError as error:
                raise errors.UsageError(f"move {count}: {error}") from None
            analyst.follow(views, joint[seat])
        table.play(checker.packed(joint))


def _set_state(table: interfaces.Table, state: Any) -> int | None:
    """Puts a user's state on a table. Returns the seat whose Kaggle observation it is, if any."""
    game = table.seating.game
    if game is None or type(table) is not native.GameTable:
        raise errors.UsageError(f"{table.seating.name} takes no state; give its moves instead")
    if getattr(state, "dtype", None) == game.dtype and np.size(state) == 1:
        table.states = game.copy(state)
    elif isinstance(game, rules_game.RulesGame):
        try:
            table.states = game.states_of([state])
        except errors.RulesError as error:
            cause = str(error).removesuffix(", at the start")
            raise errors.UsageError(f"{state!r:.60} is not a state of {cause}") from None
    elif game.kaggle_game and isinstance(state, Mapping | list):
        table.states = (rules := bridge.Bridge(game)).read(state)
        if isinstance(state, Mapping) and rules.seat_field()[0] in state:
            return rules.seat_in(state)
    else:
        forms = "one of its own records" + ", or Kaggle's observation" * bool(game.kaggle_game)
        raise errors.UsageError(f"a state of {game.name} is {forms}")
    return None


@contextlib.contextmanager
def position(
    env: str,
    fighter: seats.FighterLike,
    moves: str | Sequence[Any],
    state: Any,
    seat: int | None,
    env_config: Mapping[str, Any] | None,
    seed: int,
) -> Iterator[tuple[analyst_lib.Analyst, interfaces.Views]]:
    """Yields an analyst that has followed a game to a position, and a seat's view of it.

    The arguments are those of `analyse`.
    """
    player = contests.named_fighter(fighter)
    with contextlib.closing(tables.make(env, env_config or {}, player)) as table:
        table.start(tables.seeds(table, seed)[0])
        own = None if state is None else _set_state(table, state)
        with analyst_lib.Analyst(player, table.seating) as analyst:
            _play(table, moves, analyst)
            if not (acting := table.acting()):
                raise errors.UsageError("the game is over in this position")
            seat = own if seat is None and not len(moves) else seat
            if seat is not None and settings.checked("seat", seat, int) not in acting:
                raise errors.UsageError(f"seat {seat} is not to act here; the movers are {acting}")
            yield analyst, table.view(acting[0] if seat is None else seat, seeding.derive(seed, 0))


def analyse(
    env: str,
    fighter: seats.FighterLike,
    moves: str | Sequence[Any] = (),
    *,
    state: Any = None,
    seat: int | None = None,
    env_config: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> interfaces.Analysis:
    """Returns what a fighter thinks of a position and of each legal move in it.

    Args:
        env: The environment's name.
        fighter: The fighter, in any form that `agents.fighter` accepts.
        moves: The moves that lead to the position: actions or their names, as a list or as one text
            with commas. Where seats move at once, give a move for each in the order of the seats.
        state: The position from which `moves` are played, in place of the start. It is a state of
            your Python rules, a `pyspiel.State`, a record of a compiled game, or the observation of
            one of Kaggle's compiled games. A fighter with a memory has seen no turn before it.
        seat: The seat to analyse for, where several are to act. By default it is the first.
        env_config: The environment's settings.
        seed: The seed of the game's chance, such as the deal, and of the search.

    Raises:
        UsageError: If a move is illegal, the game is over, or the fighter cannot play it.
    """
    with position(env, fighter, moves, state, seat, env_config, seed) as (analyst, views):
        return analyst.analyse(views)


def move(
    env: str,
    fighter: seats.FighterLike,
    moves: str | Sequence[Any] = (),
    *,
    state: Any = None,
    seat: int | None = None,
    env_config: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Any:
    """Returns the action that a fighter plays in a position, exactly as it would in a battle.

    Args:
        env: The environment's name.
        fighter: The fighter. For many calls, make it once with `agents.fighter`.
        moves: The moves that lead to the position, as for `analyse`.
        state: The position from which `moves` are played, as for `analyse`.
        seat: The seat to move for, where several are to act. By default it is the first.
        env_config: The environment's settings.
        seed: The seed of the game's chance and of the fighter's choice. By default each call draws
            a new one, so that a mixed strategy stays mixed.
    """
    given = env, fighter, moves, state, seat, env_config, seeding.resolve(seed)
    with position(*given) as (analyst, views):
        return moves_lib.plain(analyst.move(views))


def review(
    episode: files.PathLike | environments.Episode | environments.Transcript,
    fighter: seats.FighterLike,
    *,
    html: files.PathLike | None = None,
    env: str | None = None,
    seed: int = 0,
    effort: float = review_lib.EFFORT,
    show_progress: bool = False,
) -> list[review_lib.Grade]:
    """Grades every move of a recorded game, each by what its seat knew.

    Args:
        episode: A transcript, or a Kaggle episode of a game whose rules mrl has; or its file.
        fighter: The fighter that judges, in any form that `agents.fighter` accepts.
        html: A file in which to write the review as a page.
        env: The registered rules with which to follow a Kaggle episode, if several could.
        seed: The seed of the fighter's searches.
        effort: In a combinatorial game, a position that looks undecided is searched again with
            this many times the simulations. With 1 it is not.
        show_progress: Whether to show a progress bar.

    Returns:
        A `Grade` for each move, in the order of play.
    """
    if html is not None:
        pages.check_path(html)
    game = replaying.load(episode, env) if isinstance(episode, str | os.PathLike) else episode
    if not isinstance(game, environments.Episode | environments.Transcript):
        raise errors.UsageError(
            "a review needs the game's rules, and mrl has none; give a --plugin whose rules name "
            "its kaggle_game, or compare moves with mrl replay --fighter"
        )
    if isinstance(game, environments.Transcript):
        if differing := game.mismatches():
            raise errors.UsageError(
                f"the rules of {game.name} contradict this transcript from step {min(differing)} on"
            )
        game = game.redrawn()
    seating = next(game.turns())[0].seating
    if env not in (None, seating.name, f"kaggle:{seating.name}"):
        raise errors.UsageError(f"this is a game of {seating.name}, not {env}")
    analyst = analyst_lib.Analyst(contests.named_fighter(fighter), seating)
    reviewer = review_lib.Reviewer(analyst, seed, settings.checked("effort", effort, float, 1, 1e4))
    with progress.bar("review", len(game.steps), show=show_progress) as bar:
        for _ in reviewer.run(game.turns()):
            bar.update()
    if html is not None:
        pages.write(html, game.page().html(reviewer.page()))
    return reviewer.grades
