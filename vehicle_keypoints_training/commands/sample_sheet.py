"""A sheet of training samples, as the network gets them, with their labels drawn on."""

import cv2
import numpy as np

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.drawing import draw_points, write
from vehicle_keypoints.core.schema import Schema
from vehicle_keypoints_training import runs
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.starts import find_start
from vehicle_keypoints_training.tasks.base import Sample, count_vehicles
from vehicle_keypoints_training.tasks.keypoints import KeypointTask

_COLUMNS, _ROWS, _TILE_WIDTH_PX = 6, 5, 288


def draw_samples(recipe: Recipe, loaded: list[Dataset]) -> Array:
    # Neither changes a sample: one would be downloaded, and the other learnt.
    start = "scratch" if recipe.start.lower().startswith(("auto", "timm")) else recipe.start
    keypoints = recipe.keypoints.model_copy(update={"shape": "none"})
    recipe = recipe.model_copy(update={"start": start, "keypoints": keypoints})
    facts = runs.plan(recipe, loaded, find_start(recipe, count_vehicles(loaded)))
    task, rng = runs.build_task(recipe, loaded, facts), np.random.default_rng(recipe.seed)
    schema = task.schema if isinstance(task, KeypointTask) else None
    rows = [[_tile(task.sample(rng), schema) for _ in range(_COLUMNS)] for _ in range(_ROWS)]
    return np.vstack([np.hstack(row) for row in rows])


def _tile(sample: Sample, schema: Schema | None) -> Array:
    zoom = _TILE_WIDTH_PX / sample["pixels"].shape[1]
    tile = cv2.resize(sample["pixels"], None, fx=zoom, fy=zoom)
    if schema:
        points = sample["points"]
        draw_points(tile, points[:, :2] * zoom - 0.5, points[:, 2] != 0, schema, 4)
        if not sample["is_vehicle"]:
            write(tile, "no vehicle", np.array([4, 14]), [255.0] * 3)
    elif "heat" in sample:
        counts = cv2.resize(sample["counts"], tile.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        tile[counts == 0] //= 3
        for x1, y1, x2, y2 in (sample["boxes"][sample["heat"] == 1] * zoom).astype(int).tolist():
            cv2.rectangle(tile, (x1, y1), (x2, y2), (60, 255, 60))
    return cv2.copyMakeBorder(tile, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
