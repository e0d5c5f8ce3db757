"""3x3 covariances, for which a call of LAPACK costs far more than the formula."""

import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.compiled import compiled, helper


@helper
def _set_inverse(matrix: Array, inverse: Array) -> None:
    for row in range(3):
        below, above = (row + 1) % 3, (row + 2) % 3
        for column in range(3):
            right, left = (column + 1) % 3, (column + 2) % 3
            inverse[column, row] = (
                matrix[below, right] * matrix[above, left]
                - matrix[below, left] * matrix[above, right]
            )
    determinant = 0.0
    for column in range(3):
        determinant += matrix[0, column] * inverse[column, 0]
    for entry in range(9):
        inverse[entry // 3, entry % 3] /= determinant


@compiled(3)
def inverses(matrices: Array) -> Array:
    found = np.empty((len(matrices), 3, 3))
    for at in range(len(matrices)):
        _set_inverse(matrices[at], found[at])
    return found


@compiled(2, 3, 2, 3)
def squared_distances(first: Array, spreads: Array, second: Array, other_spreads: Array) -> Array:
    """(N, M) Mahalanobis distances between Gaussians, by their first three dimensions."""
    distances = np.zeros((len(first), len(second)))
    spread, inverse = np.empty((3, 3)), np.empty((3, 3))
    for one in range(len(first)):
        for other in range(len(second)):
            for entry in range(9):
                row, column = entry // 3, entry % 3
                spread[row, column] = spreads[one, row, column] + other_spreads[other, row, column]
            _set_inverse(spread, inverse)
            for entry in range(9):
                row, column = entry // 3, entry % 3
                distances[one, other] += (
                    (first[one, row] - second[other, row])
                    * inverse[row, column]
                    * (first[one, column] - second[other, column])
                )
    return distances
