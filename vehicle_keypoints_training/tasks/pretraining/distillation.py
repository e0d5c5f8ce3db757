"""What does a large, pre-trained transformer see in each patch of this picture?"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.windows import Size
from vehicle_keypoints_training import devices
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.tasks.base import Batch, Runner, Sample
from vehicle_keypoints_training.tasks.picture_task import in_batches, resized
from vehicle_keypoints_training.tasks.pretraining.base import PretrainingTask, any_part
from vehicle_keypoints_training.tasks.pretraining.teacher import Teacher

_SMALLEST_SHARE = 0.7  # of each side
_PATCH_PX, _MOST_PATCHES_A_SIDE = 8, 16  # in the student's input
_load_teacher = lru_cache(1)(Teacher)


class DistillationTask(PretrainingTask):
    """The teacher gets the same view, with more pixels and no change to its looks."""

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
        image = self._any_pixels(rng)
        part = any_part(image, rng.uniform(_SMALLEST_SHARE, 1, 2) * image.shape[1::-1], rng)
        part = self._at_times_mirrored(part, rng)
        return {
            "pixels": self._restyled(resized(part, self.input_size), rng),
            "teacher_pixels": self._for_teacher(part),
        }

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        found, wanted = network(batch["pixels"]), self._features(batch["teacher_pixels"])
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
        return [self._features(torch.from_numpy(batch)).cpu() for batch in views]

    def _for_teacher(self, image: Array) -> Array:
        return resized(image, tuple(self.facts["teacher_size"]))

    def _features(self, pixels: Tensor) -> Tensor:
        teacher = _load_teacher(self.recipe.distillation.teacher)
        return teacher.features(pixels, devices.worker().device)
