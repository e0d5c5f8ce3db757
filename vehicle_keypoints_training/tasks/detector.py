"""Trains the detector on windows cut from street pictures."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core import windows
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.detections import decode
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.matching import NEUTRAL, match
from vehicle_keypoints.core.schema import CLASSES
from vehicle_keypoints.networks.detector import LARGEST_VEHICLE_PX, SHRINK, STRIDE, Detector
from vehicle_keypoints.networks.layers import normalise
from vehicle_keypoints_training import augment
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.datasets.records import Picture
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.tasks.base import (
    Batch,
    Runner,
    Sample,
    Task,
    pick_weighted,
    weighted_score,
)

LONG_SIDE_PX = 640
_SMALLEST_HEIGHT_PX = 7
_SCORED_HEIGHT_PX = 13  # at the detector's scale: KITTI's 25 px
_CALIBRATION_PICTURES = 48
_MOST_EMPTY_SHARE = 0.25  # of the samples from one dataset
_SECOND_PASS_CHANCE = 0.08
_LEAVING_CHANCE = 0.25
_FLUSH_CHANCE = 0.6
_THINNEST_CUT_PX = 12  # of a vehicle that is mostly outside the window
_NO_BOXES = np.zeros((0, 4))


class DetectorTask(Task):
    def __init__(self, recipe: Recipe, datasets: list[Dataset], facts: Mapping[str, Any]) -> None:
        super().__init__(recipe, datasets, facts)
        self._scenes = [each for each in datasets if not each.training[0].is_cutout]
        if not self._scenes:
            raise InputError("the detector needs whole scenes, and these pictures are cut-outs")
        self._cutouts = [p for each in datasets for p in each.training if p.is_cutout]
        self._chances = [np.cumsum(_chances(each.training)) for each in self._scenes]
        scene_weight = sum(each.spec.weight for each in self._scenes)
        self._paste_chance = 1 - scene_weight / sum(each.spec.weight for each in datasets)

    def sample(self, rng: np.random.Generator) -> Sample:
        dataset, picture = self._any_scene(rng)
        size, settings = self.input_size, self.recipe.augmentation
        window = self._window(picture, dataset.spec.zoom, rng)
        image = windows.sample(picture.pixels(), window, size)
        boxes = _into_window(window, picture.boxes())
        ignored = _into_window(window, np.array(picture.ignored).reshape(-1, 4))
        classes = [CLASSES.index(each.label) if each.label else -1 for each in picture.vehicles]
        if rng.random() < self._paste_chance:
            pasted = self._paste_cutout(image, boxes, rng)
            boxes, classes = np.r_[boxes, pasted], classes + [-1] * len(pasted)
        if rng.random() < settings.occlusion:
            augment.paste_posts(image, rng)
        image = augment.weathered(image, rng, settings.shade, settings.haze)
        if rng.random() < settings.blur:
            image = augment.degrade(image, rng, 1.6)
        image = augment.recolour(image, rng, settings.colour)
        return {"pixels": image, **encode(boxes, classes, ignored, size)}

    def _window(
        self, picture: Picture, zoom: tuple[float, float], rng: np.random.Generator
    ) -> Array:
        size, settings = np.array(self.input_size), self.recipe.augmentation
        frame = np.array(picture.pixels().shape[1::-1])
        scale = frame.max() / LONG_SIDE_PX / np.exp(rng.uniform(*np.log(zoom)))
        centre = rng.random(2) * frame
        if rng.random() < _SECOND_PASS_CHANCE:  # Or that pass would take a whole street for a bus.
            scale = frame.max() / LONG_SIDE_PX * SHRINK * rng.uniform(0.7, 1.1)
        elif picture.vehicles and rng.random() < 0.75:
            boxes, is_leaving = picture.boxes(), rng.random() < _LEAVING_CHANCE
            # It is the near ones that leave by the frame's side.
            box = boxes[pick_weighted(rng, list(box_math.sizes(boxes)[:, 1] ** is_leaving))]
            if np.sqrt(box_math.areas(box)) / scale > LARGEST_VEHICLE_PX and rng.random() < 0.85:
                scale *= SHRINK  # as the second pass will see it
            centre = box_math.centres(box) + rng.uniform(-0.35, 0.35, 2) * size * scale
            if is_leaving:
                cut_x = box[0] + (box[2] - box[0]) * rng.uniform(0.15, 0.85)
                centre[0] = cut_x + rng.choice([-0.5, 0.5]) * size[0] * scale
        extent = size * scale * np.exp(rng.normal(0, settings.scale) * np.array([1, -1]))
        slack = np.abs(frame - extent) / 2 + 0.03 * extent
        centre = np.clip(centre, frame / 2 - slack, frame / 2 + slack)
        # In use, a frame ends where the network's input does, with no grey beyond it.
        is_flush = (extent > frame) & (rng.random(2) < _FLUSH_CHANCE)
        flush = frame / 2 + rng.choice([-0.5, 0.5], 2) * (extent - frame)
        window = np.c_[np.diag(extent / size), np.where(is_flush, flush, centre) - extent / 2]
        angle_deg = rng.normal(0, settings.rotation_deg)
        mirror = rng.random() < settings.flip
        return augment.turned(window, self.input_size, angle_deg, mirror)

    def _paste_cutout(self, image: Array, boxes: Array, rng: np.random.Generator) -> Array:
        """Adds a vehicle where it hides little, and returns its box if it found room."""
        patch = self._cutouts[rng.integers(len(self._cutouts))].pixels()
        extent = np.array(patch.shape[1::-1]) / patch.shape[1] * rng.uniform(40, 165)
        extent[1] *= rng.uniform(0.9, 1.4)
        centre = rng.uniform(0.2, 0.8, 2) * self.input_size
        box = box_math.around(centre, extent)[None]
        if (box_math.intersections(box, boxes)[0] > 0.4 * box_math.areas(boxes)).any():
            return _NO_BOXES
        augment.paste(image, patch, box[0], rng)
        return box

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        assert isinstance(network, Detector)
        maps = network.maps(normalise(batch["pixels"]))
        logits, heat = maps.centre_logits, batch["heat"]
        is_centre = (heat == 1).float()
        count = is_centre.sum().clamp(min=1)
        found = logits.sigmoid()
        missed = -functional.logsigmoid(logits) * (1 - found) ** 2 * is_centre
        invented = -functional.logsigmoid(-logits) * found**2 * (1 - heat) ** 4 * batch["counts"]
        weights, classes = batch["weights"].flatten(1), batch["classes"].flatten(1)
        overlap = _generalised_iou(maps.boxes, batch["boxes"].flatten(1, 2))
        confusion = functional.cross_entropy(
            maps.class_logits.transpose(1, 2), classes, ignore_index=-1, reduction="none"
        )
        return {
            "centre": (missed + invented).sum() / count,
            "box": 4 * ((1 - overlap) * weights).sum() / count,
            "class": 0.5 * (confusion * weights).sum() / count,
        }

    def validate(self, run: Runner) -> dict[str, float]:
        scenes = [each for each in self._scenes if each.validation]
        precisions = [_average_precision(run, each.validation) for each in scenes]
        score = weighted_score(precisions, [each.spec.weight for each in scenes])
        names = [f"ap50/{each.spec.name}" for each in scenes]
        return {"score": score, **dict(zip(names, precisions, strict=True))}

    def calibration_inputs(self) -> Iterator[Array]:
        rng = np.random.default_rng(0)
        for _ in range(_CALIBRATION_PICTURES):
            yield _whole_view(self._any_scene(rng)[1])[0]

    def _any_scene(self, rng: np.random.Generator) -> tuple[Dataset, Picture]:
        index = pick_weighted(rng, [each.spec.weight for each in self._scenes])
        dataset, chances = self._scenes[index], self._chances[index]
        return dataset, dataset.training[np.searchsorted(chances, rng.random() * chances[-1])]


def _chances(pictures: list[Picture]) -> Array:
    """Pictures without vehicles teach less, so a set that is mostly those shows them less often."""
    is_empty = np.array([not each.vehicles for each in pictures])
    odds = _MOST_EMPTY_SHARE / (1 - _MOST_EMPTY_SHARE)
    return np.where(is_empty, min(1, odds * max((~is_empty).sum(), 1) / max(is_empty.sum(), 1)), 1)


def _whole_view(picture: Picture) -> tuple[Array, Array, windows.Size]:
    """The detector's input, its window, and the frame's size."""
    frame = picture.pixels()
    frame_size = (frame.shape[1], frame.shape[0])
    window, size = windows.detector_window(frame_size, LONG_SIDE_PX)
    return windows.sample(frame, window, size)[None], window, frame_size


def _into_window(window: Array, boxes: Array) -> Array:
    """A vehicle is rounder than its box, so a turned box keeps its size."""
    centres = windows.from_frame(window, box_math.centres(boxes))
    return box_math.around(centres, box_math.sizes(boxes) / np.hypot(*window[:, :2]))


def encode(boxes: Array, classes: list[int], ignored: Array, size: windows.Size) -> Sample:
    """Each cell's targets. A vehicle is a Gaussian that peaks at 1 in its centre's cell."""
    shape = (size[1] // STRIDE, size[0] // STRIDE)
    cells = (np.indices(shape)[::-1].transpose(1, 2, 0) + 0.5) * STRIDE
    heat, weights = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    counts = ~box_math.contains(ignored[:, None, None], cells).any(0)
    target_boxes = np.tile(np.array([0, 0, 1, 1], np.float32), (*shape, 1))
    target_classes = np.full(shape, -1)
    for index in np.argsort(-box_math.areas(boxes)):
        box = box_math.clip(boxes[index], *size)
        whole, extent = box_math.areas(boxes[index]), box_math.sizes(box)
        if extent.min() <= 0 or np.sqrt(whole) > 1.7 * LARGEST_VEHICLE_PX:
            continue  # Too large for this pass: its parts are background.
        if (
            box_math.areas(box) < (0.25 if extent.min() < _THINNEST_CUT_PX else 0.1) * whole
            or extent.min() < _SMALLEST_HEIGHT_PX
            or np.sqrt(whole) > 1.2 * LARGEST_VEHICLE_PX
        ):
            counts &= ~box_math.contains(box + np.array([-1, -1, 1, 1]) * STRIDE / 2, cells)
            continue
        distances = ((cells - box_math.centres(box)) / np.maximum(extent * 0.11, 3.5)) ** 2
        bump = np.exp((distances.sum(-1).min() - distances.sum(-1)) / 2)
        owned = (bump >= heat) & (bump > 0.05)
        heat = np.maximum(heat, bump.astype(np.float32))
        weights[owned] = bump[owned] / bump[owned].sum()
        target_boxes[owned], target_classes[owned] = box, classes[index]
    return {
        "heat": heat,
        "counts": np.asarray(counts, np.float32),
        "weights": weights,
        "boxes": target_boxes,
        "classes": target_classes,
    }


def _generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    def area(low: Tensor, high: Tensor) -> Tensor:
        sides = (high - low).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    (low, high), (other_low, other_high) = first.split(2, -1), second.split(2, -1)
    shared = area(torch.maximum(low, other_low), torch.minimum(high, other_high))
    union = area(low, high) + area(other_low, other_high) - shared
    hull = area(torch.minimum(low, other_low), torch.maximum(high, other_high))
    return shared / union - (hull - union) / hull


def _average_precision(run: Runner, pictures: list[Picture]) -> float:
    scores, hits, wanted = [], [], 0
    for picture in pictures:
        pixels, window, frame_size = _whole_view(picture)
        found = decode(run(pixels)[0], window, frame_size, 0.05)
        boxes, lowest_px = picture.boxes(), _SCORED_HEIGHT_PX * window[0, 0]
        tall = box_math.sizes(boxes)[:, 1] >= lowest_px
        regions = np.array(picture.ignored).reshape(-1, 4)
        matches = match(found.boxes, boxes[tall], boxes[~tall], regions, lowest_px)
        scores.append(found.scores[matches != NEUTRAL])
        hits.append(matches[matches != NEUTRAL] >= 0)
        wanted += tall.sum()
    ranked = np.concatenate(hits)[np.argsort(-np.concatenate(scores))]
    precision = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    return float((precision * ranked).sum() / max(wanted, 1))
