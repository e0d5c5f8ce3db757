"""Pictures that are an example as a whole, for classification and pre-training."""

from dataclasses import dataclass

import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints_training.datasets.records import Picture


@dataclass(frozen=True)
class ClassifiedPicture(Picture):
    category: str = ""
    is_test: bool = False  # scored once, after validation has picked the epoch


@dataclass(frozen=True)
class Sighting(Picture):
    """A vehicle that was cut from one frame of a sequence. Its `group` is its track."""


def region(image: Array, box: Array) -> Array:
    """The whole pixels of `box` that lie in the image, and at least one. Nothing is padded."""
    limits = np.array(image.shape[1::-1])
    left, top = low = np.clip(np.round(box[:2]), 0, limits - 1).astype(int)
    right, bottom = np.clip(np.round(box[2:]), low + 1, limits).astype(int)
    return image[top:bottom, left:right]
