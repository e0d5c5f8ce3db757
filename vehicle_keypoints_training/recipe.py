"""A recipe: all that decides a training run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from vehicle_keypoints.core.errors import reading
from vehicle_keypoints.networks.backbones import DETECTOR_BACKBONES, KEYPOINT_BACKBONES, TRANSFORMER
from vehicle_keypoints_training.datasets.decoded import USUAL_MEMORY_MB
from vehicle_keypoints_training.datasets.spec import DatasetSpec
from vehicle_keypoints_training.networks.trunks import TRUNKS
from vehicle_keypoints_training.sections import Section, overridden

RECIPES = Path(__file__).parent / "recipes"
PRETRAINING_TASKS = ("rotation", "moco", "distillation")
_FORMATS = {"classification": "class_labels", **dict.fromkeys(PRETRAINING_TASKS, "unlabelled")}
_Chance = Annotated[float, Field(ge=0, le=1)]
_Side = Annotated[int, Field(ge=16, le=2048)]
_Metres = Annotated[float, Field(gt=0, le=100)]


class Augmentation(Section):
    flip: _Chance = 0.5
    rotation_deg: float = Field(default=4.0, ge=0, le=180)
    scale: _Chance = 0.07
    shift: _Chance = 0.04
    half_body: _Chance = 0.12
    misframed: _Chance = 0.0
    occlusion: _Chance = 0.3
    blur: _Chance = 0.3
    shade: _Chance = 0.0
    haze: _Chance = 0.0
    colour: float = Field(default=1.0, ge=0, le=5)


class Optimizer(Section):
    name: Literal["muon", "adamw", "adam", "sgd"] = "muon"
    learning_rate: float | None = Field(default=None, gt=0)  # None: lower when fine-tuning
    trunk_rate_share: float = Field(default=1.0, gt=0, le=1)  # for the layers that timm supplies
    weight_decay: float = Field(default=0.05, ge=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)
    schedule: Literal["linear", "cosine", "step", "constant"] = "linear"


class Loading(Section):
    processes: int | None = Field(default=None, ge=0, le=256)  # None: by the device and the cores
    memory_mb: int = Field(default=USUAL_MEMORY_MB, ge=1)  # for decoded pictures


class Keypoints(Section):
    """What is left empty comes from the datasets."""

    names: list[str] = []
    mirror_pairs: list[tuple[str, str]] = []
    skeleton: list[tuple[str, str]] = []
    shape: str = "auto"  # auto, learn, none, or a file
    vehicle_size_m: tuple[_Metres, _Metres, _Metres] = (4.3, 1.8, 1.5)  # scales a learnt shape


class Classification(Section):
    balance: bool = False  # draws each class equally often
    dropout: float = Field(default=0.0, ge=0, lt=1)
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)


class Moco(Section):
    pairs: Literal["picture", "track"] = "picture"  # what a pair's two views are taken from
    temperature: float = Field(default=0.2, ge=0.01)
    momentum: _Chance = 0.99


class Distillation(Section):
    teacher: str = "facebook/dinov2-small"  # a Hugging Face DINOv2's name or folder
    licence: str = "Apache-2.0"


class Recipe(Section):
    task: Literal["detector", "keypoints", "classification", "rotation", "moco", "distillation"] = (
        "keypoints"
    )
    datasets: list[DatasetSpec] = Field(min_length=1)
    label_fraction: float = Field(default=1.0, gt=0, le=1)  # of the training pictures, by `seed`
    network: str = ""  # a backbone's name; empty for that of `start`, or the shipped one's
    start: str = "auto"  # auto, scratch, shipped, timm, timm:NAME, or a bundle, run or checkpoint
    teacher: str = ""  # a keypoint run or checkpoint, whose answers are imitated beside the labels
    use_shipped: bool = True  # False refuses the shipped weights and shape, which are for research
    freeze_percent: float = Field(default=0.0, ge=0, le=100)  # of the backbone, from its input on
    keypoints: Keypoints = Keypoints()
    classification: Classification = Classification()
    moco: Moco = Moco()
    distillation: Distillation = Distillation()
    input_size: tuple[_Side, _Side] | None = None  # width, height
    epochs: int = Field(default=20, ge=1)
    samples_per_epoch: int | None = Field(default=None, ge=1)
    batch_size: int = Field(default=32, ge=2, le=4096)
    seed: int = Field(default=0, ge=0)
    optimizer: Optimizer = Optimizer()
    augmentation: Augmentation = Augmentation()
    loading: Loading = Loading()
    mixed_precision: bool = True
    compile: bool = False
    weight_averaging: float = Field(
        default=0.0, ge=0, lt=1
    )  # the moving average's decay; 0 for none

    @field_validator("datasets", mode="before")
    @classmethod
    def _paths_alone(cls, values: Any) -> Any:
        values = values if isinstance(values, list) else [values]
        return [{"path": each} if isinstance(each, str) else each for each in values]

    @field_validator("network")
    @classmethod
    def _lower_case(cls, name: str) -> str:
        return name.strip().lower()

    @field_validator("freeze_percent", mode="before")
    @classmethod
    def _without_percent_sign(cls, value: Any) -> Any:
        return value.removesuffix("%") if isinstance(value, str) else value

    @model_validator(mode="after")
    def _known_network(self) -> "Recipe":
        if self.network and self.network not in self.backbones:
            raise ValueError(f"network: {self.network!r} is not one of {', '.join(self.backbones)}")
        return self

    @model_validator(mode="after")
    def _percent_is_no_fraction(self) -> "Recipe":
        if 0 < self.freeze_percent <= 1:
            raise ValueError(f"freeze_percent: write {100 * self.freeze_percent:g} for that share")
        return self

    @model_validator(mode="after")
    def _only_keypoints_have_teachers(self) -> "Recipe":
        if self.teacher and self.task != "keypoints":
            raise ValueError(f"teacher: it serves the keypoints task, not {self.task}")
        return self

    @model_validator(mode="after")
    def _labels_suit_the_task(self) -> "Recipe":
        for spec in () if self.task in PRETRAINING_TASKS else self.datasets_as_read():
            has_classes = spec.format == "class_labels"
            if spec.format == "unlabelled" or has_classes != (self.task == "classification"):
                raise ValueError(f"the {self.task} task cannot learn from the format {spec.format}")
        return self

    @property
    def backbones(self) -> tuple[str, ...]:
        """Those that the task can have."""
        own = {"detector": DETECTOR_BACKBONES, "keypoints": (*KEYPOINT_BACKBONES, TRANSFORMER)}
        return own.get(self.task, TRUNKS)

    def datasets_as_read(self) -> list[DatasetSpec]:
        """Where the format is `auto`, the task says what a folder is."""
        usual = _FORMATS.get(self.task, "auto")
        return [
            each.model_copy(update={"format": usual}) if each.format == "auto" else each
            for each in self.datasets
        ]


def make_recipe(values: Any, overrides: Mapping[str, Any], origin: Path | str) -> Recipe:
    with reading(origin):
        if isinstance(values, Mapping) and isinstance(values.get("datasets"), str | list):
            values = {**values, "datasets": Recipe._paths_alone(values["datasets"])}
        for key, value in overrides.items():
            values = overridden(values, key, value)
        return Recipe.checked(values)
