"""Pictures with a class each: a folder for each class, or a CSV file."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from vehicle_keypoints.core.errors import reading
from vehicle_keypoints.core.images import SUFFIXES
from vehicle_keypoints_training.datasets.class_table import read_rows
from vehicle_keypoints_training.datasets.drafts import record
from vehicle_keypoints_training.datasets.files import children, tidy, walk
from vehicle_keypoints_training.datasets.pictures import Finder, folders_beside, picture_size
from vehicle_keypoints_training.datasets.records import Labels, Picture
from vehicle_keypoints_training.datasets.spec import DatasetSpec
from vehicle_keypoints_training.datasets.split import split
from vehicle_keypoints_training.datasets.whole_pictures import ClassifiedPicture

_VALIDATION, _TEST = ("val", "valid", "validation"), ("test", "testing")
_SPLITS = ("train", "training", *_VALIDATION, *_TEST)


def read(spec: DatasetSpec) -> Labels:
    labels = Labels()
    with reading(spec.path, csv.Error):
        found = list(
            _in_folders(spec.path, labels) if spec.path.is_dir() else _in_table(spec, labels)
        )
    has_split = any(each.is_validation or each.group for each in found)
    labels.pictures += found if has_split else _split_each_class(found, spec.validation_fraction)
    return labels


def _in_folders(root: Path, labels: Labels) -> Iterator[ClassifiedPicture]:
    if not (folders := [each for each in children(root) if each.is_dir()]):
        raise ValueError("it has no folder for each class: name a CSV file of labels instead")
    sides = [each for each in folders if each.name.lower() in _SPLITS]
    for side in sides or [root]:
        for folder in children(side):
            for path in walk(folder, SUFFIXES):
                with record(labels, path):
                    yield _picture(path, folder.name, side.name if sides else "")


def _in_table(spec: DatasetSpec, labels: Labels) -> Iterator[ClassifiedPicture]:
    rows = list(read_rows(spec.path))
    folders = [spec.images] if spec.images else folders_beside(spec.path)
    finder = Finder(folders, [row.picture for row in rows])
    first_places: dict[Path, str] = {}
    for row in rows:
        with record(labels, row.place):
            if len(row.categories) != 1:
                raise ValueError(f"{row.picture} has {len(row.categories)} classes, and needs one")
            path = finder.find(row.picture)
            if first_places.setdefault(path, row.place) != row.place:
                raise ValueError(f"{row.picture} has a class already, at {first_places[path]}")
            yield _picture(path, row.categories[0], row.split, row.group)


def _picture(path: Path, category: str, side: str, group: str = "") -> ClassifiedPicture:
    picture_size(path)  # A broken file is named now, and not in the middle of training.
    if (side := side.lower()) and side not in _SPLITS:
        raise ValueError(f"the split is {side!r}, not train, val or test")
    return ClassifiedPicture(
        path,
        [],
        group=group,
        is_validation=side in _VALIDATION,
        category=tidy(category).lower(),
        is_test=side in _TEST,
    )


def _split_each_class(pictures: list[ClassifiedPicture], fraction: float) -> list[Picture]:
    """So that a rare class is on both sides. The pictures are unrelated, whatever their names."""
    classes: dict[str, Labels] = defaultdict(Labels)
    for each in pictures:
        if isinstance(each.source, Path) and not each.is_test:
            own_group = f"{each.category}/{each.source.name}"
            classes[each.category].pictures.append(replace(each, group=own_group))
    marked: list[Picture] = [each for each in pictures if each.is_test]
    for members in classes.values():
        training, validation = split(members, fraction)
        marked += [*training, *(replace(each, is_validation=True) for each in validation)]
    return marked
