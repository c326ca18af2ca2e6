"""The cheapest way to give each row a column of its own (Kuhn 1955, by shortest paths)."""

import numpy as np

from mrl.kernels.jit import njit


@njit(allocates=True)
def cheapest(columns: np.ndarray, costs: np.ndarray, width: int, out: np.ndarray) -> None:
    """Fills `out` [N] with each row's option. Both arrays are [N, K]: a column, and its cost.

    There must be a way, as there is if the rows' first options all differ. `width` exceeds the
    number of columns.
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
        while column >= 0:  # Each row on the path moves on, and frees the column that it had.
            row = holders[column] = rows[column]
            freed = columns[row, out[row]] if row != first else -1
            out[row], column = options[column], freed
