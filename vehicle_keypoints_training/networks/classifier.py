"""Networks that say one thing of a whole picture."""

import torch
from torch import Tensor, nn

from vehicle_keypoints.networks.layers import normalise
from vehicle_keypoints_training.networks.trunks import build_trunk


class PooledNetwork(nn.Module):
    """A head on the means of all the backbone's maps, so that each of its branches learns."""

    head: nn.Module

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.backbone = build_trunk(backbone)
        self.width = sum(self.backbone.widths)

    def forward(self, pixels: Tensor) -> Tensor:
        """From (N, H, W, 3) BGR bytes."""
        means = [each.mean((2, 3)) for each in self.backbone(normalise(pixels))]
        output: Tensor = self.head(torch.cat(means, 1))
        return output.float()


class Classifier(PooledNetwork):
    """Gives a logit for each class."""

    def __init__(self, backbone: str, classes: int, dropout: float = 0.0) -> None:
        super().__init__(backbone)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(self.width, classes))
