"""Rigid transforms, and a buffer of them over time that works as tf's does."""

import bisect
from collections import deque
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from vehicle_keypoints.core.arrays import Array

_HISTORY_NS = 10 * 10**9
_MOST_SAMPLES = 20_000
_LATEST_SAMPLE_NS = 10**9  # One that is further behind means that time began again.


@dataclass(frozen=True)
class Transform:
    rotation: Array = field(default_factory=lambda: np.eye(3))
    translation_m: Array = field(default_factory=lambda: np.zeros(3))

    def apply(self, points_m: Array) -> Array:
        return points_m @ self.rotation.T + self.translation_m

    def turn_pose_covariance(self, covariance: Array) -> Array:
        """For (..., 6, 6) covariances of position and rotation."""
        both = np.zeros((6, 6))
        both[:3, :3] = both[3:, 3:] = self.rotation
        return both @ covariance @ both.T

    def inverse(self) -> "Transform":
        if self is IDENTITY:
            return self
        return Transform(self.rotation.T, -self.translation_m @ self.rotation)

    def __matmul__(self, first: "Transform") -> "Transform":
        if first is IDENTITY:
            return self
        return Transform(self.rotation @ first.rotation, self.apply(first.translation_m))


IDENTITY = Transform()  # Working in the camera's own frame costs no arithmetic.


class MissingTransformError(Exception):
    pass


@dataclass
class _Link:
    parent: str
    is_static: bool
    # Stamp, quaternion and translation, oldest first.
    samples: deque[tuple[int, Array, Array]] = field(default_factory=deque)


class TransformBuffer:
    """Interpolates, and never extrapolates."""

    def __init__(self, keeps_everything: bool = False) -> None:
        self._links: dict[str, _Link] = {}
        self._pinned: set[str] = set()
        self._history_ns = 2**63 if keeps_everything else _HISTORY_NS
        self._latest_sample_ns = 2**63 if keeps_everything else _LATEST_SAMPLE_NS
        self._most_samples = 2**63 if keeps_everything else _MOST_SAMPLES

    def pin(self, other: "TransformBuffer") -> None:
        """Takes over the other's links, which `add` then leaves alone."""
        self._links |= other._links
        self._pinned |= set(other._links)

    def add(
        self, parent: str, child: str, stamp_ns: int | None, quaternion: Array, translation_m: Array
    ) -> None:
        """`stamp_ns` is None for a static link. A sample that is no transform is dropped."""
        norm = np.linalg.norm(quaternion)
        if not (abs(norm - 1) < 0.1 and np.isfinite(translation_m).all()):
            return
        parent, child, is_static = parent.lstrip("/"), child.lstrip("/"), stamp_ns is None
        if child in self._pinned:
            return
        link = self._links.get(child)
        if link is None or is_static or link.is_static or link.parent != parent:
            link = self._links[child] = _Link(parent, is_static)
        stamp_ns, samples = stamp_ns or 0, link.samples
        if samples and stamp_ns < samples[-1][0] - self._latest_sample_ns:
            samples.clear()  # A bag has looped, or a simulator was reset.
        index = bisect.bisect_left(samples, stamp_ns, key=lambda sample: sample[0])
        if index < len(samples) and samples[index][0] == stamp_ns:
            del samples[index]
        samples.insert(index, (stamp_ns, quaternion / norm, translation_m))
        while (
            samples[0][0] < samples[-1][0] - self._history_ns or len(samples) > self._most_samples
        ):
            samples.popleft()

    def lookup(self, target: str, source: str, stamp_ns: int) -> Transform:
        """The transform that takes points from `source` to `target`."""
        if not source:
            raise MissingTransformError(f"the image has no frame_id to find {target!r} from")
        sources, targets = self._ancestry(source.lstrip("/")), self._ancestry(target.lstrip("/"))
        common = next((frame for frame in sources if frame in targets), None)
        if common is None:
            raise MissingTransformError(f"no transform joins {source!r} and {target!r}")
        from_source = self._chain(sources[: sources.index(common)], stamp_ns)
        return self._chain(targets[: targets.index(common)], stamp_ns).inverse() @ from_source

    def _ancestry(self, frame: str) -> list[str]:
        frames = [frame]
        while (link := self._links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames

    def _chain(self, children: list[str], stamp_ns: int) -> Transform:
        total = IDENTITY
        for child in children:
            total = self._at(child, stamp_ns) @ total
        return total

    def _at(self, child: str, stamp_ns: int) -> Transform:
        link = self._links[child]
        samples = link.samples
        if not link.is_static and not samples[0][0] <= stamp_ns <= samples[-1][0]:
            raise MissingTransformError(
                f"{link.parent!r} to {child!r} is known from {samples[0][0] / 1e9:.3f} to "
                f"{samples[-1][0] / 1e9:.3f} s, and the image is from {stamp_ns / 1e9:.3f} s"
            )
        index = 0 if link.is_static else bisect.bisect_left(samples, stamp_ns, key=lambda s: s[0])
        after_ns, quaternion, translation_m = samples[index]
        if index and after_ns != stamp_ns:
            before_ns, start, start_m = samples[index - 1]
            share = (stamp_ns - before_ns) / (after_ns - before_ns)
            first = Rotation.from_quat(start)
            turn = (first.inv() * Rotation.from_quat(quaternion)).as_rotvec()
            rotation = first * Rotation.from_rotvec(turn * share)
            return Transform(rotation.as_matrix(), start_m + (translation_m - start_m) * share)
        return Transform(Rotation.from_quat(quaternion).as_matrix(), translation_m)
