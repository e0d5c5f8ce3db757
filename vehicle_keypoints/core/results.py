"""What the pipeline finds in a frame."""

from dataclasses import dataclass, field, replace
from typing import Any

from vehicle_keypoints.core import rotations
from vehicle_keypoints.core.arrays import Array, with_nulls
from vehicle_keypoints.core.cuboids import Cuboid
from vehicle_keypoints.core.schema import Schema
from vehicle_keypoints.core.transforms import Transform

JSON_VERSION = 1


@dataclass(frozen=True)
class Keypoints:
    """One row for every point of the schema."""

    pixels: Array  # (K, 2)
    sigmas_px: Array  # (K,)
    scores: Array  # (K,) the chance of lying within a tenth of the box's longer side
    visible: Array  # (K,)
    positions_m: Array | None  # (K, 3), on the fitted shape; NaN for a point that the shape lacks


@dataclass(frozen=True)
class Pose(Cuboid):
    orientation: Array  # `rotation` as a quaternion: x, y, z, w
    covariance: Array  # (6, 6), ordered as in geometry_msgs/PoseWithCovariance
    velocity_mps: Array | None = None  # None until a track has been seen twice
    velocity_covariance: Array | None = None
    is_front_known: bool = False  # whether the track has told the front from the back

    def transformed(self, transform: Transform) -> "Pose":
        turn, spread = transform.rotation, self.velocity_covariance
        return replace(
            self,
            position_m=transform.apply(self.position_m),
            rotation=turn @ self.rotation,
            orientation=rotations.to_quaternions(turn @ self.rotation[None])[0],
            covariance=transform.turn_pose_covariance(self.covariance),
            velocity_mps=None if self.velocity_mps is None else turn @ self.velocity_mps,
            velocity_covariance=None if spread is None else turn @ spread @ turn.T,
        )


@dataclass(frozen=True)
class Vehicle:
    label: str
    score: float
    box: Array
    keypoints: Keypoints
    track_id: int | None = None
    pose: Pose | None = None  # smoothed along the track
    measured_pose: Pose | None = None  # from this frame alone

    @property
    def is_predicted(self) -> bool:
        """Whether it was not seen in this frame, and is where its track expects it."""
        return self.pose is not None and self.measured_pose is None

    def transformed(self, transform: Transform) -> "Vehicle":
        if self.pose is None or self.keypoints.positions_m is None:
            return self
        return replace(
            self,
            keypoints=replace(
                self.keypoints, positions_m=transform.apply(self.keypoints.positions_m)
            ),
            pose=self.pose.transformed(transform),
            measured_pose=self.measured_pose and self.measured_pose.transformed(transform),
        )

    def later(self, elapsed_s: float) -> "Vehicle":
        """Where its velocity takes it."""
        if self.pose is None or self.pose.velocity_mps is None or not elapsed_s:
            return self
        return self.transformed(Transform(translation_m=self.pose.velocity_mps * elapsed_s))


@dataclass(frozen=True)
class Result:
    vehicles: list[Vehicle]
    schema: Schema
    stamp_ns: int | None
    frame_id: str  # of the poses
    velocity_relative_to: str
    has_poses: bool  # False: nothing is known in 3D, not even that the road is clear
    to_camera: Transform = field(default_factory=Transform)  # from the poses' frame
    from_tracking: Transform = field(default_factory=Transform)  # to the poses' frame
    stage_ms: dict[str, float] = field(default_factory=dict)

    def posed(self) -> list[tuple[Vehicle, Pose]]:
        return [(vehicle, vehicle.pose) for vehicle in self.vehicles if vehicle.pose]

    def to_json(self, source: str, index: int) -> dict[str, Any]:
        """A line of vehicles.jsonl."""
        return {
            "version": JSON_VERSION,
            "source": source,
            "index": index,
            "stamp_ns": self.stamp_ns,
            "frame_id": self.frame_id,
            "vehicles": [self._vehicle_json(vehicle) for vehicle in self.vehicles],
        }

    def _vehicle_json(self, vehicle: Vehicle) -> dict[str, Any]:
        points, pose = vehicle.keypoints, vehicle.pose
        positions = [None] * len(points.pixels)
        if points.positions_m is not None:
            positions = with_nulls(points.positions_m.round(3))
        columns = zip(
            self.schema.names,
            _rounded(points.pixels, 2),
            _rounded(points.sigmas_px, 3),
            _rounded(points.scores, 3),
            points.visible.tolist(),
            positions,
            strict=True,
        )
        return {
            "track_id": vehicle.track_id,
            "label": vehicle.label,
            "score": round(vehicle.score, 4),
            **({"predicted": True} if vehicle.is_predicted else {}),
            "box": _rounded(vehicle.box, 2),
            "keypoints": {
                name: {
                    "x": x,
                    "y": y,
                    "sigma": sigma,
                    "score": score,
                    "visible": visible,
                    "position": position,
                }
                for name, (x, y), sigma, score, visible, position in columns
            },
            "pose": pose
            and {
                "position": _rounded(pose.position_m, 4),
                "orientation": _rounded(pose.orientation, 7),
                "size": _rounded(pose.size_m, 3),
                "covariance": _rounded(pose.covariance.ravel(), 9),
                "velocity": _rounded(pose.velocity_mps, 3),
                "velocity_relative_to": (
                    None if self.stamp_ns is None else self.velocity_relative_to
                ),
            },
        }


def _rounded(values: Array | None, decimals: int) -> Any:
    return None if values is None else values.round(decimals).tolist()
