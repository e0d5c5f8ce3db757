"""Trains a network to give each picture one class."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from vehicle_keypoints.core import boxes, windows
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints_training import augment, checkpoints, devices
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.datasets.records import Picture
from vehicle_keypoints_training.datasets.whole_pictures import ClassifiedPicture, region
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.scoring.confusion import Confusion
from vehicle_keypoints_training.tasks.base import Batch, Runner, Sample, pick_weighted, runner_of
from vehicle_keypoints_training.tasks.picture_task import (
    PictureTask,
    outputs_for,
    require_validation,
    resized,
)


class ClassificationTask(PictureTask):
    @classmethod
    def plan(
        cls, recipe: Recipe, datasets: Sequence[Dataset], size: windows.Size
    ) -> dict[str, Any]:
        classes = sorted({_category(picture) for each in datasets for picture in each.training})
        if len(classes) < 2:
            raise InputError(f"{datasets[0].spec.path}: its only class is {classes[0]!r}")
        architecture = {"classes": len(classes), "dropout": recipe.classification.dropout}
        return {"architecture": architecture, "classes": classes}

    def __init__(self, recipe: Recipe, datasets: list[Dataset], facts: Mapping[str, Any]) -> None:
        super().__init__(recipe, datasets, facts)
        self._classes: list[str] = facts["classes"]
        self._validation = [picture for each in datasets for picture in each.validation]
        self._test = [picture for each in datasets for picture in each.test]
        require_validation(len(self._validation))
        _class_numbers([*self._validation, *self._test], self._classes)
        self._pools: list[list[Picture]] = []  # one for each class of each dataset
        self._weights: list[float] = []
        for dataset in datasets:
            pools = defaultdict(list)
            for picture, number in zip(
                dataset.training, _class_numbers(dataset.training, self._classes), strict=True
            ):
                pools[number].append(picture)
            shares = np.array(
                [1 if recipe.classification.balance else len(p) for p in pools.values()]
            )
            self._pools += pools.values()
            self._weights += (dataset.spec.weight * shares / shares.sum()).tolist()

    @property
    def training_count(self) -> int:
        return sum(map(len, self._pools))

    @property
    def validation_count(self) -> int:
        return len(self._validation)

    def sample(self, rng: np.random.Generator) -> Sample:
        size, settings = self.input_size, self.recipe.augmentation
        pool = self._pools[pick_weighted(rng, self._weights)]
        picture = pool[rng.integers(len(pool))]
        # Resampling blurs a small picture, which validation never does. So shifts are by whole
        # pixels, and half of the samples are neither zoomed nor turned.
        is_warped = rng.random() < 0.5
        zoom = np.exp(rng.normal(0, settings.scale * is_warped))
        corner = np.round((rng.normal(0, settings.shift, 2) + (1 - zoom) / 2) * size)
        angle_deg = rng.normal(0, settings.rotation_deg * is_warped)
        mirror = rng.random() < settings.flip
        window = augment.turned(np.c_[zoom * np.eye(2), corner], size, angle_deg, mirror)
        whole = resized(picture.pixels(), size)
        image = self._restyled(windows.sample(whole, window, size, border=cv2.BORDER_REFLECT), rng)
        if rng.random() < settings.occlusion:
            hidden = boxes.around(rng.random(2) * size, rng.uniform(0.2, 0.5, 2) * size)
            region(image, hidden)[:] = windows.PADDING_GREY
        return {"pixels": image, "class": np.array(self._classes.index(_category(picture)))}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        logits, smoothing = network(batch["pixels"]), self.recipe.classification.label_smoothing
        return {
            "class": functional.cross_entropy(logits, batch["class"], label_smoothing=smoothing)
        }

    def validate(self, run: Runner) -> dict[str, float]:
        found = confusion_of(run, self._validation, self.facts)
        return {"score": found.balanced_accuracy, **found.figures("val_")}

    def conclude(self, folder: Path) -> dict[str, float]:
        run = runner_of(checkpoints.load_network(folder)[0].to(devices.worker().device))
        found = confusion_of(run, self._test or self._validation, self.facts)
        found.write(folder, "test pictures" if self._test else "validation pictures")
        if not self._test:
            return {}
        figures = found.figures("test_")
        if self.recipe.augmentation.flip:  # Otherwise a mirror image may be of another class.
            both = confusion_of(_with_mirror(run), self._test, self.facts)
            figures["test_accuracy_with_mirror"] = both.figures()["accuracy"]
        return figures


def _with_mirror(run: Runner) -> Runner:
    return lambda pixels: [run(pixels)[0] + run(pixels[:, :, ::-1].copy())[0]]


def confusion_of(run: Runner, pictures: Sequence[Picture], facts: Mapping[str, Any]) -> Confusion:
    truth, size = _class_numbers(pictures, facts["classes"]), tuple(facts["input_size"])
    logits = outputs_for(run, (resized(each.pixels(), size) for each in pictures))
    return Confusion.of(facts["classes"], np.array(truth), logits.argmax(-1))


def _class_numbers(pictures: Sequence[Picture], classes: Sequence[str]) -> list[int]:
    numbers = {name: number for number, name in enumerate(classes)}
    for picture in pictures:
        if (name := _category(picture)) not in numbers:
            raise InputError(f"{picture.source}: training had no picture of its class, {name!r}")
    return [numbers[_category(picture)] for picture in pictures]


def _category(picture: Picture) -> str:
    assert isinstance(picture, ClassifiedPicture)
    return picture.category
