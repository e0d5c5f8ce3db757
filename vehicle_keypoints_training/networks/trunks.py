"""Every backbone by name, without what only a detector or a keypoint network adds to it."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from vehicle_keypoints.networks.backbones import (
    DETECTOR_BACKBONES,
    KEYPOINT_BACKBONES,
    RESNETS,
    TimmTrunk,
    detector_backbone,
    keypoint_backbone,
)
from vehicle_keypoints.networks.layers import conv_norm, conv_norm_relu, residual_blocks

CIFAR_RESNET = "resnet32"
TRUNKS = tuple(dict.fromkeys((*KEYPOINT_BACKBONES, *DETECTOR_BACKBONES, CIFAR_RESNET)))


def build_trunk(name: str) -> Any:
    """Its weights have the names that they have in the networks which start from it."""
    if name == CIFAR_RESNET:
        return CifarResNet()
    if name in RESNETS:
        return TimmTrunk(name, (4,))
    return detector_backbone(name) if name in DETECTOR_BACKBONES else keypoint_backbone(name)


class CifarResNet(nn.Module):
    """ResNet-32 (He et al. 2016), for pictures of 32 pixels: three stages of five blocks."""

    widths = (64,)

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv_norm_relu(3, 16),
            residual_blocks(16, 5),
            _HalvingBlock(16),
            residual_blocks(32, 4),
            _HalvingBlock(32),
            residual_blocks(64, 4),
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        return [self.layers(image)]


class _HalvingBlock(nn.Module):
    """Its shortcut has no weights: the new channels start as zeros."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            conv_norm_relu(inputs, 2 * inputs, stride=2), conv_norm(2 * inputs, 2 * inputs)
        )

    def forward(self, features: Tensor) -> Tensor:
        shortcut = functional.pad(features[..., ::2, ::2], (0, 0, 0, 0, 0, features.shape[1]))
        return (shortcut + self.residual(features)).relu()
