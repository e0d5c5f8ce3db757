"""Trains the keypoint network on crops around vehicles, and on some that hold none."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor, nn

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core import windows
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.schema import Schema
from vehicle_keypoints.networks.keypoints import KeypointNetwork
from vehicle_keypoints.networks.layers import normalise
from vehicle_keypoints_training import augment, schemas
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.datasets.records import Annotation, Picture
from vehicle_keypoints_training.datasets.spec import DatasetSpec
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.scoring.predictions import (
    Instance,
    Predictions,
    calibration,
    crops,
    cut,
    instances,
    predict,
    with_points,
)
from vehicle_keypoints_training.starts import Start
from vehicle_keypoints_training.tasks.base import (
    Batch,
    Runner,
    Sample,
    Task,
    pick_weighted,
    weighted_score,
)
from vehicle_keypoints_training.tasks.keypoint_losses import imitation_losses, keypoint_losses
from vehicle_keypoints_training.tasks.keypoint_teacher import KeypointTeacher

_EMPTY_CROP_CHANCE = 0.12
_EMPTY_AT_SIDE_CHANCE = 0.35
_SMALLEST_BOX_PX = 8
_MOST_TRIES = 50
_CALIBRATION_BATCHES = 16


class KeypointTask(Task):
    def __init__(self, recipe: Recipe, datasets: list[Dataset], facts: Mapping[str, Any]) -> None:
        super().__init__(recipe, datasets, facts)
        self.schema = Schema.from_json(facts["schema"])
        self._flip_chance = recipe.augmentation.flip * schemas.can_flip(self.schema)
        self._twinless = schemas.unpaired_sides(self.schema)
        self._instances = [_with_fleet_size(_with_absences(each), each.spec) for each in datasets]
        self._weights = [
            d.spec.weight * bool(i) for d, i in zip(datasets, self._instances, strict=True)
        ]
        if not any(self._weights):
            raise InputError("no labelled vehicle is large enough to train on")
        self._scenes = [each.training for each in datasets if not each.training[0].is_cutout]

    def prepare(self, network: nn.Module, start: Start) -> None:
        assert isinstance(network, KeypointNetwork)
        start.load_into(network, self.schema.names)
        pictures = [picture for each in self.datasets for picture in each.training]
        taught = {name for each in pictures for v in each.vehicles for name in v.keypoints}
        for index, twin in enumerate(self.schema.mirrored_order()):
            name, other = self.schema.names[index], self.schema.names[twin]
            is_taught = name in taught or (other in taught and self._flip_chance)
            if not is_taught and name not in start.keypoints:
                network.give_up_on(index)

    def sample(self, rng: np.random.Generator) -> Sample:
        size, settings = self.input_size, self.recipe.augmentation
        picture, vehicle, fit = self._any_box(rng)
        is_vehicle = fit == 1
        mirror = rng.random() < self._flip_chance
        window, shown = self._window(vehicle.box, mirror, is_vehicle, rng)
        image = cut(picture, window, size)
        points = vehicle.points(self.schema.names)
        if not picture.is_cutout:
            frame = np.array([0, 0, *picture.pixels().shape[1::-1]])
            points[:, 2] *= box_math.contains(frame, points[:, :2])
        points[:, :2] = windows.from_frame(window, points[:, :2])
        if mirror:
            points = points[self.schema.mirrored_order()]
            points[self._twinless] = np.nan
        covered = np.zeros(size[::-1], np.uint8)
        if is_vehicle and rng.random() < settings.occlusion * (1.5 if picture.is_cutout else 0.6):
            covered = self._occlude(image, rng)
        image = augment.weathered(image, rng, settings.shade, settings.haze)
        if rng.random() < settings.blur * (2 if picture.is_cutout else 1):
            image = augment.degrade(image, rng, 2.8 if picture.is_cutout else 2.0)
        image = augment.recolour(image, rng, settings.colour)
        image[:, ~shown], covered[:, ~shown] = windows.PADDING_GREY, 1
        inside = box_math.contains(np.array([0, 0, *size]), points[:, :2])
        columns, rows = points[inside, :2].astype(int).T
        points[inside, 2] *= 1 - covered[rows, columns]
        points[~inside, 2] *= 0
        return {
            "pixels": image,
            "points": points.astype(np.float32),
            "is_projected": np.array(vehicle.is_projected),
            "is_vehicle": np.array(fit, np.float32),
            "log_size_m": _log_size(vehicle.size_m),
            "fleet_log_size_m": _log_size(vehicle.fleet_size_m),
        }

    def _any_box(self, rng: np.random.Generator) -> tuple[Picture, Annotation, float]:
        """With how well it frames a vehicle, from 0 to 1."""
        draw = rng.random()
        if draw < _EMPTY_CROP_CHANCE and (empty := self._background(rng)):
            return *empty, 0.0
        picture, vehicle = self._any_vehicle(rng)
        if draw < 1 - self.recipe.augmentation.misframed or picture.is_cutout:
            return picture, vehicle, 1.0
        # Most false detections are these: a part of a vehicle, or two in one box.
        extent = box_math.sizes(vehicle.box) * np.exp(rng.normal(0.1, 0.45) + rng.normal(0, 0.2, 2))
        reach = np.maximum(extent, box_math.sizes(vehicle.box))
        centre = box_math.centres(vehicle.box) + rng.normal(0, (0.25, 0.12)) * reach
        box = box_math.clip(box_math.around(centre, extent), *picture.pixels().shape[1::-1])
        if box_math.sizes(box).min() < _SMALLEST_BOX_PX:
            return picture, vehicle, 1.0
        overlap = box_math.ious(box[None], picture.boxes()).max()
        return picture, Annotation(box), float(np.interp(overlap, (0.35, 0.65), (0, 0.99)))

    def _any_vehicle(self, rng: np.random.Generator) -> tuple[Picture, Annotation]:
        choices = self._instances[pick_weighted(rng, self._weights)]
        return choices[rng.integers(len(choices))]

    def _background(self, rng: np.random.Generator) -> Instance | None:
        """A box that frames no vehicle, though it may hold a part of one, if there is any."""
        for _ in range(_MOST_TRIES if self._scenes else 0):
            pictures = self._scenes[rng.integers(len(self._scenes))]
            picture = pictures[rng.integers(len(pictures))]
            frame = np.array(picture.pixels().shape[1::-1])
            box = _any_region(frame, rng)
            ignored = box_math.intersections(box[None], np.array(picture.ignored).reshape(-1, 4))
            is_known = ignored.sum() < 0.2 * box_math.areas(box)
            if is_known and box_math.ious(box[None], picture.boxes()).max(initial=0) < 0.2:
                return picture, Annotation(box)
        return None

    def _window(
        self, box: Array, mirror: bool, is_vehicle: bool, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """A detector's imperfect window on `box`, and which of its columns lie in the frame."""
        size, settings = self.input_size, self.recipe.augmentation
        shown = np.ones(size[0], bool)
        # As when the frame's edge cuts the box: any box, or the edge would vouch for a vehicle.
        if rng.random() < settings.half_body:
            side = rng.integers(2)
            if is_vehicle:
                box = box.copy()
                box[2 * side] += (box[2] - box[0]) * rng.uniform(0.1, 0.7) * (1 - 2 * side)
            margin = round(size[0] * (1 - 1 / windows.CROP_MARGIN) / 2 + rng.uniform(-2, 2))
            shown[:margin] = False
            shown = shown[::-1] if side != mirror else shown
        extent = box_math.sizes(box)
        centre = box_math.centres(box) + rng.normal(0, settings.shift, 2) * extent
        box = box_math.around(centre, extent * np.exp(rng.normal(0, settings.scale, 2)))
        window = windows.crop_windows(box[None], size)[0]
        return augment.turned(window, size, rng.normal(0, settings.rotation_deg), mirror), shown

    def _occlude(self, image: Array, rng: np.random.Generator) -> Array:
        """Pastes a nearer vehicle, or a piece of street, over one side."""
        street = None if rng.random() < 0.7 else self._background(rng)
        use_vehicle, (picture, occluder) = street is None, street or self._any_vehicle(rng)
        size = self.input_size
        window = np.c_[np.diag(box_math.sizes(occluder.box) / size), occluder.box[:2]]
        patch = windows.sample(picture.pixels(), window, size)
        side = rng.choice([-1, 1])
        if use_vehicle:
            extent = rng.uniform(0.8, 1.3, 2)
            centre = [
                0.5 + side * (extent[0] / 2 + rng.uniform(-0.05, 0.3)),
                rng.uniform(0.6, 0.95),
            ]
        else:
            extent = np.array([rng.uniform(0.05, 0.3), rng.uniform(0.6, 1.6)])
            centre = [rng.random(), rng.uniform(0.4, 0.9)]
        box = box_math.around(np.multiply(centre, size), extent * size)
        return augment.paste(image, patch, box, rng)

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        assert isinstance(network, KeypointNetwork)
        image = normalise(batch["pixels"])
        found = network.estimates(image)
        losses = keypoint_losses(found, batch)
        if self.recipe.teacher:
            losses |= imitation_losses(found, self._teacher.estimates(image), batch)
        return losses

    @cached_property
    def _teacher(self) -> KeypointTeacher:
        """Loaded late, so that a finished run exports without it."""
        return KeypointTeacher(self.recipe.teacher, self.facts)

    def validate(self, run: Runner) -> dict[str, float]:
        metrics: dict[str, float] = {}
        scores, weights = [], []
        for dataset, found in self._validation(run):
            pck = {limit: found.pck(limit) for limit in (0.05, 0.1)}
            metrics |= {f"pck{limit}/{dataset.spec.name}": each for limit, each in pck.items()}
            # The last term ranks epochs where few labels leave the other two tied.
            scores.append(sum(pck.values()) / 2 - 1e-3 * float(np.nanmean(found.errors.clip(0, 1))))
            weights.append(dataset.spec.weight)
        return {"score": weighted_score(scores, weights), **metrics}

    def calibrate(self, run: Runner) -> dict[str, Any]:
        return calibration([found for _, found in self._validation(run)], bool(self._scenes))

    def calibration_inputs(self) -> Iterator[Array]:
        rng = np.random.default_rng(0)
        for _ in range(_CALIBRATION_BATCHES):
            yield crops([self._any_vehicle(rng) for _ in range(16)], self.input_size)[0]

    def _validation(self, run: Runner) -> Iterator[tuple[Dataset, Predictions]]:
        for dataset in self.datasets:
            if labelled := with_points(instances(dataset.validation), self.schema):
                yield dataset, predict(run, labelled, self.schema, self.input_size)


def _any_region(frame: Array, rng: np.random.Generator) -> Array:
    """Shaped like a vehicle, or like what shows of one that is leaving by the frame's side."""
    height = np.exp(rng.uniform(np.log(18), np.log(max(frame.min() * 0.7, 19))))
    centre, aspect = rng.random(2) * frame, np.exp(rng.uniform(-0.2, 1.3))
    if rng.random() < _EMPTY_AT_SIDE_CHANCE:
        height = max(height, frame.min() * rng.uniform(0.1, 0.6))
        centre = frame * (rng.integers(2), rng.uniform(0.45, 0.9))
        aspect = np.exp(rng.uniform(-1.2, 1.2))
    return box_math.clip(box_math.around(centre, height * np.array([aspect, 1])), *frame)


def _log_size(size_m: Array | None) -> Array:
    return np.log(np.full(3, np.nan) if size_m is None else size_m).astype(np.float32)


def _with_fleet_size(vehicles: list[Instance], spec: DatasetSpec) -> list[Instance]:
    if spec.mean_car_size_m is None:
        return vehicles
    size_m = np.array(spec.mean_car_size_m)
    return [
        (picture, replace(each, fleet_size_m=size_m))
        if each.label == "car" and each.size_m is None
        else (picture, each)
        for picture, each in vehicles
    ]


def _with_absences(dataset: Dataset) -> list[Instance]:
    """A set that marks no point as hidden leaves hidden ones out, which teaches visibility too."""
    vehicles = instances(dataset.training)
    flags = np.array([point[2] for _, each in vehicles for point in each.keypoints.values()])
    if dataset.schema is None or dataset.omits_points_in_view or not (flags == 1).all():
        return vehicles
    absent = dict.fromkeys(dataset.schema.names, np.array([np.nan, np.nan, 0]))
    return [
        (picture, replace(each, keypoints={**absent, **each.keypoints}) if each.keypoints else each)
        for picture, each in vehicles
    ]
