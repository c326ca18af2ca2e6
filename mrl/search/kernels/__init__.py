"""The compiled part of the search, on a forest stored as three record arrays.

- `trees` [B]: each tree's settings, generator and root. A tree owns a run of nodes from its root.
- `nodes` [N]: positions. Rewards and values are per seat.
- `edges` [N, M * A]: moves, with statistics from the side of the seat that makes them.

M is how many seats choose at a node: 1 where they take turns, and otherwise all S. Only `expansion`
knows a game. It, or any other model, fills in the leaves that a `select` returns, and `back_up`
takes their evaluation.
"""
