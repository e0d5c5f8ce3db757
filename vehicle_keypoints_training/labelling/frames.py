"""What a labeller says of a frame, and a frame that was kept."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from vehicle_keypoints.core import boxes
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.results import Vehicle
from vehicle_keypoints.core.schema import Schema
from vehicle_keypoints.core.windows import Size
from vehicle_keypoints.replay.source import Item
from vehicle_keypoints_training.datasets.records import Annotation


@dataclass(frozen=True)
class Proposal:
    vehicles: list[Annotation] = field(default_factory=list)
    ignored: list[Array] = field(default_factory=list)  # may be vehicles, or are hidden ones
    uncertainty: float = 0.0  # from 0 to 1
    is_labelled: bool = True  # False where nothing looked, so that it is not taken as empty

    def for_editors(self, schema: Schema, size: Size, is_from_shipped: bool) -> "Proposal":
        """Marked as a model's, with only the schema's points, and only those in the picture."""
        frame = np.array([0, 0, *size])
        vehicles = [
            replace(
                each,
                box=each.box.round(2),
                keypoints={
                    name: row.round(2)
                    for name, row in each.keypoints.items()
                    if name in schema.names and boxes.contains(frame, row[:2])
                },
                size_m=None if each.size_m is None else each.size_m.round(3),
                is_model_labelled=True,
                is_from_shipped=is_from_shipped,
            )
            for each in self.vehicles
        ]
        return replace(self, vehicles=vehicles, ignored=[box.round(2) for box in self.ignored])


class Labeller(Protocol):
    schema: Schema  # the points that it can place
    is_from_shipped: bool

    def propose(self, item: Item) -> Proposal:
        """Raises ValueError, with the cause, for a frame that it cannot label."""


@dataclass(frozen=True)
class Frame:
    name: str  # of its file
    size: Size
    drive: str  # empty for unrelated photos
    proposal: Proposal


def usable_image(item: Item) -> Array:
    """Raises ValueError, with the cause, for a frame that shows nothing."""
    causes = [each.text for each in item.shot.problems if each.kind in ("unreadable", "blind")]
    if causes or item.shot.image is None:
        raise ValueError(causes[0])
    return item.shot.image


def labelled_points(vehicle: Vehicle, schema: Schema) -> dict[str, Array]:
    # Results have whole numbers at pixels' centres, and labels at their corners.
    rows = np.c_[vehicle.keypoints.pixels + 0.5, vehicle.keypoints.visible]
    return dict(zip(schema.names, rows, strict=True))
