"""The back end for cars: TensorRT engines, on buffers and a stream that torch owns."""

import logging
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vehicle_keypoints.backends import engines
from vehicle_keypoints.backends.device import DeviceBackend
from vehicle_keypoints.backends.self_check import disagreement
from vehicle_keypoints.core.backend import BATCH_SIZES
from vehicle_keypoints.core.bundle import NETWORKS, Bundle
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.settings import ModelSettings

# INT8 has to be asked for: export measures its accuracy on OpenVINO's kernels, not on these.
_PRECISIONS = ("fp16", "fp32", "int8")
_log = logging.getLogger(__name__)


class StaleEngineError(Exception):
    pass


class _Engine:
    """A CUDA graph captures its context's state, so each input shape has a context of its own."""

    def __init__(self, spec: engines.EngineSpec, device: torch.device) -> None:
        trt = engines.tensorrt()
        self._runtime = trt.Runtime(engines.logger())  # must outlive its engine
        self.engine = self._runtime.deserialize_cuda_engine(engines.cached_engine(spec))
        if self.engine is None:
            raise StaleEngineError(f"TensorRT cannot load {spec.path()}")
        names = [self.engine.get_tensor_name(i) for i in range(self.engine.num_io_tensors)]
        is_input = [self.engine.get_tensor_mode(n) == trt.TensorIOMode.INPUT for n in names]
        self.input = names.pop(is_input.index(True))
        self.outputs = sorted(names)  # which is the graph's order: "points" before "vehicles"
        # One context runs at a time, so all can work in the same memory.
        size = max(self.engine.device_memory_size_v2, 1)
        self.scratch = torch.empty(size, dtype=torch.uint8, device=device)
        self.options: Any = trt.ExecutionContextAllocationStrategy.USER_MANAGED
        self.kernels = None
        if trt.__name__ == "tensorrt_rtx":
            config = self.engine.create_runtime_config()
            config.set_execution_context_allocation_strategy(self.options)
            # By default it swaps faster kernels in later, behind a captured graph's back.
            eager = trt.DynamicShapesKernelSpecializationStrategy.EAGER
            config.dynamic_shapes_kernel_specialization_strategy = eager
            self.kernels = config.create_runtime_cache()  # or each context compiles its own
            config.set_runtime_cache(self.kernels)
            self.options = config
        self._contexts: dict[tuple[int, ...], _Context] = {}

    def __call__(self, shape: tuple[int, ...]) -> "_Context":
        if shape not in self._contexts:
            self._contexts[shape] = _Context(self, shape)
        return self._contexts[shape]


class _Context:
    """Runs on torch's current stream. Each call overwrites the last one's outputs."""

    def __init__(self, engine: _Engine, shape: tuple[int, ...]) -> None:
        self._context: Any = engine.engine.create_execution_context(engine.options)
        # These must outlive the context. Holding `engine` would make a cycle, freed in any order.
        self._borrowed = (engine.engine, engine.scratch, engine.kernels, engine.options)
        if self._context is None:
            raise InputError("TensorRT could not set up an engine: is the GPU's memory full?")
        self._context.set_device_memory(engine.scratch.data_ptr(), len(engine.scratch))
        if not self._context.set_input_shape(engine.input, shape):
            raise RuntimeError(f"the engine takes no input of shape {shape}")
        device = engine.scratch.device
        self._pixels = torch.zeros(shape, dtype=torch.uint8, device=device)
        self._outputs = [
            torch.zeros(tuple(self._context.get_tensor_shape(name)), device=device)
            for name in engine.outputs
        ]
        buffers = zip([engine.input, *engine.outputs], [self._pixels, *self._outputs], strict=True)
        for name, buffer in buffers:
            self._context.set_tensor_address(name, buffer.data_ptr())

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        self._pixels.copy_(pixels)
        if not self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise RuntimeError("TensorRT could not run an engine")
        return self._outputs


class TensorRtBackend(DeviceBackend):
    def __init__(self, bundle: Bundle, settings: ModelSettings) -> None:
        trt, device = engines.tensorrt(), torch.device("cuda")
        gpu = f"{torch.cuda.get_device_name()} {torch.cuda.get_device_capability()}"
        specs = [
            engines.EngineSpec(
                bundle, name, bundle.precision(name, settings.precision, _PRECISIONS), gpu
            )
            for name in NETWORKS
        ]
        precisions = " and ".join(dict.fromkeys(spec.precision for spec in specs))
        self.description = f"{trt.__name__} {trt.__version__} ({gpu}, {precisions})"
        for is_rebuilt in (False, True):
            try:
                detector, keypoints = (_Engine(spec, device) for spec in specs)
                super().__init__(bundle, device, detector, keypoints)
                if fault := disagreement(self):
                    raise StaleEngineError(f"the engines fail the bundle's self-check: {fault}")
                for count in BATCH_SIZES:  # A new context is slow, so none waits for heavy traffic.
                    self.describe(np.zeros((count, 2, 3)))
                return
            except StaleEngineError as error:
                for spec in specs:
                    spec.path().unlink(missing_ok=True)
                if is_rebuilt:
                    raise InputError(f"{error}; try precision fp32") from error
                _log.warning("Rebuilding, since %s", error)
