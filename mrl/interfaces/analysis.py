"""What a fighter thinks of a position."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

Proven = Literal["win", "draw", "loss"] | None


class MoveAnalysis(NamedTuple):
    """What a fighter thinks of one move. A field is `None` if the fighter has no such quantity.

    Attributes:
        action: The action.
        name: The action's name.
        probability: The move's probability under the fighter's policy. For a search this is the
            improved policy, such as the move's share of the visits.
        prior: The move's probability under the network alone.
        value: The seat's expected return from this position onwards, if it plays the move.
        visits: The number of simulations that the search of the position gave to the move.
        line: The main line (principal variation): this action, and then the best play of all seats
            for as long as the position is certain.
        line_names: The names of the actions in `line`.
        proven: The result for the seat if it is proven. The `value` is then exactly 1, 0 or -1.
        plies: The number of moves until a proven win or loss, this one included. A search stops at
            the first proof, so a shorter one may exist.
    """

    action: Any
    name: str = ""
    probability: float | None = None
    prior: float | None = None
    value: float | None = None
    visits: int | None = None
    line: Sequence[Any] = ()
    line_names: Sequence[str] = ()
    proven: Proven = None
    plies: int | None = None


class Analysis(NamedTuple):
    """What a fighter thinks of a position, for one seat that is to act.

    Attributes:
        value: The seat's expected return from this position onwards, or `None` if the fighter has
            no values.
        moves: The legal moves, best first. A fighter that can only play lists its one move.
        proven: The result for the seat if it is proven.
        seat: The seat.
        oracle: Whether the fighter's search could read what the seat does not know.
        discount: The discount of a search, which it applies to its values at every move.
    """

    value: float | None
    moves: Sequence[MoveAnalysis]
    proven: Proven = None
    seat: int = 0
    oracle: bool = False
    discount: float = 1.0

    @classmethod
    def of_values(cls, moves: Sequence[MoveAnalysis]) -> "Analysis":
        """Returns the analysis of a position whose value is that of its best move.

        Args:
            moves: Every legal move, in the order of the fighter's preference. Proven wins are moved
                to the front, the fastest first, and proven losses to the end, the slowest first.
        """
        sides = {"win": -1, "loss": 1}

        def rank(move: MoveAnalysis) -> tuple[int, int]:
            side = sides.get(move.proven or "", 0)
            return side, -side * (move.plies or 0)

        moves = sorted(moves, key=rank)
        is_proven = moves[0].proven == "win" or all(move.proven for move in moves)
        return cls(moves[0].value, moves, moves[0].proven if is_proven else None)
