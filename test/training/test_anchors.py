"""Drawn labels teach points, and projected ones teach the anchors that poses are fitted to."""

import numpy as np
import torch
from label_files import load, points_of, put, put_pictures
from toy_labels import write_coco

from vehicle_keypoints.core.backend import anchors_of
from vehicle_keypoints.core.schema import DEFAULT_SCHEMA, DEFAULT_SHAPES
from vehicle_keypoints.networks.keypoints import KeypointNetwork
from vehicle_keypoints.networks.layers import normalise
from vehicle_keypoints_training import runs
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.starts import Start
from vehicle_keypoints_training.tasks.keypoint_losses import keypoint_losses


def test_each_kind_of_label_teaches_its_own_head():
    torch.manual_seed(0)
    network = KeypointNetwork(1, anchored=True, widths=(8, 16), modules=(1,))
    pixels = torch.randint(0, 255, (1, 32, 48, 3), dtype=torch.uint8).repeat(2, 1, 1, 1)
    batch = {
        "pixels": pixels,
        "points": torch.tensor([[[20.0, 14, 1]], [[22.5, 15.5, 1]]]),
        "is_projected": torch.tensor([True, False]),
        "is_vehicle": torch.ones(2),
        "log_size_m": torch.zeros(2, 3),
        "fleet_log_size_m": torch.full((2, 3), torch.nan),
    }
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for step in range(150):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / 150)
        optimizer.zero_grad()
        sum(keypoint_losses(network.estimates(normalise(pixels)), batch).values()).backward()
        optimizer.step()
    points = network(pixels)[0].detach().numpy()[0, 0]
    np.testing.assert_allclose(anchors_of(points), [20, 14], atol=0.4)
    np.testing.assert_allclose(points[:2], [22.5, 15.5], atol=0.4)


def test_new_anchors_start_on_their_points():
    plain, anchored = KeypointNetwork(2).eval(), KeypointNetwork(2, anchored=True).eval()
    Start("", "hrnet_tiny", plain.state_dict(), "ab").load_into(anchored, "ab")
    pixels = torch.randint(0, 255, (2, 64, 96, 3), dtype=torch.uint8)
    wanted = plain(pixels)[0]
    torch.testing.assert_close(anchored(pixels)[0], torch.cat([wanted, wanted[..., :2]], -1))


def test_only_a_mix_of_both_kinds_gets_anchors(moments, tmp_path):
    drawn, projected = str(write_coco(tmp_path, moments[:4])), {"format": "generated", "count": 2}
    for datasets, is_anchored in ([drawn], False), ([projected], False), ([drawn, projected], True):
        recipe = Recipe.checked({"datasets": datasets})
        facts = runs.plan(recipe, runs.load_datasets(recipe), Start("scratch", "hrnet_tiny"))
        assert facts["architecture"].get("anchored", False) == is_anchored


def test_a_stanford_car_has_its_models_size(tmp_path):
    put_pictures(tmp_path / "images", "a.png")
    from_the_left = [[-1, 0, 0], [0, -1, 0], [0, 0, 1]]
    lens = {"fx": 300, "fy": 300, "cx": 100, "cy": 50, "R": from_the_left, "t": [0, 0, 2]}
    put(
        tmp_path / "poses.jsonl",
        {"file": "a.png", "cad_model": "a2d50e", "size": [200, 100]} | lens,
    )
    (smart,) = load(tmp_path, format="stanford").training[0].vehicles
    assert smart.size_m.tolist() == [2.7, 1.56, 1.54]
    forward, left, up = (
        DEFAULT_SHAPES["car"].points[0] * smart.size_m / np.linalg.norm(smart.size_m)
    )
    wanted = [100 - 300 * forward / (2 - left), 50 - 300 * up / (2 - left), 1]
    np.testing.assert_allclose(smart.keypoints["front_left_wheel"], wanted)
    assert smart.keypoints["front_right_wheel"][2] == 0


def test_car_parts_outlines_give_named_wheels_and_lamps(tmp_path):
    def square(x, y, half):
        return [x - half, y - half, x + half, y - half, x + half, y + half, x - half, y + half]

    parts = {
        "wheel": [square(50, 80, 12), square(150, 80, 12)],
        "front_left_door": [square(85, 50, 20)],
        "back_left_door": [square(120, 50, 20)],
        "front_left_light": [square(20, 50, 5)],
    }
    put_pictures(tmp_path / "images", "a.png")
    tree = {
        "images": [{"id": 0, "file_name": "a.png"}],
        "categories": [{"id": name, "name": name} for name in parts],
        "annotations": [
            {"image_id": 0, "category_id": name, "segmentation": each}
            for name, each in parts.items()
        ],
    }
    put(tmp_path / "annotations.json", tree)
    dataset = load(tmp_path, format="car_parts")
    assert dataset.schema == DEFAULT_SCHEMA
    assert points_of(dataset.training[0].vehicles[0]) == {
        "front_left_wheel": [50, 80, 1],
        "rear_left_wheel": [150, 80, 1],
        "left_headlight": [20, 50, 1],
    }
