"""Keypoint labels computed from 3D boxes: the class's shape, stretched to the box and projected."""

from collections.abc import Mapping, Sequence

import numpy as np

from vehicle_keypoints.core import boxes
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.cuboids import Cuboid
from vehicle_keypoints.core.schema import DEFAULT_SCHEMA, DEFAULT_SHAPES, Shape, on_both_sides
from vehicle_keypoints_training.datasets.records import Annotation

Solid = tuple[str | None, Array, Cuboid]  # class, image box, and 3D box in the optical frame
_NEAREST_M = 0.5
# Which way each point faces, and how far the view may turn past edge-on before it is hidden.
_NORMALS = on_both_sides(
    [[0, 1, 0], [0, 1, 0], [0.9, 0.45, 0], [-0.9, 0.45, 0], [0.6, 0.5, 0.6], [-0.6, 0.5, 0.6]]
)
_LEAST_FACING = np.repeat([0.03, 0.03, -0.05, -0.05, -0.2, -0.2], 2)


def faces_camera(
    fractions: Array, size_m: Array, camera_m: Array, names: Sequence[str] = DEFAULT_SCHEMA.names
) -> Array:
    """Whether the vehicle's own body leaves each point in sight. The camera is on its axes."""
    # A point of another schema faces as the side of a rounded box does there.
    normals, least = fractions**3, np.full(len(names), -0.05)
    normals /= np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-9)
    for index, name in enumerate(names):
        if name in DEFAULT_SCHEMA.names:
            known = DEFAULT_SCHEMA.names.index(name)
            normals[index], least[index] = _NORMALS[known], _LEAST_FACING[known]
    sight = camera_m - fractions * size_m
    return (sight * normals).sum(-1) / np.linalg.norm(sight, axis=-1) > least


def annotate(
    vehicles: Sequence[Solid],
    camera: Camera,
    names: Sequence[str] = DEFAULT_SCHEMA.names,
    shapes: Mapping[str, Shape] = DEFAULT_SHAPES,
) -> list[Annotation]:
    annotations = []
    for label, box, cuboid in vehicles:
        fractions = shapes[label or "car"].points
        points_m = cuboid.place(fractions)
        pixels = camera.project(points_m) + 0.5
        visible = faces_camera(fractions, cuboid.size_m, cuboid.to_vehicle(np.zeros(3)), names)
        for _, other_box, other in vehicles:
            if np.linalg.norm(other.position_m) < np.linalg.norm(cuboid.position_m):
                # A vehicle does not fill the corners of its box.
                core = boxes.around(boxes.centres(other_box), boxes.sizes(other_box) * 0.85)
                visible &= ~boxes.contains(core, pixels)
        is_placed = np.isfinite(pixels).all(-1) & (points_m[:, 2] > _NEAREST_M)
        rows = zip(names, np.c_[pixels, visible], is_placed, strict=True)
        keypoints = {name: row for name, row, has_place in rows if has_place}
        annotations.append(Annotation(box, label, keypoints, cuboid.size_m, is_projected=True))
    return annotations
