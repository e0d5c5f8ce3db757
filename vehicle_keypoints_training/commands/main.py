"""The companion's command line. Nothing heavy is imported here."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from vehicle_keypoints.commands.main import add_input_options
from vehicle_keypoints.commands.shell import number, run_verb


def main(words: list[str] | None = None) -> int:
    parser = ArgumentParser(
        "vehicle-keypoints-train", description="Label, train, compare and export on your own data."
    )
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="COMMAND")

    def verb(name: str, summary: str, output: str, is_needed: bool = True) -> ArgumentParser:
        added = verbs.add_parser(name, help=summary, description=summary)
        added.add_argument("--output", type=Path, required=is_needed, metavar=output)
        return added

    _add_label_options(
        verb("label", "pick frames from a bag, video or folder, and pre-label them", "DIR")
    )

    inspect = verb(
        "inspect", "count a dataset, name its bad records and draw samples", "DIR", False
    )
    _add_recipe_options(inspect)
    _add_overwrite(inspect)

    fit = verb("fit", "train a network, or resume the run in RUN", "RUN")
    _add_recipe_options(fit)

    _add_pretrain_options(
        verb("pretrain", "train a backbone on pictures with no labels, or resume RUN", "RUN")
    )

    evaluate = verb("evaluate", "score a keypoint network or a classifier on labels", "DIR")
    evaluate.add_argument("model", type=Path, metavar="RUN|BUNDLE")
    evaluate.add_argument(
        "dataset", type=Path, nargs="?", help="default: the run's validation pictures"
    )
    evaluate.add_argument("--images", type=Path, metavar="DIR")
    _add_overwrite(evaluate)

    study = verb("study", "train a grid of recipes and seeds, and compare them", "DIR")
    study.add_argument("study", type=Path, metavar="STUDY")
    _add_set(study)

    export = verb("export", "make a model bundle from runs", "BUNDLE")
    export.add_argument(
        "runs", type=Path, nargs="*", metavar="RUN", help="at most one for each network"
    )
    export.add_argument(
        "--base",
        type=Path,
        metavar="BUNDLE",
        help="gives what the runs lack; default: the shipped one",
    )
    export.add_argument(
        "--detector", metavar="YOLO.onnx|DETR", help="a detector that you have already"
    )
    export.add_argument("--detector-licence", metavar="TEXT")
    export.add_argument(
        "--no-shipped",
        action="store_true",
        help="refuse all that comes from the shipped, research-only models",
    )
    export.add_argument(
        "--most-loss",
        type=number(float, 0, 1),
        default=0.01,
        metavar="SCORE",
        help="a precision that loses more is left out (%(default)s)",
    )
    export.add_argument(
        "--all-graphs", action="store_true", help="write the FP16 and INT8 graphs as files too"
    )
    export.add_argument(
        "--engines", action="store_true", help="build this machine's TensorRT engines too"
    )
    _add_overwrite(export)
    return run_verb(__package__, parser.parse_args(words))


def _add_label_options(parser: ArgumentParser) -> None:
    add_input_options(parser)
    _add_overwrite(parser)
    add: Any = parser.add_argument_group("labels").add_argument
    add("--count", type=number(int, 1, 10_000), default=100, help="frames to keep (%(default)s)")
    add("--drive", metavar="NAME", help="names these frames' group; default: the input's name")
    add("--keypoints", nargs="+", metavar="FILE|NAME", help="your own list; default: the model's")
    add("--model", metavar="BUNDLE", help="pre-labels with this; default: the shipped one")
    add("--teacher", metavar="YOLO.onnx|DETR", help="takes the boxes from this detector")
    add("--boxes-3d", metavar="TOPIC|PATH", help="Detection3DArray, or KITTI label files")
    add("--shape", type=Path, metavar="FILE", help="where the points sit in a 3D box")
    add("--classes", nargs="+", default=[], metavar="NAME=CLASS", help="of 3D boxes, as in 1=car")
    add("--self-training", action="store_true", help="only points that fit and track agree with")
    add("--no-shipped", action="store_true", help="use neither the shipped weights nor shape")
    add("--backend", choices=["auto", "tensorrt", "openvino", "torch"])
    add("--threads", type=number(int, 0, 256), metavar="N")


def _add_recipe_options(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="DATASET|RECIPE")
    parser.add_argument("--images", type=Path, metavar="DIR", help="the dataset's pictures")
    parser.add_argument("--task", choices=["keypoints", "detector", "classification"])
    parser.add_argument(
        "--freeze", type=number(float, 0, 100), metavar="PERCENT", help="of the backbone"
    )
    parser.add_argument(
        "--label-fraction", type=number(float, 0, 1), metavar="SHARE", help="such as 0.1"
    )
    _add_training_options(parser)


def _add_pretrain_options(parser: ArgumentParser) -> None:
    add: Any = parser.add_argument
    add("source", type=Path, metavar="INPUT|RECIPE", help="a folder, video or bag; or a recipe")
    add("--task", choices=["rotation", "moco", "distillation"], help="default: rotation")
    add("--vehicles", action="store_true", default=None, help="learn from the detected vehicles")
    add("--pairs", choices=["picture", "track"], help="what MoCo's two views are taken from")
    _add_training_options(parser)
    add = parser.add_argument_group("input").add_argument
    add("--fps", type=number(float, 0.01, 1000), metavar="N", help="makes a folder a sequence")
    add("--stride", type=number(int, 1), metavar="N", help="take every Nth frame")
    add("--image-topic", metavar="TOPIC", help="where a bag has several cameras")
    add("--model", metavar="BUNDLE", help="finds the vehicles; default: the shipped one")


def _add_training_options(parser: ArgumentParser) -> None:
    parser.add_argument("--network", metavar="NAME", help="such as hrnet_w32 or resnet50")
    parser.add_argument(
        "--start", metavar="WEIGHTS", help="scratch, shipped, timm, a bundle or a run"
    )
    parser.add_argument("--epochs", type=number(int, 1), metavar="N")
    parser.add_argument(
        "--no-shipped",
        action="store_true",
        help="use neither the shipped weights nor the shipped shape",
    )
    _add_set(parser)


def _add_set(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="overrides, such as optimizer.name=sgd",
    )


def _add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results")
