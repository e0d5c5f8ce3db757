"""`compile` changes how long a run takes, and nothing else."""

import numpy as np
import pytest
import torch
from class_pictures import PLAIN, write_classes

from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints_training import checkpoints, runs
from vehicle_keypoints_training.recipe import Recipe


@pytest.fixture
def fit(tmp_path):
    folder = write_classes(tmp_path / "types", {"bus": 8, "car": 8})
    short = {"epochs": 1, "samples_per_epoch": 16, "batch_size": 8, "mixed_precision": False}
    fields = {"task": "classification", "datasets": [{"path": folder}], **PLAIN, **short}
    torch.compiler.reset()
    return lambda name, **more: runs.fit(Recipe.checked(fields | more), tmp_path / name)


def test_a_compiled_run_learns_as_a_plain_one_does_and_loads_as_one(fit, tmp_path):
    plain, compiled = (fit(str(on), compile=on, weight_averaging=0.5) for on in (False, True))
    (loss,) = (name for name in plain.epochs[0] if name.startswith("loss/"))
    np.testing.assert_allclose(compiled.epochs[0][loss], plain.epochs[0][loss], rtol=0.02)
    networks = [checkpoints.load_network(tmp_path / name)[0] for name in ("False", "True")]
    assert networks[0].state_dict().keys() == networks[1].state_dict().keys()


def test_without_a_compiler_a_run_says_so_and_resumes_plainly(fit, monkeypatch):
    monkeypatch.setattr("torch._inductor.config.cpp.cxx", ("no-such-compiler",))
    with pytest.raises(InputError, match=r"C\+\+ compiler.*compile=false"):
        fit("run", compile=True)
    assert len(fit("run", compile=False).epochs) == 1
