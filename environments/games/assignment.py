"""Solves the assignment problem by the Hungarian method (Kuhn 1955), using shortest paths."""

import numpy as np

from mrl.kernels.jit import njit


@njit(allocates=True)
def cheapest(columns: np.ndarray, costs: np.ndarray, width: int, out: np.ndarray) -> None:
    """Assigns a different column to each of N rows, at the lowest total cost.

    An assignment must exist. It does if, for example, the rows' first options are all different.

    Args:
        columns: The K columns among which each row may choose, [N, K].
        costs: The cost of each of these options, [N, K].
        width: A number that is greater than the number of columns.
        out: Receives the index of each row's chosen option, [N].
    """
    holders, prices = np.full(width, -1), np.zeros(width)
    ways, is_settled = np.full(width, np.inf), np.zeros(width, np.bool_)
    rows, options, seen = np.zeros((3, width), np.int64)
    for first in range(len(columns)):
        row, way, count, column = first, 0.0, 0, -1
        while row >= 0:
            for option in range(columns.shape[1]):
                other = columns[row, option]
                longer = way + costs[row, option] + prices[other]
                if not is_settled[other] and longer < ways[other]:
                    seen[count] = other
                    count += ways[other] == np.inf
                    ways[other], rows[other], options[other] = longer, row, option
            column = -1
            for place in range(count):
                other = seen[place]
                if not is_settled[other] and (column < 0 or ways[other] < ways[column]):
                    column = other
            is_settled[column], row = True, holders[column]
            if row >= 0:
                way = ways[column] - costs[row, out[row]] - prices[column]
        longest = ways[column]
        for place in range(count):
            other = seen[place]
            prices[other] += (longest - ways[other]) * is_settled[other]
            ways[other], is_settled[other] = np.inf, False
        while column >= 0:  # Each row on the augmenting path takes a new column and frees its old.
            row = holders[column] = rows[column]
            freed = columns[row, out[row]] if row != first else -1
            out[row], column = options[column], freed
