"""How a recipe names a dataset."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat

from vehicle_keypoints_training.sections import Section, UserPath

# Their keypoints are the shipped shape, projected.
FORMATS_FROM_SHIPPED_SHAPE = ("kitti", "stanford", "generated")


class Footage(Section):
    """How a folder, video or bag with no labels is read."""

    fps: float | None = Field(default=None, ge=0.01, le=1000)  # makes a folder a sequence
    stride: int = Field(default=1, ge=1)
    start_s: float = Field(default=0.0, ge=0)
    end_s: float = Field(default=1e9, gt=0)
    image_topic: str = ""
    model: str = ""  # the bundle that finds the vehicles; empty for the shipped one
    kept_side_px: int = Field(default=192, ge=16)  # A picture's shorter side shrinks to this.
    memory_mb: int = Field(default=4096, ge=1)


class DatasetSpec(Section):
    format: Literal[
        "auto",
        "apollocar3d",
        "car_parts",
        "carfusion",
        "class_labels",
        "coco",
        "cvat",
        "generated",
        "kitti",
        "label_studio",
        "pascal3d",
        "stanford",
        "unlabelled",
        "veri",
        "voc",
        "yolo",
    ] = "auto"
    path: UserPath = Path()
    images: UserPath | None = None  # where the pictures are, if not where the labels say
    name: str = ""
    licence: str = "unknown"
    credit: str = ""
    weight: float = Field(1.0, gt=0)
    validation_fraction: float = Field(0.1, ge=0, lt=1)
    rename: dict[str, str] = {}  # from the dataset's keypoint names to the model's
    # From the dataset's class names, where they are not the usual ones.
    classes: dict[str, Literal["car", "truck", "bus", "vehicle", "ignore", "skip"]] = {}
    # Length, width and height, for a set whose cars have no sizes of their own.
    mean_car_size_m: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    count: int = Field(600, gt=0)  # of generated scenes
    zoom: tuple[float, float] = (0.7, 1.4)  # for the detector, against the size it runs at
    vehicles: bool = False  # for pre-training: each vehicle is an example, and not each picture
    footage: Footage = Footage()
