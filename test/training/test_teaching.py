"""A keypoint network learns from a teacher's answers."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from toy_labels import QUICK, write_coco

from vehicle_keypoints.core.bundle import load_bundle
from vehicle_keypoints.networks.keypoints import KeypointNetwork
from vehicle_keypoints.networks.layers import normalise
from vehicle_keypoints.networks.loading import load_network
from vehicle_keypoints_training import checkpoints
from vehicle_keypoints_training.commands.main import main
from vehicle_keypoints_training.optimizers import build_optimizers
from vehicle_keypoints_training.recipe import Optimizer
from vehicle_keypoints_training.tasks.keypoint_losses import imitation_losses


@pytest.fixture(scope="module")
def labels(tmp_path_factory, moments):
    return write_coco(tmp_path_factory.mktemp("labels"), moments[:8])


def fit(labels, run, *words):
    return main(["fit", str(labels), "--output", str(run), "--epochs", "1", *QUICK, *words])


@pytest.fixture(scope="module")
def teacher(labels, tmp_path_factory):
    run = tmp_path_factory.mktemp("teacher")
    words = ["network=dinov2_small", "start=scratch", "datasets.0.licence=the teacher's"]
    assert fit(labels, run, *words, "optimizer.trunk_rate_share=0.1") == 0
    return run


def test_a_student_is_taught_and_inherits_its_teachers_licences(labels, teacher, tmp_path):
    assert fit(labels, tmp_path, f"teacher={teacher}") == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["loss/taught_points"] > 0
    facts = checkpoints.read(tmp_path / checkpoints.BEST)[1]
    assert "the teacher's" in [each["licence"] for each in facts["data"]]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["input_size=[64,64]"], "has the input_size [96, 64], and this run [64, 64]"),
        (["keypoints.names=[left_headlight,right_headlight]"], "has the keypoints"),
        (["task=detector"], "serves the keypoints task"),
        (["use_shipped=false", "keypoints.shape=none"], "use_shipped is false"),
    ],
)
def test_a_teacher_that_does_not_suit_is_refused(labels, teacher, tmp_path, capsys, words, cause):
    assert fit(labels, tmp_path / "run", f"teacher={teacher}", *words) != 0
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_unlabelled_vehicles_move_towards_the_teachers_points(moments):
    image = normalise(torch.from_numpy(moments[0].image[None, 170:234, 270:366]))
    batch = {
        "is_vehicle": torch.ones(1),
        "points": torch.full((1, 12, 3), torch.nan),
        "log_size_m": torch.full((1, 3), torch.nan),
    }
    with torch.no_grad():
        wanted = load_network(load_bundle(), "keypoints").estimates(image)
    torch.manual_seed(0)
    student = KeypointNetwork(12, anchored=True)
    optimizer, errors = torch.optim.Adam(student.parameters(), 0.003), []
    for _ in range(40):
        found = student.estimates(image)
        errors.append((found.anchors.places - wanted.anchors.places).abs().median().item())
        optimizer.zero_grad()
        sum(imitation_losses(found, wanted, batch).values()).backward()
        optimizer.step()
    assert errors[-1] < errors[0] / 4
    empty = imitation_losses(found, wanted, {**batch, "is_vehicle": torch.zeros(1)})
    assert [name for name, loss in empty.items() if loss] == ["taught_vehicle"]


@pytest.mark.parametrize("name", ["muon", "sgd"])
def test_only_timms_layers_get_the_lower_rate(name):
    network = KeypointNetwork(2, "resnet18")
    optimizers = build_optimizers(network, Optimizer(name=name, trunk_rate_share=0.1))
    groups = [group for each in optimizers for group in each.param_groups]
    shares = {tensor: group["rate_share"] for group in groups for tensor in group["params"]}
    trunk = set(network.backbone.timm.parameters())
    assert shares == {each: 0.1 if each in trunk else 1 for each in network.parameters()}


def test_loading_processes_and_memory_change_no_weight(labels, tmp_path):
    """As commands, since this process holds too many runtimes' threads to be forked."""
    program = Path(sys.executable).with_name("vehicle-keypoints-train")
    for name, words in {"one": [], "two": ["loading.processes=2", "loading.memory_mb=1"]}.items():
        command = [program, "fit", labels, "--output", tmp_path / name, "--epochs", "1"]
        subprocess.run([*command, *QUICK, *words], check=True, timeout=300)
    one, two = (checkpoints.read(tmp_path / n / checkpoints.LAST)[0] for n in ("one", "two"))
    torch.testing.assert_close(one, two, rtol=0, atol=0)
