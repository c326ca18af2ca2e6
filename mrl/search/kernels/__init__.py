"""The compiled part of the search, which works on a forest stored as three record arrays.

- `trees` [B] holds each tree's settings, generator and root. A tree owns a contiguous range of
  nodes that starts at its root.
- `nodes` [N] holds the positions, with a reward and a value for each seat.
- `edges` [E] holds the legal moves, with statistics from the perspective of the seat that makes
  them. The edges of a node's mover `m` are `edges[node.first[m] : node.first[m + 1]]`.

M is the number of seats that choose at a node: 1 if seats take turns, and otherwise all S. In each
round a `select` kernel returns leaves, an expander fills them in, and `back_up` backs up their
evaluations. Only `expansion` depends on a particular game.
"""
