"""The compiled part of the search, on a forest stored as three record arrays.

- `trees` [B]: each tree's settings, generator and root. A tree owns a run of nodes from its root.
- `nodes` [N]: positions. Rewards and values are per seat.
- `edges` [E]: legal moves, with statistics from the side of the seat that makes them. Those of a
  node's mover `m` are `edges[node.first[m] : node.first[m + 1]]`.

M is how many seats choose at a node: 1 where they take turns, and otherwise all S. Only `expansion`
knows a game. It, or any other expander, fills in the leaves that a `select` returns, and `back_up`
takes their evaluation.
"""
