"""A fitted cuboid knows a vehicle's extent, hidden parts too, better than the detector alone."""

import numpy as np

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.cuboids import CORNERS
from vehicle_keypoints.core.poses import UNKNOWN_ANGLE_VARIANCE, Poses
from vehicle_keypoints.core.windows import Size

_LEAST_AGREEMENT_IOU = 0.4  # Below it, the fit is likelier to be wrong than the detector.


def tightened(boxes: Array, poses: Poses, camera: Camera, frame_size: Size) -> Array:
    """Moves each box halfway to the one around its cuboid, which is in the optical frame."""
    corners_px = camera.project(poses.place(CORNERS)) + 0.5
    around = box_math.clip(box_math.enclosing(corners_px), *frame_size)
    agrees = box_math.ious(boxes, around).diagonal() > _LEAST_AGREEMENT_IOU  # never, if NaN
    has_heading = poses.covariance[:, 3:, 3:].trace(0, 1, 2) < UNKNOWN_ANGLE_VARIANCE
    return np.where((agrees & has_heading)[:, None], (boxes + around) / 2, boxes)
