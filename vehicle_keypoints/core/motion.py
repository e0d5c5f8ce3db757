"""Smooths the poses of many tracks at once, and estimates their velocities."""

from dataclasses import dataclass

import numpy as np

from vehicle_keypoints.core import rotations
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.covariances import inverses, squared_distances
from vehicle_keypoints.core.poses import Poses, transposed

STATE = np.dtype(
    [
        ("sightings", int),  # with a pose; 0 means that the other fields are unset
        ("mean", float, 6),  # position and velocity
        ("covariance", float, (6, 6)),
        ("rotation", float, (3, 3)),
        ("rotation_covariance", float, (3, 3)),
        ("front_votes", float),
        ("log_size", float, 3),
        ("scale_covariance", float, (3, 3)),  # of the last pose
    ]
)
_FIRST_SPEED_SIGMA_MPS = 15.0
_ACCELERATION_DENSITY = 2.0  # m^2 / s^3
_TURN_DENSITY = 0.01  # rad^2 / s
_MOST_VOTES, _DECIDING_VOTES = 6.0, 2.5
_SIZE_MEMORY_FRAMES = 6
_SCALE_SHARES = np.array([[0.1], [0.3], [0.6]])  # what length, width and height tell of range
SURPRISE_GATE = 16.0  # chi-squared, at 3 degrees of freedom
_LASTING = 0.9  # the share of an error in size that a track's frames have in common
_SWING_RAD = 0.02  # how far an unforeseen turn of the camera may move a vehicle
_EYE, _EYE_6, _DRIFT = np.eye(3), np.eye(6), np.eye(6, k=3)
_HALF_TURN = np.diag([-1.0, -1.0, 1.0])


@dataclass(frozen=True)
class Motions:
    poses: Poses
    velocity_mps: Array  # (N, 3), NaN at a first sighting
    velocity_covariance: Array
    is_front_known: Array


def predict(states: Array, elapsed_s: float) -> None:
    step = _EYE_6 + _DRIFT * elapsed_s
    noise = np.array([[elapsed_s**2 / 3, elapsed_s / 2], [elapsed_s / 2, 1]]) * elapsed_s
    noise = (noise[:, None, :, None] * _EYE[:, None]).reshape(6, 6) * _ACCELERATION_DENSITY
    states["mean"] = states["mean"] @ step.T
    states["covariance"] = step @ states["covariance"] @ step.T + noise
    states["rotation_covariance"] += _EYE * _TURN_DENSITY * elapsed_s


def surprises(states: Array, seen: Poses) -> Array:
    """(poses, states) squared Mahalanobis distances; 0 for a state that has no pose yet."""
    swings_m2 = _SWING_RAD**2 * (seen.sight_m**2).sum(1)[:, None, None]
    noise = _noise(seen) + _EYE * swings_m2
    distances = squared_distances(seen.position_m, noise, states["mean"], states["covariance"])
    return distances * (states["sightings"] > 0)


def speed_sigmas_mps(states: Array) -> Array:
    """The root mean square error of each velocity; infinite without a pose."""
    sigmas = np.sqrt(states["covariance"][:, 3:, 3:].trace(0, 1, 2))
    return np.where(states["sightings"] > 0, sigmas, np.inf)


def update(states: Array, seen: Poses) -> Motions:
    """Corrects each state with the pose in the same row, in place."""
    is_new = states["sightings"] == 0
    states["sightings"] += 1
    surplus = np.log(seen.size_m) - states["log_size"]
    growth = surplus / np.minimum(states["sightings"], _SIZE_MEMORY_FRAMES)[:, None]
    states["log_size"] += growth
    # Range goes with size, and a change of mind about the size is not motion.
    position_m = seen.position_m + seen.sight_m * np.expm1((growth - surplus) @ _SCALE_SHARES)
    states["mean"][:, :3] += seen.sight_m * np.expm1(growth @ _SCALE_SHARES)
    _correct_position(states, position_m, _noise(seen), is_new)
    _correct_rotation(states, seen, is_new)

    states["scale_covariance"] = seen.scale_covariance
    # Neighbouring frames look alike and err alike, so half of one frame's doubt always remains.
    return _motions(states, (_pose_covariance(states) + seen.covariance) / 2, seen.sight_m)


def predicted(states: Array) -> Motions:
    """For states that no pose corrects. Nothing is looked at, so there is no line of sight."""
    return _motions(states, 2 * _pose_covariance(states), np.zeros((len(states), 3)))


def _noise(seen: Poses) -> Array:
    """The part of each position's covariance that is new in every frame."""
    return seen.covariance[:, :3, :3] - _LASTING * seen.scale_covariance


def _pose_covariance(states: Array) -> Array:
    covariance = np.zeros((len(states), 6, 6))
    covariance[:, :3, :3] = states["covariance"][:, :3, :3] + _LASTING * states["scale_covariance"]
    covariance[:, 3:, 3:] = states["rotation_covariance"]
    return covariance


def _motions(states: Array, covariance: Array, sight_m: Array) -> Motions:
    mean, size_m = states["mean"], np.exp(states["log_size"])
    return Motions(
        Poses(
            mean[:, :3], states["rotation"], size_m, covariance, states["scale_covariance"], sight_m
        ),
        np.where(states["sightings"][:, None] == 1, np.nan, mean[:, 3:]),
        states["covariance"][:, 3:, 3:],
        states["front_votes"] >= _DECIDING_VOTES,
    )


def _correct_position(states: Array, position_m: Array, noise: Array, is_new: Array) -> None:
    mean, covariance = states["mean"], states["covariance"]
    offset = (position_m - mean[:, :3])[..., None]
    spread = covariance[:, :3, :3] + noise
    surprise = (offset * (inverses(spread) @ offset)).sum(1, keepdims=True)
    # A wild measurement counts for less, rather than throwing the velocity.
    spread = spread + noise * np.maximum(surprise / SURPRISE_GATE - 1, 0)
    gain = covariance[:, :, :3] @ inverses(spread)
    mean += (gain @ offset)[..., 0]
    covariance -= gain @ covariance[:, :3]
    covariance[:] = (covariance + transposed(covariance)) / 2
    for row in is_new.nonzero()[0]:
        mean[row, :3], mean[row, 3:] = position_m[row], 0
        covariance[row] = _EYE_6 * _FIRST_SPEED_SIGMA_MPS**2
        covariance[row, :3, :3] = noise[row]


def _correct_rotation(states: Array, seen: Poses, is_new: Array) -> None:
    """A vehicle's axis is easier to see than which end is its front, so frames vote on that."""
    rotation, covariance = states["rotation"], states["rotation_covariance"]
    noise = seen.covariance[:, 3:, 3:]
    rotation[is_new] = seen.rotation[is_new]
    agrees = (rotation[:, :, 0] * seen.rotation[:, :, 0]).sum(-1) >= 0
    sureness = 1 / (1 + noise.trace(0, 1, 2) / 0.02)
    votes = states["front_votes"] + np.where(agrees, sureness, -sureness)
    aligned = np.where(agrees[:, None, None], seen.rotation, seen.rotation @ _HALF_TURN)
    turn = rotations.to_vectors(aligned @ transposed(rotation))[..., None]
    gain = covariance @ inverses(covariance + noise)
    rotation[:] = rotations.from_vectors((gain @ turn)[..., 0]) @ rotation
    covariance -= gain @ covariance
    covariance[:] = (covariance + transposed(covariance)) / 2
    covariance[is_new] = noise[is_new]
    for row in (votes < 0).nonzero()[0]:
        rotation[row] = rotation[row] @ _HALF_TURN
    states["front_votes"] = np.minimum(np.abs(votes), _MOST_VOTES)
