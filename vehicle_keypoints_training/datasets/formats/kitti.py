"""KITTI's object and tracking sets: boxes, and keypoints computed from their 3D boxes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from vehicle_keypoints.core import kitti
from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.core.images import SUFFIXES
from vehicle_keypoints.core.schema import DEFAULT_SCHEMA
from vehicle_keypoints_training.datasets import classes
from vehicle_keypoints_training.datasets.drafts import Draft, numbers, record
from vehicle_keypoints_training.datasets.files import child, fields, lines, listed, walk
from vehicle_keypoints_training.datasets.pictures import Finder
from vehicle_keypoints_training.datasets.projection import Solid, annotate
from vehicle_keypoints_training.datasets.records import Labels
from vehicle_keypoints_training.datasets.spec import DatasetSpec

Rows = list[tuple[str, str]]  # the place and text of each
_MOST_COLUMNS = 16  # with a score. A tracking file has two more.


def read(spec: DatasetSpec) -> Labels:
    root = child(spec.path, "training") or spec.path
    folder = child(root, "label_2", "label_02", "labels")
    if folder is None:
        raise InputError(f"{spec.path}: there is no label_2 or label_02 folder")
    labels, calibrations = Labels(), child(root, "calib")
    images = spec.images or child(root, "image_2", "image_02", "images") or root
    finder, drives = Finder([images]), _drives(child(spec.path, "drives.csv"))
    held = listed([child(spec.path, "ImageSets/val.txt", "val.txt")])
    is_tracking = folder.name.lower() == "label_02"
    for path in walk(folder, [".txt"]):
        with record(labels, path):
            camera = _camera(calibrations, path) if calibrations else None
            rows, stem = list(lines(path)), path.stem.lower()
            frames = _sequence(path, rows, images, labels) if is_tracking else [(path.stem, rows)]
            for name, own_rows in frames:
                with record(labels, path):
                    draft = Draft(labels, finder.find(name))
                    _add(own_rows, camera, spec.classes, draft)
                    group = stem if is_tracking else drives.get(stem.lstrip("0"), "")
                    draft.finish(group, None if held is None else stem in held)
    if any(each.keypoints for picture in labels.pictures for each in picture.vehicles):
        labels.schema = DEFAULT_SCHEMA
    return labels


def parse_row(line: str, camera: Camera | None) -> kitti.KittiLabel:
    row = fields(line)
    # Decimal commas would otherwise shift every column.
    if len(row) > (most := _MOST_COLUMNS + 2 * row[0].isdigit()):
        raise ValueError(f"a label has at most {most} columns, and this has {len(row)}")
    label = kitti.parse_label(row, camera.reference_m if camera else np.zeros(3))
    numbers(np.r_[label.cuboid.position_m, label.cuboid.size_m, label.cuboid.rotation[0]], 9, "it")
    return label


def by_frame(rows: Rows, labels: Labels) -> dict[int, Rows]:
    """A tracking file's rows start with their frame's number."""
    frames = defaultdict(list)
    for place, line in rows:
        with record(labels, place):
            frames[int(fields(line)[0])].append((place, line))
    return frames


def _camera(calibrations: Path, labels: Path) -> Camera:
    path = child(calibrations, labels.name) or calibrations / labels.name
    with reading(path):
        return kitti.camera_of(kitti.read_projection(path))


def _drives(path: Path | None) -> dict[str, str]:
    """From a frame's number, less the zeros that a spreadsheet drops, to its drive."""
    if path is None:
        return {}
    rows = [
        [cell.strip().strip('"') for cell in re.split("[,;\t]", line.lower())]
        for _, line in lines(path)
    ]
    with reading(path):
        header = next((row for row in rows if {"id", "drive"} <= set(row)), None)
        if header is None:
            raise ValueError("it needs a header with the columns id and drive")
        pairs = (dict(zip(header, row, strict=False)) for row in rows)
        return {
            each["id"].lstrip("0"): each["drive"]
            for each in pairs
            if "id" in each and "drive" in each
        }


def _sequence(path: Path, rows: Rows, images: Path, labels: Labels) -> Iterator[tuple[str, Rows]]:
    frames = by_frame(rows, labels)
    pictures = walk(child(images, path.stem), SUFFIXES)
    stems = {int(each.stem): each.stem for each in pictures if each.stem.isdecimal()}
    for frame in sorted({*frames, *stems}):
        yield f"{path.stem}/{stems.get(frame, f'{frame:06d}')}", frames.get(frame, [])


def _add(rows: Rows, camera: Camera | None, given: Mapping[str, str], draft: Draft) -> None:
    solids: list[Solid] = []
    for place, line in rows:
        with draft.record(place):
            label = parse_row(line, camera)
            meaning = classes.meaning_of(label.kind, given) or classes.SKIP
            if meaning == classes.SKIP:
                continue
            box = draft.box(label.box)
            if meaning != classes.IGNORE and camera and label.cuboid.size_m.min() > 0:
                solids.append((classes.label_of(meaning), box, label.cuboid))
            else:
                draft.add(meaning, box)
    for each in annotate(solids, camera) if camera else ():
        meaning = each.label or classes.VEHICLE
        draft.add(meaning, each.box, each.keypoints, size_m=each.size_m, is_projected=True)
