"""Image boxes, as rows of x1, y1, x2, y2 in pixels."""

import numpy as np

from vehicle_keypoints.core.arrays import Array


def sizes(boxes: Array) -> Array:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: Array) -> Array:
    return _area(sizes(boxes))


def around(centre: Array, size: Array) -> Array:
    return np.concatenate([centre - size / 2, centre + size / 2], -1)


def enclosing(points: Array) -> Array:
    return np.concatenate([points.min(-2), points.max(-2)], -1)


def clip(boxes: Array, width: int, height: int) -> Array:
    return np.minimum(np.maximum(boxes, 0), (width, height, width, height))


def contains(boxes: Array, points: Array) -> Array:
    return np.asarray(((points >= boxes[..., :2]) & (points < boxes[..., 2:])).all(-1))


def intersections(first: Array, second: Array) -> Array:
    """(N, M) areas that each pair shares."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return _area(high - low)


def ious(first: Array, second: Array) -> Array:
    """(N, M) intersections over unions."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)


def _area(sides: Array) -> Array:
    sides = np.maximum(sides, 0)
    return sides[..., 0] * sides[..., 1]
