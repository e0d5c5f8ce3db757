"""A vehicle's 3D box in some frame."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from vehicle_keypoints.core.arrays import Array

# The four corners at the front come first.
CORNERS = np.array(list(product((0.5, -0.5), repeat=3)))
EDGES = [(a, b) for a, b in combinations(range(8), 2) if (CORNERS[a] != CORNERS[b]).sum() == 1]


@dataclass(frozen=True)
class Cuboid:
    position_m: Array  # of the centre
    rotation: Array  # (3, 3), from the vehicle's axes (x forward, y left, z up)
    size_m: Array  # length, width, height

    def place(self, fractions: Array) -> Array:
        """Where points given as fractions of the length, width and height lie in the frame."""
        return (fractions * self.size_m) @ self.rotation.T + self.position_m

    def to_vehicle(self, point_m: Array) -> Array:
        """A point of the frame, in metres along the vehicle's axes."""
        return (point_m - self.position_m) @ self.rotation


def points_along(edges: list[tuple[int, int]], count: int) -> Array:
    """(edges, count, 3) fractions between pairs of corners, to project: a lens bends edges."""
    return np.array([np.linspace(CORNERS[a], CORNERS[b], count) for a, b in edges])


def upright_rotation(heading_rad: Array | float) -> Array:
    """(..., 3, 3) rotations into a level optical frame. As in KITTI, 0 faces right, pi/2 us."""
    cos, sin = np.cos(heading_rad), np.sin(heading_rad)
    zero = np.zeros_like(cos)
    entries = [cos, sin, zero, zero, zero, zero - 1, -sin, cos, zero]
    return np.stack(entries, -1).reshape(*np.shape(cos), 3, 3)


def heading_of(rotation: Array) -> Array:
    """The inverse of `upright_rotation`."""
    return np.arctan2(-rotation[..., 2, 0], rotation[..., 0, 0])
