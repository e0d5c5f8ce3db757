"""The systems that users would otherwise pick, with random weights, which cost the same time.

Ultralytics is AGPL. It is imported here alone, and only for `bench --peers`.
"""

import contextlib
import io
import os
import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from vehicle_keypoints.backends.openvino_graphs import openvino
from vehicle_keypoints.benchmark.timing import Contestant
from vehicle_keypoints.core import windows
from vehicle_keypoints.core.arrays import Array

_LONG_SIDE_PX = 640
_HRNET_CROP = (256, 192)
_CANDIDATES_A_VEHICLE = 10  # what a trained YOLO11 hands to its suppression


def peers(images: Sequence[Array], boxes: Sequence[Array], folder: Path) -> dict[str, Contestant]:
    """`boxes` are the vehicles that we found, and `folder` is scratch space."""
    os.environ.update(
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",
        YOLO_CONFIG_DIR=str(folder),
    )
    threads = len(os.sched_getaffinity(0))
    import ultralytics

    ultralytics.settings.update(sync=False)
    from ultralytics.data.augment import LetterBox

    padded: Any = LetterBox((_LONG_SIDE_PX, _LONG_SIDE_PX), auto=True)(image=images[0])
    to_input: Any = LetterBox(padded.shape[:2])  # the size that Ultralytics itself picks
    shown = [to_input(image=image) for image in images[:: max(1, len(images) // 8)]]
    inputs = np.ascontiguousarray(np.transpose(shown, (0, 3, 1, 2)), np.float32) / 255
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = _yolo_pose_cuda(images, boxes, inputs) if torch.cuda.is_available() else {}
        found |= _yolo_pose(images, boxes, inputs, folder) | _yolo_hrnet(images, boxes, inputs)
    torch.set_num_threads(threads)  # Ultralytics leaves torch one core short.
    return found


def _untrained(name: str, inputs: Array, **shape: Any) -> Any:
    from ultralytics import YOLO
    from ultralytics.nn.tasks import yaml_model_load

    torch.manual_seed(0)
    model: Any = YOLO(name)
    arguments = model.model.args
    model.model = type(model.model)(yaml_model_load(name) | shape, verbose=False)
    model.model.args, model.model.task = arguments, model.task
    _settle_norms(model.model, torch.from_numpy(inputs))
    return model


def _untrained_pose(inputs: Array) -> Any:
    return _untrained("yolo26n-pose.yaml", inputs, nc=3, kpt_shape=[12, 3])


def _settle_norms(network: torch.nn.Module, inputs: torch.Tensor) -> None:
    """Random layers otherwise fade to denormal numbers, which are slow and give equal scores."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network.train()(inputs)
    network.eval()


def _exported_to_openvino(model: Any, size: list[int], folder: Path) -> Path:
    """By Ultralytics, except for its call of torch.jit.trace, which torch 2.16 has dropped."""

    def converted(model: torch.nn.Module, im: torch.Tensor, **_: Any) -> Any:
        return openvino.convert_model(torch.export.export(model, (im,)), input=im.shape)

    with contextlib.ExitStack() as stack:
        stack.enter_context(patch("ultralytics.utils.export.openvino.torch2openvino", converted))
        stack.callback(os.chdir, Path.cwd())
        os.chdir(folder)
        return Path(model.export(format="openvino", imgsz=size, device="cpu", nms=False)).resolve()


def _yolo_pose(
    images: Sequence[Array], boxes: Sequence[Array], inputs: Array, folder: Path
) -> dict[str, Contestant]:
    import nncf
    from ultralytics import YOLO

    size = list(inputs.shape[2:])
    model = _untrained_pose(inputs)
    plain = _exported_to_openvino(model, size, folder)
    (xml,) = plain.glob("*.xml")
    core = openvino.Core()
    int8 = shutil.copytree(plain, folder / "int8_openvino_model")
    quantised = nncf.quantize(
        core.read_model(xml),
        nncf.Dataset(inputs[:, None]),
        subset_size=len(inputs),
        fast_bias_correction=True,
    )
    openvino.save_model(quantised, int8 / xml.name, compress_to_fp16=False)

    def through_predict(export: Path) -> Contestant:
        loaded = YOLO(export, task="pose")
        return lambda index: loaded.predict(
            images[index],
            imgsz=size,
            conf=0.0,
            max_det=max(1, len(boxes[index])),
            device="cpu",
            verbose=False,
        )

    def bare(export: Path) -> Contestant:
        compiled = core.compile_model(export / xml.name, "CPU", {"PERFORMANCE_HINT": "LATENCY"})
        return lambda _: compiled(inputs[:1], share_inputs=True)

    return {
        "yolo_pose_openvino": through_predict(plain),
        "yolo_pose_openvino_network": bare(plain),
        "yolo_pose_openvino_int8": through_predict(int8),
        "yolo_pose_openvino_int8_network": bare(int8),
    }


def _yolo_pose_cuda(
    images: Sequence[Array], boxes: Sequence[Array], inputs: Array
) -> dict[str, Contestant]:
    model = _untrained_pose(inputs)

    def through_predict(index: int) -> object:
        found = model.predict(
            images[index],
            imgsz=list(inputs.shape[2:]),
            conf=0.0,
            max_det=max(1, len(boxes[index])),
            device=0,
            quantize=16,
            nms=False,
            verbose=False,
        )
        return found[0].keypoints.data.cpu()

    through_predict(0)  # which fuses the network, halves it and moves it to the GPU
    network, pixels = model.predictor.model, torch.from_numpy(inputs[:1]).cuda().half()
    graph = torch.cuda.CUDAGraph()
    with torch.inference_mode(), torch.cuda.graph(graph):
        network(pixels)

    def bare(_: int) -> object:
        graph.replay()
        torch.cuda.synchronize()
        return pixels  # The graph reads them, so they must live.

    return {"yolo_pose_cuda": through_predict, "yolo_pose_cuda_network": bare}


def _yolo_hrnet(
    images: Sequence[Array], boxes: Sequence[Array], inputs: Array
) -> dict[str, Contestant]:
    import timm

    detector = _untrained("yolo11n.yaml", inputs, nc=3)
    with torch.no_grad():
        scores = detector.model(torch.from_numpy(inputs))[0][:, 4:].amax(1)
    candidates = _CANDIDATES_A_VEHICLE * np.mean([len(each) for each in boxes])
    threshold = float(np.quantile(scores.numpy(), 1 - min(candidates / scores.shape[1], 1)))
    trunk = timm.create_model(
        "hrnet_w32", features_only=True, feature_location="", out_indices=(1,)
    )
    _settle_norms(trunk, torch.from_numpy(inputs[:2, :, :64, :256]))
    trunk, head = trunk.to(memory_format=torch.channels_last), torch.nn.Conv2d(32, 12, 1)

    @torch.inference_mode()
    def run(index: int) -> object:
        image, count = images[index], len(boxes[index])
        found = detector.predict(
            image, conf=threshold, max_det=max(1, count), device="cpu", verbose=False
        )
        if not count:
            return found
        views = windows.crop_windows(boxes[index], _HRNET_CROP)
        crops = torch.from_numpy(
            np.array([windows.sample(image, view, _HRNET_CROP) for view in views])
        )
        return head(trunk(crops.permute(0, 3, 1, 2) / 255)[0]).flatten(2).argmax(-1)

    return {"yolo_hrnet_w32_torch": run}
