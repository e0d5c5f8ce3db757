"""Derives FP16 and INT8 graphs from a bundle's FP32 one.

Only the convolutional trunk changes. The heads, coordinates and softmax sums stay in FP32, since
FP16 cannot hold a pixel position finely enough.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.bundle import Bundle

_CONVOLUTIONS = ("Conv", "ConvTranspose")
# These work in FP16 too. The number is how many of their first inputs carry features.
_FEATURE_INPUTS = {"Relu": 1, "Add": 2, "Resize": 1, "Slice": 1, "AveragePool": 1, "MaxPool": 1}


def graph_bytes(bundle: Bundle, network: str, precision: str, unsigned: bool = False) -> bytes:
    data, ranges = bundle.read(f"{network}.onnx"), bundle.info(network).int8_ranges
    return derived(data, precision, ranges, unsigned)


def derived(
    data: bytes, precision: str, ranges: Mapping[str, Sequence[float]], unsigned: bool
) -> bytes:
    if precision == "fp32":
        return data
    model = onnx.load_from_string(data)
    if precision == "fp16":
        to_fp16(model.graph)
    else:
        to_int8(model.graph, ranges, unsigned)
    return bytes(model.SerializeToString())


def trunk_convolutions(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The convolutions that feed another one."""
    feeding: set[str] = set()
    trunk = []
    for node in reversed(graph.node):
        feeds = any(name in feeding for name in node.output)
        if node.op_type in _CONVOLUTIONS and feeds:
            trunk.append(node)
        if node.op_type in _CONVOLUTIONS or feeds:
            feeding.update(node.input)
    return trunk[::-1]


def int8_tensors(graph: onnx.GraphProto) -> list[str]:
    """The activations that INT8 rounds: what the trunk's convolutions take in."""
    return list(dict.fromkeys(n.input[0] for n in trunk_convolutions(graph) if n.op_type == "Conv"))


class _Rewrite:
    """Builds a graph's node list anew."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph
        self.weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.nodes: list[onnx.NodeProto] = []
        self._made: set[str] = set()

    def constant(self, name: str, value: Array) -> str:
        self.weights[name] = value
        return name

    def node(self, kind: str, inputs: list[str], output: str, **attributes: Any) -> str:
        if output not in self._made:
            self._made.add(output)
            self.nodes.append(helper.make_node(kind, inputs, [output], output, **attributes))
        return output

    def finish(self) -> None:
        used = {name for node in self.nodes for name in node.input}
        self.graph.ClearField("node")
        self.graph.ClearField("initializer")
        self.graph.ClearField("value_info")
        self.graph.node.extend(self.nodes)
        self.graph.initializer.extend(
            numpy_helper.from_array(each, name)
            for name, each in self.weights.items()
            if name in used
        )


def to_fp16(graph: onnx.GraphProto) -> None:
    trunk = {node.output[0] for node in trunk_convolutions(graph)}
    rewrite = _Rewrite(graph)
    halves: set[str] = set()

    def cast(name: str, to_half: bool) -> str:
        if to_half == (name in halves):
            return name
        if name in rewrite.weights:
            return rewrite.constant(f"{name}/fp16", rewrite.weights[name].astype(np.float16))
        kind = TensorProto.FLOAT16 if to_half else TensorProto.FLOAT
        return rewrite.node("Cast", [name], f"{name}/cast", to=kind)

    for node in graph.node:
        features = len(node.input) if node.output[0] in trunk else 0
        if halves.issuperset(node.input[: _FEATURE_INPUTS.get(node.op_type, 0)] or [""]):
            features = _FEATURE_INPUTS[node.op_type]
        node.input[:] = [cast(name, index < features) for index, name in enumerate(node.input)]
        if features:
            halves.add(node.output[0])
        rewrite.nodes.append(node)
    rewrite.finish()


def to_int8(graph: onnx.GraphProto, ranges: Mapping[str, Sequence[float]], unsigned: bool) -> None:
    """Adds Q/DQ pairs to the tensors in `ranges` and the kernels that are applied to them.

    TensorRT takes signed activations alone. CPUs are faster with unsigned ones, and those without
    VNNI overflow unless the kernels keep to 7 bits.
    """
    trunk = {node.output[0] for node in trunk_convolutions(graph)}
    rewrite = _Rewrite(graph)

    def quantised(name: str, scale: Array, zero: Array, **axis: int) -> str:
        terms = [
            rewrite.constant(f"{name}/scale", scale.astype(np.float32)),
            rewrite.constant(f"{name}/zero", zero),
        ]
        packed = rewrite.node("QuantizeLinear", [name, *terms], f"{name}/int8", **axis)
        return rewrite.node("DequantizeLinear", [packed, *terms], f"{name}/rounded", **axis)

    def activation(name: str) -> str:
        low, high = ranges[name]
        kind, steps = (np.uint8, 255) if unsigned and low >= 0 else (np.int8, 127)
        return quantised(name, np.array(max(high, -low, 1e-6) / steps), np.zeros((), kind))

    for node in graph.node:
        if node.op_type == "Conv" and node.output[0] in trunk and node.input[0] in ranges:
            kernel = rewrite.weights[node.input[1]]
            scale = np.maximum(np.abs(kernel).max((1, 2, 3)), 1e-8) / (63 if unsigned else 127)
            if not unsigned:  # TensorRT must fuse each pair into its one convolution.
                node.input[1] = rewrite.constant(f"{node.output[0]}/kernel", kernel)
            node.input[1] = quantised(node.input[1], scale, np.zeros(len(kernel), np.int8), axis=0)
        node.input[:] = [activation(name) if name in ranges else name for name in node.input]
        rewrite.nodes.append(node)
    rewrite.finish()
