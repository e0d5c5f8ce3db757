"""`label`: a bag, video or folder to a pre-labelled dataset, and projects for two editors."""

import re
import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from vehicle_keypoints.commands.options import configuration_of, selection_of
from vehicle_keypoints.core.bundle import NETWORKS, load_bundle
from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.core.schema import DEFAULT_SCHEMA, DEFAULT_SHAPES, Schema
from vehicle_keypoints.core.settings import Configuration
from vehicle_keypoints.replay.bags.reader import Bag, bag_files
from vehicle_keypoints.replay.playback import open_source
from vehicle_keypoints.replay.source import Source
from vehicle_keypoints.replay.writers import check_free, clear
from vehicle_keypoints_training.commands.options import read_overrides
from vehicle_keypoints_training.datasets import classes
from vehicle_keypoints_training.datasets.files import lines
from vehicle_keypoints_training.datasets.spec import DatasetSpec
from vehicle_keypoints_training.labelling import networks
from vehicle_keypoints_training.labelling.agreement import AgreementLabeller
from vehicle_keypoints_training.labelling.boxes_3d import BagTopic, KittiFiles
from vehicle_keypoints_training.labelling.collect import Collection, collect
from vehicle_keypoints_training.labelling.frames import Labeller
from vehicle_keypoints_training.labelling.projects import OUTPUTS, write_projects
from vehicle_keypoints_training.labelling.solids import Boxes3d, SolidLabeller
from vehicle_keypoints_training.recipe import Keypoints
from vehicle_keypoints_training.schemas import joint_schema
from vehicle_keypoints_training.shapes.files import read_shapes

_NAME = re.compile(r"\w[\w -]{0,63}")  # CVAT's labels have at most 64 characters.


def main(arguments: Namespace) -> int:
    folder, outputs = arguments.output, [arguments.output / name for name in OUTPUTS]
    check_free(outputs, arguments.overwrite, [arguments.input])
    configuration, wanted = configuration_of(arguments), _wanted_schema(arguments.keypoints)
    if arguments.self_training and arguments.boxes_3d:
        raise InputError("points come from --self-training or from --boxes-3d, not from both")
    with ExitStack() as stack:
        source = open_source(arguments.input, configuration, selection_of(arguments))
        stack.enter_context(closing(source))
        labeller: Labeller
        if arguments.boxes_3d:
            labeller = _solid_labeller(arguments, configuration, source, wanted, stack)
        else:
            labeller = _network_labeller(arguments, configuration, stack)
        schema = wanted or labeller.schema
        if wanted:
            schema = joint_schema(Keypoints(names=list(wanted.names)), [wanted, labeller.schema])
        is_sequence = arguments.fps or not source.frames_are_files
        drive = arguments.drive or (arguments.input.resolve().stem if is_sequence else "")

        folder.mkdir(parents=True, exist_ok=True)
        # Earlier results stay until the new ones are whole.
        draft = Path(stack.enter_context(TemporaryDirectory(prefix=".draft", dir=folder)))
        (draft / "images").mkdir()
        found = collect(source, labeller, schema, arguments.count, drive, draft / "images")
        notes = _class_notes(labeller.meanings) if isinstance(labeller, SolidLabeller) else []
        write_projects(found.frames, schema, draft)
        clear(outputs)
        for name in OUTPUTS:
            (draft / name).rename(folder / name)
        damage = source.damage()
    _report(found, schema, folder, [*notes, *damage])
    return 1 if damage else 0


def _wanted_schema(given: list[str] | None) -> Schema | None:
    if not given:
        return None
    origin, is_file = "--keypoints", len(given) == 1 and bool(Path(given[0]).suffix)
    if is_file or Path(given[0][:200]).is_file():
        origin, given = given[0], [line.removeprefix("- ") for _, line in lines(Path(given[0]))]
    names = [name.strip(" \"'") for each in given for name in re.split(r"[,;\t]", each) if name]
    with reading(origin):
        if odd := [name for name in names if not _NAME.fullmatch(name)]:
            raise ValueError(f"{odd[0]!r:.80} is not up to 64 letters, digits, spaces, _ and -")
        if not names:
            raise ValueError("it names no keypoint")
        return joint_schema(Keypoints(names=names), [Schema(tuple(names))])


def _network_labeller(
    arguments: Namespace, configuration: Configuration, stack: ExitStack
) -> Labeller:
    if arguments.shape or arguments.classes:
        raise InputError("--shape and --classes go with --boxes-3d")
    teacher, model = arguments.teacher, configuration.model
    if arguments.no_shipped and not model.model and not arguments.self_training:
        if teacher:
            return networks.TeacherLabeller(teacher, configuration.thresholds)
        return networks.NoLabeller()
    bundle = load_bundle(model.model)
    used = ["keypoints"] if teacher else NETWORKS
    is_from_shipped = any(networks.is_from_shipped(bundle, network) for network in used)
    _refuse_shipped(is_from_shipped and arguments.no_shipped, f"{bundle.folder} comes from")
    if teacher:
        taught = Path(stack.enter_context(TemporaryDirectory()))
        model = replace(model, model=str(networks.with_teacher(bundle, teacher, taught).folder))
    labeller = AgreementLabeller if arguments.self_training else networks.BundleLabeller
    return labeller(replace(configuration, model=model), is_from_shipped)


def _solid_labeller(
    arguments: Namespace,
    configuration: Configuration,
    source: Source,
    wanted: Schema | None,
    stack: ExitStack,
) -> SolidLabeller:
    if arguments.teacher:
        raise InputError("boxes come from --teacher or from --boxes-3d, not from both")
    schema, shapes, is_from_shipped = DEFAULT_SCHEMA, DEFAULT_SHAPES, True
    if arguments.shape:
        schema = wanted or DEFAULT_SCHEMA
        shapes, is_from_shipped = read_shapes(arguments.shape, schema), False
    elif configuration.model.model:
        bundle = load_bundle(configuration.model.model)
        if bundle.shapes is None:
            raise InputError(f"{bundle.folder} has no 3D shape: give one with --shape")
        schema, shapes = bundle.schema, bundle.shapes
        is_from_shipped = networks.is_from_shipped(bundle, "keypoints")
    _refuse_shipped(is_from_shipped and arguments.no_shipped, "without --shape, the shape is from")
    boxes: Boxes3d
    if not bag_files(source.path) or Path(arguments.boxes_3d).exists():
        with reading(arguments.boxes_3d):
            Path(arguments.boxes_3d).stat()
        boxes = KittiFiles(Path(arguments.boxes_3d), source.frames_are_files)
    else:
        bag = stack.enter_context(Bag(source.path))
        boxes = BagTopic(bag, arguments.boxes_3d, configuration.node.tracking_frame, arguments.tf)
    with reading("--classes"):
        given = DatasetSpec.checked({"classes": read_overrides(arguments.classes)}).classes
    return SolidLabeller(boxes, schema, shapes, given, is_from_shipped)


def _refuse_shipped(is_refused: bool, culprit: str) -> None:
    if is_refused:
        raise InputError(f"--no-shipped: {culprit} the shipped, research-only models")


def _class_notes(meanings: Mapping[str, str]) -> list[str]:
    if meanings and set(meanings.values()) == {classes.SKIP}:
        raise InputError(
            f"none of the 3D boxes' classes ({', '.join(meanings):.200}) is known as a vehicle: "
            "say which are, as in --classes NAME=car"
        )
    return classes.note_skipped(meanings)


def _report(found: Collection, schema: Schema, folder: Path, notes: list[str]) -> None:
    vehicles = [each for frame in found.frames for each in frame.proposal.vehicles]
    passed = [f"{count} frames passed over: {cause}" for cause, count in found.passed_over.items()]
    for note in [*passed, *notes]:
        print(f"warning: {note}", file=sys.stderr)
    print(
        f"{len(found.frames)} of {found.seen} frames, with {len(vehicles)} model-labelled "
        f"vehicles, written to {folder}"
    )
    placed = {name for each in vehicles for name in each.keypoints}
    if unplaced := [name for name in schema.names if name not in placed]:
        print(f"Left for you to place: {', '.join(unplaced)}")
    if any(each.is_from_shipped for each in vehicles):
        print("These labels come from the shipped models, so they are for research only.")
    print(f"Next: correct them in CVAT or Label Studio, or: vehicle-keypoints-train fit {folder}")
