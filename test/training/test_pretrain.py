"""`pretrain`: what it reads, what each task is shown, and what `fit` takes from it."""

import json

import av
import cv2
import numpy as np
import pytest
import torch
from drive_bags import write_drive_bag
from toy_labels import QUICK, write_coco

from vehicle_keypoints.networks.backbones import DETECTOR_BACKBONES, KEYPOINT_BACKBONES
from vehicle_keypoints_training import checkpoints, runs
from vehicle_keypoints_training.commands.main import main
from vehicle_keypoints_training.networks import build_network
from vehicle_keypoints_training.networks.trunks import TRUNKS
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.starts import find_start
from vehicle_keypoints_training.tasks.pretraining.base import tracks_of
from vehicle_keypoints_training.tasks.pretraining.distillation import features_in_view
from vehicle_keypoints_training.tasks.pretraining.teacher import Teacher

SMALL = [*QUICK, "input_size=[32, 32]"]


@pytest.fixture(scope="module")
def frames(tmp_path_factory, moments):
    folder = tmp_path_factory.mktemp("frames")
    for index, moment in enumerate(moments):
        cv2.imwrite(str(folder / f"{index}.jpg"), moment.image)
    return folder


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """A DINOv2 of one small layer, with random weights."""
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp("teacher")
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
    Dinov2Model(config).save_pretrained(folder)
    return folder


def pretrain(source, run, *words):
    return main(["pretrain", str(source), "--output", str(run), *map(str, words)])


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def task_of(**fields):
    recipe = Recipe.checked(fields)
    loaded = runs.load_datasets(recipe)
    return runs.build_task(recipe, loaded, runs.plan(recipe, loaded, find_start(recipe, 0)))


def test_rotation_is_learnt_and_fit_starts_from_it(frames, moments, tmp_path, capsys):
    run, settings = tmp_path / "rotation", ["samples_per_epoch=320", "batch_size=16"]
    assert pretrain(frames, run, "--epochs", 2, *SMALL, *settings) == 0
    assert metrics_of(run)["val_accuracy"] > 0.7
    assert (run / "curves.png").exists()

    labels, tuned = write_coco(tmp_path, moments[:8]), tmp_path / "tuned"
    words = ["fit", labels, "--start", run, "--freeze", 100, "--epochs", 1, "--output", tuned]
    assert main([*map(str, words), *QUICK]) == 0
    before, after = (checkpoints.load_network(each)[0] for each in (run, tuned))
    torch.testing.assert_close(after.backbone.state_dict(), before.backbone.state_dict())
    assert main(["export", str(run), "--output", str(tmp_path / "bundle")]) == 1
    assert "is a rotation run" in capsys.readouterr().err


def test_nothing_but_the_content_tells_the_turn(tmp_path):
    """Wide pictures of noise, which has no direction, give views that have none either."""
    rng = np.random.default_rng(0)
    for index in range(8):
        noise = rng.integers(0, 256, (40, 150, 3), np.uint8)
        cv2.imwrite(str(tmp_path / f"{index}.png"), noise)
    task = task_of(task="rotation", datasets=[str(tmp_path)], augmentation={"blur": 0, "colour": 0})
    samples = [task.sample(np.random.default_rng(seed)) for seed in range(200)]
    for turns in range(4):
        views = np.array([each["pixels"] for each in samples if each["turns"] == turns], float)
        down, across = (np.abs(np.diff(views, axis=axis)).mean() for axis in (1, 2))
        assert across == pytest.approx(down, rel=0.03)
        edges = [views[:, 0], views[:, -1], views[:, :, 0], views[:, :, -1]]
        assert np.ptp([each.std() for each in edges]) < 4


@pytest.mark.parametrize("name", TRUNKS)
def test_a_pretrained_backbone_fits_each_network_of_its_name(name):
    with torch.device("meta"):
        pretrained = build_network("rotation", {"backbone": name, "classes": 4})
        users = [("detector", {"classes": 3})] * (name in DETECTOR_BACKBONES)
        users += [("keypoints", {"keypoints": 2})] * (name in KEYPOINT_BACKBONES)
        shapes = {key: each.shape for key, each in pretrained.backbone.state_dict().items()}
        for task, architecture in users:
            backbone = build_network(task, {"backbone": name, **architecture}).backbone
            assert shapes == {
                key: each.shape
                for key, each in backbone.state_dict().items()
                if not key.startswith("deconvolutions")
            }


@pytest.mark.parametrize(
    ("task", "network"), [("moco", "hrnet_tiny"), ("distillation", "resnet_tiny")]
)
def test_a_run_resumes_to_the_same_weights(frames, teacher, tmp_path, task, network):
    settings = ["optimizer.schedule=constant", f"distillation.teacher={teacher}"]
    words = ["--task", task, "--network", network, *SMALL, *settings, "--epochs"]
    assert pretrain(frames, tmp_path / "whole", *words, 2) == 0
    assert pretrain(frames, tmp_path / "resumed", *words, 1) == 0
    assert pretrain(frames, tmp_path / "resumed", *words, 2) == 0
    whole, resumed = (
        checkpoints.read(tmp_path / name / checkpoints.LAST)[0] for name in ("whole", "resumed")
    )
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_a_student_comes_closer_to_its_teacher(frames, teacher, tmp_path):
    settings = [f"distillation.teacher={teacher}", "samples_per_epoch=96", "batch_size=8"]
    words = ["--task", "distillation", "--epochs", 2, *SMALL, *settings, "augmentation.colour=0"]
    assert pretrain(frames, tmp_path, *words) == 0
    assert metrics_of(tmp_path)["val_similarity"] > 0.3
    assert checkpoints.load_network(tmp_path)[1]["data"][-1]["name"] == str(teacher)


def test_the_teachers_map_is_cut_to_what_the_student_sees(teacher, tmp_path):
    across, down = np.meshgrid(np.linspace(0, 255, 150), np.linspace(0, 255, 90))
    for index in range(8):
        picture = np.dstack([across, down, np.full_like(down, index)]).astype(np.uint8)
        cv2.imwrite(str(tmp_path / f"{index}.png"), picture)
    task = task_of(
        task="distillation",
        datasets=[str(tmp_path)],
        distillation={"teacher": str(teacher)},
        augmentation={"blur": 0, "colour": 0},
    )
    for seed in range(20):
        sample = task.sample(np.random.default_rng(seed))
        whole, view = (torch.tensor(sample[key])[None] for key in ("teacher_pixels", "to_picture"))
        part = features_in_view(whole.float(), view)[0].numpy()
        assert np.abs(cv2.resize(part, task.input_size) - sample["pixels"]).max() < 3


def test_a_teacher_looks_once_and_answers_the_same(teacher):
    pixels = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (3, 28, 42, 3), np.uint8))
    fresh, used, looked = Teacher(str(teacher)), Teacher(str(teacher)), []
    used._model.register_forward_pre_hook(lambda _, inputs: looked.append(len(inputs[0])))
    used.features(pixels[:2], "cpu")
    again = pixels[[2, 0, 2, 1]]
    torch.testing.assert_close(used.features(again, "cpu"), fresh.features(again, "cpu"))
    assert looked == [2, 1]


def test_moco_learns_to_match_views(tmp_path):
    rng = np.random.default_rng(0)
    for index in range(500):
        paints = rng.integers(30, 226, (2, 2, 3), np.uint8)
        cv2.imwrite(str(tmp_path / f"{index}.png"), cv2.resize(paints, (32, 32)))
    words = ["--task", "moco", "--network", "resnet_tiny", "--epochs", 2, *SMALL]
    settings = ["samples_per_epoch=960", "batch_size=16", "augmentation.colour=0.2"]
    assert pretrain(tmp_path, tmp_path / "run", *words, *settings) == 0
    first, last = metrics_of(tmp_path / "run")["history"]
    assert last["loss/contrast"] < first["loss/contrast"]
    assert last["loss/contrast"] < 2.1  # With a learning rate of nothing, it is 2.4.
    assert last["val_accuracy"] > 0.3  # among fifty


def test_a_pair_from_a_track_is_one_vehicle_in_two_frames(moments, tmp_path):
    bag = write_drive_bag(tmp_path / "drive", moments[:6])
    task = task_of(
        task="moco",
        datasets=[{"path": bag, "vehicles": True}],
        moco={"pairs": "track"},
        augmentation={"blur": 0, "colour": 0},
    )
    (dataset,) = task.datasets
    tracks = tracks_of(dataset, dataset.training)
    assert len(tracks) > 1
    assert max(map(len, tracks)) == 6
    assert {each.group for each in dataset.training}.isdisjoint(p.group for p in dataset.validation)
    assert any(each.get("shipped") for each in task.facts["data"])
    for number, track in enumerate(tracks):  # Paint says which track and frame a view is from.
        for frame, subject in enumerate(track):
            subject.picture.pixels()[:] = (number, frame, 0)
    for seed in range(20):
        sample = task.sample(np.random.default_rng(seed))
        (number, frame, _), (other_number, other_frame, _) = (
            sample["pixels"][0, 0],
            sample["key"][0, 0],
        )
        assert number == other_number
        assert frame != other_frame or len(tracks[number]) == 1


def test_a_long_video_is_thinned_evenly_and_its_end_held_out(tmp_path):
    with av.open(str(tmp_path / "drive.avi"), "w") as video:
        stream = video.add_stream("ffv1", 10, width=256, height=192, pix_fmt="bgr0")
        for index in range(24):
            image = np.full((192, 256, 3), 40 + index, np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        video.mux(stream.encode())
    spec = {"path": tmp_path / "drive.avi", "footage": {"memory_mb": 1}}
    (dataset,) = task_of(task="rotation", datasets=[spec]).datasets
    assert [each.pixels()[0, 0, 0] - 40 for each in dataset.training] == [0, 4, 8, 12, 16]
    assert [each.pixels()[0, 0, 0] - 40 for each in dataset.validation] == [20]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--set", "input_size=[96, 64]"], "rotation needs a square"),
        (["--set", "input_size=[40, 40]"], "multiples of 16"),
        (["--task", "moco", "--pairs", "track"], "no vehicle was tracked"),
        (["--pairs", "track"], "goes with --task moco"),
        (["--stride", 100], "fewer than two usable pictures"),
        (["--set", "datasets.0.validation_fraction=0"], "raise validation_fraction"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_run(frames, tmp_path, capsys, words, complaint):
    assert pretrain(frames, tmp_path / "run", *words) == 1
    assert complaint in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()
