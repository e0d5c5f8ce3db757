"""Every back end that can run here gives the reference's output."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vehicle_keypoints import InputError, ModelSettings, load_backend
from vehicle_keypoints.backends import device, why_unavailable
from vehicle_keypoints.backends.self_check import disagreement
from vehicle_keypoints.core import boxes, windows
from vehicle_keypoints.core.detections import decode
from vehicle_keypoints.networks.detector import LARGEST_VEHICLE_PX

# Back end, precision, and how far points may move, in crop pixels at the median.
CASES = [
    ("openvino", "fp32", 0.03),
    ("openvino", "int8", 0.4),
    ("tensorrt", "fp32", 0.05),
    ("tensorrt", "fp16", 0.1),
    ("tensorrt", "int8", 0.5),
]


@pytest.fixture(scope="module")
def reference():
    return load_backend(ModelSettings(backend="torch"))


def find(backend, image):
    size = image.shape[1::-1]
    window, input_size = backend.bundle.detector.window(size)
    backend.set_frame(image)
    return decode(backend.detect(window, input_size), window, size, 0.2)


@pytest.mark.parametrize(("name", "precision", "most_px"), CASES)
def test_back_ends_agree(reference, moments, name, precision, most_px):
    if reason := why_unavailable(name):
        pytest.skip(f"{name} cannot run here: {reason}")
    backend = load_backend(ModelSettings(backend=name, precision=precision))
    assert disagreement(backend) is None
    for image in (moments[0].image, moments[9].image[:, 200:480]):
        wanted, found = find(reference, image), find(backend, image)
        # At the size where the second pass takes over, rounding decides which of the two answers.
        size_px = np.sqrt(boxes.areas(wanted.boxes)) * 640 / max(image.shape)
        sure = (wanted.scores > 0.5) & (np.abs(size_px / LARGEST_VEHICLE_PX - 1) > 0.1)
        assert sure.any()
        overlaps = boxes.ious(wanted.boxes[sure], found.boxes)
        assert overlaps.max(1).min() > (0.8 if precision == "int8" else 0.97)
        assert found.scores[overlaps.argmax(1)] == pytest.approx(
            wanted.scores[sure], abs=most_px / 3
        )
        for count in (1, 70):  # more than an engine's largest batch
            views = windows.crop_windows(np.resize(wanted.boxes[sure], (count, 4)), (96, 64))
            (points, sizes), (true_points, true_sizes) = (
                backend.describe(views),
                reference.describe(views),
            )
            assert np.median(np.abs(points - true_points)[..., :2]) < most_px
            assert sizes == pytest.approx(true_sizes, rel=0.1)


@given(st.integers(0, 2**32 - 1))
def test_device_and_host_cut_the_same_windows(seed):
    rng = np.random.default_rng(seed)
    frame = np.kron(rng.integers(0, 255, (12, 20, 3)), np.ones((8, 8, 1))).astype(np.uint8)
    corners = rng.uniform(-20, 120, (3, 2))
    views = windows.crop_windows(np.c_[corners, corners + rng.uniform(5, 150, (3, 2))], (96, 64))
    centred = torch.from_numpy(frame).permute(2, 0, 1)[None].float() - windows.PADDING_GREY
    on_host = np.array([windows.sample(frame, view, (96, 64)) for view in views])
    difference = np.abs(
        device.sample(centred, torch.from_numpy(views).float(), (96, 64)).numpy().astype(int)
        - on_host
    )
    assert difference.max() <= 8  # OpenCV 4 steps by a 32nd of a pixel.
    assert difference.mean() < 0.3


def test_the_self_check_catches_a_wrong_network(reference):
    broken = load_backend(ModelSettings(backend="torch"))
    with torch.no_grad():
        broken.networks["keypoints"].heatmaps.weight.neg_()
    assert disagreement(reference) is None
    assert "keypoints are off" in disagreement(broken)


def test_a_named_back_end_never_falls_back():
    if why_unavailable("tensorrt") is None:
        pytest.skip("TensorRT can run here")
    with pytest.raises(InputError, match="back end tensorrt cannot run"):
        load_backend(ModelSettings(backend="tensorrt"))
    assert load_backend().description.startswith("openvino")


def test_a_precision_that_the_back_end_lacks_is_an_error():
    with pytest.raises(InputError, match="not fp16"):
        load_backend(ModelSettings(backend="openvino", precision="fp16"))
