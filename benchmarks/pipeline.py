"""How the time per frame grows with vehicles, frame size and cameras.

    python benchmarks/pipeline.py [--backend NAME]

The frames are generated car parks. The detector runs in full, and then its answer is replaced by
the true boxes, so that each row has exactly its number of vehicles.
"""

import argparse

import cv2
import numpy as np

from vehicle_keypoints import Camera, ModelSettings, Pipeline, Settings, load_backend
from vehicle_keypoints.benchmark import timing
from vehicle_keypoints.core import windows
from vehicle_keypoints.core.memory import keep_large_blocks
from vehicle_keypoints.scenes.street import Viewpoint, outline_box, render

SIZES = {"VGA": (640, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
COUNTS = (0, 4, 16, 64)


def car_park(size, count):
    rotation = cv2.Rodrigues(np.array([0.5, 0, 0]))[0]
    view = Viewpoint(size, 0.8 * size[0], np.array([0, -18.0, 0]), rotation)
    places = [(3.2 * (index % 8 - 3.5), 22 + 5.5 * (index // 8)) for index in range(count)]
    cars = [view.vehicle("car", place, 1.4, np.array([60.0, 90, 180])) for place in places]
    boxes = np.array([outline_box(view, car) for car in cars]).reshape(-1, 4)
    return render(view, cars, 0), Camera(view.matrix, size=size), boxes


class WithTrueBoxes:
    def __init__(self, backend, boxes):
        self._backend, self._boxes, self._rows = backend, boxes, None

    def __getattr__(self, name):
        return getattr(self._backend, name)

    def detect(self, window, size):
        self._backend.detect(window, size)
        if self._rows is None:
            corners = windows.from_frame(window, self._boxes.reshape(-1, 2)).reshape(-1, 4)
            self._rows = np.c_[corners, np.tile([1, 1, 0, 0], (len(corners), 1))]
        return self._rows


def median_ms(backend, size, count, cameras=1):
    """For one frame from each camera."""
    image, camera, boxes = car_park(size, count)
    settings = Settings(min_score=0.05, keep_score=0.05)
    pipelines = [Pipeline(WithTrueBoxes(backend, boxes), settings) for _ in range(cameras)]
    stamps = iter(range(0, 10**12, 33_000_000))

    def run(_):
        stamp_ns = next(stamps)
        return [each.process(image, camera, stamp_ns) for each in pipelines]

    assert len(run(0)[0].vehicles) >= 0.9 * count
    return timing.percentile(timing.race({"ours": run}, 60), 50)["ours"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="auto")
    keep_large_blocks()
    backend = load_backend(ModelSettings(backend=parser.parse_args().backend))
    print(f"Median ms on {timing.hardware()}; {backend.description}")
    print("| vehicles | " + " | ".join(map(str, COUNTS)) + " |")
    rows = [(name, size, 1) for name, size in SIZES.items()] + [
        ("six 1080p cameras", SIZES["1080p"], 6)
    ]
    for name, size, cameras in rows:
        times = [median_ms(backend, size, count, cameras) for count in COUNTS]
        print(f"| {name} | " + " | ".join(f"{each:.1f}" for each in times) + " |")


if __name__ == "__main__":
    main()
