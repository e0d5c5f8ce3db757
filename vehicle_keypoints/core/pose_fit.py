"""Fits each vehicle's position, rotation and size to its keypoints, all vehicles at once.

Each vehicle is fitted in a view of its own: a virtual pinhole camera turned to look at it. The
real lens then matters only in turning pixels into rays.
"""

from dataclasses import dataclass

import numpy as np

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core import rotations
from vehicle_keypoints.core.arrays import Array, lengths
from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.cuboids import upright_rotation
from vehicle_keypoints.core.poses import UNKNOWN_ANGLE_VARIANCE, Poses, outer, transposed

_STEPS = 4
_LONGEST_STRIDE = 0.4  # in radians, and as a share of range and size
# These keep every system solvable, however wild the points.
_DAMPING, _LEAST_INFORMATION = 1 + 1e-10 * np.eye(9), 1e-6 * np.eye(9)
_OUTLIER_SIGMAS = 2.0  # the Cauchy loss's scale
_FEWEST_POINTS = 4
_NEAREST_M = 0.1
# How far the road's normal is expected from the image's up, as roll and as pitch. The prior is
# heavy-tailed, so clear keypoints overrule it: a camera on a bridge needs no setting.
_TILT_SIGMA_RAD = np.array([0.04, 0.08])
# One crop's points err together, so they tell less than as many independent ones would.
_CORRELATION = 2.0
# No vehicle is its class's shape, which moves its centre by about this share of its size.
_SHAPE_SIGMA = 0.05
_BOX_RANGE_SIGMA = 0.35
_STARTS = (
    rotations.from_vectors(np.radians([[0, 0, 0], [25, 0, 0], [55, 0, 0]]))[:, None]
    @ upright_rotation(np.arange(16) * np.pi / 8)
).reshape(-1, 3, 3)
_START_COSTS = np.log1p((_STARTS[:, 2, 2] / 0.1) ** 2) / 2  # A level camera is likelier.
_NUDGES_PX = np.array([[0, 0], [1, 0], [0, 1]], float)[:, None, None]
_STAND_IN_RAYS = np.concatenate([_NUDGES_PX, np.ones((3, 1, 1, 1))], -1)
_CENTRE_TOP_BOTTOM = box_math.centres(np.eye(4)) + box_math.sizes(np.eye(4)) * [
    [[0, 0]],
    [[0, -0.5]],
    [[0, 0.5]],
]
# A vector times this is the matrix that crosses others with it.
_CROSS = -np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)


@dataclass(frozen=True)
class Observations:
    boxes: Array  # (N, 4)
    points_px: Array  # (N, K, 2)
    sigmas_px: Array  # (N, K, 2); 0 for a point to leave out
    shapes: Array  # (N, K, 3), as fractions of the size
    size_m: Array  # (N, 3), the prior
    log_size_sigma: Array  # (N, 3)


@dataclass(frozen=True)
class _Views:
    to_camera: Array  # (N, 3, 3)
    points: Array  # (N, K, 2) on each view's image plane
    whitening: Array  # (N, K, 2, 2) from errors on that plane to sigmas; 0 for an unusable point


def fit_poses(camera: Camera, seen: Observations) -> Poses:
    """A pose for every vehicle, in the optical frame: from its box where the keypoints fail."""
    box_rays, height_rad, point_rays = _rays(camera, seen)
    views = _views(seen, box_rays, point_rays)
    rotation, position = _best_start(views, seen.shapes * seen.size_m[:, None])
    log_size = np.log(seen.size_m)
    for _ in range(_STEPS):
        rows = _linearise(views, seen, position, rotation, log_size)
        products = transposed(rows) @ rows
        information = products[:, :9, :9] * _DAMPING + _LEAST_INFORMATION
        step = -np.linalg.solve(information, products[:, :9, 9:])[..., 0]
        strides = np.abs(step)
        strides[:, :3] /= np.maximum(position[:, 2:], _NEAREST_M)
        stride = strides.max(1, keepdims=True)
        step *= _LONGEST_STRIDE / np.maximum(stride, _LONGEST_STRIDE)
        position, log_size = position + step[:, :3], log_size + step[:, 6:]
        rotation = rotations.from_vectors(step[:, 3:6]) @ rotation

    covariance = np.linalg.inv(information)
    given_size = np.linalg.inv(information[:, :6, :6])
    from_size = covariance[:, :6, :6] - given_size
    strays_m = rotation * (_SHAPE_SIGMA * np.exp(log_size))[:, None]
    from_size[:, :3, :3] += strays_m @ transposed(strays_m)
    both = np.zeros((len(position), 6, 6))
    both[:, :3, :3] = both[:, 3:, 3:] = views.to_camera
    position_m = (views.to_camera @ position[..., None])[..., 0]
    poses = Poses(
        position_m,
        views.to_camera @ rotation,
        np.exp(log_size),
        both @ (from_size + _CORRELATION * given_size) @ transposed(both),
        views.to_camera @ from_size[:, :3, :3] @ transposed(views.to_camera),
        position_m.copy(),
    )
    failed = ~_is_sound(views, poses, position, height_rad)
    if failed.any():
        poses.assign(failed, _from_boxes(seen, box_rays, height_rad)[failed])
    return poses


def _rays(camera: Camera, seen: Observations) -> tuple[Array, Array, Array]:
    """The ray through each box's centre, the angle that its height spans, and its points' rays.

    Each point has three: through it, and through the pixels to its right and below it.
    """
    box_px = seen.boxes @ _CENTRE_TOP_BOTTOM - 0.5
    rays = camera.rays(np.concatenate([box_px[:, :, None], seen.points_px + _NUDGES_PX], 2))
    box_rays = rays[:, :, 0]
    lost = ~np.isfinite(box_rays).all((0, 2))
    if lost.any():  # Past where the lens model holds, a pinhole is the best that is left.
        box_rays[:, lost] = Camera(camera.matrix).rays(box_px[:, lost])
    return box_rays[0], lengths(box_rays[1] - box_rays[2]), rays[:, :, 1:]


def _views(seen: Observations, forward: Array, point_rays: Array) -> _Views:
    right = forward[:, ::-1] * (1, 0, -1) + (1e-9, 0, 0)
    right = (right / lengths(right)[:, None])[..., None]
    to_camera = np.concatenate([right, _crossing(forward) @ right, forward[..., None]], -1)
    rays = point_rays @ to_camera
    usable = ((rays[..., 2] > 0.1).all(0) & (seen.sigmas_px > 0).all(-1))[..., None]
    rays = np.where(usable, rays, _STAND_IN_RAYS)
    here, right, below = rays[..., :2] / rays[..., 2:]
    # The inverse of the plane's change for a pixel, written out: `inv` is slow for so many.
    right, below = right - here, below - here
    adjugate = np.concatenate([below[..., ::-1], right[..., ::-1]], -1) * (1, -1, -1, 1)
    determinant = right[..., :1] * below[..., 1:] - right[..., 1:] * below[..., :1]
    scale = determinant * np.where(usable, seen.sigmas_px, np.inf)
    return _Views(to_camera, here, adjugate.reshape(*here.shape, 2) / scale[..., None])


def _crossing(vectors: Array) -> Array:
    return (vectors @ _CROSS).reshape(*vectors.shape, 3)


def _best_start(views: _Views, shapes_m: Array) -> tuple[Array, Array]:
    """Tries a grid of rotations. For each, the best translation solves a linear system."""
    count, points = shapes_m.shape[:2]
    # rows @ (a point in the view) is its error in sigmas, times its depth.
    rows = views.whitening @ _projection_rows(views.points)
    starts = transposed(views.to_camera)[:, None] @ _STARTS
    # Each residual is linear in the rotation's nine entries and the translation's three.
    by_rotation = (rows[..., None] * shapes_m[:, :, None, None]).reshape(count, 2 * points, 9)
    turned = starts.reshape(count, -1, 9) @ transposed(by_rotation)  # (N, starts, 2K)
    # The error grows with depth, so least squares would shrink it towards the camera. Solving
    # for inverse depth, with the point's depth taken as the centre's, has no such pull.
    rows = rows.reshape(count, 2 * points, 3)
    row_products = outer(rows).reshape(count, 2 * points, 9)
    weights = np.ones_like(turned)
    for _ in range(2):
        weighted = weights * turned
        xx, xy, xz, _, yy, yz = (weights @ row_products[..., :6]).transpose(2, 0, 1)
        tx, ty, tz = (weighted @ rows).transpose(2, 0, 1)
        # The normal equations, with the two sideways unknowns eliminated.
        scale = 1 / (xx * yy * (1 + 1e-9) - xy * xy + 1e-30)
        x_slope, y_slope = (yy * tx - xy * ty) * scale, (xx * ty - xy * tx) * scale
        x_base, y_base = (yy * xz - xy * yz) * scale, (xx * yz - xy * xz) * scale
        left = (weighted * turned).sum(-1) - tx * x_slope - ty * y_slope
        inverse_depth = (tx * x_base + ty * y_base - tz) / np.maximum(left, 1e-12)
        sideways = [-x_base - x_slope * inverse_depth, -y_base - y_slope * inverse_depth]
        direction = np.stack([*sideways, np.ones_like(left)], -1)
        squares = (direction @ transposed(rows) + turned * inverse_depth[..., None]) ** 2
        spread = 1 + (squares[..., 0::2] + squares[..., 1::2]) / _OUTLIER_SIGMAS**2
        weights = (1 / spread).repeat(2, -1)
    cost = np.where(inverse_depth > 0, np.log(spread).sum(-1), np.inf)
    best = np.arange(count), (cost + _START_COSTS).argmin(1)
    return starts[best], direction[best].clip(-5, 5) / inverse_depth[best].clip(1e-3, 1.0)[:, None]


def _projection_rows(points: Array) -> Array:
    rows = np.zeros((*points.shape, 3))
    rows[..., 0, 0] = rows[..., 1, 1] = 1
    rows[..., 2] = -points
    return rows


def _linearise(
    views: _Views, seen: Observations, position: Array, rotation: Array, log_size: Array
) -> Array:
    """A row for each robustly weighted residual: its Jacobian, then its value.

    The Jacobian is in position, rotation and log size.
    """
    count, points = seen.shapes.shape[:2]
    local_m = seen.shapes * np.exp(log_size)[:, None]
    turned_m = local_m @ transposed(rotation)
    points_m = turned_m + position[:, None]
    depth_m = np.maximum(points_m[..., 2:], _NEAREST_M)
    projected = points_m[..., :2] / depth_m
    errors = views.whitening @ (projected - views.points)[..., None]
    weights = (1 + (errors**2).sum(-2, keepdims=True) / _OUTLIER_SIGMAS**2) ** -0.5
    by_point = views.whitening @ _projection_rows(projected) * (weights / depth_m[..., None])
    by_rotation = by_point @ _crossing(-turned_m)
    by_size = by_point @ rotation[:, None] * local_m[:, :, None]

    rows = np.zeros((count, 2 * points + 5, 10))
    jacobian, residuals = rows[..., :9], rows[..., 9]
    columns = [by_point, by_rotation, by_size, errors * weights]
    rows[:, :-5] = np.concatenate(columns, -1).reshape(count, -1, 10)

    residuals[:, -5:-2] = (log_size - np.log(seen.size_m)) / seen.log_size_sigma
    jacobian[:, [-5, -4, -3], [6, 7, 8]] = 1 / seen.log_size_sigma

    up, level_axes = rotation[:, :, 2], views.to_camera[:, ::2]
    tilt = (level_axes @ up[..., None])[..., 0]
    tilt_weights = (_TILT_SIGMA_RAD**2 + tilt**2 / 2) ** -0.5
    residuals[:, -2:] = tilt * tilt_weights
    jacobian[:, -2:, 3:6] = level_axes @ _crossing(-up) * tilt_weights[..., None]
    return rows


def _is_sound(views: _Views, poses: Poses, in_view_m: Array, height_rad: Array) -> Array:
    """Whether a fit had enough points, stands upright, and is about where and as big as its box."""
    range_m, diagonal_m = lengths(in_view_m), lengths(poses.size_m)
    box_height_m = height_rad * range_m
    return (
        (views.whitening.any((2, 3)).sum(1) >= _FEWEST_POINTS)
        & (in_view_m[:, 2] > _NEAREST_M)
        & (poses.rotation[:, 1, 2] < 0.5)
        & (np.hypot(in_view_m[:, 0], in_view_m[:, 1]) < diagonal_m)
        & (
            box_height_m
            < 1.6 * np.hypot(poses.size_m[:, 2], _looking_down(poses) * diagonal_m)
            + 2 * height_rad * diagonal_m
        )
        & (box_height_m > 0.15 * poses.size_m[:, 2])
    )


def _looking_down(poses: Poses) -> Array:
    """The sine of the angle at which each vehicle is seen from above."""
    along_up = (poses.rotation[:, :, 2] * poses.position_m).sum(-1)
    return np.abs(along_up) / np.maximum(lengths(poses.position_m), _NEAREST_M)


def _from_boxes(seen: Observations, rays: Array, height_rad: Array) -> Poses:
    """Range from the box's height. The heading is a placeholder, as its variance says."""
    range_m = seen.size_m[:, 2] / height_rad + seen.size_m[:, 1] / 2
    along = outer(rays * (range_m * _BOX_RANGE_SIGMA)[:, None])
    covariance = np.zeros((len(rays), 6, 6))
    covariance[:, :3, :3] = along + np.eye(3) * (seen.size_m[:, 0, None, None] / 4) ** 2
    covariance[:, 3:, 3:] = np.diag([0.25, UNKNOWN_ANGLE_VARIANCE, 0.25])
    facing_away = upright_rotation(-np.arctan2(rays[:, 2], rays[:, 0]))
    position_m = rays * range_m[:, None]
    return Poses(position_m, facing_away, seen.size_m, covariance, along / 10, position_m)
