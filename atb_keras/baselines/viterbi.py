"""The cheapest path through a trellis."""

from collections.abc import Sequence

import numpy as np

from atb_keras.geometry.curve import Array


def viterbi(costs: Array, moves: Array | Sequence[Array]) -> Array:
    """Return the (steps, ...) states that minimise the sum of `costs`, which is (steps, ..., states), and of the moves.

    `moves[step][new, old]` is the price of going from `old` at that step to `new` at the next.
    """
    totals = [costs[0]]
    for cost, move in zip(costs[1:], moves, strict=True):
        totals.append(cost + (totals[-1][..., None, :] + move).min(axis=-1))
    path = [totals.pop().argmin(axis=-1)]
    for total, move in zip(reversed(totals), reversed(moves), strict=True):
        path.append((total + move[path[-1]]).argmin(axis=-1))
    return np.array(path[::-1])
