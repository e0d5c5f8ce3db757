"""`node`: the ROS 2 node."""

import os
import sys
from argparse import Namespace

from vehicle_keypoints.core.compiled import newly_cached
from vehicle_keypoints.ros import process

_RESTARTED = "VEHICLE_KEYPOINTS_RESTARTED"


def main(arguments: Namespace) -> None:
    if newly_cached and _RESTARTED not in os.environ:
        # Numba never frees the 60 MB that it compiles with, and a node runs all day.
        os.execve(
            sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {_RESTARTED: "1"}
        )
    process.run(arguments.ros_arguments)
