"""The poses of a frame's vehicles, as arrays with one row a vehicle."""

from dataclasses import dataclass, replace

import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.transforms import IDENTITY, Transform

# The variance of an angle about which nothing is known.
UNKNOWN_ANGLE_VARIANCE = np.pi**2 / 3


@dataclass(frozen=True)
class Poses:
    position_m: Array  # (N, 3)
    rotation: Array  # (N, 3, 3)
    size_m: Array  # (N, 3)
    covariance: Array  # (N, 6, 6): position, then rotation about the frame's fixed axes
    # (N, 3, 3) the part of the position's covariance that comes from not knowing the vehicle's
    # size and shape. It does not average out over frames.
    scale_covariance: Array
    sight_m: Array  # (N, 3) from the camera to the vehicle

    def __getitem__(self, rows: Array) -> "Poses":
        return Poses(*(column[rows] for column in vars(self).values()))

    def assign(self, rows: Array, other: "Poses") -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(other, name)

    def place(self, fractions: Array) -> Array:
        """(N, K, 3): as `Cuboid.place`, for each vehicle."""
        turned_m = (fractions * self.size_m[:, None]) @ transposed(self.rotation)
        return turned_m + self.position_m[:, None]

    def transformed(self, transform: Transform) -> "Poses":
        if transform is IDENTITY:
            return self
        turn = transform.rotation
        return replace(
            self,
            position_m=transform.apply(self.position_m),
            rotation=turn @ self.rotation,
            covariance=transform.turn_pose_covariance(self.covariance),
            scale_covariance=turn @ self.scale_covariance @ turn.T,
            sight_m=self.sight_m @ turn.T,
        )


def transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def outer(vectors: Array) -> Array:
    return vectors[..., :, None] * vectors[..., None, :]
