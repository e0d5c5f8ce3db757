"""Car-Parts-Segmentation (Pasupa et al. 2021): keypoints from the outlines of one car's parts."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from vehicle_keypoints.core import boxes
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.errors import reading
from vehicle_keypoints.core.schema import DEFAULT_SCHEMA
from vehicle_keypoints.core.text_files import MAX_LABEL_BYTES, read_text
from vehicle_keypoints_training.datasets.classes import IGNORE, VEHICLE
from vehicle_keypoints_training.datasets.drafts import SHAPE_ERRORS, Draft, record
from vehicle_keypoints_training.datasets.files import child, key_of, listed
from vehicle_keypoints_training.datasets.pictures import Finder, folders_beside
from vehicle_keypoints_training.datasets.records import Labels
from vehicle_keypoints_training.datasets.spec import DatasetSpec

Parts = Mapping[str, list[Array]]  # the outlines of each kind of part
_SIDES = ("left", "right")
# The dataset's name for each end, its lamps' name, and its roof corners'.
_ENDS = (("front", "headlight", "front"), ("back", "taillight", "rear"))
_LOWEST_WHEEL = 0.17  # of the car's height. Less is a tyre that shows under the body.
_MOST_WHEEL_GAP = 0.2  # from its door's lower corner, as a share of the car's width


def read(spec: DatasetSpec) -> Labels:
    path = child(spec.path, "annotations.json") or spec.path
    with reading(path, *SHAPE_ERRORS):
        tree = json.loads(read_text(path, MAX_LABEL_BYTES))
        images, outlines = list(tree["images"]), parts_by_image(tree)
    finder = Finder([spec.images] if spec.images else folders_beside(path))
    labels = Labels(schema=DEFAULT_SCHEMA, omits_points_in_view=True)  # such as a lone wheel
    held = listed([child(path.parent, "val.txt")])
    for index, image in enumerate(images):
        with record(labels, f"{path}: images[{index}]"):
            name = image["file_name"]
            draft = Draft(labels, finder.find(name), (image.get("width"), image.get("height")))
            _add(outlines[image["id"]], draft)
            draft.finish(name, None if held is None else key_of(name)[-1] in held)
    return labels


def parts_by_image(tree: Mapping[str, Any]) -> Mapping[int, Parts]:
    outlines: dict[int, dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))
    kinds = {each["id"]: each["name"].lower() for each in tree["categories"]}
    for each in tree["annotations"]:
        outlines[each["image_id"]][kinds[each["category_id"]]] += [
            np.array(polygon, np.float32).reshape(-1, 2) for polygon in each["segmentation"]
        ]
    return outlines


def car_box(parts: Parts) -> Array:
    corners = [outline for kind, each in parts.items() if kind[0] != "_" for outline in each]
    if not corners:
        raise ValueError("no part is outlined")
    return boxes.enclosing(np.concatenate(corners))


def _add(parts: Parts, draft: Draft) -> None:
    box = draft.box(car_box(parts))
    points = _wheels(parts, box) | _lamps_and_roof(parts)
    draft.add(VEHICLE, box, {name: np.r_[point, 1] for name, point in points.items()})
    # Other cars in the picture are not labelled.
    for edge in range(4):
        strip = draft.frame.copy()
        strip[edge - 2] = box[edge]
        draft.add(IGNORE, strip)


def part_centre(outlines: list[Array]) -> Array:
    return boxes.centres(boxes.enclosing(max(outlines, key=cv2.contourArea)))


def _lamps_and_roof(parts: Parts) -> dict[str, Array]:
    points: dict[str, Array] = {}
    for end, lamp, roof in _ENDS:
        lamps = {
            side: part_centre(found) for side in _SIDES if (found := parts[f"{end}_{side}_light"])
        }
        points |= {f"{side}_{lamp}": centre for side, centre in lamps.items()}
        if len(lamps) == 2 and len(glass := parts[f"{end}_glass"]) == 1:
            corners = _upper_corners(glass[0], lamps["right"] - lamps["left"])
            points |= {f"{roof}_{side}_roof": at for side, at in zip(_SIDES, corners, strict=True)}
    return points


def _upper_corners(glass: Array, rightwards: Array) -> Array:
    """Left, then right. On the car's own axes, a slanted pane is a rectangle again."""
    upright = glass @ np.linalg.pinv(np.array([rightwards, (0, -1)]))
    upright -= upright.mean(0)
    across, up = upright.T
    across = across - up * (across @ up) / max(up @ up, 1e-9)
    across, up = (each / max(each.std(), 1e-9) for each in (across, up))
    return glass[[(up - across).argmax(), (up + across).argmax()]]


def _wheels(parts: Parts, box: Array) -> dict[str, Array]:
    """Wheels are not told apart. Those of the flank in view stand at the ends of its doors."""
    doors = {side: parts[f"front_{side}_door"] + parts[f"back_{side}_door"] for side in _SIDES}
    side = max(_SIDES, key=lambda each: sum(map(cv2.contourArea, doors[each])))
    width, height = boxes.sizes(box)
    wheels = [each for each in parts["wheel"] if np.ptp(each[:, 1]) > _LOWEST_WHEEL * height]
    if not doors[side] or not wheels:
        return {}
    flank, centres = np.concatenate(doors[side]), np.array([part_centre([each]) for each in wheels])
    middle_x = boxes.centres(boxes.enclosing(flank))[0]
    points = {}
    for end, towards_x in zip(
        ("front", "rear"), (-1, 1) if side == "left" else (1, -1), strict=True
    ):
        gaps = np.abs(centres[:, 0] - flank[(flank[:, 0] * towards_x).argmax(), 0])
        gaps[(centres[:, 0] - middle_x) * towards_x < 0] = np.inf
        if gaps.min() < _MOST_WHEEL_GAP * width:
            points[f"{end}_{side}_wheel"] = centres[gaps.argmin()]
    return points
