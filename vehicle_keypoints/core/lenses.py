"""Lens distortion, on points in focal lengths from the axis."""

import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.compiled import compiled, helper

_NEWTON_STEPS = 12
_TOLERANCE = _NUDGE = 1e-6


@helper
def _bent(x: float, y: float, terms: Array) -> tuple[float, float]:
    """`terms` are k1, k2, p1, p2, k3, k4, k5 and k6, then a fisheye's last."""
    r2, p1, p2 = x * x + y * y, terms[2], terms[3]
    above = 1 + r2 * (terms[0] + r2 * (terms[1] + r2 * (terms[4] + r2 * terms[8])))
    below = 1 + r2 * (terms[5] + r2 * (terms[6] + r2 * terms[7]))
    scale = above / below + 2 * (x * p2 + y * p1)
    return x * scale + r2 * p2, y * scale + r2 * p1


def terms_of(model: str, coefficients: Array) -> Array:
    """One formula serves all three models."""
    terms, places = np.zeros(9), [0, 1, 4, 8] if model == "equidistant" else list(range(8))
    terms[places[: len(coefficients)]] = coefficients[: len(places)]
    return terms


@compiled(2, 1)
def distort(ideal: Array, terms: Array) -> Array:
    distorted = np.empty((len(ideal), 2))
    for at in range(len(ideal)):
        distorted[at, 0], distorted[at, 1] = _bent(ideal[at, 0], ideal[at, 1], terms)
    return distorted


@compiled(2, 1)
def undistort(distorted: Array, terms: Array) -> Array:
    """NaN where there is no inverse. OpenCV's fixed-point iteration fails at the edge of a wide
    lens, so this is Newton's method.
    """
    ideal = np.empty((len(distorted), 2))
    for at in range(len(distorted)):
        x, y = distorted[at, 0], distorted[at, 1]
        ideal[at, 0] = ideal[at, 1] = np.nan
        for _ in range(_NEWTON_STEPS):
            u, v = _bent(x, y, terms)
            right, below = _bent(x + _NUDGE, y, terms), _bent(x, y + _NUDGE, terms)
            u_by_x, v_by_x = (right[0] - u) / _NUDGE, (right[1] - v) / _NUDGE
            u_by_y, v_by_y = (below[0] - u) / _NUDGE, (below[1] - v) / _NUDGE
            determinant = u_by_x * v_by_y - v_by_x * u_by_y
            u_error, v_error = distorted[at, 0] - u, distorted[at, 1] - v
            x += min(max((u_error * v_by_y - v_error * u_by_y) / determinant, -0.5), 0.5)
            y += min(max((u_by_x * v_error - v_by_x * u_error) / determinant, -0.5), 0.5)
            if abs(u_error) < _TOLERANCE and abs(v_error) < _TOLERANCE:
                if determinant > 0 and u_by_x > 0:
                    ideal[at, 0], ideal[at, 1] = x, y
                break
    return ideal
