"""From the detector's rows to boxes in the frame."""

from dataclasses import dataclass

import numpy as np

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.windows import Size, to_frame

_SAME_VEHICLE_IOU = 0.6
_SAME_VEHICLE_GAP = 0.3  # between two sets of keypoints, as a share of the box
_SMALLEST_SIDE_PX = 2


@dataclass(frozen=True)
class Detections:
    """Best first."""

    boxes: Array  # (N, 4), clipped to the frame
    scores: Array  # (N,)
    class_probabilities: Array  # (N, classes)


def decode(rows: Array, window: Array, frame_size: Size, min_score: float) -> Detections:
    rows = rows[rows[:, 4] >= min_score].astype(float)
    corners = to_frame(window, rows[:, :4].reshape(-1, 2))
    boxes = box_math.clip(corners.reshape(-1, 4), *frame_size)
    keep = box_math.sizes(boxes).min(-1) >= _SMALLEST_SIDE_PX
    keep = _suppressed(box_math.ious(boxes, boxes) > _SAME_VEHICLE_IOU, keep)
    return Detections(boxes[keep], rows[keep, 4], rows[keep, 5:])


def without_repeats(boxes: Array, points_px: Array) -> Array:
    """Which rows to keep. A vehicle and a part of it have two boxes, but one skeleton."""
    gaps_px = np.abs(points_px[:, None] - points_px).sum((2, 3)) / points_px.shape[1]
    sides_px = np.sqrt(box_math.areas(boxes))
    is_same = gaps_px < _SAME_VEHICLE_GAP * np.maximum(sides_px[:, None], sides_px)
    return _suppressed(is_same, np.ones(len(boxes), bool))


def _suppressed(is_same: Array, keep: Array) -> Array:
    for better, worse in zip(*(each.tolist() for each in is_same.nonzero()), strict=True):
        if better < worse and keep[better]:
            keep[worse] = False
    return keep
