"""Starts or resumes the run in a folder."""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from vehicle_keypoints.core.arrays import with_nulls
from vehicle_keypoints.core.bundle import NETWORKS
from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.core.memory import keep_large_blocks
from vehicle_keypoints.core.schema import CLASSES, Schema
from vehicle_keypoints.core.windows import Size
from vehicle_keypoints.networks.backbones import HRNETS, TRANSFORMER
from vehicle_keypoints_training import checkpoints, datasets, devices, loop, schemas, shapes
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.datasets.fraction import stratified_fraction
from vehicle_keypoints_training.datasets.spec import FORMATS_FROM_SHIPPED_SHAPE
from vehicle_keypoints_training.freezing import freeze
from vehicle_keypoints_training.history import History
from vehicle_keypoints_training.networks import build_network
from vehicle_keypoints_training.networks.trunks import CIFAR_RESNET
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.starts import Start, find_start
from vehicle_keypoints_training.tasks.base import Task, count_vehicles
from vehicle_keypoints_training.tasks.classification import ClassificationTask
from vehicle_keypoints_training.tasks.detector import DetectorTask
from vehicle_keypoints_training.tasks.keypoint_teacher import KeypointTeacher
from vehicle_keypoints_training.tasks.keypoints import KeypointTask
from vehicle_keypoints_training.tasks.picture_task import PictureTask
from vehicle_keypoints_training.tasks.pretraining.distillation import DistillationTask
from vehicle_keypoints_training.tasks.pretraining.moco import MocoTask
from vehicle_keypoints_training.tasks.pretraining.rotation import RotationTask

_PICTURE_TASKS: dict[str, type[PictureTask]] = {
    "classification": ClassificationTask,
    "rotation": RotationTask,
    "moco": MocoTask,
    "distillation": DistillationTask,
}
_TASKS: dict[str, type[Task]] = {
    "detector": DetectorTask,
    "keypoints": KeypointTask,
    **_PICTURE_TASKS,
}
_INPUT_SIZES = {"detector": (224, 128), "keypoints": (96, 64)}
_LARGE_CROP = (256, 192)
_PICTURE_SIDES_PX = {CIFAR_RESNET: 32, "hrnet_tiny": 64, "resnet_tiny": 96}
_LARGE_PICTURE_SIDE_PX = 224
_HRNET_SIDE_STEPS_PX = {"hrnet_tiny": 16, **dict.fromkeys(HRNETS, 32)}
_LEARNING_RATES = {"muon": 0.003, "adamw": 0.001, "adam": 0.001, "sgd": 0.01}
_FINE_TUNING_SHARE = 0.4
_SHIPPED_LABELS = {
    "name": "labels from the shipped models",
    "licence": "research use",
    "credit": "model-labelled",
    "shipped": "yes",
}
_log = logging.getLogger(__name__)


def fit(recipe: Recipe, run: Path) -> History:
    worker = devices.worker()
    stored = worker.from_leader(lambda: _stored_facts(recipe, run))
    keep_large_blocks()
    loaded = load_datasets(recipe)
    start = None if stored else find_start(recipe, count_vehicles(loaded))
    facts = plan(recipe, loaded, start) if start else stored
    task = build_task(recipe, loaded, facts)
    torch.manual_seed(recipe.seed)
    network = build_network(recipe.task, facts["architecture"])
    if start:
        task.prepare(network, start)
    if recipe.freeze_percent:
        freeze(network, recipe.freeze_percent)
    _log.info(
        "Training %s from %s", facts["architecture"]["backbone"], start.name if start else run
    )
    run.mkdir(parents=True, exist_ok=True)
    return loop.train(task, network, run, worker)


def load_datasets(recipe: Recipe) -> list[Dataset]:
    loaded = read_datasets(recipe)
    for index, each in enumerate(loaded):
        if any(each.spec.name == other.spec.name for other in loaded[:index]):  # Names key figures.
            spec = each.spec.model_copy(update={"name": f"{each.spec.name}_{index}"})
            loaded[index] = replace(each, spec=spec)
        if each.bad_records:
            count, first = len(each.bad_records), each.bad_records[0]
            _log.warning(
                "%d bad records left out; `inspect` names all. The first: %s", count, first
            )
    return loaded


def read_datasets(recipe: Recipe) -> list[Dataset]:
    """As the task reads them, with the recipe's share of the labels."""
    return [
        replace(
            each, training=stratified_fraction(each.training, recipe.label_fraction, recipe.seed)
        )
        for each in map(datasets.load, recipe.datasets_as_read())
    ]


def build_task(recipe: Recipe, loaded: list[Dataset], facts: Mapping[str, Any]) -> Task:
    return _TASKS[recipe.task](recipe, loaded, facts)


def plan(recipe: Recipe, loaded: list[Dataset], start: Start) -> dict[str, Any]:
    """All that the recipe leaves to its data and its start. Every checkpoint stores this."""
    rate = _LEARNING_RATES[recipe.optimizer.name] * (_FINE_TUNING_SHARE if start.tensors else 1)
    if recipe.freeze_percent and not start.tensors:
        raise InputError(
            "freeze_percent: the run starts from scratch, so set start to a run or timm"
        )
    if recipe.freeze_percent and start.backbone == TRANSFORMER:
        raise InputError(
            f"freeze_percent counts convolutions: for {TRANSFORMER}, use optimizer.trunk_rate_share"
        )
    data = [
        *start.data,
        *(
            {key: getattr(each.spec, key) for key in ("name", "licence", "credit")}
            for each in loaded
        ),
    ]
    facts: dict[str, Any] = {
        "recipe": recipe.model_dump(mode="json"),
        "folder": str(Path.cwd()),  # where the recipe's paths start
        "architecture": {"backbone": start.backbone, "classes": len(CLASSES)},
        "input_size": _input_size(recipe, start),
        "learning_rate": recipe.optimizer.learning_rate or rate,
    }
    derived = [
        each.spec.name
        for each in loaded
        if each.is_from_shipped or _is_projected(each, recipe.task)
    ]
    if derived and not recipe.use_shipped:
        raise InputError(f"{derived[0]} was made with the shipped models, and use_shipped is false")
    data += [_SHIPPED_LABELS] * any(each.is_from_shipped for each in loaded)
    uses_shipped_shape = any(_is_projected(each, recipe.task) for each in loaded)
    if recipe.task == "keypoints":
        schema = schemas.joint_schema(
            recipe.keypoints, [each.schema for each in loaded if each.schema]
        )
        vehicles = [v for each in loaded for picture in each.training for v in picture.vehicles]
        found, is_shipped = shapes.find_shapes(recipe, schema, vehicles)
        uses_shipped_shape |= is_shipped
        facts["architecture"] = {"backbone": start.backbone, "keypoints": len(schema.names)}
        if len({each.is_projected for each in vehicles if each.keypoints}) > 1:
            facts["architecture"]["anchored"] = True
        facts["schema"] = asdict(schema)
        facts["shapes"] = found and {label: asdict(shape) for label, shape in found.items()}
        _say_of_flipping(recipe, schema)
    if recipe.teacher:
        inherited = KeypointTeacher(recipe.teacher, facts).data
        if not recipe.use_shipped and any(each.get("shipped") for each in inherited):
            raise InputError("teacher: it comes from the shipped models, and use_shipped is false")
        data += inherited
    if recipe.task in _PICTURE_TASKS:
        facts |= _PICTURE_TASKS[recipe.task].plan(recipe, loaded, facts["input_size"])
        facts["architecture"]["backbone"] = start.backbone
        data += facts.get("data", [])
    data += [shapes.SHIPPED_SHAPE_DATA] * uses_shipped_shape
    facts["data"] = list(
        {(each["name"], each["licence"]): each for each in reversed(data)}.values()
    )[::-1]
    return dict(json.loads(json.dumps(facts, default=with_nulls)))


def recipe_of(facts: Mapping[str, Any]) -> Recipe:
    """A stored run's recipe, with paths that hold from any folder."""
    recipe, folder = Recipe.checked(facts["recipe"]), Path(facts["folder"])
    if not folder.is_dir():  # The run was moved here from another machine.
        return recipe
    specs = [
        each.model_copy(
            update={"path": folder / each.path, "images": each.images and folder / each.images}
        )
        for each in recipe.datasets
    ]
    return recipe.model_copy(update={"datasets": specs})


def _input_size(recipe: Recipe, start: Start) -> Size:
    size = recipe.input_size or start.input_size
    if recipe.task in NETWORKS:
        is_large = recipe.task == "keypoints" and start.backbone not in ("hrnet_tiny", TRANSFORMER)
        return size or (_LARGE_CROP if is_large else _INPUT_SIZES[recipe.task])
    side_px = _PICTURE_SIDES_PX.get(start.backbone, _LARGE_PICTURE_SIDE_PX)
    size, step_px = size or (side_px, side_px), _HRNET_SIDE_STEPS_PX.get(start.backbone, 1)
    if size[0] % step_px or size[1] % step_px:
        raise InputError(f"input_size: {start.backbone} needs multiples of {step_px} for this task")
    return size


def _is_projected(dataset: Dataset, task: str) -> bool:
    """Whether what this task learns from it is the shipped shape, projected."""
    return dataset.spec.format in (
        FORMATS_FROM_SHIPPED_SHAPE if task == "keypoints" else ["generated"]
    )


def _say_of_flipping(recipe: Recipe, schema: Schema) -> None:
    if recipe.augmentation.flip and not schemas.can_flip(schema):
        _log.warning(
            "Flipping is off, since the mirror pairs are unknown: set keypoints.mirror_pairs"
        )


def _stored_facts(recipe: Recipe, run: Path) -> dict[str, Any]:
    if not (run / checkpoints.LAST).exists():
        if (run / "metrics.json").exists() or (run / checkpoints.BEST).exists():
            raise InputError(
                f"{run} holds earlier results and no {checkpoints.LAST}: choose another --output"
            )
        return {}
    _, facts = checkpoints.read(run / checkpoints.LAST)
    with reading(run / checkpoints.LAST):
        stored = Recipe.checked(facts["recipe"])
    # These carry a run on. Anything else would overwrite it with another.
    free = ("epochs", "compile", "loading")
    changed = [
        name for name, value in recipe if value != getattr(stored, name) and name not in free
    ]
    if changed:
        raise InputError(
            f"{run} holds a run whose recipe has other {changed[0]}: choose another --output"
        )
    return {**facts, "recipe": recipe.model_dump(mode="json")}
