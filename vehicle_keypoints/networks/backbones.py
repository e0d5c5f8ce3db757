"""Trunks by name. Each gives a list of feature maps, finest first, and states their `widths`."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_keypoints.networks.hrnet import HRNet
from vehicle_keypoints.networks.layers import conv_norm_relu, residual_blocks, stem

# timm's names. A manifest can name no others, so loading a bundle reaches for no hub and no code.
HRNETS = ("hrnet_w18_small", "hrnet_w18_small_v2", "hrnet_w18", "hrnet_w32", "hrnet_w48")
RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
KEYPOINT_BACKBONES = ("hrnet_tiny", *HRNETS, *RESNETS)
DETECTOR_BACKBONES = ("resnet_tiny", *RESNETS)
TRANSFORMER = "dinov2_small"  # for keypoints alone
TRANSFORMER_IN_TIMM = "vit_small_patch14_dinov2"
_DECONVOLUTION_WIDTH = 256


class TinyResNet(nn.Module):
    """Features at strides 8, 16 and 32."""

    def __init__(
        self, widths: Sequence[int] = (32, 48, 96, 128), blocks: Sequence[int] = (1, 1, 2)
    ) -> None:
        super().__init__()
        self.widths = widths[1:]
        self.stem = stem(widths[0])
        self.stages = nn.ModuleList(
            nn.Sequential(conv_norm_relu(before, width, stride=2), residual_blocks(width, count))
            for before, width, count in zip(widths[:-1], widths[1:], blocks, strict=True)
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        features = [self.stem(image)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


class TimmTrunk(nn.Module):
    def __init__(self, name: str, levels: tuple[int, ...], **options: Any) -> None:
        import timm  # The shipped networks run without it.

        super().__init__()
        self.timm = timm.create_model(name, features_only=True, out_indices=levels, **options)
        self.widths = self.timm.feature_info.channels()  # type: ignore[union-attr, operator]

    def forward(self, image: Tensor) -> list[Tensor]:
        return list(self.timm(image))


class SimpleBaseline(TimmTrunk):
    """Xiao et al. 2018: a ResNet, and three deconvolutions back to stride 4."""

    def __init__(self, name: str) -> None:
        super().__init__(name, (4,))
        self.deconvolutions = _doublings(self.widths[0], 3)
        self.widths = [_DECONVOLUTION_WIDTH, *self.widths]

    def forward(self, image: Tensor) -> list[Tensor]:
        (coarse,) = super().forward(image)
        return [self.deconvolutions(coarse), coarse]


class Transformer(nn.Module):
    """DINOv2's ViT-S (Oquab et al. 2023), on a crop enlarged to a patch for each 8 pixels."""

    side_step_px = 8

    def __init__(self) -> None:
        import timm

        super().__init__()
        self.timm: Any = timm.create_model(
            TRANSFORMER_IN_TIMM, dynamic_img_size=True, drop_path_rate=0.1
        )
        width = cast(int, self.timm.embed_dim)
        self.deconvolutions = _doublings(width, 1)
        self.widths = [_DECONVOLUTION_WIDTH, width]

    def forward(self, image: Tensor) -> list[Tensor]:
        from timm.layers import resample_abs_pos_embed

        vit, grid = self.timm, [side // self.side_step_px for side in image.shape[2:]]
        size = [count * vit.patch_embed.patch_size[0] for count in grid]
        patches = vit.patch_embed(functional.interpolate(image, size, mode="bilinear"))
        tokens = torch.cat([vit.cls_token.expand(image.shape[0], -1, -1), patches.flatten(1, 2)], 1)
        # timm's own forward antialiases these, which TensorRT cannot.
        places = resample_abs_pos_embed(vit.pos_embed, grid, antialias=False)
        tokens = vit.norm(vit.blocks(tokens + places))
        coarse = tokens[:, 1:].unflatten(1, grid).permute(0, 3, 1, 2)
        return [self.deconvolutions(coarse), coarse]


def _doublings(width: int, count: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs in [width] + [_DECONVOLUTION_WIDTH] * (count - 1):
        layers.append(nn.ConvTranspose2d(inputs, _DECONVOLUTION_WIDTH, 4, 2, 1, bias=False))
        layers += [nn.BatchNorm2d(_DECONVOLUTION_WIDTH), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


def keypoint_backbone(name: str, **options: Any) -> Any:
    """Its finest map is at stride 4."""
    _check(name, (*KEYPOINT_BACKBONES, TRANSFORMER))
    if name == TRANSFORMER:
        return Transformer()
    if name == "hrnet_tiny":
        return HRNet(**options)
    return SimpleBaseline(name) if name in RESNETS else TimmTrunk(name, (1, 4), feature_location="")


def detector_backbone(name: str, **options: Any) -> Any:
    _check(name, DETECTOR_BACKBONES)
    return TinyResNet(**options) if name == "resnet_tiny" else TimmTrunk(name, (2, 3, 4))


def _check(name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise ValueError(f"the backbone {name!r} is not one of {', '.join(known)}")
