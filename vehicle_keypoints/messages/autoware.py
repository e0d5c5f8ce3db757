"""Autoware's object messages."""

import uuid
from typing import Any

import numpy as np

from vehicle_keypoints.core.poses import UNKNOWN_ANGLE_VARIANCE
from vehicle_keypoints.core.results import Pose, Result, Vehicle
from vehicle_keypoints.messages.fields import Types
from vehicle_keypoints.messages.streams import Shot

PACKAGE = "autoware_perception_msgs"
_LABELS = {"car": 1, "truck": 2, "bus": 3}
_UNAVAILABLE, _SIGN_UNKNOWN, _AVAILABLE = range(3)
_BOUNDING_BOX = 0
_UNKNOWN_VARIANCE = 1e4
# Ids start again with each process, and a planner must not take a new track for an old one.
_THIS_PROCESS = uuid.uuid4()


def detected(types: Types, result: Result, _: Shot) -> Any:
    """Unsmoothed, for Autoware's own tracker."""
    objects = []
    for vehicle, smoothed in result.posed():
        if (pose := vehicle.measured_pose) is None:
            continue
        agrees = bool(pose.rotation[:, 0] @ smoothed.rotation[:, 0] > 0)
        kinematics = types[f"{PACKAGE}/DetectedObjectKinematics"](
            pose_with_covariance=types.pose_with_covariance(pose),
            has_position_covariance=True,
            orientation_availability=_availability(pose, smoothed.is_front_known and agrees),
        )
        fields = _common(types, vehicle, pose)
        objects.append(types[f"{PACKAGE}/DetectedObject"](kinematics=kinematics, **fields))
    header = types.header(result.stamp_ns, result.frame_id)
    return types[f"{PACKAGE}/DetectedObjects"](header=header, objects=objects)


def tracked(types: Types, result: Result, _: Shot) -> Any:
    objects = []
    unknown = (np.eye(6) * _UNKNOWN_VARIANCE).ravel()
    for vehicle, pose in result.posed():
        kinematics = types[f"{PACKAGE}/TrackedObjectKinematics"](
            pose_with_covariance=types.pose_with_covariance(pose),
            twist_with_covariance=_twist(types, pose),
            acceleration_with_covariance=types["geometry_msgs/AccelWithCovariance"](
                covariance=unknown
            ),
            orientation_availability=_availability(pose, pose.is_front_known),
        )
        name = uuid.uuid5(_THIS_PROCESS, str(vehicle.track_id)).bytes
        object_id = types["unique_identifier_msgs/UUID"](uuid=np.frombuffer(name, np.uint8).copy())
        fields = _common(types, vehicle, pose)
        objects.append(
            types[f"{PACKAGE}/TrackedObject"](object_id=object_id, kinematics=kinematics, **fields)
        )
    header = types.header(result.stamp_ns, result.frame_id)
    return types[f"{PACKAGE}/TrackedObjects"](header=header, objects=objects)


def _twist(types: Types, pose: Pose) -> Any:
    """Along the vehicle's own axes, as Autoware has it."""
    velocity_mps, covariance = np.zeros(3), np.eye(6) * _UNKNOWN_VARIANCE
    if pose.velocity_mps is not None and pose.velocity_covariance is not None:
        velocity_mps = pose.velocity_mps @ pose.rotation
        covariance[:3, :3] = pose.rotation.T @ pose.velocity_covariance @ pose.rotation
    twist = types["geometry_msgs/Twist"](linear=types.xyz(velocity_mps))
    return types["geometry_msgs/TwistWithCovariance"](twist=twist, covariance=covariance.ravel())


def _availability(pose: Pose, is_front_known: bool) -> int:
    if np.trace(pose.covariance[3:, 3:]) > UNKNOWN_ANGLE_VARIANCE / 3:
        return _UNAVAILABLE
    return _AVAILABLE if is_front_known else _SIGN_UNKNOWN


def _common(types: Types, vehicle: Vehicle, pose: Pose) -> dict[str, Any]:
    label = _LABELS.get(vehicle.label, 0)
    return {
        "existence_probability": vehicle.score,
        "classification": [types[f"{PACKAGE}/ObjectClassification"](label=label, probability=1.0)],
        "shape": types[f"{PACKAGE}/Shape"](type=_BOUNDING_BOX, dimensions=types.xyz(pose.size_m)),
    }
