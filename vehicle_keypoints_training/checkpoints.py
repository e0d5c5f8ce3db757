"""A run's files. Tensors are safetensors, so that loading one never runs code."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.core.files import write_atomically
from vehicle_keypoints_training.networks import build_network

VERSION = 1
LAST = "last.safetensors"  # all that resuming needs
BEST = "best.safetensors"  # the weights of the best epoch


def write(path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(packed, {"facts": json.dumps({"version": VERSION, **facts})}))


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with reading(path, SafetensorError), safe_open(path, "pt") as file:
        facts = json.loads((file.metadata() or {})["facts"])
        if facts["version"] > VERSION:
            raise ValueError(f"checkpoint version {facts['version']} needs a newer release")
        return {name: file.get_tensor(name) for name in file.keys()}, facts  # noqa: SIM118


def find(path: Path) -> Path:
    """A run's best checkpoint, or `path` if it is one itself."""
    if path.is_dir() and not (path / BEST).exists():
        raise InputError(f"{path}: not a run of `fit` or `pretrain`: there is no {BEST}")
    return path / BEST if path.is_dir() else path


def weights(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The averaged ones, where there are any."""
    averaged = under("average", tensors)
    return {
        k.removeprefix("module."): v for k, v in averaged.items() if k != "n_averaged"
    } or under("network", tensors)


def load_network(path: Path) -> tuple[nn.Module, dict[str, Any]]:
    tensors, facts = read(find(path))
    with reading(path, RuntimeError):
        network = build_network(facts["recipe"]["task"], facts["architecture"])
        network.load_state_dict(weights(tensors))
    return network.eval(), facts


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    start = prefix + "/"
    return {name[len(start) :]: each for name, each in tensors.items() if name.startswith(start)}


def optimizer_tensors(optimizers: Sequence[torch.optim.Optimizer]) -> dict[str, Tensor]:
    return {
        f"optimizer{number}/{index}/{name}": tensor
        for number, optimizer in enumerate(optimizers)
        for index, state in optimizer.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def restore_optimizers(
    optimizers: Sequence[torch.optim.Optimizer], tensors: Mapping[str, Tensor]
) -> None:
    for number, optimizer in enumerate(optimizers):
        parameters = [each for group in optimizer.param_groups for each in group["params"]]
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in under(f"optimizer{number}", tensors).items():
            index, name = key.split("/")
            # Fused optimisers need state in their parameter's memory layout.
            if tensor.ndim:
                tensor = torch.empty_like(parameters[int(index)]).copy_(tensor)
            state.setdefault(int(index), {})[name] = tensor
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
