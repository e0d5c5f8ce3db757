"""Small pictures whose class is their colour, in a folder for each class."""

import cv2
import numpy as np

PAINTS = {"bus": (30, 200, 220), "car": (200, 60, 40), "van": (50, 50, 200)}
PLAIN = {"network": "resnet_tiny", "input_size": [32, 32], "augmentation": {"colour": 0}}


def write_classes(folder, counts):
    rng = np.random.default_rng(len(folder.name))
    for name, count in counts.items():
        (folder / name).mkdir(parents=True)
        for index in range(count):
            image = np.clip(rng.normal(PAINTS[name], 20, (24, 30, 3)), 0, 255).astype(np.uint8)
            cv2.imwrite(str(folder / name / f"{name}{index}.png"), image)
    return folder
