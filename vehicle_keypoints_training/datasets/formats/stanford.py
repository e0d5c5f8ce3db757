"""Stanford Cars crops with aligned poses, and keypoints computed from those and each car's size."""

import csv
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.schema import DEFAULT_SCHEMA, DEFAULT_SHAPES
from vehicle_keypoints_training.datasets.classes import VEHICLE
from vehicle_keypoints_training.datasets.drafts import Draft, record
from vehicle_keypoints_training.datasets.files import child, lines
from vehicle_keypoints_training.datasets.pictures import Finder, folders_beside
from vehicle_keypoints_training.datasets.projection import faces_camera
from vehicle_keypoints_training.datasets.records import Labels
from vehicle_keypoints_training.datasets.spec import DatasetSpec

# Approximate makers' sizes, averaged over the cars that share a CAD model.
_SIZES = Path(__file__).with_name("stanford_sizes.csv")
_PREFIX = 6
_LOWEST_VAN_M = 2.05
_TO_CAD_AXES = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # forward, up and right


def read(spec: DatasetSpec) -> Labels:
    path = child(spec.path, "poses.jsonl") or spec.path
    finder = Finder([spec.images] if spec.images else folders_beside(path))
    _, *rows = csv.reader(_SIZES.read_text().splitlines())
    labels, sizes_m = Labels(schema=DEFAULT_SCHEMA), {r[0]: np.array(r[1:4], float) for r in rows}
    for place, line in lines(path):
        with record(labels, place):
            pose = json.loads(line)
            draft = Draft(labels, finder.find(pose["file"]), pose["size"])
            size_m = sizes_m.get(pose["cad_model"][:_PREFIX])
            points = _points(pose, DEFAULT_SHAPES["car"].size_m if size_m is None else size_m)
            # The set's vans and pick-ups are not told apart from its cars, so it gives no class.
            draft.add(VEHICLE, draft.frame, points, size_m=size_m, is_projected=True)
            draft.finish(pose["file"], is_cutout=True)
    return labels


def _points(pose: Mapping[str, Any], size_m: Array) -> dict[str, Array]:
    fractions = DEFAULT_SHAPES["truck" if size_m[2] > _LOWEST_VAN_M else "car"].points
    size = size_m / np.linalg.norm(size_m)  # Poses are for a box whose diagonal is 1.
    rotation, position = np.array(pose["R"]) @ _TO_CAD_AXES, np.array(pose["t"])
    seen = fractions * size @ rotation.T + position
    pixels = seen[:, :2] / seen[:, 2:] * (pose["fx"], pose["fy"]) + (pose["cx"], pose["cy"])
    visible = faces_camera(fractions, size, -position @ rotation)
    return dict(zip(DEFAULT_SCHEMA.names, np.c_[pixels, visible], strict=True))
