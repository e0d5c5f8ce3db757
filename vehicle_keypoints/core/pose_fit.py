"""Fits each vehicle's position, rotation and size to its keypoints.

The solver works on rays, so the lens matters only in turning pixels into those.
"""

from dataclasses import dataclass

import numpy as np

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core import pose_solver
from vehicle_keypoints.core.arrays import Array, lengths
from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.cuboids import upright_rotation
from vehicle_keypoints.core.poses import UNKNOWN_ANGLE_VARIANCE, Poses, outer, transposed

_FEWEST_POINTS = 4
# One crop's points err together, so they tell less than as many independent ones would.
_CORRELATION = 2.0
# No vehicle is its class's shape, which moves its centre by about this share of its size.
_SHAPE_SIGMA = 0.05
_BOX_RANGE_SIGMA = 0.35
_NUDGES_PX = np.array([[0, 0], [1, 0], [0, 1]], float)
_CENTRE_TOP_BOTTOM = box_math.centres(np.eye(4)) + box_math.sizes(np.eye(4)) * [
    [[0, 0]],
    [[0, -0.5]],
    [[0, 0.5]],
]


@dataclass(frozen=True)
class Observations:
    boxes: Array  # (N, 4)
    points_px: Array  # (N, K, 2)
    sigmas_px: Array  # (N, K, 2); 0 for a point to leave out
    shapes: Array  # (N, K, 3), as fractions of the size
    size_m: Array  # (N, 3), the prior
    log_size_sigma: Array  # (N, 3)


def fit_poses(camera: Camera, seen: Observations) -> Poses:
    """A pose for every vehicle, in the optical frame: from its box where the keypoints fail."""
    box_rays, height_rad, point_rays = _rays(camera, seen)
    given = (box_rays, point_rays, seen.sigmas_px, seen.shapes, seen.size_m, seen.log_size_sigma)
    to_camera, position, rotation, size_m, covariances, usable = pose_solver.solve(*given)
    both = np.zeros((len(position), 1, 6, 6))
    both[:, 0, :3, :3] = both[:, 0, 3:, 3:] = to_camera
    given_size, covariance = (both @ covariances @ transposed(both)).swapaxes(0, 1)
    rotation, position_m = to_camera @ rotation, (to_camera @ position[..., None])[..., 0]
    from_size, strays_m = covariance - given_size, rotation * (_SHAPE_SIGMA * size_m)[:, None]
    from_size[:, :3, :3] += strays_m @ transposed(strays_m)
    covariance = from_size + _CORRELATION * given_size
    poses = Poses(position_m, rotation, size_m, covariance, from_size[:, :3, :3], position_m.copy())
    failed = ~((usable >= _FEWEST_POINTS) & _is_sound(poses, position, height_rad))
    if failed.any():
        poses.assign(failed, _from_boxes(seen, box_rays, height_rad)[failed])
    return poses


def _rays(camera: Camera, seen: Observations) -> tuple[Array, Array, Array]:
    """The ray through each box's centre, the angle that its height spans, and its points' rays.

    Each point has three: through it, and through the pixels to its right and below it.
    """
    box_px = (seen.boxes @ _CENTRE_TOP_BOTTOM - 0.5).swapaxes(0, 1)
    nudged_px = (seen.points_px[:, :, None] + _NUDGES_PX).reshape(len(box_px), -1, 2)
    rays = camera.rays(np.concatenate([box_px, nudged_px], 1))
    box_rays = rays[:, :3]
    lost = ~np.isfinite(box_rays).all((1, 2))
    if lost.any():  # Past where the lens model holds, a pinhole is the best that is left.
        box_rays[lost] = Camera(camera.matrix).rays(box_px[lost])
    return box_rays[:, 0], lengths(box_rays[:, 1] - box_rays[:, 2]), rays[:, 3:]


def _is_sound(poses: Poses, in_view_m: Array, height_rad: Array) -> Array:
    """Whether a fit stands upright, and is about where and as big as its box."""
    range_m, diagonal_m = lengths(in_view_m), lengths(poses.size_m)
    box_height_m = height_rad * range_m
    return (
        (in_view_m[:, 2] > pose_solver.NEAREST_M)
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
    return np.abs(along_up) / np.maximum(lengths(poses.position_m), pose_solver.NEAREST_M)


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
