"""A calibrated camera: pixels to rays and back, through ROS's three lens models."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from vehicle_keypoints.core import lenses
from vehicle_keypoints.core.arrays import Array, lengths
from vehicle_keypoints.core.windows import Size

_COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}


@dataclass(frozen=True)
class Camera:
    """Pixels are OpenCV's: the top left pixel's centre is (0, 0)."""

    matrix: Array  # (3, 3)
    model: str = "plumb_bob"
    distortion: Array = field(default_factory=lambda: np.zeros(5))
    size: Size | None = None  # None where the calibration does not say
    # From the optical frame to that of the rectified image.
    rectification: Array = field(default_factory=lambda: np.eye(3))
    # Where KITTI's reference camera, in whose frame its labels are, lies in the optical frame.
    reference_m: Array = field(default_factory=lambda: np.zeros(3))

    def __post_init__(self) -> None:
        numbers = np.r_[self.matrix.ravel(), self.distortion, self.rectification.ravel()]
        if not np.isfinite(numbers).all():
            raise ValueError("the calibration holds a number that is not finite")
        if self.matrix[0, 0] <= 0 or self.matrix[1, 1] <= 0:
            raise ValueError("the camera is not calibrated: its focal length is not positive")
        if self.model not in _COEFFICIENTS:
            raise ValueError(f"lens model {self.model!r} is not one of {', '.join(_COEFFICIENTS)}")
        if self.distortion[4 if self.model == "equidistant" else 8 :].any():
            raise ValueError(f"{self.model} takes {_COEFFICIENTS[self.model]} coefficients")

    def mismatch(self, frame_size: Size) -> str | None:
        """Why this calibration cannot be that of a frame of this size, if so."""
        width, height = frame_size
        if self.size is None:
            # All that is known is that the optical axis is somewhere near the middle.
            x, y = self.matrix[:2, 2].tolist()
            if abs(x / width - 0.5) > 0.1 or abs(y / height - 0.5) > 0.2:
                return f"its principal point ({x:.0f}, {y:.0f}) does not suit {width}x{height}"
        elif self.size != frame_size:
            return f"it is for {self.size[0]}x{self.size[1]}, and the image is {width}x{height}"
        return None

    def project(self, points_m: Array) -> Array:
        """(..., 3) points to (..., 2) pixels; NaN for those that the lens cannot see."""
        points_m = points_m @ self.rectification.T
        sideways, depth = points_m[..., :2], points_m[..., 2:]
        if self.model == "equidistant":
            radius = np.maximum(lengths(sideways)[..., None], 1e-12)
            ideal = sideways / radius * np.arctan2(radius, depth)
        else:
            ideal = sideways / np.where(depth > 1e-6, depth, np.nan)
        distorted = ideal
        if self.distortion.any():  # Far off axis, the polynomial folds back into the picture.
            distorted = self._distort(ideal)
            is_unfolded = np.abs(self._undistort(distorted) - ideal).max(-1, keepdims=True) < 1e-3
            distorted = np.where(is_unfolded, distorted, np.nan)
        return distorted @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def rays(self, pixels: Array) -> Array:
        """(..., 2) pixels to (..., 3) unit rays; NaN where the lens model has no inverse."""
        ideal = (pixels - self.matrix[:2, 2]) @ self._from_pixels
        if self.distortion.any():
            ideal = self._undistort(ideal)
        radius = lengths(ideal)[..., None]
        if self.model == "equidistant":
            rays = np.concatenate([ideal * np.sinc(radius / np.pi), np.cos(radius)], -1)
        else:
            rays = np.concatenate([ideal, np.ones_like(radius)], -1) / np.hypot(radius, 1)
        return rays @ self.rectification

    @cached_property
    def _from_pixels(self) -> Array:
        return np.linalg.inv(self.matrix[:2, :2]).T

    @cached_property
    def _terms(self) -> Array:
        return lenses.terms_of(self.model, self.distortion)

    def _distort(self, ideal: Array) -> Array:
        return lenses.distort(ideal.reshape(-1, 2), self._terms).reshape(ideal.shape)

    def _undistort(self, distorted: Array) -> Array:
        return lenses.undistort(distorted.reshape(-1, 2), self._terms).reshape(distorted.shape)
