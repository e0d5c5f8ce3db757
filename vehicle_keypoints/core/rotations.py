"""Conversions for a frame's few rotations, where SciPy's checks would cost a millisecond."""

import cv2
import numpy as np

from vehicle_keypoints.core.arrays import Array, lengths


def from_vectors(vectors: Array) -> Array:
    """(N, 3) axes times angles to (N, 3, 3)."""
    return np.array([cv2.Rodrigues(each)[0] for each in vectors]).reshape(-1, 3, 3)


def to_vectors(matrices: Array) -> Array:
    return np.array([cv2.Rodrigues(each)[0] for each in matrices]).reshape(-1, 3)


def to_quaternions(matrices: Array) -> Array:
    """(N, 4): x, y, z, w."""
    halves = to_vectors(matrices) / 2
    angles = np.maximum(lengths(halves), 1e-20)[:, None]
    return np.concatenate([halves * (np.sin(angles) / angles), np.cos(angles)], -1)
