"""Collects what any fighter can say of a position: by its search, network, table or moves."""

import contextlib
import dataclasses
import functools
from collections.abc import Collection
from typing import Any, Self

import numpy as np

from mrl import interfaces
from mrl.agents import loading, trained
from mrl.agents.analysing import exact, lines
from mrl.arena import match
from mrl.base import errors, seeding
from mrl.interfaces import moves as moves_lib
from mrl.interfaces import notation
from mrl.process import interrupts
from mrl.search import analysis as search_analysis
from mrl.search import games, guide, planning


@dataclasses.dataclass
class _Seat:
    """What is remembered of one seat's earlier turns.

    Attributes:
        player: What the fighter's `enter` returned for this seat.
        memory: The recurrent state of its network or table.
        previous: The action of the seat's previous turn.
        key: The key of that turn's information set.
        latest: The latest views that the fighter was shown, and what it said of them.
    """

    player: interfaces.Fighter
    memory: Any = None
    previous: Any = None
    key: Any = None
    latest: tuple[interfaces.Views, interfaces.Analysis] | None = None


class Analyst:
    """Follows a game turn by turn, and says what a fighter thinks of a seat's position.

    Enter it as a context for each game. The fighter is shown only the `Views` of the seat for which
    it is asked, and of that seat's earlier turns.

    Raises:
        UsageError: If the fighter cannot play the game.
    """

    def __init__(self, fighter: interfaces.Fighter, seating: interfaces.Seating):
        if fighter.needs_terminal:
            raise errors.UsageError(f"{fighter.name} cannot analyse; give a run, or a search")
        if reason := notation.refusal(seating):
            raise errors.UsageError(f"cannot analyse {seating.name}: {reason}")
        fighter.check(seating)
        self.fighter, self.seating = fighter, seating
        self._seats: dict[int, _Seat] = {}
        self._with_effort = functools.cache(fighter.with_effort)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        while self._seats:
            self._seats.popitem()[1].player.leave()

    def follow(self, views: interfaces.Views, action: Any) -> None:
        """Notes that a seat played an action at the turn that it sees in `views`."""
        seat = self._seat(views)
        if not self.fighter.stateless:
            self._evaluate(views)
        if self._exact:
            seat.key = exact.next_key(views, seat.key, seat.previous)
        seat.previous = action

    def catch_up(self, game: match.Match, seat: int) -> None:
        """Follows a seat's earlier turns in a match, unless nothing would be remembered of them."""
        if self.fighter.stateless and not self._exact:
            return
        with contextlib.closing(game.positions()) as positions:
            for table, actions in positions:
                interrupts.check()
                if seat in actions:
                    self.follow(table.view(seat, 0), actions[seat])

    def move(self, views: interfaces.Views) -> Any:
        """Returns the move that the fighter plays, which may be a sample from its policy."""
        if self.fighter.stateless:
            return self._act(views)
        moves = self._evaluate(views).moves  # This, unlike `act`, remembers the moves as played.
        is_greedy = not getattr(getattr(self.fighter, "config", None), "sample_actions", True)
        if is_greedy or moves[0].probability is None:
            return moves[0].action
        policy = np.array([[move.probability for move in moves]])
        return moves[seeding.choose(policy, views.seeds)[0]].action

    def analyse(
        self,
        views: interfaces.Views,
        examine: Collection[int] | None = None,
        needs_values: bool = False,
        effort: float = 1,
    ) -> interfaces.Analysis:
        """Returns what the fighter thinks of the position that a seat sees.

        Args:
            views: What a seat that is to act sees of the game.
            examine: The moves that a search must evaluate, beside those that it chooses to; by
                default all.
            needs_values: Whether a policy with a critic, which has no values of moves, should get
                them by guiding a search.
            effort: A factor on the size of any search.
        """
        moves, found = notation.of(views), None
        if isinstance(moves, notation.Listed):
            wanted = [x - moves.first for x in moves.names if examine is None or x in examine]
            if found := self._search(views, wanted, effort):
                found = found._replace(moves=[_shifted(x, moves.first) for x in found.moves])
        found = found or self._evaluate(views)
        compared = [found.moves[0], *(x for x in found.moves if x.action in (examine or ()))]
        if any(x.value is None and x.probability is not None for x in compared):
            if self._exact:
                key = exact.next_key(views, self._seat(views).key, self._seat(views).previous)
                found = self._exact.added_to(found, views, key) or found
            elif needs_values and self._guide:
                config, network = self._guide
                found = search_analysis.in_game(views, config.with_effort(effort), wanted, network)
        named = [lines.named(move, views, moves) for move in found.moves]
        return found._replace(moves=named, seat=int(views.seats[0]))

    def _seat(self, views: interfaces.Views) -> _Seat:
        if (seat := int(views.seats[0])) not in self._seats:
            self._seats[seat] = _Seat(self.fighter.enter())
        return self._seats[seat]

    def _search(
        self, views: interfaces.Views, examine: list[int], effort: float
    ) -> interfaces.Analysis | None:
        if search := getattr(getattr(views, "actor", None), "analyse", None):  # A run of `mcts`.
            return search(views)
        if effort == 1 or not self.fighter.stateless:
            return self._seat(views).player.analyse(views, examine)
        return self._with_effort(effort).analyse(views, examine)

    def _evaluate(self, views: interfaces.Views) -> interfaces.Analysis:
        """Returns what the fighter says without a search. A memory advances once for each turn."""
        seat = self._seat(views)
        if seat.latest is None or seat.latest[0] is not views:
            found = self._predict(views, seat) or self._probabilities(views, seat)
            seat.latest = views, found or self._move_alone(views)
        return seat.latest[1]

    def _predict(self, views: interfaces.Views, seat: _Seat) -> interfaces.Analysis | None:
        """Returns the outputs of a run's network or table."""
        if self._run is None:
            return None
        moves = notation.of(views)
        is_listed = isinstance(moves, notation.Listed)
        previous = np.array([seat.previous]) if is_listed and seat.memory is not None else None
        out = self._run.predict(
            [views.observation(0)], None, seat.memory, seats=views.seats, previous_actions=previous
        )
        seat.memory, value = out.state, None if out.values is None else float(out.values[0])
        if not is_listed:
            return interfaces.Analysis(value, [interfaces.MoveAnalysis(out.actions[0])])
        is_policy = out.q_values is None and "graph" in self._state
        fields = {"value": out.q_values, "prior": out.probabilities if is_policy else None}
        return interfaces.Analysis(value, _ranked(views, probability=out.probabilities, **fields))

    def _probabilities(self, views: interfaces.Views, seat: _Seat) -> interfaces.Analysis | None:
        if not isinstance(notation.of(views), notation.Listed):
            return None
        previous = None if seat.previous is None else np.array([seat.previous])
        found, seat.memory = self.fighter.probabilities_after(views, seat.memory, previous)
        return (
            None if found is None else interfaces.Analysis(None, _ranked(views, probability=found))
        )

    def _act(self, views: interfaces.Views) -> Any:
        actor = getattr(views, "actor", None) if self.fighter.stateless else None
        player = self._seat(views).player
        action = actor.select_action(views.observation(0)) if actor else player.act(views)[0]
        if player.fault:
            cause = player.fault.message.strip().rpartition("\n")[2]
            raise errors.Error(f"{self.fighter.name} failed with {player.fault.status}: {cause}")
        return moves_lib.of(self.seating).read(action)

    def _move_alone(self, views: interfaces.Views) -> interfaces.Analysis:
        move = interfaces.MoveAnalysis(self._act(views))
        return interfaces.Analysis(None, [move], oracle=self.fighter.is_oracle(self.seating))

    @property
    def _state(self) -> dict[str, Any]:
        return self.fighter.state if isinstance(self.fighter, trained.RunFighter) else {}

    @functools.cached_property
    def _run(self) -> loading.Run | None:
        """The fighter's run, if its network gives one output for the whole seat."""
        if self._state.get("policy_kind", "units") == "units" or self.seating.team_spec.is_plural:
            return None
        fighter: Any = self.fighter
        return loading.Run(fighter.run_dir, fighter.checkpoint)

    @functools.cached_property
    def _guide(self) -> tuple[planning.PlanConfig, guide.NetworkEvaluator] | None:
        """The search that the run's policy and critic guide, if they and the game allow one."""
        game = self.seating.game
        if self._run is None or game is None or games.refusal(game):
            return None
        try:
            features, network, options = self._run.guidance(game)
        except errors.UsageError:
            return None
        return planning.PlanConfig(**options), guide.NetworkEvaluator(features, network)

    @functools.cached_property
    def _exact(self) -> exact.MoveValues | None:
        game = self.seating.game
        is_mixed = game and self.seating.needs_mixed_play and not self.fighter.plans
        return exact.MoveValues.of(self.fighter, game) if game and is_mixed else None


def _shifted(move: interfaces.MoveAnalysis, first: int) -> interfaces.MoveAnalysis:
    """Converts a move's indices in a mask to actions, of which `first` is the lowest."""
    return move._replace(action=move.action + first, line=[x + first for x in move.line])


def _ranked(views: interfaces.Views, **columns: np.ndarray | None) -> list[Any]:
    """Returns the legal moves, best first, with some of their fields from arrays [1, A]."""
    first = int(views.seating.spec.actions.minimum)
    given: dict[str, Any] = {
        name: column[0] for name, column in columns.items() if column is not None
    }
    moves = [
        interfaces.MoveAnalysis(index + first, **{k: x[index].item() for k, x in given.items()})
        for index in np.flatnonzero(views.legal[0]).tolist()
    ]
    return sorted(moves, key=lambda move: (move.value or 0, move.probability), reverse=True)
