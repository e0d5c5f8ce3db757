"""A folder, video or bag with no labels: its frames, or the vehicles that a bundle finds there."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np

from vehicle_keypoints.backends import load_backend
from vehicle_keypoints.core import boxes, windows
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.settings import Configuration
from vehicle_keypoints.messages.streams import Rig, Shot
from vehicle_keypoints.replay.playback import open_source, read_ahead, with_progress
from vehicle_keypoints.replay.source import Selection, Source
from vehicle_keypoints_training.datasets.records import Annotation, Labels, Picture
from vehicle_keypoints_training.datasets.spec import DatasetSpec
from vehicle_keypoints_training.datasets.split import groups_of
from vehicle_keypoints_training.datasets.whole_pictures import Sighting, region
from vehicle_keypoints_training.labelling.frames import usable_image
from vehicle_keypoints_training.labelling.networks import is_from_shipped

_SMALLEST_VEHICLE_PX = 24
_Frame = tuple[str, list[Picture]]  # its file's name, and what was taken from it


def read(spec: DatasetSpec) -> Labels:
    labels, footage = Labels(), spec.footage
    configuration = Configuration.read(footage.model_dump(include={"image_topic", "model"}))
    selection = Selection(footage.start_s, footage.end_s, footage.stride, footage.fps)
    with closing(open_source(spec.path, configuration, selection)) as source:
        taken = _frames(source, spec, configuration, labels)
        frames = _within_memory(taken, footage.memory_mb, labels)
        labels.bad_records += source.damage()
    groups = groups_of([Picture(spec.path / name, []) for name, _ in frames])
    for group, (_, pictures) in zip(groups, frames, strict=True):
        labels.pictures += [replace(each, group=each.group or group) for each in pictures]
    if len(labels.pictures) < 2:
        wanted = f"vehicles of {_SMALLEST_VEHICLE_PX} px" if spec.vehicles else "usable pictures"
        cause = "".join(f"; {each}" for each in labels.bad_records[:1])
        raise InputError(f"{spec.path}: it has fewer than two {wanted}{cause}")
    return labels


def _frames(
    source: Source, spec: DatasetSpec, configuration: Configuration, labels: Labels
) -> Iterator[_Frame]:
    side_px = spec.footage.kept_side_px
    finder = _VehicleFinder(configuration, side_px) if spec.vehicles else None
    with closing(read_ahead(source.items())) as items:
        for item in with_progress(items, source.total, is_shown=True):
            try:
                image = usable_image(item)
            except ValueError as error:
                labels.bad_records.append(f"{source.path}: frame {item.index}: {error}")
                continue
            if finder:
                yield item.source, list(finder.cut_outs(item.shot, image))
            else:
                yield item.source, [Picture(_shrunk(image, side_px), [])]


class _VehicleFinder:
    def __init__(self, configuration: Configuration, side_px: int) -> None:
        backend, self._side_px = load_backend(configuration.model), side_px
        self._rig = Rig(backend, configuration)
        self._is_from_shipped = is_from_shipped(backend.bundle, "detector")

    def cut_outs(self, shot: Shot, image: Array) -> Iterator[Picture]:
        result = self._rig.answer(shot).result
        for vehicle in result.vehicles if result else ():
            extent = boxes.sizes(vehicle.box)
            if vehicle.is_predicted or extent.min() < _SMALLEST_VEHICLE_PX:
                continue
            box = boxes.around(boxes.centres(vehicle.box), extent * windows.CROP_MARGIN)
            pixels = _shrunk(region(image, box), self._side_px)
            whole = np.array([0.0, 0.0, *pixels.shape[1::-1]])
            found = [Annotation(whole, vehicle.label, is_from_shipped=self._is_from_shipped)]
            if vehicle.track_id is None:
                yield Picture(pixels, found, is_cutout=True)
            else:
                yield Sighting(pixels, found, group=f"track {vehicle.track_id}", is_cutout=True)


def _shrunk(image: Array, side_px: int) -> Array:
    """A copy, which does not keep its whole frame in memory."""
    scale = min(1.0, side_px / min(image.shape[:2]))
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _within_memory(frames: Iterator[_Frame], memory_mb: int, labels: Labels) -> list[_Frame]:
    """Drops every other frame whenever memory is full, so that all of a long drive is drawn on."""

    def bytes_of(frame: _Frame) -> int:
        return sum(picture.pixels().nbytes for picture in frame[1])

    kept, step, total = [], 1, 0
    for index, frame in enumerate(frames):
        if index % step == 0:
            kept.append(frame)
            total += bytes_of(frame)
            if total > memory_mb << 20:
                kept, step = kept[::2], 2 * step
                total = sum(map(bytes_of, kept))
    if step > 1:
        labels.notes.append(f"one frame in {step} is kept, to fit footage.memory_mb")
    return kept
