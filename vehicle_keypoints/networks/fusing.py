"""Joins each convolution to its norm, shortcut and ReLU: on a GPU, these small networks spend
their time starting kernels.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from vehicle_keypoints.networks.layers import ResidualBlock


def fused(module: nn.Module) -> nn.Module:
    """For inference alone. It takes `module` apart."""
    match list(module.children()) if isinstance(module, nn.Sequential) else module:
        case [nn.Conv2d() as conv, nn.BatchNorm2d() as norm]:
            return fuse_conv_bn_eval(conv, norm)
        case [nn.Conv2d() as conv, nn.BatchNorm2d() as norm, nn.ReLU()]:
            return _ConvRelu(fuse_conv_bn_eval(conv, norm))
        case ResidualBlock() as block:
            return _Residual(block)
    for name, child in module.named_children():
        setattr(module, name, fused(child))
    return module


class _ConvRelu(nn.Module):
    def __init__(self, conv: nn.Module) -> None:
        super().__init__()
        assert isinstance(conv, nn.Conv2d)
        self.conv = conv.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor, shortcut: Tensor | None = None) -> Tensor:
        conv = self.conv
        if not (features.is_cuda and torch.backends.cudnn.is_acceptable(features)):
            return torch.relu(conv(features) + (0 if shortcut is None else shortcut))
        rest: Any = (conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups)
        if shortcut is None:
            return torch.cudnn_convolution_relu(features, conv.weight, *rest)
        return torch.cudnn_convolution_add_relu(features, conv.weight, shortcut, 1, *rest)


class _Residual(nn.Module):
    def __init__(self, block: ResidualBlock) -> None:
        super().__init__()
        self.first, self.second = fused(block.first), _ConvRelu(fused(block.second))

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features), features)
