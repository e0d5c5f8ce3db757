"""A centre-heatmap vehicle detector on a three-level feature pyramid."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_keypoints.networks.backbones import detector_backbone
from vehicle_keypoints.networks.layers import (
    cell_centres,
    conv_norm,
    conv_norm_relu,
    normalise,
)

STRIDE = 8
CANDIDATES = 128
_UNIT_PX = 2 * STRIDE  # of the boxes' offsets and half sizes
# Training shows the network vehicles up to this size (the root of the box's area). Larger ones
# are found in a second pass over a shrunken picture, which costs a sixteenth of the first.
LARGEST_VEHICLE_PX = 150
SHRINK = 4
SMALLEST_SHRUNKEN_VEHICLE_PX = 28


class DetectorMaps(NamedTuple):
    centre_logits: Tensor  # (N, H, W)
    boxes: Tensor  # (N, H * W, 4)
    class_logits: Tensor  # (N, H * W, classes)


class Detector(nn.Module):
    def __init__(self, classes: int, backbone: str = "resnet_tiny", **options: Any) -> None:
        super().__init__()
        self.backbone = detector_backbone(backbone, **options)
        fine, middle, coarse = self.backbone.widths
        self.from_coarse = conv_norm(coarse, middle, kernel=1)
        self.from_middle = nn.Sequential(conv_norm_relu(middle, 64), conv_norm(64, fine, kernel=1))
        self.neck = conv_norm_relu(fine, fine)
        self.head = nn.Conv2d(fine, 5 + classes, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        with torch.no_grad():
            self.head.get_parameter("bias").zero_()[0] = -4.0

    def maps(self, image: Tensor) -> DetectorMaps:
        """What training supervises, from a normalised image."""
        output = self._output(image)
        cells = output.flatten(2).transpose(1, 2)
        boxes = _boxes(cells, cell_centres(output, STRIDE))
        return DetectorMaps(output[:, 0], boxes, cells[..., 5:])

    def forward(self, pixels: Tensor) -> Tensor:
        """(1, H, W, 3) BGR bytes to (CANDIDATES, 5 + classes): box, score, class probabilities."""
        pixels = pixels.float()  # TensorRT cannot slice bytes.
        shrunken = normalise(pixels[:, SHRINK // 2 :: SHRINK, SHRINK // 2 :: SHRINK])
        passes = [
            _peaks(self._output(normalise(pixels)), 1, 1, LARGEST_VEHICLE_PX),
            _peaks(self._output(shrunken), SHRINK, SMALLEST_SHRUNKEN_VEHICLE_PX, 10_000),
        ]
        scores, cells, places = (torch.cat(each, -1) for each in zip(*passes, strict=True))
        # A fixed number of rows, rather than suppression in the graph, suits CUDA graphs.
        scores, best = scores.topk(CANDIDATES)
        cells, places = cells.index_select(1, best).T, places.index_select(1, best).T
        boxes = _boxes(cells, places[:, :2]) * places[:, 2:]
        return torch.cat([boxes, scores[:, None], cells[:, 5:].softmax(-1)], -1)

    def _output(self, image: Tensor) -> Tensor:
        """For each cell: the centre's logit, its offset, the box's log size, and class logits."""
        fine, middle, coarse = self.backbone(image)
        middle = _add_upsampled(middle, self.from_coarse(coarse))
        fine = self.neck(_add_upsampled(fine, self.from_middle(middle)))
        with torch.autocast(image.device.type, enabled=False):
            return self.head(fine.float())


def _add_upsampled(fine: Tensor, coarse: Tensor) -> Tensor:
    upsampled = functional.interpolate(coarse, scale_factor=2.0)
    return torch.relu(fine + upsampled[..., : fine.shape[2], : fine.shape[3]])


def _boxes(cells: Tensor, centres_px: Tensor) -> Tensor:
    half_size = cells[..., 3:5].clamp(max=4.0).exp() * _UNIT_PX
    centre = centres_px + cells[..., 1:3] * _UNIT_PX
    return torch.cat([centre - half_size, centre + half_size], -1)


def _peaks(output: Tensor, scale: int, smallest_px: int, largest_px: int) -> tuple[Tensor, ...]:
    """A column for each cell: its score, its output, and its x, y and `scale`.

    The score is 0 unless the cell is a peak of a size in range.
    """
    logits, log_area = output[:, :1], output[:, 3:4] + output[:, 4:5]
    least, most = (2 * math.log(side / (2 * _UNIT_PX)) for side in (smallest_px, largest_px))
    is_peak = logits >= functional.max_pool2d(logits, 3, 1, 1)
    scores = logits.sigmoid() * (is_peak & (log_area > least) & (log_area < most)).float()
    places = functional.pad(cell_centres(output, STRIDE), (0, 1), value=scale)
    return scores.flatten(), output[0].flatten(1), places.T
