"""Conversions for a frame's few rotations, where SciPy's checks would cost a millisecond."""

import math

import numpy as np

from vehicle_keypoints.core.arrays import Array, lengths
from vehicle_keypoints.core.compiled import compiled, helper


@helper
def set_from_vector(x: float, y: float, z: float, matrix: Array) -> None:
    """Rodrigues' formula."""
    angle = max(math.sqrt(x * x + y * y + z * z), 1e-20)
    axis, cosine, sine = (x / angle, y / angle, z / angle), math.cos(angle), math.sin(angle)
    for first in range(3):
        second, third = (first + 1) % 3, (first + 2) % 3
        shared = (1 - cosine) * axis[first] * axis[second]
        matrix[first, first] = cosine + (1 - cosine) * axis[first] ** 2
        matrix[first, second] = shared - sine * axis[third]
        matrix[second, first] = shared + sine * axis[third]


@compiled(2)
def from_vectors(vectors: Array) -> Array:
    """(N, 3) axes times angles to (N, 3, 3)."""
    matrices = np.empty((len(vectors), 3, 3))
    for at in range(len(vectors)):
        set_from_vector(vectors[at, 0], vectors[at, 1], vectors[at, 2], matrices[at])
    return matrices


@compiled(3)
def to_quaternions(matrices: Array) -> Array:
    """(N, 4): x, y, z and a w that is not negative."""
    quaternions, products = np.empty((len(matrices), 4)), np.empty((4, 4))
    for at in range(len(matrices)):
        # Four times the product of each two components. The largest one's row is the most exact.
        matrix, best = matrices[at], 3
        trace = matrix[0, 0] + matrix[1, 1] + matrix[2, 2]
        products[3, 3] = 1 + trace
        for first in range(3):
            second, third = (first + 1) % 3, (first + 2) % 3
            products[first, first] = 1 + 2 * matrix[first, first] - trace
            products[first, second] = matrix[first, second] + matrix[second, first]
            products[first, 3] = matrix[third, second] - matrix[second, third]
            products[second, first], products[3, first] = (
                products[first, second],
                products[first, 3],
            )
            if products[first, first] > products[best, best]:
                best = first
        scale = math.copysign(0.5, products[best, 3]) / math.sqrt(products[best, best])
        for part in range(4):
            quaternions[at, part] = products[best, part] * scale
    return quaternions


def to_vectors(matrices: Array) -> Array:
    quaternions = to_quaternions(matrices)
    sines = np.maximum(lengths(quaternions[:, :3]), 1e-20)
    return quaternions[:, :3] * (2 * np.arctan2(sines, quaternions[:, 3]) / sines)[:, None]
