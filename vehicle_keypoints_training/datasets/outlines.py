"""An editor keeps boxes and points as shapes of their own. This joins them into vehicles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from vehicle_keypoints.core import boxes
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints_training.datasets.classes import IGNORE, SKIP
from vehicle_keypoints_training.datasets.drafts import Draft, numbers

_REACH = 1.2  # A hidden wheel can lie just outside its vehicle's box.
_LEAST_INSIDE = 0.75


@dataclass
class Outline:
    """A box, and the points that it has been given so far."""

    meaning: str
    box: Array
    is_model_labelled: bool = False
    is_from_shipped: bool = False
    size_m: Array | None = None
    keypoints: dict[str, Array] = field(default_factory=dict)

    def take(self, keypoints: Mapping[str, Array], is_untouched: bool) -> None:
        if twice := [name for name in keypoints if name in self.keypoints]:
            raise ValueError(f"its vehicle has a {twice[0]} already")
        self.keypoints |= keypoints
        self.is_model_labelled &= is_untouched

    def add_to(self, draft: Draft) -> None:
        draft.add(**vars(self))


def point(xy: object, is_hidden: bool) -> Array:
    return np.r_[numbers(xy, 2, "a point"), not is_hidden]


def owner(outlines: Sequence[Outline], keypoints: Mapping[str, Array], fix: str) -> Outline | None:
    """For points that name no box: the one vehicle that they can be on, or None without any."""
    pixels = np.array(list(keypoints.values()))[:, :2]

    def can_own(each: Outline) -> bool:
        reach = boxes.around(boxes.centres(each.box), boxes.sizes(each.box) * _REACH)
        is_free = each.meaning not in (IGNORE, SKIP) and each.keypoints.keys().isdisjoint(keypoints)
        return is_free and bool(boxes.contains(reach, pixels).mean() >= _LEAST_INSIDE)

    found = [each for each in outlines if can_own(each)]
    if len(found) > 1:
        raise ValueError(f"it could be on any of {len(found)} vehicles: {fix}")
    return found[0] if found else None
