"""`evaluate`: scores a keypoint network, given the vehicles' true boxes, or a classifier."""

import json
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2

from vehicle_keypoints.core.bundle import MANIFEST, load_bundle
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.schema import Schema
from vehicle_keypoints.core.windows import Size
from vehicle_keypoints.replay.writers import check_free
from vehicle_keypoints_training import checkpoints, runs
from vehicle_keypoints_training.datasets.records import Picture
from vehicle_keypoints_training.export.graphs import graph_runner
from vehicle_keypoints_training.recipe import Recipe, make_recipe
from vehicle_keypoints_training.scoring import confusion
from vehicle_keypoints_training.scoring.figures import figures
from vehicle_keypoints_training.scoring.predictions import instances, predict, with_points
from vehicle_keypoints_training.scoring.worst_cases import worst_cases
from vehicle_keypoints_training.tasks.base import Runner, runner_of
from vehicle_keypoints_training.tasks.classification import confusion_of

_SCORES = "metrics.json"
_COLUMNS = ("pck0.05", "pck0.1", "ap", "ar")


def main(arguments: Namespace) -> None:
    if (arguments.output / checkpoints.LAST).exists():
        raise InputError(
            f"{arguments.output} is a run, with a metrics.json of its own: choose another --output"
        )
    task = "keypoints"
    if not (arguments.model / MANIFEST).exists():
        task = checkpoints.read(checkpoints.find(arguments.model))[1]["recipe"]["task"]
    if task == "keypoints":
        _score_keypoints(arguments)
    elif task == "classification":
        _score_classifier(arguments)
    elif task == "detector":
        raise InputError(
            f"{arguments.model} is a detector: export it, and score it with "
            "`vehicle-keypoints evaluate`"
        )
    else:
        raise InputError(
            f"{arguments.model} is a {task} run: score a run that `fit` starts from it"
        )


def _score_classifier(arguments: Namespace) -> None:
    outputs = [arguments.output / name for name in (_SCORES, *confusion.FILES)]
    check_free(outputs, arguments.overwrite)
    network, facts = checkpoints.load_network(arguments.model)
    found = confusion_of(runner_of(network), _pictures(arguments, runs.recipe_of(facts)), facts)
    _write_scores(found.figures(), arguments.output)
    found.write(arguments.output, "")
    print("  ".join(f"{name} {value:.3f}" for name, value in found.figures().items()))
    print(f"Written: {', '.join(map(str, outputs))}")


def _write_scores(result: Mapping[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"version": 1, **result}, indent=1, allow_nan=False)
    (folder / _SCORES).write_text(text + "\n", "utf-8")


def _score_keypoints(arguments: Namespace) -> None:
    scores, sheet = arguments.output / _SCORES, arguments.output / "worst_cases.jpg"
    check_free([scores, sheet], arguments.overwrite)
    run, schema, crop_size, recipe = _open_model(arguments.model)
    vehicles = with_points(instances(_pictures(arguments, recipe)), schema)
    if not vehicles:
        source = arguments.dataset or arguments.model
        raise InputError(
            f"{source}: no vehicle has a point of the model's: {', '.join(schema.names)}"
        )
    found = predict(run, vehicles, schema, crop_size)
    result = figures(found, schema)
    _write_scores(result, arguments.output)
    sheet.write_bytes(cv2.imencode(".jpg", worst_cases(found, schema))[1].tobytes())
    groups = [result[name] for name in ("by_size", "by_occlusion", "by_keypoint")]
    print(f"{'':28}{'points':>8}" + "".join(f"{name:>9}" for name in _COLUMNS))
    for name, row in [("all", result), *(item for group in groups for item in group.items())]:
        if row["points"]:
            print(f"{name:28}{row['points']:8}" + "".join(f"{row[each]:9.3f}" for each in _COLUMNS))
    print(f"Written: {scores} and {sheet}")


def _open_model(path: Path) -> tuple[Runner, Schema, Size, Recipe | None]:
    if (path / MANIFEST).exists():
        bundle = load_bundle(path)
        return (
            graph_runner(bundle.read("keypoints.onnx")),
            bundle.schema,
            bundle.keypoints.crop_size,
            None,
        )
    network, facts = checkpoints.load_network(path)
    return (
        runner_of(network),
        Schema.from_json(facts["schema"]),
        tuple(facts["input_size"]),
        runs.recipe_of(facts),
    )


def _pictures(arguments: Namespace, own: Recipe | None) -> list[Picture]:
    """A run is never scored on what it was trained on."""
    trained = {spec.path.resolve() for spec in own.datasets} if own else set()
    if arguments.dataset and arguments.dataset.resolve() not in trained:
        spec = {"path": arguments.dataset, "images": arguments.images, "validation_fraction": 0}
        values = {"task": own and own.task, "datasets": [spec]}
        (dataset,) = runs.load_datasets(make_recipe(values, {}, arguments.dataset))
        return dataset.training + dataset.validation + dataset.test
    if own is None:
        raise InputError(f"{arguments.model} is a bundle: name a dataset to score it on")
    named = [
        s
        for s in own.datasets
        if not arguments.dataset or s.path.resolve() == arguments.dataset.resolve()
    ]
    print("Scoring the run's validation pictures.")
    loaded = runs.load_datasets(own.model_copy(update={"datasets": named}))
    return [picture for each in loaded for picture in each.validation]
