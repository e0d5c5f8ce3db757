"""What the training loop and export ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.starts import Start

Sample = dict[str, Array]
Batch = dict[str, Tensor]
Runner = Callable[[Array], Sequence[Array]]  # a network or its exported graph: pixels to outputs

# A few dozen labels still need some thousand steps.
_FEWEST_SAMPLES_PER_EPOCH = 1600


class Task(ABC):
    def __init__(self, recipe: Recipe, datasets: list[Dataset], facts: Mapping[str, Any]) -> None:
        """`facts` are what a checkpoint stores: see `runs.plan`."""
        self.recipe, self.datasets, self.facts = recipe, datasets, facts
        self.input_size: tuple[int, int] = tuple(facts["input_size"])

    @property
    def training_count(self) -> int:
        return count_vehicles(self.datasets)

    @property
    def validation_count(self) -> int:
        return sum(len(picture.vehicles) for each in self.datasets for picture in each.validation)

    @property
    def steps_per_epoch(self) -> int:
        samples = max(self.training_count, _FEWEST_SAMPLES_PER_EPOCH)
        return max(1, (self.recipe.samples_per_epoch or samples) // self.recipe.batch_size)

    @property
    def score_noise(self) -> float:
        """The most that the standard error of a share of the validation examples can be."""
        return float(0.5 / np.sqrt(max(self.validation_count, 1)))

    def prepare(self, network: nn.Module, start: Start) -> None:
        """Gives a new run its first weights."""
        start.load_into(network)

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Sample:
        """One augmented training example. It depends on `rng` alone, so that runs resume."""

    @abstractmethod
    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        """Named terms, whose sum is minimised."""

    @abstractmethod
    def validate(self, run: Runner) -> dict[str, float]:
        """Figures on held-out pictures. The one named "score" picks the epoch: more is better."""

    def conclude(self, folder: Path) -> dict[str, float]:
        """Figures and files of the best epoch in a run's folder, which did not help to pick it."""
        return {}

    def calibration_inputs(self) -> Iterator[Array]:
        """For a network that is exported: unaugmented training inputs, as it gets them in use."""
        return iter(())


def count_vehicles(datasets: Sequence[Dataset]) -> int:
    return sum(len(picture.vehicles) for each in datasets for picture in each.training)


def runner_of(network: nn.Module) -> Runner:
    device = next(network.eval().parameters()).device

    @torch.no_grad()
    def run(pixels: Array) -> list[Array]:
        outputs = network(torch.from_numpy(pixels).to(device))
        return [each.cpu().numpy() for each in ([outputs] if torch.is_tensor(outputs) else outputs)]

    return run


def pick_weighted(rng: np.random.Generator, weights: Sequence[float]) -> int:
    return int(np.searchsorted(np.cumsum(weights), rng.random() * sum(weights), side="right"))


def weighted_score(scores: Sequence[float], weights: Sequence[float]) -> float:
    if not scores:
        raise InputError("no labelled vehicle is left for validation: raise validation_fraction")
    return float(np.average(scores, weights=weights))
