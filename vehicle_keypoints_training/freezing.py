"""Holds the first layers of a backbone as they are: weights, and batch-norm statistics."""

import torch
from torch import nn

_PROBE_SIDE_PX = 64


def freeze(network: nn.Module, percent: float) -> None:
    """Takes that share of the convolutions, from the input on, each with its batch norm."""
    backbone = network.get_submodule("backbone")
    # Simple Baseline's deconvolutions are a head: no pre-training has taught them.
    layers = _in_running_order(getattr(backbone, "timm", backbone))
    left = round(sum(isinstance(layer, nn.Conv2d) for layer in layers) * percent / 100)
    for layer in layers:
        left -= isinstance(layer, nn.Conv2d)
        if left < 0:
            return
        layer.requires_grad_(False)


def set_training(network: nn.Module) -> None:
    """As `network.train()`, but a frozen batch norm keeps its statistics and uses them."""
    for layer in network.train().modules():
        if isinstance(layer, nn.BatchNorm2d) and not layer.weight.requires_grad:
            layer.eval()


@torch.no_grad()
def _in_running_order(trunk: nn.Module) -> list[nn.Module]:
    """An HRNet does not declare its layers in the order in which it runs them."""
    order: list[nn.Module] = []
    hooks = [
        layer.register_forward_pre_hook(lambda layer, _: order.append(layer))
        for layer in trunk.modules()
        if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)
    ]
    trunk.eval()(torch.zeros(1, 3, _PROBE_SIDE_PX, _PROBE_SIDE_PX))
    for hook in hooks:
        hook.remove()
    return order
