from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_geometry import LENSES, observe, random_camera, random_vehicle

from vehicle_keypoints.core import boxes
from vehicle_keypoints.core.pose_fit import fit_poses
from vehicle_keypoints.core.tightening import tightened

FRAME = (1920, 1080)


def street(seed, lens="plumb_bob"):
    """With each vehicle's true box, and one that a detector cut short."""
    rng = np.random.default_rng(seed)
    camera = random_camera(rng, lens)
    seen = observe(rng, camera, [random_vehicle(rng) for _ in range(4)])
    true = boxes.clip(seen.boxes + 0.5, *FRAME)
    return camera, seen, true, true + np.outer(boxes.sizes(true)[:, 0], [0.3, 0, 0, 0])


@given(st.integers(0, 10**6), st.sampled_from(LENSES))
def test_a_box_that_stops_short_gains_what_the_cuboid_knows(seed, lens):
    camera, seen, true, short = street(seed, lens)
    poses = fit_poses(camera, seen)
    assert boxes.ious(tightened(short, poses, camera, FRAME), true).diagonal().min() > 0.83
    assert boxes.ious(tightened(true, poses, camera, FRAME), true).diagonal().min() > 0.98


@pytest.mark.parametrize("fault", ["no heading", "elsewhere", "behind"])
def test_a_doubtful_pose_leaves_the_box_alone(fault):
    camera, seen, _, short = street(0)
    poses = fit_poses(camera, seen)
    doubtful = {
        "no heading": fit_poses(camera, replace(seen, sigmas_px=0 * seen.sigmas_px)),
        "elsewhere": replace(poses, position_m=poses.position_m + np.array([6, 0, 0])),
        "behind": replace(poses, position_m=-poses.position_m),
    }[fault]
    assert (tightened(short, doubtful, camera, FRAME) == short).all()
