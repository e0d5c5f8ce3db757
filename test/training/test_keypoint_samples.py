"""What the keypoint network learns of sizes, and of what is no vehicle."""

import numpy as np
import pytest
import torch
from toy_labels import write_coco

from vehicle_keypoints.core.windows import PADDING_GREY
from vehicle_keypoints_training import runs
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.starts import Start
from vehicle_keypoints_training.tasks.keypoint_losses import size_error


def samples_of(count, **keys):
    recipe = Recipe.checked(keys)
    loaded = runs.load_datasets(recipe)
    task = runs.build_task(recipe, loaded, runs.plan(recipe, loaded, Start("", "hrnet_tiny")))
    return [task.sample(np.random.default_rng(seed)) for seed in range(count)]


def test_a_fleets_mean_binds_its_cars_only_on_average():
    unknown, fleet = torch.full((2, 3), torch.nan), torch.ones(2, 3)
    unlike = fleet + torch.tensor([[0.2], [-0.2]])
    assert size_error(unlike, unknown, fleet) == pytest.approx(0, abs=1e-6)
    assert size_error(unlike - 0.1, unknown, fleet) == pytest.approx(0.1)
    assert size_error(unlike, fleet, unknown) == pytest.approx(0.2)
    assert size_error(unlike, unknown, unknown) == 0


def test_a_fleets_mean_goes_to_cars_without_a_size_of_their_own(moments, tmp_path):
    mean = {"mean_car_size_m": [5, 2, 1.5]}
    plain = {"path": str(write_coco(tmp_path, moments[:4])), **mean}
    sizes = np.array([each["fleet_log_size_m"] for each in samples_of(30, datasets=[plain])])
    assert np.nanmean(np.exp(sizes), 0) == pytest.approx([5, 2, 1.5])
    sized = samples_of(30, datasets=[{"format": "generated", "count": 2, **mean}])
    assert np.isnan([each["fleet_log_size_m"] for each in sized]).all()


def test_the_frames_side_does_not_vouch_for_a_vehicle():
    samples = samples_of(
        600,
        datasets=[{"format": "generated", "count": 3}],
        augmentation={"misframed": 0.4, "half_body": 0.3},
    )
    is_cut = np.array(
        [(s["pixels"][:, [0, -1]] == PADDING_GREY).all((0, 2)).any() for s in samples]
    )
    is_vehicle = np.array([each["is_vehicle"] == 1 for each in samples])
    assert is_cut[~is_vehicle].mean() > 0.7 * is_cut[is_vehicle].mean() > 0
