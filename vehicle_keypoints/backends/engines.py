"""Compiles a bundle's graphs into TensorRT engines, and caches them. This needs no torch."""

import importlib
import importlib.util
import logging
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import onnx

from vehicle_keypoints.backends.cache import cache_folder, cache_lock, read_sealed, write_sealed
from vehicle_keypoints.backends.precisions import graph_bytes
from vehicle_keypoints.core import windows
from vehicle_keypoints.core.backend import BATCH_SIZES
from vehicle_keypoints.core.bundle import Bundle, sha256
from vehicle_keypoints.core.errors import InputError

_USUAL_BATCH = 8
_log = logging.getLogger(__name__)


@cache
def tensorrt() -> Any:
    """TensorRT itself where it is installed, or else TensorRT-RTX, which has the same API."""
    for name in ("tensorrt", "tensorrt_rtx"):
        if importlib.util.find_spec(name):
            return importlib.import_module(name)
    raise ModuleNotFoundError("neither tensorrt nor tensorrt_rtx is installed", name="tensorrt")


@cache
def logger() -> Any:
    """TensorRT keeps the first logger that it is given, which must outlive everything."""
    return tensorrt().Logger(tensorrt().Logger.ERROR)


def types_live_in_graph(library: str, version: str) -> bool:
    """Strong typing is complete from TensorRT 10.12. Before that, builder flags set precision."""
    return library == "tensorrt_rtx" or tuple(map(int, version.split(".")[:2])) >= (10, 12)


@dataclass(frozen=True)
class EngineSpec:
    bundle: Bundle
    network: str
    precision: str
    gpu: str  # its name and compute capability

    def shapes(self) -> list[tuple[int, int, int, int]]:
        """The least, the usual and the greatest input."""
        if self.network == "keypoints":
            width, height = self.bundle.keypoints.crop_size
            return [(batch, height, width, 3) for batch in (1, _USUAL_BATCH, BATCH_SIZES[-1])]
        sizes = [self.bundle.detector.window(frame)[1] for frame in ((1920, 1080), (1000, 1000))]
        least = self.bundle.detector.fixed_size or [windows.DETECTOR_MIN_SIDE_PX] * 2
        return [(1, height, width, 3) for width, height in (least, *sizes)]

    def path(self) -> Path:
        key = (
            self.bundle.hashes[f"{self.network}.onnx"],
            self.bundle.info(self.network).int8_ranges,
            self.shapes(),
            _toolchain(self.gpu),
        )
        digest = sha256(repr(key).encode())[:20]
        return cache_folder() / f"{self.network}-{self.precision}-{digest}.engine"


def cached_engine(spec: EngineSpec) -> bytes:
    """The serialised engine, built first if the cache has no sound copy."""
    path = spec.path()
    with cache_lock("lock"):
        engine = read_sealed(path)
        if engine is None:
            _log.info("Building the %s engine (%s): this can take minutes", spec.network, path)
            engine = build_engine(spec)
            write_sealed(path, engine)
    return engine


def build_engine(spec: EngineSpec) -> bytes:
    trt = tensorrt()
    builder, is_rtx = trt.Builder(logger()), trt.__name__ == "tensorrt_rtx"
    config = builder.create_builder_config()
    precision, flags = spec.precision, 0
    is_typed = types_live_in_graph(trt.__name__, trt.__version__)
    if is_typed:
        flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    elif precision == "fp16":
        precision = "fp32"
    network = builder.create_network(flags)
    parser = trt.OnnxParser(network, logger())
    if not parser.parse(_cast_first(graph_bytes(spec.bundle, spec.network, precision))):
        cause = parser.get_error(0).desc()
        raise InputError(f"{spec.bundle.folder / spec.network}.onnx: TensorRT refuses it: {cause}")
    if not is_typed and spec.precision != "fp32":
        _allow_low_precision(network, config, spec.precision)
    profile = builder.create_optimization_profile()
    profile.set_shape(network.get_input(0).name, *spec.shapes())
    config.add_optimization_profile(profile)

    timings = cache_folder() / f"timings-{sha256(_toolchain(spec.gpu).encode())[:20]}.cache"
    if is_rtx:  # It times nothing while it builds.
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # for CUDA graphs
        if spec.gpu.endswith("(7, 5)"):  # There it lacks the FP32 products that the heads need.
            raise InputError(f"TensorRT-RTX cannot run on {spec.gpu}: install tensorrt instead")
    else:
        for stored in (read_sealed(timings) or b"", b""):  # Unlike GPUs share the name "Orin".
            timing_cache = config.create_timing_cache(stored)
            if timing_cache and config.set_timing_cache(timing_cache, ignore_mismatch=False):
                break
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise InputError(f"TensorRT could not build the {spec.network} engine: see its log above")
    if not is_rtx:
        write_sealed(timings, bytes(timing_cache.serialize()))
    return bytes(engine)


def _cast_first(data: bytes) -> bytes:
    """TensorRT lets only a cast read bytes, so Shape nodes measure the cast's output instead."""
    model = onnx.load_from_string(data)
    nodes, pixels = model.graph.node, model.graph.input[0].name
    nodes.sort(key=lambda node: not (node.op_type == "Cast" and node.input[0] == pixels))
    for node in nodes:
        if node.op_type == "Shape" and node.input[0] == pixels:
            node.input[0] = nodes[0].output[0]
    return bytes(model.SerializeToString())


def _allow_low_precision(network: Any, config: Any, precision: str) -> None:
    """For weakly typed builds: lets the trunk drop precision, and pins all after it to FP32."""
    trt = tensorrt()
    config.set_flag(trt.BuilderFlag.FP16)
    if precision == "int8":
        config.set_flag(trt.BuilderFlag.INT8)
    config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
    convolutions = (trt.LayerType.CONVOLUTION, trt.LayerType.DECONVOLUTION)
    feeding: set[str] = set()
    for index in reversed(range(network.num_layers)):
        layer = network.get_layer(index)
        outputs = [layer.get_output(number) for number in range(layer.num_outputs)]
        inputs = [layer.get_input(number) for number in range(layer.num_inputs)]
        inputs = [each for each in inputs if each is not None]
        feeds = any(each.name in feeding for each in outputs)
        if feeds or layer.type in convolutions:
            feeding.update(each.name for each in inputs)
        # The data comes first. Gathers, slices and TopK have integers after it.
        if not feeds and all(each.dtype == trt.float32 for each in inputs[:1] + outputs[:1]):
            layer.precision = trt.float32
            layer.set_output_type(0, trt.float32)


def _toolchain(gpu: str) -> str:
    return f"{tensorrt().__name__} {tensorrt().__version__} on {gpu}"
