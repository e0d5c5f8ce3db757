"""ONNX graphs from networks, and the checks that each precision must pass."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from vehicle_keypoints.backends import precisions
from vehicle_keypoints.backends.openvino_graphs import compile_graph, cpu_options
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.windows import DETECTOR_SIDE_STEP_PX
from vehicle_keypoints_training.tasks.base import Runner, Task, runner_of

OPSET = 18  # which TensorRT 10.3 reads
_LARGEST_FP16 = 60_000
_RANGE_QUANTILE = 0.9  # of the inputs' peaks, so that one odd picture does not coarsen the steps
_log = logging.getLogger(__name__)


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


def _with_norms_folded(network: nn.Module) -> nn.Module:
    """The exporter leaves norms in place where a layer is used twice, as the detector's are."""
    network = deepcopy(network).eval()
    for (name, layer), (norm_name, norm) in pairwise(list(network.named_modules())):
        if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            network.set_submodule(name, fuse_conv_bn_eval(layer, norm))
            network.set_submodule(norm_name, nn.Identity())
    return network


def to_onnx(
    network: nn.Module,
    size: tuple[int, int] | torch.Tensor,
    outputs: list[str],
    dynamic_axes: tuple[int, ...],
) -> bytes:
    """`size` is that of the (N, H, W, 3) pixels, or an example of some other input."""
    example = size
    if isinstance(size, tuple):
        example = torch.zeros(2 if 0 in dynamic_axes else 1, *size[::-1], 3, dtype=torch.uint8)
    step = DETECTOR_SIDE_STEP_PX
    axes = {
        0: torch.export.Dim.DYNAMIC,
        1: step * torch.export.Dim("rows", min=3, max=128),
        2: step * torch.export.Dim("columns", min=3, max=128),
    }
    with _quiet_exporter():
        program = torch.onnx.export(
            _with_norms_folded(network),
            (example,),
            input_names=["pixels"],
            output_names=outputs,
            dynamic_shapes=({axis: axes[axis] for axis in dynamic_axes},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes source files and lines, which are this machine's business.
    graph = model.graph
    for part in (
        graph,
        *graph.node,
        *graph.value_info,
        *graph.input,
        *graph.output,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
    return bytes(model.SerializeToString())


def graph_runner(graph: bytes) -> Runner:
    request = compile_graph(graph, cpu_options()).create_infer_request()
    return lambda pixels: list(request.infer(pixels).to_tuple())


def activation_ranges(graph: bytes, inputs: Iterable[Array]) -> dict[str, list[float]]:
    """The least and greatest values of each tensor that INT8 rounds."""
    model = onnx.load_from_string(graph)
    names = precisions.int8_tensors(model.graph)
    model.graph.ClearField("output")
    model.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in names)
    run = graph_runner(model.SerializeToString())
    extremes = np.array([[(each.min(), each.max()) for each in run(pixels)] for pixels in inputs])
    lows = np.quantile(extremes[..., 0], 1 - _RANGE_QUANTILE, 0)
    highs = np.quantile(extremes[..., 1], _RANGE_QUANTILE, 0)
    return dict(zip(names, np.c_[lows, highs].astype(float).round(5).tolist(), strict=True))


def check_precisions(
    name: str, graph: bytes, network: nn.Module, task: Task, most_loss: float
) -> dict[str, Any]:
    """The manifest's `precisions`, `int8_ranges` and `metrics`."""
    ranges = activation_ranges(graph, task.calibration_inputs())
    metrics = task.validate(runner_of(network))
    passed = []
    for precision in ("fp32", "fp16", "int8"):
        score = task.validate(graph_runner(precisions.derived(graph, precision, ranges, True)))[
            "score"
        ]
        metrics[f"score/{precision}"], loss = score, metrics["score"] - score
        verdict = "kept" if loss <= most_loss else f"left out: it loses more than {most_loss}"
        if precision == "fp16" and np.abs(list(ranges.values())).max() > _LARGEST_FP16 / 8:
            verdict = "left out: its activations come near FP16's limit"
        _log.info(
            "%s in %s scores %.4f, its checkpoint %.4f: %s",
            name,
            precision,
            score,
            metrics["score"],
            verdict,
        )
        if verdict == "kept":
            passed.append(precision)
        elif precision == "fp32":
            raise InputError(f"the {name} graph does not reproduce its checkpoint")
    rounded = {key: round(value, 4) for key, value in metrics.items()}
    return {
        "precisions": passed,
        "int8_ranges": ranges if "int8" in passed else {},
        "metrics": rounded,
    }
