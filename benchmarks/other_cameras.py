"""The whole pipeline, with default settings, on single pictures from cameras other than KITTI's.

    python benchmarks/other_cameras.py [--model DIR] [--precision fp32] [--boxes SET[:SHARE] ...]
        [--parts car_parts] [--poses SET ...]

--boxes takes any set that `fit` reads, and scores the SHARE of it that a recipe would hold out, or
all of it. --poses takes sets in KITTI's layout.
"""

import argparse
from pathlib import Path

import numpy as np

from vehicle_keypoints import ModelSettings, Pipeline, load_backend
from vehicle_keypoints.core import boxes, kitti
from vehicle_keypoints.core.images import read_image
from vehicle_keypoints.core.matching import FALSE, match
from vehicle_keypoints.replay.datasets.kitti_sets import find_recordings
from vehicle_keypoints.replay.evaluation.judging import boxes_of, pose_errors
from vehicle_keypoints_training import datasets
from vehicle_keypoints_training.datasets.spec import DatasetSpec

LOWEST = 1 / 50  # of the frame's long side: KITTI's 25 pixels
LOOSE_IOU = 0.3  # for boxes that are projected from padded cuboids
WHEELS_AND_LAMPS = slice(8)


def detection(pipeline, name):
    path, _, share = name.partition(":")
    dataset = datasets.load(DatasetSpec(path=path, validation_fraction=float(share or 0)))
    hits = false = wanted = bonnets = 0
    phantoms = []
    for picture in dataset.validation or dataset.training:
        image, true = picture.pixels(), picture.boxes()
        lowest_px, ignored = LOWEST * max(image.shape), np.reshape(picture.ignored, (-1, 4))
        tall = boxes.sizes(true)[:, 1] >= lowest_px
        found = boxes_of(pipeline.process(image).vehicles)
        matches = match(found, true[tall], true[~tall], ignored, lowest_px)
        hits, false = hits + (matches >= 0).sum(), false + (matches == FALSE).sum()
        wanted += tall.sum()
        height, width = image.shape[:2]
        is_bonnet = (boxes.sizes(found)[:, 0] > width / 2) & (found[:, 3] > 0.95 * height)
        bonnets += (is_bonnet & (matches == FALSE)).sum()
        if not len(true):
            phantoms.append((matches == FALSE).any())
    return (
        f"{wanted} vehicles, recall {hits / wanted:.3f}, precision {hits / (hits + false):.3f}; "
        f"{bonnets} false boxes where a bonnet would be; "
        f"a vehicle in {sum(phantoms)} of {len(phantoms)} pictures with none labelled"
    )


def parts(pipeline, path):
    errors = []
    for picture in datasets.load(DatasetSpec(format="car_parts", path=path)).validation:
        (car,), found = picture.vehicles, pipeline.process(picture.pixels()).vehicles
        true = car.points(pipeline.bundle.schema.names)[WHEELS_AND_LAMPS, :2]
        overlaps, points = boxes.ious(car.box[None], boxes_of(found))[0], np.inf
        if overlaps.max(initial=0) > LOOSE_IOU:  # A car that is missed has all its points wrong.
            points = found[overlaps.argmax()].keypoints.pixels[WHEELS_AND_LAMPS] + 0.5
        distances = np.linalg.norm(points - true, axis=-1)[np.isfinite(true[:, 0])]
        errors += list(distances / boxes.sizes(car.box).max())
    near, close = (np.less(errors, limit).mean() for limit in (0.05, 0.1))
    return f"{len(errors)} wheels and lamps, {near:.3f} within 5%, {close:.3f} within 10%"


def poses(pipeline, *paths):
    errors, wanted = [], 0
    for frame in (f for path in paths for f in find_recordings(Path(path), None, None)[0].frames()):
        image, camera = read_image(frame.picture), kitti.camera_of(frame.calibration.projection)
        cars = [
            each
            for each in frame.labels
            if each.kind == "car"
            and each.is_within("moderate")
            and each.box[3] - each.box[1] >= LOWEST * max(image.shape)
        ]
        found, none = pipeline.process(image, camera).vehicles, np.zeros((0, 4))
        matches = match(boxes_of(found), boxes_of(cars), none, none, 0, LOOSE_IOU)
        pairs = zip(matches, found, strict=True)
        errors += [pose_errors(cars[at].cuboid, each.pose) for at, each in pairs if at >= 0]
        wanted += len(cars)
    heading_deg, range_error = np.transpose(errors)
    return (
        f"{len(errors)} of {wanted} cars, heading {np.median(heading_deg):.1f} deg, "
        f"{(heading_deg > 30).mean():.1%} over 30 deg, range {np.median(np.abs(range_error)):.1%}, "
        f"bias {np.median(range_error):+.1%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="")
    parser.add_argument("--precision", default="auto")
    for name in ("--boxes", "--parts", "--poses"):
        parser.add_argument(name, nargs="+", default=[])
    arguments = parser.parse_args()
    settings = ModelSettings(model=arguments.model, precision=arguments.precision)
    pipeline = Pipeline(load_backend(settings))
    for score, names in ((detection, arguments.boxes), (parts, arguments.parts)):
        for name in names:
            print(f"{name}: {score(pipeline, name)}")
    for name in arguments.poses:
        print(f"{name}: {poses(pipeline, name)}")
    if len(arguments.poses) > 1:
        print(f"together: {poses(pipeline, *arguments.poses)}")


if __name__ == "__main__":
    main()
