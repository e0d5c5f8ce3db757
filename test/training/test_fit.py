import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from toy_labels import QUICK, write_coco

from vehicle_keypoints.core.bundle import load_bundle
from vehicle_keypoints.networks.loading import build_network, load_network
from vehicle_keypoints_training import checkpoints, runs
from vehicle_keypoints_training.commands.main import main
from vehicle_keypoints_training.history import History
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.starts import find_start
from vehicle_keypoints_training.tasks.base import runner_of


@pytest.fixture(scope="module")
def labels(tmp_path_factory, moments):
    return write_coco(tmp_path_factory.mktemp("labels"), moments[:8])


def fit(labels, run, *words):
    return main(["fit", str(labels), "--output", str(run), "--epochs", "2", *QUICK, *words])


def task_of(**fields):
    recipe = Recipe.checked(fields)
    loaded = runs.load_datasets(recipe)
    return runs.build_task(recipe, loaded, runs.plan(recipe, loaded, find_start(recipe, 0)))


def test_a_killed_run_resumes_to_the_same_weights(labels, tmp_path, monkeypatch):
    averaged = "weight_averaging=0.5"
    assert fit(labels, tmp_path / "whole", averaged) == 0
    with monkeypatch.context() as patch:
        patch.setattr(History, "report_latest", lambda _: (_ for _ in ()).throw(KeyboardInterrupt))
        assert fit(labels, tmp_path / "killed", averaged) == 130
    assert len(checkpoints.read(tmp_path / "killed" / checkpoints.LAST)[1]["history"]) == 1
    assert fit(labels, tmp_path / "killed", averaged) == 0
    whole, resumed = (
        checkpoints.read(tmp_path / n / checkpoints.LAST)[0] for n in ("whole", "killed")
    )
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert len(json.loads((tmp_path / "killed/metrics.json").read_text())["history"]) == 2
    assert (tmp_path / "killed/curves.png").exists()
    assert list((tmp_path / "killed/tensorboard").glob("events.*"))


@pytest.mark.parametrize(("noise", "epoch"), [(0.01, 1), (0.15, 3)])
def test_an_early_epoch_must_win_by_more_than_noise(tmp_path, noise, epoch):
    history = History(tmp_path, noise)
    history.epochs = [{"epoch": n + 1, "score": s} for n, s in enumerate([0.98, 0.9, 0.95, 0.6])]
    assert history.best["epoch"] == epoch


def test_another_recipe_does_not_overwrite_a_run(labels, tmp_path, capsys):
    assert fit(labels, tmp_path) == 0
    before = (tmp_path / checkpoints.LAST).read_bytes()
    assert fit(labels, tmp_path, "seed=1") == 1
    assert "recipe has other seed" in capsys.readouterr().err
    assert (tmp_path / checkpoints.LAST).read_bytes() == before


@pytest.mark.parametrize("name", ["muon", "adamw", "adam", "sgd"])
def test_each_optimizer_learns(labels, tmp_path, name):
    settings = [f"optimizer.name={name}", "samples_per_epoch=48", "input_size=[48, 32]"]
    assert fit(labels, tmp_path, *settings, "--start", "scratch") == 0
    first, last = json.loads((tmp_path / "metrics.json").read_text())["history"]
    assert last["loss/heatmap"] < first["loss/heatmap"]


def test_two_processes_share_a_run(labels, tmp_path):
    """As a study, since one launch then covers pre-training too."""
    study = {
        "recipe": {"datasets": [{"path": str(labels), "format": "coco"}], "epochs": 2},
        "pretraining": {"moco": {"task": "moco", "epochs": 1, "input_size": [32, 32]}},
        "arms": {"two": {}, "contrasted": {"start": "moco", "epochs": 1}},
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    script = shutil.which("vehicle-keypoints-train", path=sys.executable.rpartition("/")[0])
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    words = ["study", tmp_path / "study.yaml", "--output", tmp_path, *QUICK]
    printed = subprocess.check_output(
        ["env", "GLOO_SOCKET_IFNAME=lo", *launch, *local, script, *words], text=True, timeout=300
    )
    assert printed.count("epoch 2 ") == 1
    assert "| contrasted | 1 |" in printed
    assert fit(labels, tmp_path / "one") == 0
    start = load_network(load_bundle(), "keypoints").heatmaps.weight
    one, two = (
        (checkpoints.read(run / checkpoints.LAST)[0]["network/heatmaps.weight"] - start).flatten()
        for run in (tmp_path / "one", *tmp_path.glob("two-*/seed0"))
    )
    # The same samples, in smaller batch norms. How alike depends on the shipped weights.
    assert torch.cosine_similarity(one, two, 0) > 0.3


def test_fine_tuning_keeps_each_known_points_weights(labels):
    recipe = Recipe.checked({"datasets": [str(labels)]})
    network = build_network("keypoints", {**load_bundle().keypoints.architecture, "keypoints": 2})
    find_start(recipe, 100).load_into(network, ["mirror", "left_taillight"])
    crops = np.random.default_rng(0).integers(0, 255, (2, 64, 96, 3), np.uint8)
    shipped = runner_of(load_network(load_bundle(), "keypoints"))(crops)[0]
    np.testing.assert_allclose(runner_of(network)(crops)[0][:, 1], shipped[:, 6], atol=1e-3)
    assert find_start(recipe, 10**6).name == "scratch"


def test_a_mirrored_sample_swaps_sides_and_masks_a_twinless_point(moments, tmp_path):
    points = {
        "left_lamp": [-0.46, 0.38, 0.12],
        "right_lamp": [-0.46, -0.38, 0.12],
        "exhaust": [-0.5, 0.2, -0.3],
    }
    labels = write_coco(tmp_path, moments[:4], points)
    task = task_of(datasets=[str(labels)], augmentation={"flip": 1})
    samples = [task.sample(np.random.default_rng(seed)) for seed in range(12)]
    for left, right, exhaust in (each["points"] for each in samples if each["is_vehicle"]):
        assert left[0] < right[0]  # seen from behind, in a mirror too
        assert np.isnan(exhaust).all()


def test_mixed_sets_mask_the_points_that_each_lacks(labels, moments, tmp_path):
    other = write_coco(tmp_path, moments[:4], {"lamp": [-0.46, 0.38, 0.12], "logo": [-0.5, 0, 0]})
    second = {"path": other, "weight": 3, "rename": {"lamp": "left_taillight"}}
    task = task_of(datasets=[str(labels), second], augmentation={"flip": 0})
    assert task.schema.names[12:] == ("logo",)
    samples = [task.sample(np.random.default_rng(seed)) for seed in range(120)]
    known = np.array([np.isfinite(each["points"][:, 0]) for each in samples if each["is_vehicle"]])
    assert known[:, 6].all()
    assert (known[:, 0] != known[:, 12]).all()
    assert known[:, 12].mean() == pytest.approx(0.75, abs=0.12)


def test_a_study_writes_its_table_and_resumes(labels, tmp_path, capsys):
    recipe = {"datasets": [str(labels)], "epochs": 1, "samples_per_epoch": 8, "batch_size": 4}
    study = {"recipe": recipe, "arms": {"=tuned": {}, "new": {"start": "scratch"}}, "seeds": [0, 1]}
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    words = ["study", str(tmp_path / "study.yaml"), "--output", str(tmp_path / "out")]
    assert main(words) == 0
    rows = [line.split(",") for line in (tmp_path / "out/results.csv").read_text().splitlines()[1:]]
    assert [row[0] for row in rows] == ["'=tuned", "'=tuned", "new", "new"]
    assert float(rows[0][2]) > float(rows[2][2])
    assert (tmp_path / "out/results.png").exists()
    assert capsys.readouterr().out.count("epoch 1 ") == 4
    assert main(words) == 0
    assert "epoch 1 " not in capsys.readouterr().out
