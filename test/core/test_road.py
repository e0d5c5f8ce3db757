import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vehicle_keypoints.core.poses import Poses, outer
from vehicle_keypoints.core.road import on_one_road


def street(seed, scales, camera_height_m, lifts_m=0):
    """Seen by a camera that is turned any way. Returns the poses, and the true ranges."""
    rng, count = np.random.default_rng(seed), len(scales)
    size_m = np.tile([4.2, 1.8, 1.5], (count, 1))
    up_m = np.full(count, 0.75 - camera_height_m) + lifts_m
    true_m = np.c_[rng.uniform(8, 25, count), rng.uniform(-6, 6, count), up_m]
    turn = Rotation.from_rotvec(rng.normal(0, 1, 3)).as_matrix()
    rotation = (
        turn @ Rotation.from_rotvec(np.outer(rng.uniform(0, 6, count), [0, 0, 1])).as_matrix()
    )
    sight_m = true_m @ turn.T * scales[:, None]
    covariance = np.tile(np.eye(6) * 1e-3, (count, 1, 1))
    covariance[:, :3, :3] += outer(sight_m * 0.07)
    poses = Poses(
        sight_m, rotation, size_m * scales[:, None], covariance, outer(sight_m * 0.07), sight_m
    )
    return poses, np.linalg.norm(true_m, axis=1)


def range_errors(poses, true_m):
    return np.linalg.norm(on_one_road(poses).position_m, axis=1) / true_m - 1


@given(st.integers(0, 10**6), st.floats(1.4, 10))
def test_a_car_taken_for_too_large_comes_nearer(seed, camera_height_m):
    errors = range_errors(*street(seed, np.r_[1.1, np.ones(9)], camera_height_m))
    assert 0 < errors[0] < 0.085
    assert np.abs(errors[1:]).max() < 0.04


@given(st.integers(0, 10**6), st.floats(0, 10), st.integers(1, 8))
def test_true_poses_stay(seed, camera_height_m, count):
    assert np.abs(range_errors(*street(seed, np.ones(count), camera_height_m))).max() < 1e-5


@given(st.integers(0, 10**6))
def test_a_car_on_a_flyover_is_not_pulled_down_to_the_road(seed):
    errors = range_errors(*street(seed, np.ones(8), 1.6, np.r_[6, np.zeros(7)]))
    assert np.abs(errors).max() < 0.03


@given(st.integers(0, 10**6), st.floats(1.4, 10))
def test_a_cut_car_of_doubtful_range_comes_onto_the_road_at_its_own_size(seed, camera_height_m):
    poses, true_m = street(seed, np.ones(10), camera_height_m)
    poses.sight_m[0] *= 2  # and its position, which is the same array
    poses.covariance[0, :3, :3] += outer(poses.sight_m[0])
    assert abs(range_errors(poses, true_m)[0]) < 0.5
    np.testing.assert_allclose(on_one_road(poses).size_m[0], poses.size_m[0], rtol=0.03)
