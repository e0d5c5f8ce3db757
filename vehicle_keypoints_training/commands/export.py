"""`export`: runs to a bundle."""

from argparse import Namespace

from vehicle_keypoints.backends import choose_backend, load_backend
from vehicle_keypoints.core.bundle import MANIFEST, NETWORKS, load_bundle
from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.settings import ModelSettings
from vehicle_keypoints.replay.writers import check_free
from vehicle_keypoints_training import checkpoints
from vehicle_keypoints_training.export import assembly, parts
from vehicle_keypoints_training.export.imports import import_detector


def main(arguments: Namespace) -> None:
    folder = arguments.output
    graphs = [path for network in NETWORKS for path in folder.glob(f"{network}.*onnx")]
    check_free([folder / MANIFEST, *graphs], arguments.overwrite)
    if arguments.engines:
        choose_backend("tensorrt")
    recipes = [checkpoints.read(checkpoints.find(run))[1]["recipe"] for run in arguments.runs]
    for run, recipe in zip(arguments.runs, recipes, strict=True):
        if recipe["task"] not in NETWORKS:
            raise InputError(
                f"{run} is a {recipe['task']} run, and a bundle takes detector and keypoints runs: "
                f"train one with `fit --start {run}`"
            )
    given = [recipe["task"] for recipe in recipes] + ["detector"] * bool(arguments.detector)
    if not given or len(set(given)) < len(given):
        raise InputError("give one run for each network that the bundle is to get, or --detector")
    refuses_shipped = arguments.no_shipped or not all(recipe["use_shipped"] for recipe in recipes)

    made = [parts.from_bundle(load_bundle(arguments.base), n) for n in NETWORKS if n not in given]
    _check_origin(made, refuses_shipped)
    if arguments.detector:
        made.append(import_detector(arguments.detector, arguments.detector_licence))
    made += [parts.from_run(run, arguments.most_loss) for run in arguments.runs]
    _check_origin(made, refuses_shipped)
    detector, keypoints = sorted(made, key=lambda part: part.network)
    bundle = assembly.write_bundle(detector, keypoints, folder)
    for stale in (path for path in graphs if path.name not in bundle.hashes):
        stale.unlink()
    if arguments.all_graphs:
        assembly.write_derived_graphs(bundle)
    if arguments.engines:
        load_backend(ModelSettings(model=str(folder), backend="tensorrt"))
    for network in NETWORKS:
        info = bundle.info(network)
        print(f"{network}: {', '.join(info.precisions)}; licence: {info.licence}")
    if bundle.shapes is None:
        print("The schema has no 3D shape, so this bundle gives keypoints and no poses.")
    print(f"Next: vehicle-keypoints run INPUT --model {folder} --output DIR")


def _check_origin(made: list[parts.Part], refuses_shipped: bool) -> None:
    for part in made:
        if refuses_shipped and part.uses_shipped:
            raise InputError(
                f"the {part.network} would come from the shipped, research-only models: "
                "give a run of it that was trained with --no-shipped"
            )
