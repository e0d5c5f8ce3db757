"""`engine build`: fills the engine cache, so that the node starts at once."""

import importlib
from argparse import Namespace
from dataclasses import replace

from vehicle_keypoints.backends import load_backend
from vehicle_keypoints.backends.cache import cache_folder
from vehicle_keypoints.core.settings import ModelSettings


def main(arguments: Namespace) -> None:
    load_backend(replace(ModelSettings.read(vars(arguments)), backend="tensorrt"))
    importlib.import_module("vehicle_keypoints.core.pipeline")  # It compiles the pose fit.
    print(f"The engines pass the bundle's self-check, and are cached in {cache_folder()}")
