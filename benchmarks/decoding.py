"""How long a 1080p image message takes to decode, in each kind of encoding.

python benchmarks/decoding.py PICTURE
"""

import sys
from types import SimpleNamespace

import cv2
import numpy as np

from vehicle_keypoints.benchmark import timing
from vehicle_keypoints.core.memory import keep_large_blocks
from vehicle_keypoints.messages.images import decode

WIDTH, HEIGHT = 1920, 1080
BYTES_A_PIXEL = {
    **{"bgr8": 3, "rgb8": 3, "rgba8": 4, "rgb16": 6, "mono8": 1, "mono16": 2},
    **{"bayer_rggb8": 1, "bayer_rggb16": 2, "yuv422": 2, "yuv422_yuy2": 2, "nv12": 1.5},
}


def main():
    keep_large_blocks()
    picture = cv2.resize(cv2.imread(sys.argv[1]), (WIDTH, HEIGHT))
    messages = {
        name: SimpleNamespace(
            encoding=name,
            width=WIDTH,
            height=HEIGHT,
            step=WIDTH * int(size),
            is_bigendian=False,
            data=np.resize(picture, int(WIDTH * HEIGHT * size)),
        )
        for name, size in BYTES_A_PIXEL.items()
    }
    for name in ("jpeg", "png"):
        messages[name] = SimpleNamespace(format=name, data=cv2.imencode(f".{name}", picture)[1])
    contestants = {name: lambda _, each=each: decode(each) for name, each in messages.items()}
    for name, ms in timing.percentile(timing.race(contestants, 30), 50).items():
        print(f"{name:14}{ms:6.2f} ms")


if __name__ == "__main__":
    main()
