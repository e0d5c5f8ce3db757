"""Which of many pictures is another view of this one?"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.windows import Size
from vehicle_keypoints_training import devices
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.networks.momentum_contrast import MomentumContrast
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.starts import Start
from vehicle_keypoints_training.tasks.base import Batch, Runner, Sample
from vehicle_keypoints_training.tasks.picture_task import outputs_for, resized
from vehicle_keypoints_training.tasks.pretraining.base import (
    PretrainingTask,
    Subject,
    any_part,
    tracks_of,
)

_SMALLEST_SHARE = 0.45  # of each side
_FURTHEST_SIGHTINGS = 10  # Further apart, the tracker is likelier to have changed vehicles.


class MocoTask(PretrainingTask):
    @classmethod
    def plan(cls, recipe: Recipe, datasets: Sequence[Dataset], size: Size) -> dict[str, Any]:
        tracks = [track for each in datasets for track in tracks_of(each, each.training)]
        if recipe.moco.pairs == "track" and all(len(track) == 1 for track in tracks):
            raise InputError(
                "no vehicle was tracked, so there are no pairs from tracks: "
                "give a video, a bag or a folder with --fps, and --vehicles"
            )
        return {"architecture": {"temperature": recipe.moco.temperature}}

    def __init__(self, recipe: Recipe, datasets: list[Dataset], facts: Mapping[str, Any]) -> None:
        super().__init__(recipe, datasets, facts)
        if recipe.batch_size % (count := devices.worker().count):
            raise InputError(f"batch_size: MoCo needs an equal share for each of {count} processes")

    def prepare(self, network: nn.Module, start: Start) -> None:
        assert isinstance(network, MomentumContrast)
        start.load_into(network)
        network.update_key_encoder(momentum=0)

    def sample(self, rng: np.random.Generator) -> Sample:
        track = self._any_track(rng)
        first = second = int(rng.integers(len(track)))
        if self.recipe.moco.pairs == "track" and len(track) > 1:
            near = range(first - _FURTHEST_SIGHTINGS, first + _FURTHEST_SIGHTINGS + 1)
            second = int(rng.choice([at for at in near if at != first and 0 <= at < len(track)]))
        return {"pixels": self._view(track[first], rng), "key": self._view(track[second], rng)}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        assert isinstance(network, MomentumContrast)
        network.update_key_encoder(self.recipe.moco.momentum)
        return {"contrast": network.loss(batch["pixels"], batch["key"])}

    def validate(self, run: Runner) -> dict[str, float]:
        """How often a view is nearest to its twin, among one view of each held-out subject."""
        rng = np.random.default_rng(0)
        queries, keys = (
            outputs_for(run, (self._view(each, rng) for each in self._validation)) for _ in range(2)
        )
        nearest = (queries @ keys.T / np.linalg.norm(keys, axis=1)).argmax(-1)
        accuracy = float((nearest == np.arange(len(nearest))).mean())
        return {"score": accuracy, "val_accuracy": accuracy}

    def _view(self, subject: Subject, rng: np.random.Generator) -> Array:
        image = subject.pixels()
        part = any_part(image, rng.uniform(_SMALLEST_SHARE, 1, 2) * image.shape[1::-1], rng)
        return self._restyled(resized(self._at_times_mirrored(part, rng), self.input_size), rng)
