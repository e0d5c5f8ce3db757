"""Does fine-tuning beat training from scratch, on 100 photos and a new schema?

    python benchmarks/fine_tuning.py ../shared/data/car_parts --output runs/fine_tuning

The points are the centres of the lamps and mirrors that the dataset's makers outlined (Pasupa et
al. 2021). `fit` picks its epoch on a tenth of the 100, so the validation photos choose nothing.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from vehicle_keypoints.core import boxes
from vehicle_keypoints_training.commands.main import main
from vehicle_keypoints_training.datasets.formats.car_parts import (
    car_box,
    part_centre,
    parts_by_image,
)

PARTS = {
    "front_left_light": "left_headlight",
    "front_right_light": "right_headlight",
    "back_left_light": "left_taillight",
    "back_right_light": "right_taillight",
    "left_mirror": "left_mirror",
    "right_mirror": "right_mirror",
}


def as_keypoints(root: Path, names: list[str]) -> dict:
    source = json.loads((root / "annotations.json").read_text("utf-8"))
    outlines = parts_by_image(source)
    images, annotations = [each for each in source["images"] if each["file_name"] in names], []
    for image in images:
        parts = outlines[image["id"]]
        points = [[*part_centre(parts[k]).tolist(), 2] if parts[k] else [0, 0, 0] for k in PARTS]
        corners = car_box(parts)
        box = [*corners[:2].tolist(), *boxes.sizes(corners).tolist()]
        flat = np.ravel(points).tolist()
        annotations.append(
            {
                "id": image["id"],
                "image_id": image["id"],
                "category_id": 1,
                "bbox": box,
                "keypoints": flat,
            }
        )
    category = {"id": 1, "name": "car", "keypoints": list(PARTS.values())}
    return {"images": images, "annotations": annotations, "categories": [category]}


def run() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("car_parts", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--starts", nargs="*", default=["runs/first", "scratch"])
    arguments = parser.parse_args()
    root, folder = arguments.car_parts, arguments.output
    held_out = (root / "val.txt").read_text("utf-8").split()
    others = sorted({path.name for path in (root / "images").iterdir()} - set(held_out))
    chosen = np.random.default_rng(0).choice(others, 100, replace=False).tolist()
    folder.mkdir(parents=True, exist_ok=True)
    for name, names in (("training", chosen), ("validation", held_out)):
        (folder / f"{name}.json").write_text(json.dumps(as_keypoints(root, names)), "utf-8")
    images = ["--images", str(root / "images")]
    for start in arguments.starts:
        began, trained, scored = time.monotonic(), str(folder / start), folder / f"{start}_scores"
        assert (
            main(
                [
                    "fit",
                    str(folder / "training.json"),
                    *images,
                    "--start",
                    start,
                    "--output",
                    trained,
                ]
            )
            == 0
        )
        minutes = (time.monotonic() - began) / 60
        assert (
            main(
                [
                    "evaluate",
                    trained,
                    str(folder / "validation.json"),
                    *images,
                    "--output",
                    str(scored),
                ]
            )
            == 0
        )
        pck = json.loads((scored / "metrics.json").read_text("utf-8"))["pck0.1"]
        print(f"From {start}: PCK@0.1 {pck:.3f} after {minutes:.1f} minutes")


if __name__ == "__main__":
    run()
