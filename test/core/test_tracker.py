from dataclasses import replace

import numpy as np
import pytest
from random_geometry import degrees_between, observe
from scipy.spatial.transform import Rotation

from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.cuboids import Cuboid, upright_rotation
from vehicle_keypoints.core.pose_fit import fit_poses
from vehicle_keypoints.core.schema import DEFAULT_SHAPES
from vehicle_keypoints.core.settings import Settings
from vehicle_keypoints.core.tracker import Tracker

CAMERA = Camera(np.array([[900.0, 0, 640], [0, 900, 360], [0, 0, 1]]))
STARTS = np.array([[3.5, 0.9, 12], [-3.5, 0.9, 45], [0, 0.9, 20]])
VELOCITIES = np.array([[0, 0, 3.0], [0, 0, -9], [0, 0, 0]])


class Street:
    def __init__(self):
        self.tracker, self.rng = Tracker(), np.random.default_rng(0)

    def cars(self, time_s):
        size = DEFAULT_SHAPES["car"].size_m
        return [Cuboid(at, upright_rotation(-1.5), size) for at in STARTS + VELOCITIES * time_s]

    def see(self, time_s, rows=(0, 1, 2), score=0.9, stamp_s=None, is_flipped=False, size=1.0):
        cars = [self.cars(time_s)[row] for row in rows]
        if is_flipped:
            cars = [replace(car, rotation=car.rotation @ np.diag([-1, -1, 1])) for car in cars]
        seen = observe(self.rng, CAMERA, cars, noise=0.015)
        self.measured = fit_poses(CAMERA, replace(seen, size_m=seen.size_m * size))
        stamp_ns = round((time_s if stamp_s is None else stamp_s) * 1e9)
        scores = np.full(len(cars), score)
        return self.tracker.update(
            stamp_ns, seen.boxes, scores, self.measured, "camera", Settings()
        )


def test_ids_last_whatever_the_order_and_velocities_settle():
    street = Street()
    for frame in range(30):
        order = np.roll([0, 1, 2], frame)
        tracked = street.see(frame / 10, order)
        assert tracked.ids.tolist() == (order + 1).tolist()
        assert np.isnan(tracked.motions.velocity_mps).all() == (frame == 0)
    np.testing.assert_allclose(tracked.motions.velocity_mps, VELOCITIES[order], atol=1.0)


def test_smoothing_beats_single_frames():
    street, raw, smooth = Street(), [], []
    for frame in range(35):
        poses = street.see(frame / 10).motions.poses
        truth = STARTS + VELOCITIES * frame / 10
        raw.append(np.linalg.norm(street.measured.position_m - truth))
        smooth.append(np.linalg.norm(poses.position_m - truth))
    assert np.mean(smooth[10:]) < 0.85 * np.mean(raw[10:])


@pytest.mark.parametrize(("missed", "wanted_id"), [(4, 3), (9, 4)])
def test_an_id_survives_a_short_miss_alone(missed, wanted_id):
    street = Street()
    for frame in range(5 + missed):
        tracked = street.see(frame / 10, (0, 1, 2) if frame < 5 else (0, 1))
    assert tracked.ids.tolist() == [1, 2]
    assert street.see((5 + missed) / 10).ids[2] == wanted_id


def test_a_weak_detection_carries_a_track_on_but_starts_none():
    street = Street()
    street.see(0, [0])
    tracked = street.see(0.1, score=Settings().keep_score)
    assert (tracked.rows.tolist(), tracked.ids.tolist()) == ([0], [1])


@pytest.mark.parametrize("stamp_s", [0.9, 0.0, 500.0], ids=["repeated", "looped", "paused"])
def test_a_broken_clock_gives_no_velocity(stamp_s):
    street = Street()
    for frame in range(10):
        street.see(frame / 10)
    assert np.isnan(street.see(1.0, stamp_s=stamp_s).motions.velocity_mps).all()


def test_one_frame_does_not_swap_front_and_back():
    street = Street()
    for frame in range(8):
        street.see(frame / 10)
    motions = street.see(0.8, is_flipped=True).motions
    assert degrees_between(motions.poses.rotation, upright_rotation(-1.5)).max() < 5
    assert motions.is_front_known.all()


def test_a_change_of_mind_about_size_is_not_motion():
    street = Street()
    for frame in range(30):
        tracked = street.see(frame / 10, size=1.2 if frame >= 20 else 1.0)
        if frame >= 20:
            assert (
                np.abs(tracked.motions.velocity_mps[2]).max() < 1.2
            )  # the parked one; 4 m in a step


def test_may_follow_looks_where_a_track_will_be():
    tracker, box, shift = Tracker(), np.array([[100.0, 100, 160, 140]]), np.array([30, 0, 30, 0])
    for step in range(3):
        tracker.update(step * 10**8, box + step * shift, np.ones(1), None, "camera", Settings())
    boxes = np.r_[box + 4 * shift, box + 2 * shift, box + 300]
    assert tracker.may_follow(boxes, 4 * 10**8).tolist() == [True, False, False]


def test_ids_last_while_the_camera_swings():
    tracker, rng = Tracker(), np.random.default_rng(0)
    for frame in range(40):
        turn = Rotation.from_euler("y", 5 * np.sin(frame / 4), degrees=True).as_matrix()
        cars = [Cuboid(turn @ c.position_m, turn @ c.rotation, c.size_m) for c in Street().cars(0)]
        seen = observe(rng, CAMERA, cars, noise=0.015)
        poses = fit_poses(CAMERA, seen)
        tracked = tracker.update(frame * 10**8, seen.boxes, np.ones(3), poses, "", Settings())
        assert tracked.ids.tolist() == [1, 2, 3]
