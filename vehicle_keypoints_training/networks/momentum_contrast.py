"""MoCo: an encoder, whose answers are matched with those of a slow copy of it."""

from copy import deepcopy

import torch
from torch import Tensor

from vehicle_keypoints_training.networks.classifier import PooledNetwork

_HIDDEN_WIDTH, _EMBEDDING_WIDTH = 512, 128


class MomentumContrast(PooledNetwork):
    """Gives an embedding.

    As in MoCo v3 (Chen et al. 2021), the wrong answers are the rest of the batch. With v2's queue
    of older ones, short runs stalled.
    """

    def __init__(self, backbone: str, temperature: float) -> None:
        from lightly.loss import NTXentLoss  # It takes seconds, and no other task needs it.
        from lightly.models.modules import MoCoProjectionHead

        super().__init__(backbone)
        self.head = MoCoProjectionHead(self.width, _HIDDEN_WIDTH, _EMBEDDING_WIDTH, batch_norm=True)
        self.key_encoder = deepcopy(self).requires_grad_(False)
        self.contrast = NTXentLoss(temperature, gather_distributed=True)

    @torch.no_grad()
    def update_key_encoder(self, momentum: float) -> None:
        for name, parameter in self.key_encoder.named_parameters():
            parameter.lerp_(self.get_parameter(name), 1 - momentum)

    def loss(self, query_pixels: Tensor, key_pixels: Tensor) -> Tensor:
        self.key_encoder.train()  # It takes no gradient, but is not frozen.
        queries, keys = self(query_pixels), self.key_encoder(key_pixels)
        with torch.autocast(queries.device.type, enabled=False):
            loss: Tensor = self.contrast(queries, keys)
        return loss
