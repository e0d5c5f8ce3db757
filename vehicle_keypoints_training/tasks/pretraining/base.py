"""What pre-training draws from any dataset: its pictures or its vehicles, and views of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.datasets.records import Picture
from vehicle_keypoints_training.datasets.whole_pictures import Sighting, region
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.scoring.predictions import instances
from vehicle_keypoints_training.tasks.base import pick_weighted
from vehicle_keypoints_training.tasks.picture_task import PictureTask, require_validation

_MOST_VALIDATED = 500


@dataclass(frozen=True)
class Subject:
    picture: Picture
    box: Array | None = None  # None for all of it

    def pixels(self) -> Array:
        whole = self.picture.pixels()
        return whole if self.box is None else region(whole, self.box)


Track = list[Subject]  # one vehicle's sightings in order, or a subject on its own


class PretrainingTask(PictureTask):
    def __init__(self, recipe: Recipe, datasets: list[Dataset], facts: Mapping[str, Any]) -> None:
        super().__init__(recipe, datasets, facts)
        self._tracks = [tracks_of(each, each.training) for each in datasets]
        for dataset, tracks in zip(datasets, self._tracks, strict=True):
            if not tracks:
                raise InputError(f"{dataset.spec.path}: it has no vehicle to train on")
        held = [
            subject
            for each in datasets
            for track in tracks_of(each, each.validation)
            for subject in track
        ]
        require_validation(len(held))
        self._validation = held[:: -(-len(held) // _MOST_VALIDATED)]

    @property
    def training_count(self) -> int:
        return sum(len(track) for tracks in self._tracks for track in tracks)

    @property
    def validation_count(self) -> int:
        return len(self._validation)

    def _any_track(self, rng: np.random.Generator) -> Track:
        """Each is as likely as the next, so a car that waits ahead at a light counts once."""
        tracks = self._tracks[pick_weighted(rng, [each.spec.weight for each in self.datasets])]
        return tracks[rng.integers(len(tracks))]

    def _any_pixels(self, rng: np.random.Generator) -> Array:
        track = self._any_track(rng)
        return track[rng.integers(len(track))].pixels()

    def _at_times_mirrored(self, image: Array, rng: np.random.Generator) -> Array:
        return image[:, ::-1] if rng.random() < self.recipe.augmentation.flip else image


def tracks_of(dataset: Dataset, pictures: Sequence[Picture]) -> list[Track]:
    tracks = defaultdict(list)
    for number, subject in enumerate(_subjects(dataset, pictures)):
        is_tracked = isinstance(subject.picture, Sighting)
        tracks[subject.picture.group if is_tracked else number].append(subject)
    return list(tracks.values())


def _subjects(dataset: Dataset, pictures: Sequence[Picture]) -> Iterator[Subject]:
    if dataset.spec.vehicles:
        return (Subject(picture, vehicle.box) for picture, vehicle in instances(pictures))
    return map(Subject, pictures)


def any_box(image: Array, extent: Array, rng: np.random.Generator) -> Array:
    """Whole pixels of this width and height, from anywhere within the image."""
    width, height = np.maximum(np.round(extent), 1).astype(int)
    left = rng.integers(image.shape[1] - width + 1)
    top = rng.integers(image.shape[0] - height + 1)
    return np.array([left, top, left + width, top + height])


def any_part(image: Array, extent: Array, rng: np.random.Generator) -> Array:
    return region(image, any_box(image, extent, rng))
