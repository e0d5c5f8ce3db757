import importlib
import sys

import numba
import numpy as np
import pytest

SOURCE = """
from vehicle_keypoints.core.compiled import compiled

@compiled(1)
def second_over_first(values):
    return values[1] / values[0]
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    (tmp_path / "tiny_kernel.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def load():
        sys.modules.pop("tiny_kernel", None)
        return importlib.import_module("tiny_kernel").second_over_first

    return load


def test_any_array_will_do_and_zero_divides_as_in_numpy(load):
    function = load()
    assert function(np.arange(8)[2::4]) == 3
    assert function(np.broadcast_to(np.float32(2), 2)) == 1
    assert function(np.arange(2)) == np.inf


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept_share", [0, 0.5])
def test_a_cache_that_a_power_cut_left_is_rebuilt(load, tmp_path, suffix, kept_share):
    load()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    kept = path.read_bytes()[: int(path.stat().st_size * kept_share)]
    path.write_bytes(kept)
    assert load()(np.array([2, 6])) == 3
    assert path.stat().st_size > len(kept)


def test_it_runs_with_nowhere_to_write(load, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))
    assert load()(np.array([2, 6])) == 3
    assert not list(tmp_path.rglob("*.nbi"))
