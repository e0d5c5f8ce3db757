"""Optimisers and learning-rate schedules."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from vehicle_keypoints_training.recipe import Optimizer

_WARM_UP = 0.02


class ConvolutionMuon(torch.optim.Optimizer):
    """Muon (Jordan et al. 2024): momentum whose update is made nearly orthogonal.

    torch's own takes only matrices, and works in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(
        self, groups: Iterable[dict[str, Any]], lr: float, momentum: float, weight_decay: float
    ) -> None:
        super().__init__(groups, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)  # One product for each shape saves thousands of small ones.
            for kernel in group["params"]:
                if kernel.grad is not None:
                    alike[kernel.shape].append(kernel)
            for kernels in alike.values():
                nudges = torch.stack([self._nudge(each, group["momentum"]) for each in kernels])
                # This scale matches AdamW's steps, so that one learning rate serves both.
                step = group["lr"] * 0.2 * max(nudges.shape[1:]) ** 0.5
                for kernel, update in zip(kernels, _orthogonalised(nudges), strict=True):
                    kernel.mul_(1 - group["lr"] * group["weight_decay"])
                    # Columns are in channels-last order, as the kernel's memory is.
                    last = kernel.permute(0, 2, 3, 1)
                    last.sub_(update.reshape(last.shape), alpha=step)

    def _nudge(self, kernel: Tensor, momentum: float) -> Tensor:
        """Nesterov's, as a matrix with a row for each output."""
        assert kernel.grad is not None
        if "velocity" not in (state := self.state[kernel]):
            state["velocity"] = torch.zeros_like(kernel)
        state["velocity"].lerp_(kernel.grad, 1 - momentum)
        return kernel.grad.lerp(state["velocity"], momentum).permute(0, 2, 3, 1).flatten(1)


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):  # Newton-Schulz steps
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


def build_optimizers(network: nn.Module, settings: Optimizer) -> list[torch.optim.Optimizer]:
    rate, decay, momentum = (
        1.0,
        settings.weight_decay,
        settings.momentum,
    )  # Each step sets its rate.
    if settings.name in ("sgd", "adam"):
        decay /= 500  # These add it to the gradient, where 0.05 becomes their usual 1e-4.
    trained = [each for each in network.parameters() if each.requires_grad]
    optimizers: list[torch.optim.Optimizer] = []
    shares = {
        each: settings.trunk_rate_share if name.startswith("backbone.timm.") else 1.0
        for name, each in network.named_parameters()
    }

    def grouped(tensors: list[Any], decay: float) -> list[dict[str, Any]]:
        return [
            {
                "params": [each for each in tensors if shares[each] == share],
                "weight_decay": decay,
                "rate_share": share,
            }
            for share in sorted(set(shares.values()))
        ]

    if settings.name == "muon":
        # Output layers and the first one train better with Adam.
        hidden = {
            layer.weight: None
            for layer in network.modules()
            if isinstance(layer, nn.Conv2d) and layer.bias is None and layer.in_channels > 3
        }
        optimizers.append(ConvolutionMuon(grouped(list(hidden), decay), rate, momentum, decay))
        trained = [each for each in trained if each not in hidden]
    groups = [
        *grouped([each for each in trained if each.ndim > 1], decay),
        *grouped([each for each in trained if each.ndim <= 1], 0.0),
    ]
    if settings.name == "sgd":
        return [torch.optim.SGD(groups, rate, momentum, nesterov=momentum > 0)]
    adam = torch.optim.Adam if settings.name == "adam" else torch.optim.AdamW
    return [*optimizers, adam(groups, rate, betas=(momentum, 0.99), fused=True)]


def rate_factor(settings: Optimizer, progress: float) -> float:
    """The share of the learning rate when `progress`, from 0 to 1, of the run is done."""
    factor = {
        "linear": min(1.0, (1 - progress) / 0.8),
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
        "step": 0.1 ** ((progress > 0.7) + (progress > 0.9)),
        "constant": 1.0,
    }[settings.schedule]
    return factor * min(1.0, progress / _WARM_UP)
