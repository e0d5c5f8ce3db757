import numpy as np
import pytest

from vehicle_keypoints import load_backend
from vehicle_keypoints.backends import precisions
from vehicle_keypoints.backends.cache import cache_folder
from vehicle_keypoints.backends.self_check import disagreement
from vehicle_keypoints.core import windows


def test_a_crops_answer_does_not_depend_on_its_company(backend, moments):
    corners = np.random.default_rng(0).uniform(0, 300, (7, 2))
    views = windows.crop_windows(np.c_[corners, corners + 60], backend.bundle.keypoints.crop_size)
    backend.set_frame(moments[0].image)
    together = backend.describe(views)
    for index, view in enumerate(views):
        for alone, whole in zip(backend.describe(view[None]), together, strict=True):
            np.testing.assert_allclose(alone, whole[[index]], atol=1e-3)


def test_compiled_graphs_are_cached_and_damaged_ones_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert disagreement(load_backend()) is None
    for path in cache_folder().glob("keypoints*"):
        path.write_bytes(path.read_bytes()[:-100])
    assert disagreement(load_backend()) is None
    monkeypatch.setattr(precisions, "graph_bytes", lambda *_: pytest.fail("it compiles again"))
    assert disagreement(load_backend()) is None


def test_it_starts_where_no_cache_can_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert disagreement(load_backend()) is None


def test_the_self_check_sees_wrong_boxes_and_anchors(backend, monkeypatch):
    detect, describe = backend.detect, backend.describe
    with monkeypatch.context() as patch:
        patch.setattr(backend, "detect", lambda *each: detect(*each) + np.r_[[40] * 4, [0] * 4])
        assert "boxes" in disagreement(backend)
    monkeypatch.setattr(
        backend, "describe", lambda views: (describe(views)[0] + np.r_[[0] * 5, 9, 9], None)
    )
    assert "keypoints" in disagreement(backend)


def test_it_starts_for_a_user_with_no_home(monkeypatch):
    for name in ("XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("os.getuid", lambda: 2**31 - 5)  # as in a container, with no passwd entry
    assert disagreement(load_backend()) is None
