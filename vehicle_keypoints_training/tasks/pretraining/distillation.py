"""What does a large, pre-trained transformer see in each patch of this picture?"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_keypoints.core import boxes
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.windows import Size
from vehicle_keypoints_training import devices
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.datasets.whole_pictures import region
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.tasks.base import Batch, Runner, Sample
from vehicle_keypoints_training.tasks.picture_task import in_batches, resized
from vehicle_keypoints_training.tasks.pretraining.base import PretrainingTask, any_box
from vehicle_keypoints_training.tasks.pretraining.teacher import Teacher

_SMALLEST_SHARE = 0.7  # of each side
_PATCH_PX, _MOST_PATCHES_A_SIDE = 8, 16  # in the student's input
_load_teacher = lru_cache(1)(Teacher)


class DistillationTask(PretrainingTask):
    """The student sees a restyled part of a picture, and the teacher all of it, unchanged."""

    @classmethod
    def plan(cls, recipe: Recipe, datasets: Sequence[Dataset], size: Size) -> dict[str, Any]:
        settings, patch_px = recipe.distillation, max(_PATCH_PX, max(size) / _MOST_PATCHES_A_SIDE)
        teacher = _load_teacher(settings.teacher)
        grid = [max(1, round(side / patch_px)) for side in size]
        return {
            "architecture": {"features": teacher.width, "grid": grid},
            "teacher_size": [count * teacher.patch_px for count in grid],
            "data": [
                {"name": settings.teacher, "licence": settings.licence, "credit": "distilled"}
            ],
        }

    def sample(self, rng: np.random.Generator) -> Sample:
        image = self._at_times_mirrored(self._any_pixels(rng), rng)
        size = np.array(image.shape[1::-1])
        box = any_box(image, rng.uniform(_SMALLEST_SHARE, 1, 2) * size, rng)
        to_picture = np.c_[np.diag(boxes.sizes(box) / size), 2 * boxes.centres(box) / size - 1]
        return {
            "pixels": self._restyled(resized(region(image, box), self.input_size), rng),
            "teacher_pixels": self._for_teacher(image),
            "to_picture": to_picture.astype(np.float32),  # Both run from -1 to 1.
        }

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        found, whole = network(batch["pixels"]), self._features(batch["teacher_pixels"])
        wanted = features_in_view(whole, batch["to_picture"]).flatten(1, 2)
        return {"features": 1 - functional.cosine_similarity(found, wanted, -1).mean()}

    def validate(self, run: Runner) -> dict[str, float]:
        views = in_batches(resized(each.pixels(), self.input_size) for each in self._validation)
        cosines = [
            functional.cosine_similarity(torch.from_numpy(run(batch)[0]), wanted, -1)
            for batch, wanted in zip(views, self._validation_features, strict=True)
        ]
        similarity = float(torch.cat(cosines).mean())
        return {"score": similarity, "val_similarity": similarity}

    @cached_property
    def _validation_features(self) -> list[Tensor]:
        views = in_batches(self._for_teacher(each.pixels()) for each in self._validation)
        return [self._features(torch.from_numpy(batch)).flatten(1, 2).cpu() for batch in views]

    def _for_teacher(self, image: Array) -> Array:
        return resized(image, tuple(self.facts["teacher_size"]))

    def _features(self, pixels: Tensor) -> Tensor:
        teacher = _load_teacher(self.recipe.distillation.teacher)
        return teacher.features(pixels, devices.worker().device)


def features_in_view(maps: Tensor, to_picture: Tensor) -> Tensor:
    """Resamples (N, rows, columns, width) maps of whole pictures to parts of them."""
    maps = maps.permute(0, 3, 1, 2)
    with torch.autocast(maps.device.type, enabled=False):  # bfloat16 would round the places
        places = functional.affine_grid(to_picture, list(maps.shape), align_corners=False)
        parts = functional.grid_sample(maps, places, padding_mode="border", align_corners=False)
    return parts.permute(0, 2, 3, 1)
