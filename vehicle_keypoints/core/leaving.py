"""Follows a tracked vehicle out by the frame's side.

A car alongside matters most just when too little of it shows to be fitted, or even detected.
"""

from dataclasses import replace

import numpy as np

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.cuboids import EDGES, Cuboid, points_along
from vehicle_keypoints.core.poses import Poses
from vehicle_keypoints.core.results import Keypoints, Pose
from vehicle_keypoints.core.transforms import Transform
from vehicle_keypoints.core.windows import Size

_OUTLINE = points_along(EDGES, 24).reshape(-1, 3)
_MOST_ADDED_VARIANCE = 20.0  # times the fit's own, when no point is in the frame
_THINNEST = 0.35  # Below this width for its height, it may well have left.
_SAME_VEHICLE_IOU = 0.3
_FARTHEST_PX = 1e4


def with_doubt_of_cut(poses: Poses, points_px: Array, width_px: int) -> Poses:
    """Points beyond the frame are guessed, and all err the same way: a track should heed less."""
    beyond = (np.abs(points_px[..., 0] - width_px / 2) > width_px / 2).mean(1)
    if not beyond.any():
        return poses
    covariance = poses.covariance.copy()
    noise = covariance[:, :3, :3] - poses.scale_covariance
    covariance[:, :3, :3] += noise * (_MOST_ADDED_VARIANCE * beyond**2)[:, None, None]
    return replace(poses, covariance=covariance)


def cut_box(pose: Cuboid, to_camera: Transform, camera: Camera, frame_size: Size) -> Array | None:
    """Around what the frame shows of a cuboid that one of its sides cuts."""
    points_px = camera.project(to_camera.apply(pose.place(_OUTLINE))) + 0.5
    is_left, is_right = points_px[:, 0] < 0, points_px[:, 0] > frame_size[0]
    shown = points_px[~(is_left | is_right | np.isnan(points_px[:, 0]))]
    sides = [is_left.any(), is_right.any()]
    if not len(shown) or not any(sides):
        return None
    box = box_math.clip(box_math.enclosing(shown), *frame_size)
    box[::2] = np.where(sides, (0, frame_size[0]), box[::2])
    width, height = box_math.sizes(box)
    return box if 0 < _THINNEST * height < width else None


def is_among(box: Array, found: Array) -> bool:
    return bool((box_math.ious(box[None], found) > _SAME_VEHICLE_IOU).any())


def unseen_keypoints(
    pose: Pose, shape: Array, box: Array, to_camera: Transform, camera: Camera
) -> Keypoints:
    """They claim nothing. One that has no pixel, as behind the camera, is put on the box."""
    positions_m, count = pose.place(shape), len(shape)
    pixels = camera.project(to_camera.apply(positions_m))
    has_pixel = np.abs(pixels).max(-1, keepdims=True) < _FARTHEST_PX
    return Keypoints(
        np.where(has_pixel, pixels, box_math.centres(box)),
        np.full(count, box_math.sizes(box).max()),
        np.zeros(count),
        np.zeros(count, bool),
        positions_m,
    )
