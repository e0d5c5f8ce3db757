"""What both commands share: argument types, and turning errors into one line and an exit status."""

import importlib
import logging
import math
import signal
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any

from vehicle_keypoints.core.errors import InputError

_EXTRAS = {
    "bench": ("nncf", "ultralytics"),
    "fleet": ("dask", "distributed"),
    "tensorrt": ("tensorrt",),
    "train": (
        "cachetools",
        "lightly",
        "matplotlib",
        "pydantic",
        "safetensors",
        "tensorboard",
        "timm",
        "torch",
        "transformers",
    ),
}


def number(kind: type, least: float, most: float = 1e9) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            what = "a whole number" if kind is int else "a number"
            raise ArgumentTypeError(f"{text!r} is not {what} from {least:g} to {most:g}")
        return value

    return parse


def run_verb(package: str, arguments: Namespace) -> int:
    """Calls `main(arguments)` in the verb's module, which only now is imported."""
    handler = logging.StreamHandler()
    for name in ("vehicle_keypoints", "vehicle_keypoints_training"):
        log = logging.getLogger(name)
        log.handlers, log.propagate = [handler], False
        log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        module = importlib.import_module(f"{package}.{arguments.verb}")
        return int(module.main(arguments) or 0)
    except KeyboardInterrupt:
        print("Stopped. What was written is kept.", file=sys.stderr)
        return 130
    except (InputError, FloatingPointError) as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        message = _how_to_install((error.name or "").partition(".")[0])
    print(f"error: {message}", file=sys.stderr)
    return 1


def _how_to_install(module: str) -> str:
    if module == "rclpy":
        return "rclpy is not installed: source your ROS 2 install's setup.bash first"
    if module.endswith("_msgs"):
        return (
            f"{module} is not installed: run `rosdep install --from-paths src -i` in the workspace"
        )
    extra = next((f"[{name}]" for name, modules in _EXTRAS.items() if module in modules), "")
    return f'{module} is not installed: run `pip install ".{extra}"` in the repository'
