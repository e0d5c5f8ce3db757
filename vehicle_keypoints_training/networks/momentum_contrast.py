"""MoCo v2 (Chen et al. 2020): an encoder, a slow copy of it, and a queue of that copy's answers."""

from copy import deepcopy

import torch
from torch import Tensor

from vehicle_keypoints_training.networks.classifier import PooledNetwork

_HIDDEN_WIDTH, _EMBEDDING_WIDTH = 512, 128


class MomentumContrast(PooledNetwork):
    """Gives an embedding.

    The copy's batch norms use averaged statistics (Cai et al. 2021). Those of the batch would
    tell a picture's key from the queue's, whatever it shows.
    """

    def __init__(self, backbone: str, queue: int, temperature: float) -> None:
        from lightly.loss import NTXentLoss  # It takes seconds, and no other task needs it.
        from lightly.models.modules import MoCoProjectionHead

        super().__init__(backbone)
        self.head = MoCoProjectionHead(self.width, _HIDDEN_WIDTH, _EMBEDDING_WIDTH)
        self.key_encoder = deepcopy(self).requires_grad_(False)
        self.contrast = NTXentLoss(temperature, (queue, _EMBEDDING_WIDTH), gather_distributed=True)
        # lightly leaves its queue out of checkpoints, and a resumed run needs it.
        for name, buffer in list(self.contrast.memory_bank.named_buffers()):
            self.contrast.memory_bank.register_buffer(name, buffer, persistent=True)

    @torch.no_grad()
    def update_key_encoder(self, momentum: float) -> None:
        own = self.state_dict()
        for name, tensor in self.key_encoder.state_dict().items():
            if tensor.is_floating_point():
                tensor.lerp_(own[name], 1 - momentum)

    def loss(self, query_pixels: Tensor, key_pixels: Tensor) -> Tensor:
        queries, keys = self(query_pixels), self.key_encoder(key_pixels)
        with torch.autocast(queries.device.type, enabled=False):
            loss: Tensor = self.contrast(queries, keys)
        return loss
