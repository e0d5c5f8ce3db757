"""Labellers that look at the picture: a bundle, a teacher's boxes, or nothing at all."""

from dataclasses import replace
from pathlib import Path

from vehicle_keypoints.backends import load_backend
from vehicle_keypoints.core import windows
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.bundle import MANIFEST, SHIPPED, Bundle, DetectorInfo, load_bundle
from vehicle_keypoints.core.detections import decode
from vehicle_keypoints.core.pipeline import Pipeline
from vehicle_keypoints.core.schema import CLASSES, DEFAULT_SCHEMA
from vehicle_keypoints.core.settings import Configuration, Settings
from vehicle_keypoints.replay.source import Item
from vehicle_keypoints_training.datasets.records import Annotation
from vehicle_keypoints_training.export import assembly, graphs, parts
from vehicle_keypoints_training.export.imports import import_detector
from vehicle_keypoints_training.labelling.frames import Proposal, labelled_points


def is_from_shipped(bundle: Bundle, network: str) -> bool:
    """Whether it is the shipped network, a copy of it, or one that was trained from it."""
    graph = f"{network}.onnx"
    is_copy = (SHIPPED / MANIFEST).exists() and load_bundle().hashes[graph] == bundle.hashes[graph]
    return is_copy or parts.from_bundle(bundle, network).uses_shipped


def with_teacher(bundle: Bundle, teacher: str, folder: Path) -> Bundle:
    keypoints = parts.from_bundle(bundle, "keypoints")
    # The teacher has the last word on what is a vehicle.
    keypoints = replace(keypoints, info=replace(bundle.keypoints, vetoes=False))
    return assembly.write_bundle(import_detector(teacher, None), keypoints, folder)


class BundleLabeller:
    def __init__(self, configuration: Configuration, is_from_shipped: bool) -> None:
        backend, self._thresholds = load_backend(configuration.model), configuration.thresholds
        self.schema, self.is_from_shipped = backend.bundle.schema, is_from_shipped
        lenient = replace(self._thresholds, min_score=_floor(self._thresholds))
        self._pipelines = {
            name: Pipeline(backend, lenient, ignore_polygon_px=camera.ignore_polygon)
            for name, camera in configuration.cameras.items()
        }

    def propose(self, item: Item) -> Proposal:
        assert item.shot.image is not None
        found = self._pipelines[item.shot.name].process(item.shot.image).vehicles
        vehicles = [Annotation(v.box, v.label, labelled_points(v, self.schema)) for v in found]
        point_doubts = [1 - float(each.keypoints.scores.mean()) for each in found]
        return _proposal(vehicles, [each.score for each in found], point_doubts, self._thresholds)


class TeacherLabeller:
    """Boxes alone, from a detector that the user has."""

    schema, is_from_shipped = DEFAULT_SCHEMA, False

    def __init__(self, teacher: str, thresholds: Settings) -> None:
        part = import_detector(teacher, None)
        assert isinstance(part.info, DetectorInfo)
        self._info, self._thresholds = part.info, thresholds
        self._run = graphs.graph_runner(part.files["detector.onnx"])

    def propose(self, item: Item) -> Proposal:
        image = item.shot.image
        assert image is not None
        frame_size = (image.shape[1], image.shape[0])
        window, size = self._info.window(frame_size)
        rows = self._run(windows.sample(image, window, size)[None])[0]
        found = decode(rows, window, frame_size, _floor(self._thresholds))
        labels = [CLASSES[index] for index in found.class_probabilities.argmax(-1)]
        vehicles = [Annotation(*pair) for pair in zip(found.boxes, labels, strict=True)]
        return _proposal(vehicles, found.scores, [], self._thresholds)


class NoLabeller:
    """Frames are picked for variety alone, and a person labels them."""

    schema, is_from_shipped = DEFAULT_SCHEMA, False

    def propose(self, item: Item) -> Proposal:
        return Proposal(is_labelled=False)


def _floor(thresholds: Settings) -> float:
    return min(thresholds.min_score, thresholds.keep_score)


def _proposal(
    vehicles: list[Annotation],
    scores: Array | list[float],
    point_doubts: list[float],
    thresholds: Settings,
) -> Proposal:
    """A doubtful detection becomes a region to ignore: it is neither taught nor denied."""
    pairs = list(zip(vehicles, scores, strict=True))
    # A score of a half is the least sure. More doubts make a frame worth more, up to a point.
    doubt = sum(4 * score * (1 - score) for score in scores) + sum(point_doubts)
    return Proposal(
        [each for each, score in pairs if score >= thresholds.min_score],
        [each.box for each, score in pairs if score < thresholds.min_score],
        float(doubt / (doubt + 3)),
    )
