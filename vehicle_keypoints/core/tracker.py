"""Gives each vehicle of one camera a lasting id."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from vehicle_keypoints.core import boxes as box_math
from vehicle_keypoints.core import motion
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.poses import Poses
from vehicle_keypoints.core.settings import Settings

_TRACK = np.dtype(
    [
        ("id", int),
        ("unseen_s", float),
        ("sightings", int),
        ("class", int),
        ("box", float, 4),
        ("box_rate", float, 4),  # pixels a second
        ("motion", motion.STATE),
    ]
)
_WIDENING = box_math.around(box_math.centres(np.eye(4)), box_math.sizes(np.eye(4)) * (1.5, 1.2))
_LEAST_OVERLAP = 0.15
_LEAST_WEAK_OVERLAP = 0.4  # for a detection that could not start a track of its own
_CERTAIN_OVERLAP = 0.75  # Above it, a surprising pose is a bad fit, and no other vehicle.
_SHORTEST_STEP_S = 1e-3
_LONGEST_STEP_S = 2.0  # After a longer pause, nothing is where it was.
_LONGEST_PREDICTION_S = 0.25
_MOST_SPEED_SIGMA_MPS = 4.0  # for a track to be predicted


@dataclass(frozen=True)
class Tracked:
    rows: Array  # of the detections that are reported
    ids: Array
    motions: motion.Motions | None


@dataclass(frozen=True)
class Missed:
    """Settled tracks that have just gone unseen, and where their velocities take them."""

    ids: Array
    classes: Array
    motions: motion.Motions


class Tracker:
    def __init__(self, ids: Iterator[int] | None = None) -> None:
        """Trackers that share `ids` never give the same id."""
        self._ids = ids or count(1)
        self._tracks = np.zeros(0, _TRACK)
        self._stamp_ns: int | None = None
        self._frame_id: str | None = None

    def reset(self) -> None:
        self._tracks = self._tracks[:0]

    def may_follow(self, boxes: Array, stamp_ns: int) -> Array:
        """Whether each box is near enough to a track to carry it on, however weak its score."""
        elapsed_s = (stamp_ns - (self._stamp_ns or 0)) / 1e9
        expected = self._tracks["box"] + self._tracks["box_rate"] * elapsed_s
        return np.asarray((_overlaps(boxes, expected) > _LEAST_WEAK_OVERLAP).any(1))

    def update(
        self,
        stamp_ns: int,
        boxes: Array,
        scores: Array,
        poses: Poses | None,
        frame_id: str,
        settings: Settings,
        classes: Array | None = None,
    ) -> Tracked:
        """`poses` are in `frame_id`, and velocities come out relative to it."""
        elapsed_s = self._advance(stamp_ns, settings.coast_s)
        if frame_id != self._frame_id or not elapsed_s:
            self._tracks["motion"] = 0  # Without a clock or a common frame there is no velocity.
        self._frame_id = frame_id
        is_strong = scores >= settings.min_score
        track_of = self._associate(boxes, is_strong, poses)
        starts = np.flatnonzero(is_strong & (track_of < 0))
        everyone, known = self._tracks, len(self._tracks)
        if len(starts):
            everyone = np.zeros(known + len(starts), _TRACK)
            everyone[:known], born = self._tracks, everyone[known:]
            born["id"], born["box"] = [next(self._ids) for _ in starts], boxes[starts]
            track_of[starts] = range(known, len(everyone))

        rows = np.flatnonzero(track_of >= 0)
        seen = everyone[track_of[rows]]
        if elapsed_s:
            share = np.where(seen["sightings"] > 1, 0.7, 1.0) / np.maximum(seen["unseen_s"], 0.05)
            seen["box_rate"] += (boxes[rows] - seen["box"]) * share[:, None]
        seen["box"], seen["unseen_s"] = boxes[rows], 0
        seen["sightings"] += 1
        if classes is not None:
            seen["class"] = classes[rows]
        motions = None
        if poses is not None and len(rows):
            motions = motion.update(seen["motion"], poses[rows])
        everyone[track_of[rows]] = seen
        # Where time stands still, a missed track would never grow old.
        self._tracks = everyone if elapsed_s else seen.copy()
        return Tracked(rows, seen["id"], motions)

    def missed_at_sides(self, width_px: int, coast_s: float) -> Missed | None:
        """Of the last update: those whose boxes were last seen, or expected, near a side."""
        tracks = self._tracks
        unseen_s, (left, _, right, _) = tracks["unseen_s"], tracks["box"].T
        is_wanted = (unseen_s > 0) & (unseen_s <= min(_LONGEST_PREDICTION_S, coast_s))
        if not is_wanted.any():
            return None
        is_wanted &= np.minimum(left, width_px - right) < np.abs(right - left) / 2
        is_wanted &= motion.speed_sigmas_mps(tracks["motion"]) < _MOST_SPEED_SIGMA_MPS
        tracks = tracks[is_wanted]
        if not len(tracks):
            return None
        return Missed(tracks["id"], tracks["class"], motion.predicted(tracks["motion"]))

    def _advance(self, stamp_ns: int, coast_s: float) -> float:
        """Moves the tracks to `stamp_ns`, and returns how far that was; 0 if time did not move."""
        previous_ns = stamp_ns if self._stamp_ns is None else self._stamp_ns
        elapsed_s, self._stamp_ns = (stamp_ns - previous_ns) / 1e9, stamp_ns
        if not 0 <= elapsed_s <= max(_LONGEST_STEP_S, coast_s):
            self.reset()
            return 0.0
        if elapsed_s < _SHORTEST_STEP_S:
            return 0.0
        unseen_s = self._tracks["unseen_s"]
        tracks = self._tracks = self._tracks[(unseen_s == 0) | (unseen_s + elapsed_s <= coast_s)]
        tracks["unseen_s"] += elapsed_s
        tracks["box"] += tracks["box_rate"] * elapsed_s
        motion.predict(tracks["motion"], elapsed_s)
        return elapsed_s

    def _associate(self, boxes: Array, is_strong: Array, poses: Poses | None) -> Array:
        """Each detection's row among the tracks, or -1."""
        tracks, track_of = self._tracks, np.full(len(boxes), -1)
        if not len(tracks) or not len(boxes):
            return track_of
        overlap = _overlaps(boxes, tracks["box"])
        allowed = overlap > np.where(is_strong, _LEAST_OVERLAP, _LEAST_WEAK_OVERLAP)[:, None]
        gain = overlap + 0.3 * is_strong[:, None] - 0.3 * np.minimum(tracks["unseen_s"], 0.5)
        if poses is not None:
            surprise = motion.surprises(tracks["motion"], poses)
            allowed &= (surprise < motion.SURPRISE_GATE) | (overlap > _CERTAIN_OVERLAP)
            gain -= 0.02 * np.minimum(surprise, 25)
        rows, columns = linear_sum_assignment(np.where(allowed, gain + 0.3, 0), maximize=True)
        paired = allowed[rows, columns]
        track_of[rows[paired]] = columns[paired]
        return track_of


def _overlaps(boxes: Array, expected: Array) -> Array:
    """Widened boxes still overlap when a new track's speed is not yet known."""
    return box_math.ious(boxes @ _WIDENING, expected @ _WIDENING)
