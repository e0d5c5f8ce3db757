"""A frame's vehicles stand on one road, which shows whose size was misjudged.

Nothing is assumed of the camera's height or tilt: the road is found from the vehicles themselves.
"""

from dataclasses import replace

import numpy as np

from vehicle_keypoints.core.arrays import Array, lengths
from vehicle_keypoints.core.poses import Poses

# How far a road strays from a plane, near the camera and for each metre of range.
_ROUGHNESS_M, _ROUGHNESS_PER_M = 0.04, 0.002
_TILT_SIGMA_RAD = 0.02  # of the road, against the vehicles' mean up
_PRIOR = np.diag([1e-6, *[_TILT_SIGMA_RAD**-2] * 3])  # on the road's depth and its three slopes


def on_one_road(poses: Poses) -> Poses:
    """Rescales each vehicle along its line of sight, which leaves its picture as it is."""
    if len(poses.sight_m) < 2:
        return poses
    ups, range_m = poses.rotation[:, :, 2], lengths(poses.sight_m)
    down = -(1 / poses.covariance[:, 3:, 3:].trace(0, 1, 2)) @ ups
    down /= max(lengths(down), 1e-9)
    feet_m = poses.sight_m - ups * poses.size_m[:, 2:] / 2
    depth_m = feet_m @ down
    terms = np.ones((len(ups), 4))
    terms[:, 1:] = feet_m - depth_m[:, None] * down
    scale_variance = _along(poses.scale_covariance, poses.sight_m) / range_m**4
    expected = scale_variance * depth_m**2 + (_ROUGHNESS_M + _ROUGHNESS_PER_M * range_m) ** 2
    variance = expected
    for _ in range(2):  # A vehicle on a ramp or a lorry's back counts for less, and moves less.
        weighted = terms.T / variance
        off_road_m = depth_m - terms @ np.linalg.solve(
            weighted @ terms + _PRIOR, weighted @ depth_m
        )
        variance = expected + off_road_m**2 / 2
    scale = np.exp(-scale_variance * depth_m * off_road_m / variance)[:, None]
    sight_m = poses.sight_m * scale
    position_m = poses.position_m + sight_m - poses.sight_m
    return replace(poses, position_m=position_m, size_m=poses.size_m * scale, sight_m=sight_m)


def _along(covariances: Array, vectors: Array) -> Array:
    return (vectors[:, None] @ covariances @ vectors[..., None])[:, 0, 0]
