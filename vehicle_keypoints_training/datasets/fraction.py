"""A seeded share of a dataset's labels, with each class in its proportion."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from vehicle_keypoints_training.datasets.records import Picture
from vehicle_keypoints_training.datasets.whole_pictures import ClassifiedPicture


def stratified_fraction(pictures: list[Picture], fraction: float, seed: int) -> list[Picture]:
    """No class vanishes, and with one seed a smaller share lies within a larger one."""
    strata = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(pictures)).tolist():
        strata[_stratum(pictures[index])].append(index)
    kept = (i for each in strata.values() for i in each[: max(1, round(fraction * len(each)))])
    return [pictures[index] for index in sorted(kept)]


def _stratum(picture: Picture) -> Hashable:
    if isinstance(picture, ClassifiedPicture):
        return picture.category
    return frozenset((each.label, bool(each.keypoints)) for each in picture.vehicles)
