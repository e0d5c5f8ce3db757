"""`inspect`: counts what was read, names each bad record, and draws augmented samples."""

from argparse import Namespace
from collections import Counter

import cv2

from vehicle_keypoints.core.bundle import NETWORKS
from vehicle_keypoints.replay.writers import check_free
from vehicle_keypoints_training import runs
from vehicle_keypoints_training.commands.options import recipe_of
from vehicle_keypoints_training.commands.sample_sheet import draw_samples
from vehicle_keypoints_training.datasets import Dataset
from vehicle_keypoints_training.datasets.split import groups_of
from vehicle_keypoints_training.datasets.whole_pictures import ClassifiedPicture

SHEET = "samples.png"


def main(arguments: Namespace) -> None:
    if arguments.output:
        check_free([arguments.output / SHEET], arguments.overwrite)
    recipe = recipe_of(arguments)
    loaded = runs.read_datasets(recipe)
    for each in loaded:
        print("\n".join(describe(each)))
    if arguments.output:
        if recipe.task in NETWORKS and not any(each.schema for each in loaded):
            recipe = recipe.model_copy(update={"task": "detector", "network": ""})
        sheet = draw_samples(recipe, loaded)
        arguments.output.mkdir(parents=True, exist_ok=True)
        (arguments.output / SHEET).write_bytes(cv2.imencode(".png", sheet)[1].data)
        print(f"Augmented samples for the {recipe.task} network: {arguments.output / SHEET}")


def describe(dataset: Dataset) -> list[str]:
    spec, pictures = dataset.spec, dataset.training + dataset.validation
    vehicles = [each for picture in pictures for each in picture.vehicles]
    lines = [f"{spec.name} ({spec.format}): {len(pictures)} pictures, {len(vehicles)} vehicles"]
    for name, side in (("training", dataset.training), ("validation", dataset.validation)):
        count = sum(len(picture.vehicles) for picture in side)
        lines.append(f"  {name}: {len(side)} pictures, {count} vehicles")
    kinds = Counter(each.label or "of no known class" for each in vehicles)
    kinds.update(each.category for each in pictures if isinstance(each, ClassifiedPicture))
    facts = {
        "test pictures": len(dataset.test),
        "drives or other groups": spec.format != "generated" and len(set(groups_of(pictures))),
        "classes": ", ".join(f"{count} {label}" for label, count in kinds.most_common()),
        "ignored regions": sum(len(picture.ignored) for picture in pictures),
        "model-labelled vehicles": sum(each.is_model_labelled for each in vehicles),
        "licence": spec.licence + "; from the shipped models, so for research only"
        if dataset.is_from_shipped
        else spec.licence,
    }
    lines += [f"  {name}: {value}" for name, value in facts.items() if value]
    if schema := dataset.schema:
        points = [pair for each in vehicles for pair in each.keypoints.items()]
        labelled = Counter(name for name, _ in points)
        hidden = Counter(name for name, row in points if row[2] == 0)
        width = max(len(name) for name in (*schema.names, "keypoints" + " " * 4))
        lines.append(f"  {f'{len(schema.names)} keypoints':{width}}    labelled  hidden")
        lines += [f"    {n:{width}}  {labelled[n]:8}  {hidden[n]:6}" for n in schema.names]
    lines.append(f"  bad records: {len(dataset.bad_records)}")
    return lines + [f"    {each}" for each in dataset.bad_records]
