"""Compiles graphs for OpenVINO, and caches them, which takes a second off each later start."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from vehicle_keypoints.backends.cache import cache_folder, cache_lock, read_sealed, write_sealed
from vehicle_keypoints.core.bundle import Bundle, sha256
from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.core.memory import release_memory

# Importing openvino sends usage statistics unless its telemetry package is missing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino  # noqa: E402

_MOST_FILES = 64  # One is kept for each bundle and frame shape.


def cpu_options(threads: int = 0, streams: int = 1) -> dict[str, Any]:
    """The threads are shared out among the streams."""
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": streams,
        # The default on recent CPUs, bfloat16, cannot hold a pixel position.
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
    }


def compile_graph(
    onnx_bytes: bytes, options: dict[str, Any], shape: list[int] | None = None
) -> Any:
    core = openvino.Core()
    graph = core.read_model(onnx_bytes)
    if shape:
        graph.reshape(shape)
    return core.compile_model(graph, "CPU", options)


def compiled_network(
    bundle: Bundle, network: str, precision: str, shape: list[int], options: dict[str, Any]
) -> Any:
    """A cache that cannot be used, as on a read-only disk, only makes the start slower."""
    core = openvino.Core()
    key = (
        bundle.hashes[f"{network}.onnx"],
        bundle.info(network).int8_ranges,
        Path(__file__).with_name("precisions.py").read_bytes(),
        shape,
        options,
        openvino.get_version(),
        core.get_property("CPU", "FULL_DEVICE_NAME"),
        core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"),
    )
    name = f"{network}-{precision}-{sha256(repr(key).encode())[:20]}.openvino"
    with suppress(OSError, RuntimeError):
        if stored := read_sealed(cache_folder() / name):
            return core.import_model(io.BytesIO(stored), "CPU", options)
    from vehicle_keypoints.backends.precisions import graph_bytes  # onnx is slow to import.

    with reading(bundle.folder / f"{network}.onnx", RuntimeError):
        compiled = compile_graph(graph_bytes(bundle, network, precision, True), options, shape)
    with suppress(OSError, RuntimeError, InputError), cache_lock("openvino.lock"):
        write_sealed(cache_folder() / name, compiled.export_model().getvalue())
        for old in sorted(cache_folder().glob("*.openvino"), key=os.path.getmtime)[:-_MOST_FILES]:
            old.unlink()
    release_memory()
    return compiled
