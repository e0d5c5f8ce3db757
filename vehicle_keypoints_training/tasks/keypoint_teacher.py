"""A larger keypoint network, whose answers are labels for every crop that shows a vehicle."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.networks.keypoints import CropEstimates, KeypointNetwork
from vehicle_keypoints_training import checkpoints, devices


class KeypointTeacher:
    def __init__(self, run: str, student: Mapping[str, Any]) -> None:
        """`student` holds the facts of the run that it teaches."""
        path = Path(run).expanduser()
        network, facts = checkpoints.load_network(path)
        if not isinstance(network, KeypointNetwork):
            raise InputError(f"teacher: {run} is not a run of the keypoints task")
        with reading(path):
            for (what, own), wanted in zip(
                _terms(facts).items(), _terms(student).values(), strict=True
            ):
                if own != wanted:
                    raise InputError(f"teacher: {run} has {what} {own}, and this run {wanted}")
            self.data: list[Mapping[str, str]] = facts["data"]
        self._network = network.to(devices.worker().device)

    @torch.no_grad()
    def estimates(self, image: Tensor) -> CropEstimates:
        return self._network.estimates(image)


def _terms(facts: Mapping[str, Any]) -> dict[str, Any]:
    """What the two networks must agree on."""
    return {
        "the input_size": list(facts["input_size"]),
        "the keypoints": list(facts["schema"]["names"]),
        "anchored set to": facts["architecture"].get("anchored", False),
    }
