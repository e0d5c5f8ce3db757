import json
import os

import numpy as np
import onnx
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from toy_labels import QUICK, write_coco

from vehicle_keypoints import ModelSettings, Pipeline, load_backend
from vehicle_keypoints.backends import engines
from vehicle_keypoints.backends.self_check import disagreement
from vehicle_keypoints.commands.main import main as run_main
from vehicle_keypoints.core import boxes
from vehicle_keypoints.core.bundle import (
    SHIPPED,
    Bundle,
    DetectorInfo,
    KeypointsInfo,
    load_bundle,
    sha256,
)
from vehicle_keypoints.core.detections import decode
from vehicle_keypoints.core.schema import DEFAULT_SCHEMA
from vehicle_keypoints.messages.outputs import keypoint_cloud
from vehicle_keypoints.networks.backbones import KEYPOINT_BACKBONES, TRANSFORMER
from vehicle_keypoints.networks.loading import build_network, load_network
from vehicle_keypoints.replay.bags.types import TYPES
from vehicle_keypoints_training import datasets
from vehicle_keypoints_training.commands.main import main
from vehicle_keypoints_training.datasets.spec import DatasetSpec
from vehicle_keypoints_training.export import graphs
from vehicle_keypoints_training.export.imports import import_detector
from vehicle_keypoints_training.scoring.predictions import instances, predict
from vehicle_keypoints_training.tasks.base import runner_of

# The others are these two, wider and deeper, and take minutes each to export.
QUICK_BACKBONES = ("hrnet_w18_small", "resnet18")


def test_carfusion_with_no_recipe_gives_14_points(real_data, tmp_path):
    sample, run, bundle = real_data / "carfusion_sample", str(tmp_path / "run"), tmp_path / "bundle"
    words = [str(sample / "annotations.json"), "--images", str(sample / "images"), "--epochs", "2"]
    assert main(["fit", *words, "--output", run, *QUICK]) == 0
    assert main(["export", run, "--output", str(bundle), "--all-graphs", "--most-loss", "0.1"]) == 0
    assert (
        run_main(["run", str(sample / "images"), "--model", str(bundle), "--output", str(tmp_path)])
        == 0
    )
    lines = [json.loads(line) for line in (tmp_path / "vehicles.jsonl").read_text().splitlines()]
    assert {len(each["keypoints"]) for line in lines for each in line["vehicles"]} == {14}
    never_labelled = [each["keypoints"]["exhaust"] for line in lines for each in line["vehicles"]]
    assert all(point["score"] < 0.05 and not point["visible"] for point in never_labelled)
    exported = load_bundle(bundle)
    assert exported.hashes["detector.onnx"] == load_bundle().hashes["detector.onnx"]
    assert exported.keypoints.licence.startswith("research use only")
    assert "QuantizeLinear" in {
        n.op_type for n in onnx.load(bundle / "keypoints.int8.onnx").graph.node
    }
    assert os.getcwd().encode() not in exported.read("keypoints.onnx")
    assert main(["export", run, "--output", str(bundle)]) == 1


def test_the_commercial_route_with_66_points_takes_nothing_shipped(moments, tmp_path, capsys):
    rng = np.random.default_rng(0)
    points = {f"point{index}": rng.uniform(-0.45, 0.45, 3).tolist() for index in range(66)}
    labels = write_coco(tmp_path, moments[:8], points)
    shape = {"size_m": [1, 1, 1], "points_m": dict(list(points.items())[:60])}
    (tmp_path / "shape.yaml").write_text(json.dumps(shape))
    own = [str(labels), "--no-shipped", "--epochs", "1", *QUICK, "datasets.0.licence=ours"]
    keypoints, detector, bundle = (
        str(tmp_path / name) for name in ("keypoints", "detector", "bundle")
    )
    assert main(["fit", *own, "--start", "shipped", "--output", keypoints]) == 1
    assert main(["fit", *own, f"keypoints.shape={tmp_path}/shape.yaml", "--output", keypoints]) == 0
    assert main(["export", keypoints, "--output", bundle]) == 1
    assert "the detector would come from the shipped" in capsys.readouterr().err
    assert main(["fit", *own, "--task", "detector", "--output", detector]) == 0
    assert main(["export", keypoints, detector, "--output", bundle]) == 0
    exported = load_bundle(bundle)
    assert (exported.detector.licence, exported.keypoints.licence) == ("ours", "ours")
    assert not set(exported.hashes.values()) & set(load_bundle().hashes.values())
    assert disagreement(load_backend(ModelSettings(model=bundle, backend="torch"))) is None

    # With a detector that finds something, the schema reaches the node's messages.
    backend, shipped = load_backend(ModelSettings(model=bundle)), load_backend()
    backend._detector = shipped._detector
    result = Pipeline(backend).process(moments[0].image, moments[0].camera)
    assert keypoint_cloud(TYPES, result, None).width == 66 * len(result.vehicles) > 0
    listed = result.to_json("", 0)["vehicles"][0]["keypoints"]
    assert (len(listed["point0"]["position"]), listed["point65"]["position"]) == (3, None)


def test_a_precision_that_loses_is_left_out(moments):
    class Exacting:
        """Scores a graph by how closely it gives the first answer that it was asked to judge."""

        crops, wanted = moments[0].image[None, 150:214, 280:376].copy(), None

        def calibration_inputs(self):
            return [self.crops]

        def validate(self, run):
            points = run(self.crops)[0][..., :2]
            self.wanted = points if self.wanted is None else self.wanted
            return {"score": -float(np.abs(points - self.wanted).max())}

    bundle = load_bundle()
    network = load_network(bundle, "keypoints")
    checked = graphs.check_precisions(
        "keypoints", bundle.read("keypoints.onnx"), network, Exacting(), 0.25
    )
    assert (checked["precisions"], checked["int8_ranges"]) == (["fp32", "fp16"], {})


@pytest.mark.parametrize("backbone", [*KEYPOINT_BACKBONES[1:], TRANSFORMER])
def test_each_architecture_exports_and_compiles(backbone, tmp_path, monkeypatch):
    if backbone not in QUICK_BACKBONES and not os.environ.get("ALL_ARCHITECTURES"):
        pytest.skip("slow: set ALL_ARCHITECTURES=1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    network = build_network("keypoints", {"backbone": backbone, "keypoints": 20}).eval()
    size = (70, 50)  # no multiple of any stride
    crops = np.random.default_rng(0).integers(0, 255, (3, *size[::-1], 3), np.uint8)
    with torch.no_grad():
        network.train()(torch.from_numpy(crops))
    graph = graphs.to_onnx(network, size, ["points", "vehicles"], (0,))
    points = graphs.graph_runner(graph)(crops)[0]
    assert points.shape == (3, 20, 5)
    np.testing.assert_allclose(points, runner_of(network)(crops)[0], atol=0.02, rtol=1e-3)
    (tmp_path / "keypoints.onnx").write_bytes(graph)
    ranges = graphs.activation_ranges(graph, [crops])
    info = KeypointsInfo({}, [], "", int8_ranges=ranges, crop_size=size)
    hashes = {"keypoints.onnx": sha256(graph)}
    bundle = Bundle(tmp_path, DEFAULT_SCHEMA, (), None, DetectorInfo({}, [], ""), info, hashes, {})
    for precision in ("fp16", "int8"):
        assert (
            len(engines.build_engine(engines.EngineSpec(bundle, "keypoints", precision, ""))) > 1e6
        )


CAR, PERSON = [100, 60, 80, 40], [300, 50, 20, 60]  # centres and sizes
YOLO_ROWS = {
    "v8": np.pad([[*CAR, 0.0, 0.9], [*PERSON, 0.95, 0.0]], ((0, 1998), (0, 0))).T,
    "v5": np.pad([[*CAR, 1.0, 0.0, 0.9], [*PERSON, 1.0, 0.95, 0.0]], ((0, 1998), (0, 0))),
    "end to end": np.pad(
        [[60, 40, 140, 80, 0.9, 1], [290, 20, 310, 80, 0.95, 0]], ((0, 298), (0, 0))
    ),
}


@pytest.mark.parametrize("layout", YOLO_ROWS)
def test_a_yolo_graph_becomes_a_detector(layout, tmp_path):
    rows = YOLO_ROWS[layout][None].astype(np.float32)
    # Its answer is scaled by the red channel, which shows that it gets RGB from 0 to 1.
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 17]>
        yolo (float[1, 3, 192, 320] images) => (float{list(rows.shape)} output0) {{
            zero = Constant<value_int = 0>()
            red = Gather<axis = 1>(images, zero)
            mean = ReduceMean<keepdims = 0>(red)
            output0 = Mul(rows, mean)
        }}"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(rows, "rows"))
    onnx.helper.set_model_props(model, {"names": "{0: 'person', 1: 'Bus'}", "license": "AGPL-3.0"})
    onnx.save(model, tmp_path / "yolo.onnx")
    part = import_detector(str(tmp_path / "yolo.onnx"), None)
    window, size = part.info.window((640, 360))
    assert (size, part.info.licence) == ((320, 192), "AGPL-3.0")
    pixels = np.full((1, 192, 320, 3), (0, 0, 255), np.uint8)
    found = decode(
        graphs.graph_runner(part.files["detector.onnx"])(pixels)[0], window, (640, 360), 0.3
    )
    assert boxes.ious(found.boxes, np.array([[120, 80, 280, 160]])).tolist() == [
        [pytest.approx(1, abs=1e-3)]
    ]
    assert (found.scores[0], found.class_probabilities[0].argmax()) == (
        pytest.approx(0.9, abs=1e-3),
        2,
    )


def test_evaluate_gives_pycocotools_ap(moments, tmp_path):
    labels = write_coco(tmp_path, moments)
    assert main(["evaluate", str(SHIPPED), str(labels), "--output", str(tmp_path / "out")]) == 0
    ours = json.loads((tmp_path / "out/metrics.json").read_text())
    dataset = datasets.load(DatasetSpec(path=labels))
    run = graphs.graph_runner(load_bundle().read("keypoints.onnx"))
    found = predict(run, instances(dataset.training + dataset.validation), DEFAULT_SCHEMA, (96, 64))
    answers = [
        {
            "image_id": int(picture.source.stem),
            "category_id": 1,
            "keypoints": np.c_[points, np.ones(12)].ravel().tolist(),
            "score": float(-sigmas.mean() / boxes.sizes(vehicle.box).max()),
        }
        for (picture, vehicle), points, sigmas in zip(
            found.vehicles, found.points, found.sigmas, strict=True
        )
    ]
    truth = COCO(labels)
    truth.dataset["info"] = {}
    scorer = COCOeval(truth, truth.loadRes(answers), "keypoints")
    scorer.params.kpt_oks_sigmas = np.full(12, 0.05)
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert 0 < ours["ap"] < 1
    assert [ours["ap"], ours["ap50"], ours["ar"]] == pytest.approx(
        scorer.stats[[0, 1, 5]], abs=1e-3
    )
    assert ours["by_occlusion"]["hidden"]["points"] == 6 * ours["vehicles"] == 240
    assert ours["by_keypoint"]["left_taillight"]["pck0.1"] > 0.8
    assert (tmp_path / "out/worst_cases.jpg").stat().st_size > 10_000
