"""DINOv2 (Oquab et al. 2023), as the source of features to imitate."""

import torch
from torch import Tensor

from vehicle_keypoints.core.errors import InputError

_RGB_MEAN, _RGB_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_KINDS = ("dinov2", "dinov2_with_registers")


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

    @torch.no_grad()
    def features(self, pixels: Tensor, device: torch.device) -> Tensor:
        """(N, H, W, 3) BGR bytes to (N, patches, width)."""
        rgb = pixels.to(device).flip(-1) / 255
        image = ((rgb - rgb.new_tensor(_RGB_MEAN)) / rgb.new_tensor(_RGB_SPREAD)).permute(
            0, 3, 1, 2
        )
        count = (image.shape[2] // self.patch_px) * (image.shape[3] // self.patch_px)
        tokens: Tensor = self._model.to(device)(image).last_hidden_state[:, -count:].float()
        # What all patches have in common could be imitated without looking.
        return tokens - tokens.mean((0, 1))
