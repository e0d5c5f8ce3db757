"""DINOv2 (Oquab et al. 2023), as the source of features to imitate."""

import torch
from cachetools import LRUCache
from torch import Tensor

from vehicle_keypoints.core.bundle import sha256
from vehicle_keypoints.core.errors import InputError

_RGB_MEAN, _RGB_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_KINDS = ("dinov2", "dinov2_with_registers")
_REMEMBERED_BYTES = 2 << 30


class Teacher:
    def __init__(self, name: str) -> None:
        """`name` is a Hugging Face model's name or folder."""
        from transformers import AutoModel  # It takes seconds, and no other task needs it.

        try:
            model = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
        except Exception as error:  # The hub's client has many errors of its own.
            raise InputError(
                f"distillation.teacher: {name} could not be loaded ({type(error).__name__}): "
                "go online, or name a folder with its config.json and model.safetensors"
            ) from error
        if (kind := model.config.model_type) not in _KINDS:
            raise InputError(f"distillation.teacher: {name} is a {kind}, not a DINOv2")
        self._model = model.eval()
        self.width: int = model.config.hidden_size
        self.patch_px: int = model.config.patch_size
        self._remembered: LRUCache[str, Tensor] = LRUCache(
            _REMEMBERED_BYTES, lambda features: features.nbytes
        )

    def features(self, pixels: Tensor, device: torch.device) -> Tensor:
        """(N, H, W, 3) BGR bytes to (N, rows, columns, width).

        They cost several times a student's step, so pictures that come again are not looked at.
        """
        keys = [f"{each.shape}{sha256(each.tobytes())}" for each in pixels.cpu().numpy()]
        known = {key: self._remembered[key] for key in keys if key in self._remembered}
        if new := {key: row for row, key in enumerate(keys) if key not in known}:
            computed = self._look(pixels[list(new.values())].to(device))
            for key, each in zip(new, computed, strict=True):
                known[key] = self._remembered[key] = each.half()
        maps = torch.stack([known[key].float() for key in keys])
        # What all patches have in common could be imitated without looking.
        return maps - maps.mean((0, 1, 2))

    @torch.no_grad()
    def _look(self, pixels: Tensor) -> Tensor:
        rgb = pixels.flip(-1) / 255
        image = (rgb - rgb.new_tensor(_RGB_MEAN)) / rgb.new_tensor(_RGB_SPREAD)
        rows, columns = (side // self.patch_px for side in pixels.shape[1:3])
        tokens: Tensor = self._model.to(rgb.device)(image.permute(0, 3, 1, 2)).last_hidden_state
        return tokens[:, -rows * columns :].unflatten(1, (rows, columns)).float()
