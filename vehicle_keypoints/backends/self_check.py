"""Holds a back end to the outputs that were recorded when its bundle was exported."""

from typing import Any

import cv2
import numpy as np

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core import windows
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.backend import Backend, anchors_of
from vehicle_keypoints.core.bundle import REFERENCE_IMAGE

_BEST_ROWS, _SEARCHED_ROWS = 4, 32
# Wide enough for INT8, and far too tight for a broken engine.
_SCORE_TOLERANCE = 0.15
_SURE_SCORE, _LEAST_IOU = 0.6, 0.6
_POINT_TOLERANCE = 0.03  # of the crop's width, at the median


def reference_outputs(backend: Backend, boxes: Array, rows: int = _BEST_ROWS) -> dict[str, Any]:
    """The best detections on the reference picture, and the keypoints in `boxes`."""
    bundle = backend.bundle
    image = cv2.imdecode(np.frombuffer(bundle.read(REFERENCE_IMAGE), np.uint8), cv2.IMREAD_COLOR)
    assert image is not None
    backend.set_frame(image)
    frame_size = (image.shape[1], image.shape[0])
    found = backend.detect(*bundle.detector.window(frame_size))[:rows].astype(float)
    points, _ = backend.describe(windows.crop_windows(boxes, bundle.keypoints.crop_size))
    return {
        "boxes": boxes.tolist(),
        "scores": found[:_BEST_ROWS, 4].round(4).tolist(),
        "detections": found[found[:, 4] > _SCORE_TOLERANCE, :5].round(2).tolist(),
        "points": points[..., :2].astype(float).round(3).tolist(),
        "anchors": anchors_of(points).astype(float).round(3).tolist(),
    }


def disagreement(backend: Backend) -> str | None:
    """Holds it to as much as its bundle recorded."""
    wanted = backend.bundle.reference
    found = reference_outputs(backend, np.array(wanted["boxes"]), _SEARCHED_ROWS)
    score_error = np.abs(np.subtract(found["scores"], wanted["scores"])).max()
    if not score_error <= _SCORE_TOLERANCE:
        return f"the detector's scores are off by {score_error:.2f}"
    # Near ties change places, so a box may be in any row.
    true, seen = (np.reshape(each.get("detections", []), (-1, 5)) for each in (wanted, found))
    overlaps = box_math.ious(true[true[:, 4] > _SURE_SCORE, :4], seen[:, :4])
    if not (overlaps.max(1, initial=0) > _LEAST_IOU).all():
        return "the detector's boxes are misplaced"
    for name in {"points", "anchors"} & set(wanted):
        error_px = np.median(np.abs(np.subtract(found[name], wanted[name])))
        if not error_px <= _POINT_TOLERANCE * backend.bundle.keypoints.crop_size[0]:
            return f"the keypoints are off by {error_px:.1f} px"
    return None
