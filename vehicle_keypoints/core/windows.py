"""What part of a frame each network sees. Training and every back end take it from here.

A window is a 2x3 affine map from a network's input to the frame. Both sides measure from the top
left corner of the top left pixel, so that scaling is a plain product.
"""

import math

import cv2
import numpy as np

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core.arrays import Array

Size = tuple[int, int]  # width, height
PADDING_GREY = 114
CROP_MARGIN = 1.15
DETECTOR_SIDE_STEP_PX = 32
# A floor that leaves the detector enough cells to rank, however thin the frame.
DETECTOR_MIN_SIDE_PX = 96
_MOST_SQUEEZE = 0.01  # A frame shrinks this much more where that saves a step of padding.


def crop_windows(boxes: Array, crop_size: Size) -> Array:
    """(N, 2, 3) windows that stretch each box, with a margin, over the whole crop."""
    extent = box_math.sizes(boxes) * CROP_MARGIN
    windows = np.zeros((len(boxes), 2, 3))
    windows[:, [0, 1], [0, 1]] = extent / crop_size
    windows[:, :, 2] = box_math.centres(boxes) - extent / 2
    return windows


def detector_window(frame_size: Size, long_side_px: int) -> tuple[Array, Size]:
    """The window that shows the whole frame undistorted, and the padded input's size."""
    scale = max(frame_size) / long_side_px
    step = DETECTOR_SIDE_STEP_PX
    width, height = (
        max(
            math.ceil(round(side / scale) * (1 - _MOST_SQUEEZE) / step) * step, DETECTOR_MIN_SIDE_PX
        )
        for side in frame_size
    )
    scale = max(scale, frame_size[0] / width, frame_size[1] / height)
    return np.array([[scale, 0, 0], [0, scale, 0]]), (width, height)


def to_frame(windows: Array, points: Array) -> Array:
    """Maps (..., K, 2) points through (..., 2, 3) windows."""
    return points @ np.swapaxes(windows[..., :2], -1, -2) + windows[..., None, :, 2]


def from_frame(window: Array, points: Array) -> Array:
    return to_frame(cv2.invertAffineTransform(window), points)


def sample(
    frame: Array,
    window: Array,
    size: Size,
    out: Array | None = None,
    border: int = cv2.BORDER_CONSTANT,
) -> Array:
    """What `window` shows of `frame`, by bilinear sampling on the host."""
    between_centres = window.copy()  # OpenCV measures from the first pixel's centre.
    between_centres[:, 2] += (window[:, 0] + window[:, 1] - 1) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, between_centres, size, out, flags, border, (PADDING_GREY,) * 3)


def sample_whole(frame: Array, window: Array, out: Array) -> None:
    """As `sample`, in half the time, for a window that only scales and shows the whole frame."""
    zoom = 1 / window[0, 0]
    width, height = (round(side * zoom) for side in frame.shape[1::-1])
    if zoom > 1 or not width * height:  # In enlarging, `resize` would not fade to the padding.
        sample(frame, window, (out.shape[1], out.shape[0]), out)
        return
    out[height:], out[:, width:] = PADDING_GREY, PADDING_GREY
    cv2.resize(frame, None, out[:height, :width], zoom, zoom)
