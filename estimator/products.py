"""Matrix products that stay on the calling thread.

Past a size, OpenBLAS wakes a thread for every core, and they spin on after the work is done. That
takes more from the job than the forecast does, and the process's BLAS settings are the user's.
"""

from __future__ import annotations

import numpy as np

from skewcast.estimator.estimates import Floats

_MOST_MULTIPLICATIONS = 200_000  # OpenBLAS uses threads from 262,144.
_FEWEST_ROWS = 4


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right`, for vectors and matrices."""
    if left.ndim == 1:
        return np.einsum("i,i...->...", left, right)
    if right.ndim == 1:
        return np.einsum("ij,j->i", left, right)
    rows = _MOST_MULTIPLICATIONS // max(right.size, 1)
    # numpy takes a single row or column for a vector, whose threshold is far lower.
    if min(rows, len(left), right.shape[1]) < _FEWEST_ROWS:
        return np.einsum("ij,jk->ik", left, right)
    if rows >= len(left):
        return left @ right
    whole, parts = np.empty((len(left), right.shape[1])), -(-len(left) // rows)
    for part in range(parts):
        some = slice(part * len(left) // parts, (part + 1) * len(left) // parts)
        np.matmul(left[some], right, out=whole[some])
    return whole
