"""A backbone that predicts a vision transformer's features, patch by patch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_keypoints.networks.layers import conv_norm_relu, normalise
from vehicle_keypoints_training.networks.trunks import build_trunk

_HIDDEN_WIDTH = 256


class Student(nn.Module):
    def __init__(self, backbone: str, features: int, grid: tuple[int, int]) -> None:
        """`grid` counts the teacher's patches across and down."""
        super().__init__()
        self.backbone, self._shape = build_trunk(backbone), (grid[1], grid[0])
        self.head = nn.Sequential(
            conv_norm_relu(sum(self.backbone.widths), _HIDDEN_WIDTH, kernel=1),
            nn.Conv2d(_HIDDEN_WIDTH, features, 1),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """(N, H, W, 3) BGR bytes to (N, patches, features)."""
        maps = [
            functional.interpolate(each, self._shape, mode="bilinear")
            for each in self.backbone(normalise(pixels))
        ]
        features: Tensor = self.head(torch.cat(maps, 1))
        return features.flatten(2).transpose(1, 2).float()
