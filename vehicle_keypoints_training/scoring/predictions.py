"""What a keypoint network says of labelled vehicles, given their true boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core import windows
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.backend import anchors_of
from vehicle_keypoints.core.schema import Schema
from vehicle_keypoints_training.datasets.records import Annotation, Picture
from vehicle_keypoints_training.tasks.base import Runner

Instance = tuple[Picture, Annotation]
_SMALLEST_SIDE_PX = 14
_BATCH = 32
_ONE_SIGMA_SHARE = 0.6827
_FEWEST_TO_TRUST = 100  # validation vehicles, before sizes or vetoes are used


def instances(pictures: Sequence[Picture]) -> list[Instance]:
    return [
        (picture, vehicle)
        for picture in pictures
        for vehicle in picture.vehicles
        if box_math.sizes(vehicle.box).min() >= _SMALLEST_SIDE_PX
    ]


def with_points(vehicles: Sequence[Instance], schema: Schema) -> list[Instance]:
    return [each for each in vehicles if not each[1].keypoints.keys().isdisjoint(schema.names)]


def cut(picture: Picture, window: Array, size: windows.Size) -> Array:
    """Grey says that the frame's edge cuts the vehicle, which a cut-out's edge does not."""
    border = cv2.BORDER_REPLICATE if picture.is_cutout else cv2.BORDER_CONSTANT
    return windows.sample(picture.pixels(), window, size, border=border)


def crops(vehicles: Sequence[Instance], size: windows.Size) -> tuple[Array, Array]:
    """The pixels, and their windows."""
    views = windows.crop_windows(np.array([vehicle.box for _, vehicle in vehicles]), size)
    pixels = [cut(picture, view, size) for (picture, _), view in zip(vehicles, views, strict=True)]
    return np.array(pixels), views


@dataclass(frozen=True)
class Predictions:
    """One row a vehicle, in the picture's pixels."""

    vehicles: Sequence[Instance]
    boxes: Array
    truth: Array  # (N, K, 3): x, y and visibility, NaN without a label
    points: Array  # (N, K, 2); anchors, where the labels are projected
    sigmas: Array  # (N, K, 2)
    summaries: Array  # (N, 4): the chance of being a vehicle, and its size

    @property
    def errors(self) -> Array:
        """(N, K), as shares of the box's longer side; NaN without a label."""
        distances = np.linalg.norm(self.points - self.truth[..., :2], axis=-1)
        return distances / box_math.sizes(self.boxes).max(-1, keepdims=True)

    def pck(self, limit: float, chosen: Array | bool = True) -> float:
        """The share of the chosen labelled points within `limit`; NaN if there are none."""
        errors = self.errors[np.isfinite(self.truth[..., 0]) & chosen]
        return float((errors < limit).mean()) if errors.size else np.nan


def predict(
    run: Runner, vehicles: Sequence[Instance], schema: Schema, size: windows.Size
) -> Predictions:
    parts = []
    for start in range(0, len(vehicles), _BATCH):
        batch = vehicles[start : start + _BATCH]
        pixels, views = crops(batch, size)
        points, summaries = run(pixels)
        is_projected = np.array([vehicle.is_projected for _, vehicle in batch])[:, None, None]
        places = np.where(is_projected, anchors_of(points), points[..., :2])
        sigmas = points[..., 2:4] * views[:, None, [0, 1], [0, 1]]
        parts.append((windows.to_frame(views, places), sigmas, summaries))
    return Predictions(
        vehicles,
        np.array([vehicle.box for _, vehicle in vehicles]),
        np.array([vehicle.points(schema.names) for _, vehicle in vehicles]),
        *(np.concatenate(column) for column in zip(*parts, strict=True)),
    )


def calibration(sets: Sequence[Predictions], saw_backgrounds: bool) -> dict[str, Any]:
    """How far the network's own word can be taken, for the manifest."""
    surprises = np.concatenate(
        [np.abs(each.points - each.truth[..., :2]) / each.sigmas for each in sets]
    )
    summaries = np.concatenate([each.summaries for each in sets])
    # A close-up tells its car's size far better than a street does.
    sizes = [None if p.is_cutout else v.size_m for each in sets for p, v in each.vehicles]
    size_errors = [
        np.log(row[1:] / size)
        for row, size in zip(summaries, sizes, strict=True)
        if size is not None
    ]
    size_sigma = None
    if len(size_errors) >= _FEWEST_TO_TRUST:
        size_sigma = np.quantile(np.abs(size_errors), _ONE_SIGMA_SHARE, 0).round(4).tolist()
    keeps_vehicles = len(summaries) >= _FEWEST_TO_TRUST and (summaries[:, 0] > 0.5).mean() > 0.95
    return {
        "sigma_scale": round(max(float(np.nanquantile(surprises, _ONE_SIGMA_SHARE)), 0.01), 4),
        "log_size_sigma": size_sigma,
        "vetoes": bool(saw_backgrounds and keeps_vehicles),
    }
