"""Which of four quarter turns was a picture given? (Gidaris et al. 2018)"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.windows import Size
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.tasks.base import Batch, Runner, Sample
from vehicle_keypoints_training.tasks.picture_task import outputs_for, resized
from vehicle_keypoints_training.tasks.pretraining.base import PretrainingTask, any_part

_TURNS = 4
_SMALLEST_SHARE = 0.7  # of the shorter side


class RotationTask(PretrainingTask):
    """Only the content tells the turn.

    A view is a square within the picture, so nothing is padded or stretched. It is turned by
    moving whole pixels, and only then resampled and degraded, whose marks are thus always upright.
    """

    @classmethod
    def plan(cls, recipe: Recipe, datasets: Sequence[Dataset], size: Size) -> dict[str, Any]:
        if size[0] != size[1]:
            raise InputError(f"input_size: rotation needs a square, not {size[0]}x{size[1]}")
        return {"architecture": {"classes": _TURNS}}

    def sample(self, rng: np.random.Generator) -> Sample:
        image, turns = self._any_pixels(rng), int(rng.integers(_TURNS))
        side = min(image.shape[:2]) * rng.uniform(_SMALLEST_SHARE, 1)
        square = self._at_times_mirrored(any_part(image, np.full(2, side), rng), rng)
        pixels = self._restyled(self._turned(square, turns), rng)
        return {"pixels": pixels, "turns": np.array(turns)}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return {"rotation": functional.cross_entropy(network(batch["pixels"]), batch["turns"])}

    def validate(self, run: Runner) -> dict[str, float]:
        squares = (_central_square(each.pixels()) for each in self._validation)
        views = (self._turned(square, turns) for square in squares for turns in range(_TURNS))
        answers = outputs_for(run, views).argmax(-1).reshape(-1, _TURNS)
        accuracy = float((answers == np.arange(_TURNS)).mean())
        return {"score": accuracy, "val_accuracy": accuracy}

    def _turned(self, square: Array, turns: int) -> Array:
        return resized(np.rot90(square, turns), self.input_size)


def _central_square(image: Array) -> Array:
    side = min(image.shape[:2])
    top, left = ((each - side) // 2 for each in image.shape[:2])
    return image[top : top + side, left : left + side]
