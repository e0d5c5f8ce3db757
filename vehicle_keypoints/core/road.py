"""A frame's vehicles stand on one road, which shows whose size or range was misjudged.

Nothing is assumed of the camera's height or tilt: the road is found from the vehicles themselves.
"""

from dataclasses import replace

import numpy as np

from vehicle_keypoints.core.arrays import Array, lengths
from vehicle_keypoints.core.poses import Poses

# How far a road strays from a plane, near the camera and for each metre of range.
_ROUGHNESS_M, _ROUGHNESS_PER_M = 0.04, 0.002
_TILT_SIGMA_RAD = 0.02  # of the road, against the vehicles' mean up
_SLIDES = (0.4, 1.2)  # The least and most that a range is multiplied by. Nearer is the safer error.
_PRIOR = np.diag([1e-6, *[_TILT_SIGMA_RAD**-2] * 3])  # on the road's depth and its three slopes


def on_one_road(poses: Poses) -> Poses:
    """Moves each vehicle along its line of sight, as far as the doubt about its range allows."""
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
    # The rest of the range's doubt, which is large for a cut vehicle, moves it at the same size.
    slide_variance = _along(poses.covariance[:, :3, :3], poses.sight_m) / range_m**4
    slide_variance, centre_depth_m = slide_variance - scale_variance, poses.sight_m @ down
    expected = scale_variance * depth_m**2 + slide_variance * centre_depth_m**2
    expected += (_ROUGHNESS_M + _ROUGHNESS_PER_M * range_m) ** 2
    variance = expected
    for _ in range(2):  # A vehicle on a ramp or a lorry's back counts for less, and moves less.
        weighted = terms.T / variance
        off_road_m = depth_m - terms @ np.linalg.solve(
            weighted @ terms + _PRIOR, weighted @ depth_m
        )
        variance = expected + off_road_m**2 / 2
    scale = np.exp(-scale_variance * depth_m * off_road_m / variance)[:, None]
    slide = (1 - slide_variance * centre_depth_m * off_road_m / variance).clip(*_SLIDES)
    sight_m = poses.sight_m * scale * slide[:, None]
    position_m = poses.position_m + sight_m - poses.sight_m
    return replace(poses, position_m=position_m, size_m=poses.size_m * scale, sight_m=sight_m)


def _along(covariances: Array, vectors: Array) -> Array:
    return (vectors[:, None] @ covariances @ vectors[..., None])[:, 0, 0]
