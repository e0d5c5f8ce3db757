"""Draws results on their frame."""

import colorsys

import cv2
import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.cuboids import EDGES, points_along
from vehicle_keypoints.core.results import Result, Vehicle
from vehicle_keypoints.core.schema import Schema

_LEFT_BGR, _RIGHT_BGR, _MIDDLE_BGR = (60, 60, 255), (60, 255, 60), (255, 255, 255)
_FRONT_CROSS = [(0, 3), (1, 2)]
_BOX_OUTLINE = np.array([[[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]])
_CUBOID_LINES = points_along(EDGES + _FRONT_CROSS, 9)
_SHIFT_BITS = 3


def track_colour(track_id: int | None) -> tuple[float, float, float]:
    """Red, green and blue, from 0 to 1. Neighbouring ids differ most."""
    return colorsys.hsv_to_rgb((0.5 + 0.618034 * (track_id or 0)) % 1, 0.75, 1.0)


def draw(image: Array, result: Result, camera: Camera | None = None) -> Array:
    """A copy with 3D boxes, crossed at the front. Left points are red, and hidden ones hollow."""
    image = image.copy()
    weight = max(1, round(max(image.shape) / 1300))
    for vehicle in reversed(result.vehicles):
        colour = [255 * each for each in reversed(track_colour(vehicle.track_id))]
        label = vehicle.label if vehicle.track_id is None else f"{vehicle.label} {vehicle.track_id}"
        if vehicle.pose and camera:
            lines_m = result.to_camera.apply(vehicle.pose.place(_CUBOID_LINES))
            _lines(image, camera.project(lines_m), colour, weight)
            label += f" {np.linalg.norm(result.to_camera.apply(vehicle.pose.position_m)):.0f} m"
        else:
            _lines(image, vehicle.box[_BOX_OUTLINE], colour, weight)
        _skeleton(image, vehicle, result.schema, weight)
        write(image, label, vehicle.box[:2] - (0, 5), colour, weight)
    return image


def write(image: Array, text: str, at: Array, bgr: list[float], weight: int = 1) -> None:
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.42 * weight
    (width, height), below = cv2.getTextSize(text, font, scale, weight)
    x, y = int(at[0]), max(int(at[1]), height + 1)
    image[y - height - 1 : y + below, max(x, 0) : x + width] //= 3
    cv2.putText(image, text, (x, y), font, scale, bgr, weight, cv2.LINE_AA)


def draw_points(image: Array, pixels: Array, visible: Array, schema: Schema, radius: float) -> None:
    left, right = ({pair[side] for pair in schema.mirror_pairs} for side in (0, 1))
    for name, pixel, is_visible in zip(schema.names, pixels, visible, strict=True):
        if np.abs(pixel).max() < 1e5:
            colour = _LEFT_BGR if name in left else _RIGHT_BGR if name in right else _MIDDLE_BGR
            centre, fill = _fixed(pixel).tolist(), -1 if is_visible else 1
            cv2.circle(image, centre, int(_fixed(radius)), colour, fill, cv2.LINE_AA, _SHIFT_BITS)


def _skeleton(image: Array, vehicle: Vehicle, schema: Schema, weight: int) -> None:
    points = vehicle.keypoints
    edges = np.array(schema.edges(), int).reshape(-1, 2)
    _lines(image, points.pixels[edges[points.visible[edges].all(1)]], [235.0] * 3, weight)
    radius = np.clip((vehicle.box[2] - vehicle.box[0]) / 45, 1.5, 4 * weight)
    draw_points(image, points.pixels, points.visible, schema, radius)


def _lines(image: Array, lines: Array, bgr: list[float], weight: int) -> None:
    """(N, points, 2) polylines, less the points that the camera cannot see."""
    kept = [_fixed(line[np.abs(line).max(-1) < 1e5]) for line in lines]
    kept = [line for line in kept if len(line) > 1]
    cv2.polylines(image, kept, False, bgr, weight, cv2.LINE_AA, _SHIFT_BITS)


def _fixed(pixels: Array | float) -> Array:
    return np.round(np.multiply(pixels, 2**_SHIFT_BITS)).astype(np.int32)
