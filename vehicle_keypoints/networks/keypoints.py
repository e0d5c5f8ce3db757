"""The crop network: an HRNet, its heatmaps' decoding, and what else a crop tells."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_keypoints.networks.backbones import keypoint_backbone
from vehicle_keypoints.networks.layers import cell_centres, normalise

STRIDE = 4
_SUMMARY_WIDTH = 128
_TYPICAL_LOG_SIZE_M = (1.4, 0.5, 0.45)


def cells(side_px: int) -> int:
    return -(-side_px // STRIDE)


class Located(NamedTuple):
    heatmap_logits: Tensor  # (N, K, H * W)
    places: Tensor  # (N, K, 2) crop pixels, from the crop's top left corner


class CropEstimates(NamedTuple):
    points: Located
    anchors: Located | None
    log_sigmas: Tensor  # (N, K, 2)
    visible_logits: Tensor  # (N, K)
    vehicle_logits: Tensor  # (N,) whether the box frames a vehicle
    log_size_m: Tensor  # (N, 3) length, width, height


class KeypointNetwork(nn.Module):
    """If `anchored`, each point has an anchor too: where the class's shape would have it.

    A lamp sits high on one car and low on the next. Users want the lamp, and the pose fit wants
    a place that is the same on every car.
    """

    def __init__(
        self, keypoints: int, backbone: str = "hrnet_tiny", anchored: bool = False, **options: Any
    ) -> None:
        super().__init__()
        self.backbone = keypoint_backbone(backbone, **options)
        widths = self.backbone.widths
        self.heatmaps = nn.Conv2d(widths[0], keypoints, 1)
        self.anchor_heatmaps = nn.Conv2d(widths[0], keypoints, 1) if anchored else None
        self.summary = nn.Sequential(nn.Linear(widths[-1], _SUMMARY_WIDTH), nn.ReLU())
        # Five numbers a point: an offset from the heatmap's mean, which lets a point lie outside
        # the crop, two sigmas, and visibility.
        self.point_from_summary = nn.Linear(_SUMMARY_WIDTH, keypoints * 5)
        self.point_from_features = nn.Linear(widths[0], 5, bias=False)
        self.vehicle = nn.Linear(_SUMMARY_WIDTH, 4)
        for head in (self.point_from_summary, self.point_from_features, self.vehicle):
            nn.init.normal_(head.weight, std=0.003)
        with torch.no_grad():
            self.point_from_summary.bias.zero_()
            self.vehicle.bias.copy_(torch.tensor([1.0, *_TYPICAL_LOG_SIZE_M]))

    @torch.no_grad()
    def give_up_on(self, point: int) -> None:
        """Makes a point that no label will teach say so: hidden, and wholly unsure."""
        self.point_from_summary.bias.view(-1, 5)[point, 2:] = torch.tensor([9.0, 9.0, -20.0])

    def estimates(self, image: Tensor) -> CropEstimates:
        """What training supervises, from normalised crops."""
        height, width = image.shape[2:]
        step = getattr(self.backbone, "side_step_px", 32)
        if height % step or width % step:  # Halving and doubling must give the same sides again.
            image = functional.pad(image, (0, -width % step, 0, -height % step))
        fine, *_, coarse = self.backbone(image)
        if image.shape[2:] != (height, width):
            fine = fine[..., : cells(height), : cells(width)]
        # Mixed precision would round positions to half a pixel.
        with torch.autocast(image.device.type, enabled=False):
            return self._heads(fine.float(), coarse.float())

    def _heads(self, fine: Tensor, coarse: Tensor) -> CropEstimates:
        logits = (self.anchor_heatmaps or self.heatmaps)(fine).flatten(2)
        weights = logits.softmax(-1)
        summary = self.summary(coarse.mean((2, 3)))
        extras = self.point_from_features(weights @ fine.flatten(2).transpose(1, 2))
        extras = extras + self.point_from_summary(summary).unflatten(1, (-1, 5))
        centres, offsets = cell_centres(fine, STRIDE), extras[..., :2] * (2 * STRIDE)
        points, anchors = Located(logits, weights @ centres + offsets), None
        if self.anchor_heatmaps:
            logits = self.heatmaps(fine).flatten(2)
            points, anchors = Located(logits, logits.softmax(-1) @ centres + offsets), points
        vehicle = self.vehicle(summary)
        log_sigmas = (extras[..., 2:4] + 1.5).clamp(-2.0, 5.0)
        return CropEstimates(
            points, anchors, log_sigmas, extras[..., 4], vehicle[:, 0], vehicle[:, 1:]
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """(N, H, W, 3) BGR bytes to points and vehicles.

        points (N, K, 5): x, y, their sigmas, and the probability of being visible. An anchored
            network adds the anchor's x and y.
        vehicles (N, 4): the probability of being a vehicle, and length, width, height in metres.
        """
        found = self.estimates(normalise(pixels))
        visible = found.visible_logits.sigmoid()[..., None]
        anchors = [found.anchors.places] if found.anchors else []
        points = torch.cat([found.points.places, found.log_sigmas.exp(), visible, *anchors], -1)
        vehicles = torch.cat([found.vehicle_logits.sigmoid()[:, None], found.log_size_m.exp()], -1)
        return points, vehicles
