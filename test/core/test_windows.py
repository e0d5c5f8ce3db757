import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vehicle_keypoints.core import windows
from vehicle_keypoints.core.detections import decode


@given(st.integers(0, 2**32 - 1))
def test_a_spot_in_a_crop_maps_back_to_its_place(seed):
    rng = np.random.default_rng(seed)
    spot = rng.uniform(100, 200, 2)
    centres = np.stack(np.indices((300, 300))[::-1], -1) + 0.5
    frame = np.exp(-((centres - spot) ** 2).sum(-1) / 18).astype(np.float32)
    box = np.r_[spot - rng.uniform(20, 70, 2), spot + rng.uniform(20, 70, 2)]
    window = windows.crop_windows(box[None], (96, 64))[0]
    crop = windows.sample(frame, window, (96, 64))
    in_crop = (np.stack(np.indices(crop.shape)[::-1], -1) + 0.5) * crop[..., None] / crop.sum()
    np.testing.assert_allclose(
        windows.to_frame(window, in_crop.sum((0, 1))[None])[0], spot, atol=0.05
    )


@given(st.integers(1, 8000), st.integers(1, 8000))
def test_the_detector_sees_all_of_any_frame_undistorted(width, height):
    window, size = windows.detector_window((width, height), 640)
    assert window[0, 0] == window[1, 1]
    assert max(size) == 640
    assert (windows.from_frame(window, np.array([[width, height]])) <= np.add(size, 0.5)).all()


def test_rows_become_clipped_boxes_with_one_for_each_vehicle():
    rows = [[10, 10, 50, 40, 0.9], [11, 10, 50, 41, 0.8], [90, 20, 130, 60, 0.7], [0, 0, 9, 9, 0.1]]
    found = decode(np.c_[rows, np.eye(3)[[0, 1, 2, 0]]], np.eye(2, 3) * 2, (240, 100), 0.3)
    assert found.boxes.tolist() == [[20, 20, 100, 80], [180, 40, 240, 100]]
    assert found.class_probabilities.argmax(-1).tolist() == [0, 2]


def test_a_row_or_two_of_overshoot_costs_no_step_of_padding():
    assert windows.detector_window((1242, 375), 640)[1] == (640, 192)
    assert windows.detector_window((1920, 1080), 640)[1] == (640, 384)


@given(st.integers(8, 2000), st.integers(8, 2000))
def test_the_whole_frame_is_sampled_as_any_window_is(width, height):
    rows, columns = np.indices((height, width)) * 37 % 255
    frame = np.dstack([rows, columns, rows]).astype(np.uint8)
    window, size = windows.detector_window((width, height), 640)
    found = np.zeros((*size[::-1], 3), np.uint8)
    windows.sample_whole(frame, window, found)
    differs = np.abs(found.astype(int) - windows.sample(frame, window, size)).max(-1) > 6
    # Only the frame's rim may, which one blends with the padding and the other does not.
    centres = windows.to_frame(window, np.argwhere(differs)[:, ::-1] + 0.5)
    from_rim = np.minimum(centres, np.abs(centres - (width, height))).min(-1)
    assert (from_rim <= max(1, window[0, 0])).all()
