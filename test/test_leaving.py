"""A vehicle that leaves by the frame's side is predicted for a moment, and said to be so."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vehicle_keypoints import Frame, Pipeline, Settings, Transform
from vehicle_keypoints.core import boxes
from vehicle_keypoints.core.camera import Camera
from vehicle_keypoints.core.cuboids import CORNERS, Cuboid, upright_rotation
from vehicle_keypoints.core.leaving import cut_box
from vehicle_keypoints.core.transforms import IDENTITY
from vehicle_keypoints.scenes.drive import drive

PARKED, SEEN_FRAMES = 5, 17
CAMERA = Camera(np.array([[450.0, 0, 320], [0, 450, 180], [0, 0, 1]]))


@pytest.fixture(scope="module")
def passing():
    """A parked car reaches the right side just as the pictures turn blank."""
    return list(drive(SEEN_FRAMES + 3, (640, 360)))


def results_of(pipeline, passing, **frames):
    blank = np.full_like(passing[0].image, 120)
    return [
        pipeline.process(
            each.image if index < SEEN_FRAMES else blank, each.camera, each.stamp_ns, **frames
        )
        for index, each in enumerate(passing)
    ]


def test_only_the_car_at_the_side_is_predicted_and_not_for_long(backend, passing):
    *_, last_seen, first, _, third = results_of(Pipeline(backend), passing)
    (car,), truth = first.vehicles, passing[SEEN_FRAMES].vehicles[PARKED].cuboid
    (before,) = [each for each in last_seen.vehicles if each.track_id == car.track_id]
    assert len(last_seen.vehicles) > 2
    assert (before.is_predicted, car.is_predicted, third.vehicles) == (False, True, [])
    assert np.linalg.norm(car.pose.position_m - truth.position_m) < 0.15 * np.linalg.norm(
        truth.position_m
    )
    true_box = cut_box(truth, IDENTITY, passing[0].camera, (640, 360))
    assert boxes.ious(car.box[None], true_box[None]) > 0.5
    assert np.trace(car.pose.covariance) > np.trace(before.pose.covariance)
    assert not car.keypoints.visible.any()
    assert not car.keypoints.scores.any()
    assert json.loads(json.dumps(first.to_json("", 0), allow_nan=False))["vehicles"][0]["predicted"]


def test_a_prediction_is_the_same_in_any_frame(backend, passing):
    moved = Transform(Rotation.from_rotvec([0.3, -1.2, 0.7]).as_matrix(), np.array([1.0, 2, 3]))
    frames = {"target": Frame("base_link", moved), "tracking": Frame("odom", moved.inverse())}
    (plain,) = results_of(Pipeline(backend), passing)[SEEN_FRAMES].vehicles
    (car,) = results_of(Pipeline(backend), passing, **frames)[SEEN_FRAMES].vehicles
    assert car.box == pytest.approx(plain.box, abs=0.01)
    assert car.pose.position_m == pytest.approx(plain.transformed(moved).pose.position_m, abs=1e-3)


def test_no_coasting_means_no_prediction(backend, passing):
    assert results_of(Pipeline(backend, Settings(coast_s=0)), passing)[SEEN_FRAMES].vehicles == []


@given(st.floats(-12, 12), st.floats(-3, 15), st.floats(-3.2, 3.2))
def test_a_cut_box_touches_a_side_and_holds_the_corners_in_view(x_m, z_m, heading_rad):
    car = Cuboid(np.array([x_m, 0.8, z_m]), upright_rotation(heading_rad), np.array([4, 1.7, 1.5]))
    box, corners = cut_box(car, IDENTITY, CAMERA, (640, 360)), CAMERA.project(car.place(CORNERS))
    in_view = boxes.contains(np.array([0, 0, 639, 359]), corners)
    if in_view.all():
        assert box is None
    elif box is not None:
        assert box[0] == 0 or box[2] == 640
        assert boxes.contains(box + np.array([-1, -1, 1, 1]), corners[in_view]).all()
