"""The arithmetic of the pose fit: a search over rotations, then robust Gauss-Newton steps.

Each vehicle is solved in a view of its own, a virtual pinhole camera that is turned to look at it.
The nine unknowns are its position, a turn about the view's axes, and its log size.
"""

import math

import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.compiled import compiled, helper
from vehicle_keypoints.core.cuboids import upright_rotation
from vehicle_keypoints.core.rotations import from_vectors, set_from_vector

NEAREST_M = 0.1
_STEPS = 4
_LONGEST_STRIDE = 0.4  # in radians, and as a share of range and size
# These keep every system solvable, however wild the points.
_DAMPING, _LEAST_INFORMATION = 1 + 1e-10, 1e-6
_OUTLIER_SIGMAS = 2.0  # the Cauchy loss's scale
# How far the road's normal is expected from the image's up, as roll and as pitch. The prior is
# heavy-tailed, so clear keypoints overrule it: a camera on a bridge needs no setting.
_TILT_SIGMA_RAD = (0.04, 0.08)
_STARTS = (
    from_vectors(np.radians([[0, 0, 0], [25, 0, 0], [55, 0, 0]]))[:, None]
    @ upright_rotation(np.arange(16) * np.pi / 8)
).reshape(-1, 9)
_START_COSTS = np.log1p((_STARTS[:, 8] / 0.1) ** 2) / 2  # A level camera is likelier.


@helper
def _view(forward: Array, to_camera: Array) -> None:
    x, y, z = forward[0], forward[1], forward[2]
    length = math.hypot(z + 1e-9, x)
    right_x, right_z = (z + 1e-9) / length, -x / length
    to_camera[0, 0], to_camera[0, 1], to_camera[0, 2] = right_x, y * right_z, x
    to_camera[1, 0], to_camera[1, 1], to_camera[1, 2] = 0, z * right_x - x * right_z, y
    to_camera[2, 0], to_camera[2, 1], to_camera[2, 2] = right_z, -y * right_x, z


@helper
def _planes(rays: Array, sigmas_px: Array, planes: Array) -> int:
    """Fills two rows for each point, and counts the points that are usable.

    A row times a place in the view is that place's error in sigmas, times its depth.
    """
    usable = 0
    for point in range(len(sigmas_px)):
        here, right, below = rays[3 * point], rays[3 * point + 1], rays[3 * point + 2]
        sigma_x, sigma_y = sigmas_px[point, 0], sigmas_px[point, 1]
        if here[2] > 0.1 and right[2] > 0.1 and below[2] > 0.1 and sigma_x > 0 and sigma_y > 0:
            x, y = here[0] / here[2], here[1] / here[2]
            right_x, right_y = right[0] / right[2] - x, right[1] / right[2] - y
            below_x, below_y = below[0] / below[2] - x, below[1] / below[2] - y
            area = right_x * below_y - right_y * below_x  # of a pixel
            across, down = planes[2 * point], planes[2 * point + 1]
            across[0], across[1] = below_y / area / sigma_x, -below_x / area / sigma_x
            down[0], down[1] = -right_y / area / sigma_y, right_x / area / sigma_y
            across[2], down[2] = -across[0] * x - across[1] * y, -down[0] * x - down[1] * y
            usable += 1
    return usable


@helper
def _placed(planes: Array, turned: Array, start: int, weights: Array) -> tuple[float, float, float]:
    """The direction and inverse depth that suit one rotation best.

    Errors grow with depth, so least squares would shrink it towards the camera. Solving for
    inverse depth, with each point's depth taken as the centre's, has no such pull.
    """
    xx = xy = xz = yy = yz = tx = ty = tz = tt = 0.0
    for row in range(len(weights)):
        x, y, z = planes[0, row], planes[1, row], planes[2, row]
        t, w = turned[start, row], weights[row]
        xx, xy, xz = xx + w * x * x, xy + w * x * y, xz + w * x * z
        yy, yz = yy + w * y * y, yz + w * y * z
        tx, ty, tz, tt = tx + w * t * x, ty + w * t * y, tz + w * t * z, tt + w * t * t
    # The normal equations, with the two sideways unknowns eliminated.
    scale = 1 / (xx * yy * (1 + 1e-9) - xy * xy + 1e-30)
    x_slope, y_slope = (yy * tx - xy * ty) * scale, (xx * ty - xy * tx) * scale
    x_base, y_base = (yy * xz - xy * yz) * scale, (xx * yz - xy * xz) * scale
    nearness = (tx * x_base + ty * y_base - tz) / max(tt - tx * x_slope - ty * y_slope, 1e-12)
    return -x_base - x_slope * nearness, -y_base - y_slope * nearness, nearness


@helper
def _best_start(
    to_camera: Array, planes: Array, shape: Array, size_m: Array, position: Array
) -> Array:
    """Sets the position, and returns the rotation, of the best among the starts."""
    in_camera, count = planes @ to_camera.T, len(planes)
    by_rotation, columns = np.empty((9, count)), np.empty((3, count))
    for row in range(count):  # Each residual is linear in the rotation's nine entries.
        for axis in range(3):
            columns[axis, row] = planes[row, axis]
            for side in range(3):
                reach_m = shape[row // 2, side] * size_m[side]
                by_rotation[3 * axis + side, row] = in_camera[row, axis] * reach_m
    turned, weights = _STARTS @ by_rotation, np.empty(count)
    best, least = 0, math.inf
    position[2] = 1e3
    for start in range(len(_STARTS)):
        for row in range(count):
            weights[row] = 1
        for _ in range(2):
            x, y, nearness = _placed(columns, turned, start, weights)
            for row in range(count):
                error = columns[0, row] * x + columns[1, row] * y + columns[2, row]
                weights[row] = (error + turned[start, row] * nearness) ** 2 / _OUTLIER_SIGMAS**2
            for row in range(0, count, 2):
                weights[row] = weights[row + 1] = 1 / (1 + weights[row] + weights[row + 1])
        cost = _START_COSTS[start]
        for row in range(0, count, 2):
            if cost < least:
                cost -= math.log(weights[row])
        if nearness > 0 and cost < least:
            best, least, depth_m = start, cost, 1 / min(max(nearness, 1e-3), 1.0)
            position[0], position[1] = min(max(x, -5), 5) * depth_m, min(max(y, -5), 5) * depth_m
            position[2] = depth_m
    return to_camera.T @ _STARTS[best].reshape(3, 3)


@helper
def _set_by_turn(row: Array, x: float, y: float, z: float, arm: Array) -> None:
    """For a residual that grows by (x, y, z) as the tip of `arm` moves."""
    row[3], row[4] = arm[1] * z - arm[2] * y, arm[2] * x - arm[0] * z
    row[5] = arm[0] * y - arm[1] * x


@helper
def _point_rows(
    planes: Array, shape: Array, position: Array, rotation: Array, size_m: Array, rows: Array
) -> None:
    """A row for each robustly weighted residual: its Jacobian, then its value."""
    arm = np.empty(3)
    for point in range(len(shape)):
        for axis in range(3):
            arm[axis] = 0
            for side in range(3):
                arm[axis] += rotation[axis, side] * shape[point, side] * size_m[side]
        depth_m = max(arm[2] + position[2], NEAREST_M)
        u, v = (arm[0] + position[0]) / depth_m, (arm[1] + position[1]) / depth_m
        pair, square = range(2 * point, 2 * point + 2), 0.0
        for at in pair:
            rows[at, 9] = planes[at, 0] * u + planes[at, 1] * v + planes[at, 2]
            square += rows[at, 9] ** 2
        weight = 1 / math.sqrt(1 + square / _OUTLIER_SIGMAS**2)
        for at in pair:
            x, y = planes[at, 0] * weight / depth_m, planes[at, 1] * weight / depth_m
            z = -x * u - y * v
            rows[at, 0], rows[at, 1], rows[at, 2], rows[at, 9] = x, y, z, rows[at, 9] * weight
            _set_by_turn(rows[at], x, y, z, arm)
            for side in range(3):
                along = x * rotation[0, side] + y * rotation[1, side] + z * rotation[2, side]
                rows[at, 6 + side] = along * shape[point, side] * size_m[side]


@helper
def _tilt_rows(to_camera: Array, rotation: Array, rows: Array) -> None:
    up = rotation.T.copy()[2]
    for at in range(2):
        x, y, z = to_camera[2 * at, 0], to_camera[2 * at, 1], to_camera[2 * at, 2]
        tilt = x * up[0] + y * up[1] + z * up[2]
        weight = 1 / math.sqrt(_TILT_SIGMA_RAD[at] ** 2 + tilt**2 / 2)
        rows[at, 9] = tilt * weight
        _set_by_turn(rows[at], x * weight, y * weight, z * weight, up)


@helper
def _eliminate(system: Array, first: int, last: int) -> None:
    """Gauss-Jordan, in place. Once done from 0, that square holds its own inverse, and the
    columns beside it their solutions. The square is positive definite, so any order will do.
    """
    for pivot in range(first, last):
        scale, system[pivot, pivot] = 1 / system[pivot, pivot], 1
        for column in range(10):
            system[pivot, column] *= scale
        for row in range(9):
            if row != pivot:
                factor, system[row, pivot] = system[row, pivot], 0
                for column in range(10):
                    system[row, column] -= factor * system[pivot, column]


@compiled(2, 3, 3, 3, 2, 2)
def solve(
    forward: Array, rays: Array, sigmas_px: Array, shapes: Array, prior_m: Array, log_sigma: Array
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """`rays` has three for each point: through it, and the pixels to its right and below it.

    Returns each view's rotation to the camera; the position, rotation and size in that view; the
    pose's covariance as if the size were known, and as it is; and the number of usable points.
    """
    count, points = shapes.shape[:2]
    views, turns = np.zeros((count, 3, 3)), np.zeros((count, 3, 3))
    positions, sizes_m = np.zeros((count, 3)), prior_m.copy()
    covariances, usable = np.zeros((count, 2, 6, 6)), np.zeros(count)
    rows, turn = np.zeros((2 * points + 5, 10)), np.zeros((3, 3))
    for at in range(count):
        to_camera, position, size_m = views[at], positions[at], sizes_m[at]
        planes = np.zeros((2 * points, 3))
        _view(forward[at], to_camera)
        usable[at] = _planes(rays[at] @ to_camera, sigmas_px[at], planes)
        rotation = _best_start(to_camera, planes, shapes[at], size_m, position)
        for _ in range(_STEPS):
            _tilt_rows(to_camera, rotation, rows)
            for side in range(3):
                sigma = log_sigma[at, side]
                rows[2 + side, 6 + side] = 1 / sigma
                rows[2 + side, 9] = math.log(size_m[side] / prior_m[at, side]) / sigma
            _point_rows(planes, shapes[at], position, rotation, size_m, rows[5:])
            system = rows.T @ rows
            for unknown in range(9):
                system[unknown, unknown] = system[unknown, unknown] * _DAMPING + _LEAST_INFORMATION
            for stage in range(2):
                _eliminate(system, 6 * stage, 6 + 3 * stage)
                for entry in range(36):
                    covariances[at, stage, entry // 6, entry % 6] = system[entry // 6, entry % 6]
            stride = _LONGEST_STRIDE
            for unknown in range(9):
                unit = max(position[2], NEAREST_M) if unknown < 3 else 1.0
                stride = max(stride, abs(system[unknown, 9]) / unit)
            share = -_LONGEST_STRIDE / stride
            for axis in range(3):
                position[axis] += share * system[axis, 9]
                size_m[axis] *= math.exp(share * system[6 + axis, 9])
            x, y, z = system[3, 9], system[4, 9], system[5, 9]
            set_from_vector(share * x, share * y, share * z, turn)
            rotation = turn @ rotation
        for entry in range(9):
            turns[at, entry // 3, entry % 3] = rotation[entry // 3, entry % 3]
    return views, positions, turns, sizes_m, covariances, usable
