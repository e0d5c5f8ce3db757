"""`label --self-training`: which points it keeps."""

from dataclasses import replace

import numpy as np
import pytest
from drive_bags import write_drive_bag
from toy_labels import QUICK, write_coco

from vehicle_keypoints.core.pipeline import Pipeline
from vehicle_keypoints_training import datasets
from vehicle_keypoints_training.commands.main import main
from vehicle_keypoints_training.datasets.spec import DatasetSpec
from vehicle_keypoints_training.labelling.agreement import agreeing_points


def label(source, output, *words):
    words = ["label", source, "--self-training", "--output", output, "--threads", 1, *words]
    return main(list(map(str, words)))


def test_a_point_needs_both_the_fit_and_the_track(backend, moments):
    pipeline = Pipeline(backend)
    *_, result = (pipeline.process(m.image, m.camera, m.stamp_ns) for m in moments[:10])

    def agreeing(vehicle):
        return agreeing_points(vehicle, moments[0].camera, result.to_camera)

    vehicle = max(result.vehicles, key=lambda each: agreeing(each).sum())
    points, kept = vehicle.keypoints, agreeing(vehicle)
    assert kept.mean() > 0.7

    pixels = points.pixels.copy()
    pixels[kept.argmax()] += 0.1 * np.ptp(vehicle.box[::2])
    astray = agreeing(replace(vehicle, keypoints=replace(points, pixels=pixels)))
    assert np.flatnonzero(astray != kept).tolist() == [kept.argmax()]

    aside = np.array([1.0, 0, 0])
    fitted, tracked = (
        replace(each, position_m=each.position_m + aside)
        for each in (vehicle.measured_pose, vehicle.pose)
    )
    on_track = replace(points, positions_m=points.positions_m + aside)
    assert not agreeing(replace(vehicle, measured_pose=fitted)).any()
    assert not agreeing(replace(vehicle, pose=tracked, keypoints=on_track)).any()


def test_a_drive_becomes_labels_that_fit_takes(moments, tmp_path):
    assert label(write_drive_bag(tmp_path / "drive", moments[:10]), tmp_path / "labels") == 0
    pictures = datasets.load(DatasetSpec(path=tmp_path / "labels", validation_fraction=0)).training
    assert min(each.source.name for each in pictures) > "drive_000002.jpg"  # Tracks settle first.
    assert all(v.is_model_labelled and v.keypoints for each in pictures for v in each.vehicles)
    own = write_coco(tmp_path, moments[:4])
    sets = f"[{own}, {{path: {tmp_path}/labels, validation_fraction: 0}}]"
    words = ["fit", str(tmp_path), "--epochs", "1", "--output", str(tmp_path / "run"), *QUICK]
    assert main([*words, f"datasets={sets}"]) == 0


@pytest.mark.parametrize(("words", "need"), [([], "tracks"), (["--fps", 10], "poses")])
def test_it_says_what_the_input_lacks(moments, tmp_path, capsys, words, need):
    write_coco(tmp_path, moments[:1])
    assert label(tmp_path / "drive0", tmp_path / "labels", *words) == 1
    assert f"self-training needs {need}" in capsys.readouterr().err
