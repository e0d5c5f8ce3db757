"""Reads each dataset of a recipe into pictures, split for training and validation."""

import difflib
import importlib
import logging
from dataclasses import dataclass, field, replace

from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.core.schema import DEFAULT_SCHEMA, Schema
from vehicle_keypoints_training.datasets import generated, known_sets
from vehicle_keypoints_training.datasets.detect import detect_format
from vehicle_keypoints_training.datasets.records import Labels, Picture
from vehicle_keypoints_training.datasets.spec import DatasetSpec
from vehicle_keypoints_training.datasets.split import split
from vehicle_keypoints_training.datasets.whole_pictures import ClassifiedPicture

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    spec: DatasetSpec  # with its format and name filled in
    training: list[Picture]
    validation: list[Picture]
    schema: Schema | None  # None for boxes alone
    bad_records: list[str]
    test: list[Picture] = field(default_factory=list)  # of a classification set that has them
    omits_points_in_view: bool = False

    @property
    def is_from_shipped(self) -> bool:
        """Whether `label` made any of it with the shipped, research-only weights or shape."""
        pictures = self.training + self.validation
        return any(each.is_from_shipped for picture in pictures for each in picture.vehicles)


def load(spec: DatasetSpec) -> Dataset:
    if spec.format == "generated":
        spec = spec.model_copy(update={"name": spec.name or "generated"})
        labels = _renamed(Labels(list(generated.generate(spec.count)), DEFAULT_SCHEMA), spec)
        return Dataset(spec, labels.pictures, [], labels.schema, [])
    spec = _resolved(spec)
    labels = importlib.import_module(f"{__name__}.formats.{spec.format}").read(spec)
    test = [each for each in labels.pictures if _is_test(each)]
    labels.pictures = [each for each in labels.pictures if not _is_test(each)]
    if not labels.pictures:
        first = f"; the first bad record is {labels.bad_records[0]}" if labels.bad_records else ""
        raise InputError(f"{spec.path}: it holds no labelled picture that can be read{first}")
    labels = _renamed(labels, spec)
    training, validation = split(labels, spec.validation_fraction)
    placed = {name for picture in training for each in picture.vehicles for name in each.keypoints}
    if labels.schema and (unplaced := [name for name in labels.schema.names if name not in placed]):
        labels.notes.append(
            f"it has no training label, so teaches nothing, of {', '.join(unplaced)}"
        )
    if count := sum(v.is_model_labelled for picture in labels.pictures for v in picture.vehicles):
        labels.notes.append(f"{count} vehicles are model-labelled, and no person has changed them")
    for note in labels.notes:
        _log.info("%s: %s", spec.name, note)
    return Dataset(
        spec,
        training,
        validation,
        labels.schema,
        labels.bad_records,
        test,
        labels.omits_points_in_view,
    )


def _is_test(picture: Picture) -> bool:
    return isinstance(picture, ClassifiedPicture) and picture.is_test


def _resolved(spec: DatasetSpec) -> DatasetSpec:
    with reading(spec.path):
        spec.path.stat()
    if spec.images and not spec.images.is_dir():
        raise InputError(f"{spec.images}: there is no such folder of pictures")
    path = spec.path.resolve()
    if path.is_file() and path.stem.lower() in ("annotations", "data", "dataset"):
        path = path.parent
    name = spec.name or (path.stem if path.is_file() else path.name) or "dataset"
    found = detect_format(spec.path) if spec.format == "auto" else spec.format
    return spec.model_copy(update={"format": found, "name": name})


def _renamed(labels: Labels, spec: DatasetSpec) -> Labels:
    """A public set's points get the default names, and then the recipe's."""
    own = labels.schema.names if labels.schema else ()
    usual = known_sets.default_names(own)
    names = {name: usual.get(name, name) for name in own}
    for name in spec.rename:
        if name not in (choices := [*names, *names.values()]):
            close = difflib.get_close_matches(name, choices, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(own) or 'none'}"
            raise InputError(f"rename: {spec.name} has no keypoint {name!r}: {hint}")
    names = {old: spec.rename.get(old, spec.rename.get(new, new)) for old, new in names.items()}
    if labels.schema is None or all(old == new for old, new in names.items()):
        return labels
    with reading(f"{spec.name}: rename"):
        schema = Schema(
            tuple(names.values()),
            tuple((names[left], names[right]) for left, right in labels.schema.mirror_pairs),
            tuple((names[start], names[end]) for start, end in labels.schema.skeleton),
        )
    for picture in labels.pictures:
        picture.vehicles[:] = [
            replace(each, keypoints={names[name]: row for name, row in each.keypoints.items()})
            for each in picture.vehicles
        ]
    return replace(labels, schema=known_sets.completed(schema) if usual else schema)
