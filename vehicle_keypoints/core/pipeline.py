"""Frames in; keypoints, poses and tracks out."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core import leaving, rotations, windows
from vehicle_keypoints.core.arrays import Array, lengths
from vehicle_keypoints.core.backend import Backend, anchors_of
from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.detections import decode, without_repeats
from vehicle_keypoints.core.motion import Motions
from vehicle_keypoints.core.pose_fit import Observations, fit_poses
from vehicle_keypoints.core.poses import Poses
from vehicle_keypoints.core.priors import Priors
from vehicle_keypoints.core.results import Keypoints, Pose, Result, Vehicle
from vehicle_keypoints.core.road import on_one_road
from vehicle_keypoints.core.settings import Settings
from vehicle_keypoints.core.tightening import tightened
from vehicle_keypoints.core.tracker import Tracker
from vehicle_keypoints.core.transforms import IDENTITY, Transform


@dataclass(frozen=True)
class Frame:
    """A coordinate frame, and where the camera is in it."""

    name: str
    from_camera: Transform = IDENTITY


@dataclass(frozen=True)
class _Sightings:
    """What the two networks saw, one row a vehicle."""

    boxes: Array
    scores: Array
    classes: Array
    points_px: Array
    anchors_px: Array
    sigmas_px: Array
    visible: Array
    size_m: Array


class Pipeline:
    """Follows one camera. Several pipelines may share a back end, from one thread."""

    def __init__(
        self,
        backend: Backend,
        settings: Settings | None = None,
        tracker: Tracker | None = None,
        ignore_polygon_px: Sequence[float] = (),
    ) -> None:
        self.backend, self.bundle = backend, backend.bundle
        self.settings = settings or Settings()
        self.tracker = tracker or Tracker()
        self._ignored = np.array(ignore_polygon_px, np.float32).reshape(-1, 2)
        shapes = list((self.bundle.shapes or {}).values())
        self._priors = Priors(shapes, self.bundle.keypoints.log_size_sigma) if shapes else None

    def process(
        self,
        image: Array,
        camera: Camera | None = None,
        stamp_ns: int | None = None,
        frame_id: str = "camera",
        target: Frame | None = None,
        tracking: Frame | None = None,
    ) -> Result:
        """Finds the vehicles in an (H, W, 3) BGR picture of bytes.

        Without `camera` there are no poses, and without `stamp_ns` no tracks. Poses come in
        `target` and velocities relative to `tracking`; both default to the optical frame.
        """
        if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
            raise ValueError(f"need (H, W, 3) BGR uint8, not {image.shape} {image.dtype}")
        frame_size = (image.shape[1], image.shape[0])
        if camera and (mismatch := camera.mismatch(frame_size)):
            raise ValueError(f"the calibration does not fit the image: {mismatch}")
        target, tracking = target or Frame(frame_id), tracking or Frame(frame_id)
        watch, settings = _Stopwatch(), self.settings
        seen = self._look(image, stamp_ns, watch)

        has_poses, poses = bool(camera and self._priors), None
        if camera and self._priors and len(seen.boxes):
            sigmas_px = seen.sigmas_px * self._priors.has_place[seen.classes]
            priors = self._priors.of(seen.classes, seen.size_m)
            poses = fit_poses(camera, Observations(seen.boxes, seen.anchors_px, sigmas_px, *priors))
            poses = leaving.with_doubt_of_cut(poses, seen.anchors_px, frame_size[0])
            poses = on_one_road(poses)
            seen = replace(seen, boxes=tightened(seen.boxes, poses, camera, frame_size))
        watch.lap("fit")

        rows, motions = np.arange(len(seen.boxes)), None
        ids = [None] * len(rows)
        if stamp_ns is not None:
            in_tracking = poses and poses.transformed(tracking.from_camera)
            tracked = self.tracker.update(
                stamp_ns,
                seen.boxes,
                seen.scores,
                in_tracking,
                tracking.name,
                settings,
                seen.classes,
            )
            rows, ids, motions = tracked.rows, tracked.ids.tolist(), tracked.motions
        watch.lap("track")

        measured: Sequence[Pose | None] = [None] * len(rows)
        places_m: Iterable[Array | None] = [None] * len(rows)
        smoothed = measured
        to_target = target.from_camera @ tracking.from_camera.inverse()
        to_camera = target.from_camera.inverse()
        if poses is not None and self._priors and len(rows):
            best, to_reported = poses[rows], target.from_camera
            measured = smoothed = _as_results(best, to_reported)
            if motions is not None:
                best, to_reported = motions.poses, to_target
                smoothed = _as_results(best, to_reported, motions)
            places_m = to_reported.apply(best.place(self._priors.points[seen.classes[rows]]))
        vehicles = self._vehicles(seen, rows, ids, smoothed, measured, places_m)
        if camera and stamp_ns is not None:
            vehicles += self._leaving(seen.boxes[rows], camera, frame_size, to_target, to_camera)
            del vehicles[settings.max_vehicles :]
        watch.lap("results")
        return Result(
            vehicles,
            self.bundle.schema,
            stamp_ns,
            target.name,
            tracking.name,
            has_poses,
            to_camera,
            to_target,
            watch.stage_ms,
        )

    def _look(self, image: Array, stamp_ns: int | None, watch: "_Stopwatch") -> _Sightings:
        min_score = self.settings.min_score
        if stamp_ns is not None:
            min_score = min(min_score, self.settings.keep_score)
        frame_size, info = (image.shape[1], image.shape[0]), self.bundle.keypoints
        window, size = self.bundle.detector.window(frame_size)
        self.backend.set_frame(image)
        found = decode(self.backend.detect(window, size), window, frame_size, min_score)
        is_wanted = found.scores >= self.settings.min_score
        if stamp_ns is not None and not is_wanted.all():
            # A weak detection can only carry a track on, so most are not worth a crop.
            is_wanted |= self.tracker.may_follow(found.boxes, stamp_ns)
        wanted = [row for row in is_wanted.nonzero()[0] if not self._is_ignored(found.boxes[row])]
        rows = np.array(wanted[: self.settings.max_vehicles], int)
        watch.lap("detect")

        views = windows.crop_windows(found.boxes[rows], info.crop_size)
        points, vehicles = np.zeros((0, len(self.bundle.schema.names), 5)), np.zeros((0, 4))
        if len(rows):
            points, vehicles = self.backend.describe(views)
        if not (np.isfinite(points).all() and np.isfinite(vehicles).all()):
            raise FloatingPointError("the keypoint network gave numbers that are not finite")
        scores = found.scores[rows] * (vehicles[:, 0] if info.vetoes else 1)
        kept = np.argsort(-scores, kind="stable")[: (scores >= min_score).sum()]
        points_px = windows.to_frame(views, points[..., :2])
        kept = kept[without_repeats(found.boxes[rows[kept]], points_px[kept])]
        rows, views, points, points_px = rows[kept], views[kept], points[kept], points_px[kept]
        in_frame = box_math.contains(np.array([0, 0, *frame_size]), points_px)
        watch.lap("keypoints")
        return _Sightings(
            found.boxes[rows],
            scores[kept],
            found.class_probabilities[rows].argmax(-1),
            points_px - 0.5,
            windows.to_frame(views, anchors_of(points)) - 0.5,
            points[..., 2:4] * views.diagonal(0, 1, 2)[:, None] * info.sigma_scale,
            (points[..., 4] > 0.5) & in_frame,
            vehicles[kept, 1:],
        )

    def _leaving(
        self,
        found: Array,
        camera: Camera,
        frame_size: windows.Size,
        to_target: Transform,
        to_camera: Transform,
    ) -> Iterator[Vehicle]:
        """Those that were not found, where their tracks expect them."""
        missed = self.tracker.missed_at_sides(frame_size[0], self.settings.coast_s)
        if not (missed and self._priors):
            return
        poses = _as_results(missed.motions.poses, to_target, missed.motions)
        score = min(self.settings.min_score, self.settings.keep_score)
        for track_id, kind, pose in zip(missed.ids.tolist(), missed.classes, poses, strict=True):
            box = leaving.cut_box(pose, to_camera, camera, frame_size)
            if box is None or leaving.is_among(box, found) or self._is_ignored(box):
                continue
            shape = self._priors.points[kind]
            keypoints = leaving.unseen_keypoints(pose, shape, box, to_camera, camera)
            yield Vehicle(self.bundle.classes[kind], score, box, keypoints, track_id, pose)

    def _is_ignored(self, box: Array) -> bool:
        if not len(self._ignored):
            return False
        return cv2.pointPolygonTest(self._ignored, box_math.centres(box).tolist(), False) >= 0

    def _vehicles(
        self,
        seen: _Sightings,
        rows: Array,
        ids: Sequence[int | None],
        smoothed: Sequence[Pose | None],
        measured: Sequence[Pose | None],
        places_m: Iterable[Array | None],
    ) -> list[Vehicle]:
        sigmas_px = lengths(seen.sigmas_px) / 2**0.5
        tolerance_px = 0.1 * box_math.sizes(seen.boxes).max(-1, keepdims=True)
        scores = 1 - np.exp(-0.5 * (tolerance_px / sigmas_px) ** 2)
        vehicles = []
        columns = zip(rows.tolist(), ids, smoothed, measured, places_m, strict=True)
        for row, track_id, pose, unsmoothed, positions_m in columns:
            keypoints = Keypoints(
                seen.points_px[row], sigmas_px[row], scores[row], seen.visible[row], positions_m
            )
            label, score = self.bundle.classes[seen.classes[row]], float(seen.scores[row])
            vehicles.append(
                Vehicle(label, score, seen.boxes[row], keypoints, track_id, pose, unsmoothed)
            )
        return vehicles


def _as_results(poses: Poses, to_target: Transform, motions: Motions | None = None) -> list[Pose]:
    poses, turn = poses.transformed(to_target), to_target.rotation
    orientations = rotations.to_quaternions(poses.rotation)
    columns = [poses.position_m, poses.rotation, poses.size_m, orientations, poses.covariance]
    if motions is None:
        return [Pose(*row) for row in zip(*columns, strict=True)]
    velocities, spreads = motions.velocity_mps @ turn.T, turn @ motions.velocity_covariance @ turn.T
    extras = [
        (None, None, is_front_known)
        if math.isnan(velocity[0])
        else (velocity, spread, is_front_known)
        for velocity, spread, is_front_known in zip(
            velocities, spreads, motions.is_front_known.tolist(), strict=True
        )
    ]
    return [Pose(*row, *extra) for *row, extra in zip(*columns, extras, strict=True)]


class _Stopwatch:
    def __init__(self) -> None:
        self.stage_ms: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        before, self._last = self._last, time.perf_counter()
        self.stage_ms[stage] = (self._last - before) * 1e3
