"""What every dataset is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.schema import Schema
from vehicle_keypoints_training.datasets.decoded import DECODED


@dataclass(frozen=True)
class Annotation:
    """One vehicle. Pixels are measured from the picture's top left corner."""

    box: Array
    label: str | None = None
    # By name: x, y, and 1 if visible, 0 if hidden or NaN if that is not known.
    keypoints: Mapping[str, Array] = field(default_factory=dict)
    size_m: Array | None = None
    fleet_size_m: Array | None = None  # the mean of its kind where it was seen
    area: float | None = None  # in square pixels, where the dataset gives one for COCO's OKS
    is_projected: bool = False  # Its points are a class's shape, stretched to its 3D box.
    is_model_labelled: bool = False  # made by `label`, and not changed by a person since
    is_from_shipped: bool = False  # first made with the shipped weights or shape

    def points(self, names: tuple[str, ...]) -> Array:
        """(K, 3) in the order of `names`, NaN where there is no label."""
        return np.array([self.keypoints.get(name, (np.nan,) * 3) for name in names], dtype=float)


@dataclass(frozen=True)
class Picture:
    source: Path | Array
    vehicles: list[Annotation]
    # Regions that count neither as vehicle nor as background.
    ignored: list[Array] = field(default_factory=list)
    # Pictures of one group, such as a drive, stay on one side of the validation split.
    group: str = ""
    is_validation: bool | None = None  # None where the dataset has no split of its own
    is_cutout: bool = False  # a tight crop of one vehicle, with no scene around it

    def pixels(self) -> Array:
        return DECODED.get(self.source) if isinstance(self.source, Path) else self.source

    def boxes(self) -> Array:
        return np.array([vehicle.box for vehicle in self.vehicles]).reshape(-1, 4)


@dataclass
class Labels:
    """What a reader found."""

    pictures: list[Picture] = field(default_factory=list)
    schema: Schema | None = None  # None for boxes alone
    omits_points_in_view: bool = False  # So a point that is left out may not be hidden.
    bad_records: list[str] = field(default_factory=list)  # a line each: file, place and cause
    notes: list[str] = field(default_factory=list)  # what else the user should know
