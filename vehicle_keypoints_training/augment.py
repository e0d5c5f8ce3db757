"""Random changes to a training picture's looks, which leave its labels where they are."""

import cv2
import numpy as np

from vehicle_keypoints.core.arrays import Array

_GREY_BGR = np.array([0.114, 0.587, 0.299])
_LEVELS = np.arange(256) / 255


def recolour(image: Array, rng: np.random.Generator, strength: float) -> Array:
    """Saturation, white balance, exposure and gamma; at times a monochrome camera's view."""
    if not strength:
        return image
    saturation = 0.0 if rng.random() < 0.08 else np.exp(rng.normal(0, 0.3 * strength))
    mixing = saturation * np.eye(3) + (1 - saturation) * _GREY_BGR
    if saturation:
        mixing *= np.exp(rng.normal(0, 0.05 * strength, (3, 1)))
    gain, gamma = np.exp(rng.normal(0, 0.27 * strength, 2))
    curve = (_LEVELS**gamma * gain + rng.normal(0, 0.04 * strength)) * 255
    return cv2.LUT(cv2.transform(image, mixing), np.clip(curve, 0, 255).astype(np.uint8))


def weathered(image: Array, rng: np.random.Generator, shade: float, haze: float) -> Array:
    """Each is a chance."""
    if shade and rng.random() < shade:
        return _shaded(image, rng)
    if haze and rng.random() < haze:  # as in fog, spray or glare
        contrast, grey = rng.uniform(0.15, 0.65), rng.uniform(70, 230)
        return cv2.convertScaleAbs(image, alpha=contrast, beta=grey * (1 - contrast))
    return image


def _shaded(image: Array, rng: np.random.Generator) -> Array:
    """Dims about half of it, in patches, as trees and houses do on a sunny day."""
    knots = rng.normal(0, rng.uniform(0.5, 4), rng.integers(2, 6, 2)).astype(np.float32)
    shade = cv2.resize(knots + 0.7, image.shape[1::-1]).clip(0, 1)
    light = 1 - shade * rng.uniform(0.35, 0.8)
    return cv2.multiply(image, cv2.cvtColor(light, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)


def degrade(image: Array, rng: np.random.Generator, most_shrink: float) -> Array:
    """The same view with fewer pixels behind it, and a codec's marks."""
    height, width = image.shape[:2]
    shrink = rng.uniform(1, most_shrink)
    small = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    _, packed = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])
    decoded = cv2.imdecode(packed, cv2.IMREAD_COLOR)
    assert decoded is not None
    return cv2.resize(decoded, (width, height))


def paste(image: Array, patch: Array, box: Array, rng: np.random.Generator) -> Array:
    """Stretches `patch` over `box`, in place, with its corners cut to a rough vehicle outline.

    Returns the mask of what was covered.
    """
    height, width = image.shape[:2]
    left, top = rng.uniform(0.05, 0.25, 2), rng.uniform(0.2, 0.45, 2)
    outline = [(left[0], 0), (1 - left[1], 0), (1, top[1]), (1, 0.9), (0.9, 1), (0.1, 1), (0, 0.9)]
    corners = np.array([*outline, (0, top[0])]) * (box[2:] - box[:2]) + box[:2]
    mask = np.zeros((height, width), np.uint8)
    cv2.fillConvexPoly(mask, np.round(corners).astype(np.int32), (1,))
    scale = (box[2:] - box[:2]) / patch.shape[1::-1]
    stretch = np.c_[np.diag(scale), box[:2]]
    stretched = cv2.warpAffine(patch, stretch, (width, height), borderMode=cv2.BORDER_REPLICATE)
    cv2.copyTo(stretched, mask, image)
    return mask


def paste_posts(image: Array, rng: np.random.Generator) -> None:
    """Covers a few upright strips, as posts and people do, with bits of the picture's own edge."""
    height, width = image.shape[:2]
    for _ in range(rng.integers(1, 4)):
        across = min(int(rng.integers(2, 10)), width)
        left, top = rng.integers(width - across + 1), rng.integers(height // 2)
        source = rng.integers(width - across + 1)
        patch = image[: rng.integers(2, height // 4), source : source + across]
        image[top:, left : left + across] = cv2.resize(patch, (across, int(height - top)))


def turned(window: Array, size: tuple[int, int], angle_deg: float, mirror: bool) -> Array:
    """`window`, mirrored and with the frame turned about the window's centre."""
    centre = window @ (size[0] / 2, size[1] / 2, 1)
    linear = cv2.getRotationMatrix2D((0, 0), angle_deg, 1)[:, :2] @ window[:, :2]
    linear = linear * (-1 if mirror else 1, 1)
    return np.c_[linear, centre - linear @ size / 2]
