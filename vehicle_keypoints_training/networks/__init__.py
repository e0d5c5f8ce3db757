"""Each task's network. Those defined here serve training alone, and go into no bundle."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import nn

from vehicle_keypoints.core.bundle import NETWORKS
from vehicle_keypoints.networks import loading
from vehicle_keypoints_training.networks.classifier import Classifier
from vehicle_keypoints_training.networks.momentum_contrast import MomentumContrast
from vehicle_keypoints_training.networks.student import Student

_BY_TASK: dict[str, Callable[..., nn.Module]] = {
    "classification": Classifier,
    "rotation": Classifier,
    "moco": MomentumContrast,
    "distillation": Student,
}


def build_network(task: str, architecture: Mapping[str, Any]) -> nn.Module:
    if task in NETWORKS:
        return loading.build_network(task, architecture)
    return _BY_TASK[task](**architecture)
