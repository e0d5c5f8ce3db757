"""The weights that a run starts from, and the data and licences that come with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from vehicle_keypoints.core.bundle import MANIFEST, NETWORKS, load_bundle
from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.networks.backbones import HRNETS, RESNETS, TRANSFORMER, TRANSFORMER_IN_TIMM
from vehicle_keypoints_training import checkpoints
from vehicle_keypoints_training.recipe import PRETRAINING_TASKS, Recipe

_TINY = {"detector": "resnet_tiny", "keypoints": "hrnet_tiny"}
_USUAL_BACKBONES = {**_TINY, "classification": "resnet18"}
_SMALL_DATASET_VEHICLES = 50_000
_IMAGENET = {"name": "ImageNet", "licence": "non-commercial research", "credit": "Deng et al. 2009"}
_DINOV2 = {"name": "DINOv2", "licence": "Apache-2.0", "credit": "Oquab et al. 2023"}
_IN_TIMM = (*HRNETS, *RESNETS, TRANSFORMER)
_PER_POINT = ("heatmaps.", "anchor_heatmaps.", "point_from_summary.")


@dataclass(frozen=True)
class Start:
    name: str
    backbone: str
    tensors: Mapping[str, Tensor] = field(default_factory=dict)
    keypoints: Sequence[str] = ()
    input_size: tuple[int, int] | None = None
    data: Sequence[Mapping[str, str]] = ()

    def backbone_alone(self) -> "Start":
        """All that another task can use."""
        tensors = {k: each for k, each in self.tensors.items() if k.startswith("backbone.")}
        return replace(self, tensors=tensors, keypoints=(), input_size=None)

    def load_into(self, network: nn.Module, keypoints: Sequence[str] = ()) -> None:
        """A point's own weights follow its name. Points that are new keep their random ones."""
        with torch.no_grad():
            for name, tensor in network.state_dict().items():
                # Anchors that are new start on their points.
                old = self.tensors.get(name, self.tensors.get(name.removeprefix("anchor_")))
                if old is None:
                    continue
                if not name.startswith(_PER_POINT):
                    tensor.copy_(old)
                    continue
                rows = dict(zip(self.keypoints, old.chunk(len(self.keypoints)), strict=True))
                for point, row in zip(keypoints, tensor.chunk(len(keypoints)), strict=True):
                    row.copy_(rows.get(point, row))


def find_start(recipe: Recipe, vehicles: int) -> Start:
    name = recipe.start
    backbone = recipe.network or _USUAL_BACKBONES.get(recipe.task, _TINY["keypoints"])
    if name.lower() == "auto":
        name = _usual_start(recipe, backbone, vehicles)
    if name.lower() == "scratch":
        return Start("scratch", backbone)
    if name.lower().partition(":")[0] == "timm":
        return _from_timm(name.partition(":")[2] or backbone, recipe)
    path = None if name.lower() == "shipped" else Path(name).expanduser()
    if path and not (path / MANIFEST).exists():
        start = _from_run(path, recipe.task)
    elif recipe.task in NETWORKS:
        start = _from_bundle(path, recipe.task)
    else:
        network = "detector" if backbone == _TINY["detector"] else "keypoints"
        start = _from_bundle(path, network).backbone_alone()
    if start.backbone not in recipe.backbones:
        raise InputError(
            f"start: {name} is a {start.backbone}, and the {recipe.task} task takes "
            f"{', '.join(recipe.backbones)}"
        )
    if not recipe.use_shipped and any(each.get("shipped") for each in start.data):
        raise InputError(f"start: {name} comes from the shipped weights, and use_shipped is false")
    if recipe.network and recipe.network != start.backbone:
        raise InputError(
            f"start: {name} is a {start.backbone}, and the network is {recipe.network}"
        )
    return start


def _usual_start(recipe: Recipe, backbone: str, vehicles: int) -> str:
    is_small = vehicles < _SMALL_DATASET_VEHICLES
    if recipe.task in PRETRAINING_TASKS or not (recipe.use_shipped and is_small):
        return "scratch"
    if backbone in _IN_TIMM:
        return "timm"
    return "shipped" if recipe.task in NETWORKS else "scratch"


def marked_as_shipped(data: Sequence[Mapping[str, str]]) -> list[Mapping[str, str]]:
    return [{**each, "shipped": "yes"} for each in data]


def _from_bundle(folder: Path | None, task: str) -> Start:
    bundle = load_bundle(folder)
    info = bundle.info(task)
    if info.architecture is None:
        raise InputError(
            f"{bundle.folder}: its {task} is an ONNX graph alone, and cannot be trained"
        )
    is_shipped = bundle.hashes[f"{task}.onnx"] == load_bundle().hashes[f"{task}.onnx"]
    return Start(
        str(folder or "shipped"),
        info.architecture["backbone"],
        safetensors.torch.load(bundle.read(f"{task}.safetensors")),
        bundle.schema.names,
        bundle.keypoints.crop_size if task == "keypoints" else None,
        marked_as_shipped(info.data) if is_shipped else info.data,
    )


def _from_run(path: Path, task: str) -> Start:
    tensors, facts = checkpoints.read(checkpoints.find(path))
    with reading(path):
        start = Start(
            str(path),
            facts["architecture"]["backbone"],
            checkpoints.weights(tensors),
            facts["schema"]["names"] if "schema" in facts else (),
            tuple(facts["input_size"]),
            facts["data"],
        )
        is_same_network = task in NETWORKS and task == facts["recipe"]["task"]
    return start if is_same_network else start.backbone_alone()


def _from_timm(name: str, recipe: Recipe) -> Start:
    import timm

    backbone = name.partition(".")[0]
    is_known = backbone in _IN_TIMM and backbone in recipe.backbones
    if not is_known or recipe.network not in ("", backbone):
        raise InputError(f"start: timm has no weights {name!r} for the network {recipe.network!r}")
    try:
        model = timm.create_model(name.replace(TRANSFORMER, TRANSFORMER_IN_TIMM), pretrained=True)
    except Exception as error:  # The hub's client has many errors of its own.
        raise InputError(
            f"timm's weights for {name} could not be fetched ({type(error).__name__}): "
            "go online, or set start=scratch"
        ) from error
    first, data = ("patch_embed.proj", _DINOV2) if backbone == TRANSFORMER else ("conv1", _IMAGENET)
    weights: dict[str, Any] = model.state_dict()
    weights[f"{first}.weight"] = weights[f"{first}.weight"].flip(1)  # Our pixels are BGR.
    tensors = {f"backbone.timm.{key}": tensor for key, tensor in weights.items()}
    return Start(f"timm:{name}", backbone, tensors, data=[data])
