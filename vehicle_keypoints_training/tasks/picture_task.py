"""What classification and pre-training share: an example is a picture, resized as a whole."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import cv2
import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.windows import Size
from vehicle_keypoints_training import augment
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.tasks.base import Runner, Task

_BATCH = 64
_MOST_SHRINK = 2.0


class PictureTask(Task):
    @classmethod
    @abstractmethod
    def plan(cls, recipe: Recipe, datasets: Sequence[Dataset], size: Size) -> dict[str, Any]:
        """Its share of a run's facts: `architecture` but for the backbone, and any further ones."""

    def _restyled(self, image: Array, rng: np.random.Generator) -> Array:
        settings = self.recipe.augmentation
        if rng.random() < settings.blur:
            image = augment.degrade(image, rng, _MOST_SHRINK)
        return augment.recolour(image, rng, settings.colour)


def resized(image: Array, size: Size) -> Array:
    shrinks = image.shape[1] >= size[0] and image.shape[0] >= size[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def in_batches(images: Iterable[Array]) -> Iterator[Array]:
    remaining = iter(images)
    while batch := list(islice(remaining, _BATCH)):
        yield np.array(batch)


def outputs_for(run: Runner, images: Iterable[Array]) -> Array:
    return np.concatenate([run(batch)[0] for batch in in_batches(images)])


def require_validation(count: int) -> None:
    if not count:
        raise InputError("no picture is left for validation: raise validation_fraction")
