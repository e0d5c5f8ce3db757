"""The ways to run the networks, and the choice among them."""

import ctypes
import importlib
import logging
from importlib.util import find_spec

from vehicle_keypoints.core.backend import Backend
from vehicle_keypoints.core.bundle import load_bundle
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.settings import ModelSettings

_CLASSES = {
    "tensorrt": ("tensorrt_gpu", "TensorRtBackend"),
    "openvino": ("openvino_cpu", "OpenVinoBackend"),
    "torch": ("torch_reference", "TorchBackend"),
}
_log = logging.getLogger(__name__)


def why_unavailable(name: str) -> str | None:
    if name == "openvino":
        return None if find_spec("openvino") else "openvino is not installed"
    if name == "tensorrt" and not (find_spec("tensorrt") or find_spec("tensorrt_rtx")):
        return "TensorRT is not installed (the `tensorrt` extra)"
    if not (find_spec("torch") and find_spec("safetensors")):
        return "torch and safetensors are not installed (the `train` or `tensorrt` extra)"
    if name == "tensorrt" and not _has_cuda():
        return "torch finds no CUDA GPU"
    if name == "tensorrt" and not find_spec("tensorrt") and not _suits_rtx():
        return "TensorRT-RTX does not support this GPU, which needs TensorRT itself"
    return None


def choose_backend(asked: str) -> str:
    """A back end that is asked for by name is the one used, or an error."""
    reasons = []
    for name in _CLASSES if asked == "auto" else [asked]:
        if (reason := why_unavailable(name)) is None:
            return name
        reasons.append(f"back end {name} cannot run: {reason}")
    raise InputError("; ".join(reasons))


def load_backend(settings: ModelSettings | None = None) -> Backend:
    settings = settings or ModelSettings()
    bundle, name = load_bundle(settings.model), choose_backend(settings.backend)
    module, kind = _CLASSES[name]
    backend: Backend = getattr(importlib.import_module(f"{__name__}.{module}"), kind)(
        bundle, settings
    )
    _log.info("Back end: %s", backend.description)
    return backend


def _suits_rtx() -> bool:
    major, minor = importlib.import_module("torch").cuda.get_device_capability()
    return hasattr(importlib.import_module("tensorrt_rtx").ComputeCapability, f"SM{major}{minor}")


def _has_cuda() -> bool:
    try:  # Importing torch takes seconds, so look for the driver first.
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return bool(importlib.import_module("torch").cuda.is_available())
