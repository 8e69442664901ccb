"""The compiled passes of ``DonorFits``."""

import numpy as np
from numba import njit

from robustxai.core.types import BoolArray, FloatArray, IntArray


@njit(cache=True)
def differing(
    row: FloatArray, donors: FloatArray, players: BoolArray
) -> tuple[BoolArray, IntArray]:
    """The players whose cell in each donor is not the row's, and how many those are."""
    differs, sizes = np.empty(donors.shape, np.bool_), np.empty(len(donors), np.int64)
    for d in range(len(donors)):
        size = 0
        for j in range(len(row)):
            own, other = row[j], donors[d, j]
            is_different = players[j] & (own != other) & ((own == own) | (other == other))
            differs[d, j], size = is_different, size + is_different
        sizes[d] = size
    return differs, sizes


@njit(cache=True)
def shuffled_players(differs: BoolArray, uniform: FloatArray) -> IntArray:
    """For each donor, the features that differ in a random order. The rest of its row is unused."""
    orders = np.zeros(differs.shape, np.int64)
    for d in range(len(differs)):
        n = 0
        for j in range(differs.shape[1]):
            if differs[d, j]:
                other = int(uniform[d, j] * (n + 1))
                orders[d, n] = orders[d, other]
                orders[d, other] = j
                n += 1
    return orders


@njit(cache=True, nogil=True)
def paste_each(
    row: FloatArray,
    donors: FloatArray,
    orders: IntArray,
    members: IntArray,
    n_players: int,
    masks: IntArray,
    start: int,
    out: FloatArray,
) -> None:
    """Every mask on one member, then on the next: the stretch of that sequence from ``start``.

    A mask has a bit for each place in the member's order, in words of 64.
    """
    bits, (k, m) = np.zeros((masks.shape[1], len(row)), np.int64), divmod(start, len(masks))
    for i in range(len(out)):
        d = members[k]
        if i == 0 or m == 0:
            bits[:] = 0
            for place in range(n_players):
                bits[place >> 6, orders[d, place]] = 1 << (place & 63)
        mask = masks[m, 0]
        for j in range(len(row)):
            own, other = row[j], donors[d, j]
            out[i, j] = own if mask & bits[0, j] else other
        for word in range(1, masks.shape[1]):
            mask = masks[m, word]
            for j in range(len(row)):
                own, other = row[j], out[i, j]
                out[i, j] = own if mask & bits[word, j] else other
        k, m = (k, m + 1) if m + 1 < len(masks) else (k + 1, 0)


@njit(cache=True, fastmath={"reassoc", "contract"})
def fit_each(
    worths: FloatArray,
    totals: FloatArray,
    orders: IntArray,
    members: IntArray,
    shares: FloatArray,
    solver: FloatArray,
    centred: FloatArray,
    parts: FloatArray,
    values: FloatArray,
    variances: FloatArray,
) -> None:
    """``Design.fit`` for each member. Write its values, and the variance that they all have.

    A member's ``worths`` are those of the coalitions, and then of their complements backwards.
    """
    n_players, n_pairs = solver.shape
    response, deviations = np.empty(n_pairs), np.empty(n_players)
    for k, d in enumerate(members):
        first, last = 2 * n_pairs * k, 2 * n_pairs * (k + 1) - 1
        for p in range(n_pairs):
            response[p] = (worths[first + p] - worths[last - p]) / 2 + totals[d] * (0.5 - shares[p])
        for place in range(n_players):
            deviation = 0.0
            for p in range(n_pairs):
                deviation += solver[place, p] * response[p]
            deviations[place] = deviation
            values[d, orders[d, place]] = deviation + totals[d] / n_players
        for p in range(n_pairs):
            fitted = 0.0
            for place in range(n_players):
                fitted += centred[p, place] * deviations[place]
            variances[d] += parts[p] * (response[p] - fitted) ** 2
