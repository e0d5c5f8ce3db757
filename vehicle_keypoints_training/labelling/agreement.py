"""Labels for self-training: only the points that the 3D fit and the track both bear out."""

from collections import Counter

import numpy as np

from vehicle_keypoints.backends import load_backend
from vehicle_keypoints.core import boxes
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.results import Vehicle
from vehicle_keypoints.core.settings import Configuration
from vehicle_keypoints.core.transforms import Transform
from vehicle_keypoints.messages.streams import Rig
from vehicle_keypoints.replay.source import Item
from vehicle_keypoints_training.datasets.records import Annotation
from vehicle_keypoints_training.labelling.frames import Proposal, labelled_points

_TOLERANCE = 0.04  # of the box's longer side
_FEWEST_SIGHTINGS = 4
_LEAST_AGREEING_SHARE = 0.5  # Below it, the points that agree may do so by chance.


class AgreementLabeller:
    def __init__(self, configuration: Configuration, is_from_shipped: bool) -> None:
        backend = load_backend(configuration.model)
        if backend.bundle.shapes is None:
            raise InputError(f"{backend.bundle.folder} has no 3D shape, which self-training needs")
        self.schema, self.is_from_shipped = backend.bundle.schema, is_from_shipped
        self._rig = Rig(backend, configuration)
        self._sightings: Counter[int | None] = Counter()

    def propose(self, item: Item) -> Proposal:
        """A vehicle that is not borne out becomes a region to ignore."""
        shot = item.shot
        if shot.stamp_ns is None:
            raise ValueError("self-training needs tracks: a bag, a video, or a folder with --fps")
        result = self._rig.answer(shot).result
        if shot.camera is None or result is None:
            raise ValueError(f"self-training needs poses: {shot.problems[-1].text}")
        kept, ignored = [], []
        for vehicle in result.vehicles:
            self._sightings[vehicle.track_id] += 1
            agrees = agreeing_points(vehicle, shot.camera, result.to_camera)
            is_settled = self._sightings[vehicle.track_id] >= _FEWEST_SIGHTINGS
            if is_settled and agrees.mean() >= _LEAST_AGREEING_SHARE:
                points = labelled_points(vehicle, self.schema).items()
                agreed = dict(
                    point for point, is_kept in zip(points, agrees, strict=True) if is_kept
                )
                kept.append(Annotation(vehicle.box, vehicle.label, agreed))
            else:
                ignored.append(vehicle.box)
        if not kept:
            raise ValueError("no vehicle agrees with its 3D fit and its track")
        return Proposal(kept, ignored)


def agreeing_points(vehicle: Vehicle, camera: Camera, to_camera: Transform) -> Array:
    """Whether each lies where this frame's fit puts it, and where the track's pose does."""
    points, tracked, fitted = vehicle.keypoints, vehicle.pose, vehicle.measured_pose
    if not (tracked and fitted and tracked.is_front_known) or points.positions_m is None:
        return np.zeros(len(points.pixels), bool)
    on_fit = fitted.place(tracked.to_vehicle(points.positions_m) / tracked.size_m)
    misses_px = [
        np.linalg.norm(camera.project(to_camera.apply(positions_m)) - points.pixels, axis=-1)
        for positions_m in (on_fit, points.positions_m)
    ]
    return np.asarray(np.max(misses_px, 0) < _TOLERANCE * boxes.sizes(vehicle.box).max())
