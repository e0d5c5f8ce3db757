"""What is expected of a vehicle's shape and size, before its pose is fitted."""

from collections.abc import Sequence

import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.schema import Shape


class Priors:
    def __init__(self, shapes: Sequence[Shape], seen_sigma: Sequence[float] | None) -> None:
        """A shape for each class, and how far the network's log sizes err, if it gives any."""
        self.points = points = np.array([each.points for each in shapes])
        self.has_place = ~np.isnan(points[..., :1])  # (classes, K, 1)
        self._finite_points = np.nan_to_num(points)
        self._size_m = np.array([each.size_m for each in shapes])
        self._sigma = sigma = np.array([each.log_size_sigma for each in shapes])
        self._trust = np.zeros_like(sigma)
        if seen_sigma is not None:
            # The network's word is already drawn towards a mean, so it counts for more than its
            # errors say. It has seen mostly cars, though, and they are the smallest class.
            volumes = self._size_m.prod(1, keepdims=True)
            credit = np.where(volumes == volumes.min(), 2.5, 1.5)
            doubt = np.square(seen_sigma * sigma / sigma.min(0))
            self._trust = np.minimum(credit * sigma**2 / (sigma**2 + doubt), 1.0)
            self._sigma = np.minimum(sigma, np.sqrt(doubt))

    def of(self, classes: Array, seen_size_m: Array) -> tuple[Array, Array, Array]:
        """Each vehicle's points as fractions of its size, that size, and its log's sigma."""
        size_m = self._size_m[classes]
        size_m = size_m * (seen_size_m / size_m) ** self._trust[classes]
        return self._finite_points[classes], size_m, self._sigma[classes]
