"""Judges one frame: which labels were found, and how far off the poses are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vehicle_keypoints.core import boxes
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.cuboids import Cuboid
from vehicle_keypoints.core.matching import NEUTRAL, match
from vehicle_keypoints.replay.datasets.labels import DIFFICULTIES, DONT_CARE, Label
from vehicle_keypoints.replay.evaluation.samples import Found, Sample

_OTHER_VEHICLES = {"van", "truck", "bus", "tram", "train", "trailer", "misc"}
_LEAST_HEIGHT_PX = DIFFICULTIES["moderate"][0]


@dataclass(frozen=True)
class Judged:
    """A labelled vehicle. Errors are NaN unless it was found, and is labelled in 3D."""

    label: Label
    is_counted: bool  # whether it is a moderate car
    row: int  # of what was found, or -1
    heading_error_deg: float = np.nan
    range_error: float = np.nan  # as a share of the true range; positive is too far
    surprise: float = np.nan  # the position's squared Mahalanobis distance


@dataclass(frozen=True)
class Verdict:
    vehicles: list[Judged] | None  # None for a frame that is not scored
    regions: Array  # DontCare boxes
    outcomes: Array  # for each that was found: FALSE, NEUTRAL, or 0 or more for a hit
    reprojection_px: Array  # for each that was found; NaN without a pose


def boxes_of(objects: Sequence[Label | Found]) -> Array:
    return np.array([each.box for each in objects], float).reshape(-1, 4)


def judge(sample: Sample, labels: list[Label] | None) -> Verdict:
    found = sample.found or []
    regions = boxes_of([each for each in labels or [] if each.kind == DONT_CARE])
    if labels is None or sample.found is None:
        return Verdict(None, regions, np.full(len(found), NEUTRAL), _reprojection_px(sample))
    vehicles = [each for each in labels if each.kind == "car" or each.kind in _OTHER_VEHICLES]
    is_counted = np.array(
        [each.kind == "car" and each.is_within("moderate") for each in vehicles], bool
    )
    counted, others = np.flatnonzero(is_counted), np.flatnonzero(~is_counted)
    seen, true = boxes_of(found), boxes_of(vehicles)
    outcomes = match(seen, true[counted], true[others], regions, _LEAST_HEIGHT_PX)
    rows = np.full(len(vehicles), -1)
    rows[counted[outcomes[outcomes >= 0]]] = np.flatnonzero(outcomes >= 0)
    # The harder vehicles get what is left, for the figures by range and occlusion.
    spare = np.flatnonzero(outcomes < 0)
    second = match(seen[spare], true[others], true[:0], true[:0], 0)
    rows[others[second[second >= 0]]] = spare[second >= 0]
    judged = [
        Judged(label, counts, row, *(_errors(label, found[row]) if row >= 0 else ()))
        for label, counts, row in zip(vehicles, is_counted.tolist(), rows.tolist(), strict=True)
    ]
    return Verdict(judged, regions, outcomes, _reprojection_px(sample))


def share_in_regions(found: Array, regions: Array) -> Array:
    """The most of each box that one region covers."""
    return boxes.intersections(found, regions).max(1, initial=0) / np.maximum(
        boxes.areas(found), 1e-9
    )


def pose_errors(truth: Cuboid, guess: Cuboid) -> tuple[float, float]:
    """Of the heading in degrees, and of the range as a share of the true one."""
    forward = guess.rotation[:, 0] @ truth.rotation  # along the true vehicle's axes
    range_error = np.linalg.norm(guess.position_m) / np.linalg.norm(truth.position_m) - 1
    return float(abs(np.degrees(np.arctan2(forward[1], forward[0])))), float(range_error)


def _errors(label: Label, found: Found) -> tuple[float, ...]:
    truth, guess = label.cuboid, found.cuboid
    if truth is None:
        return ()
    if guess is None:
        return 180.0, 1.0
    surprise, offset_m = np.nan, truth.position_m - guess.position_m
    if found.position_covariance is not None:
        surprise = offset_m @ np.linalg.solve(
            found.position_covariance + 1e-12 * np.eye(3), offset_m
        )
    return *pose_errors(truth, guess), float(surprise)


def _reprojection_px(sample: Sample) -> Array:
    """The mean distance from the visible keypoints to those of the fitted shape."""
    found, camera = sample.found or [], sample.item.shot.camera
    if camera is None or not found or any(each.points_m is None for each in found):
        return np.full(len(found), np.nan)
    projected = camera.project(np.array([each.points_m for each in found]))
    distances = np.linalg.norm(projected - np.array([each.points_px for each in found]), axis=-1)
    is_usable = np.array([each.visible for each in found]) & np.isfinite(distances)
    counts = is_usable.sum(1)
    return np.where(is_usable, distances, 0).sum(1) / np.where(counts, counts, np.nan)
