"""From command-line options to a recipe."""

from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.core.text_files import load_yaml, parse_yaml
from vehicle_keypoints_training.recipe import RECIPES, Recipe, make_recipe

_YOLO_KEYS = {"names", "train", "val", "nc", "kpt_shape"}
_KEYS_OF_OPTIONS = {
    **{name: name for name in ("task", "network", "start", "epochs", "label_fraction")},
    **{name: f"datasets.0.{name}" for name in ("images", "vehicles")},
    **{name: f"datasets.0.footage.{name}" for name in ("fps", "stride", "image_topic", "model")},
    "freeze": "freeze_percent",
    "pairs": "moco.pairs",
}


def find_file(path: Path) -> Path:
    """A name alone can be that of a recipe that ships with the package."""
    shipped = RECIPES / f"{path.name.removesuffix('.yaml')}.yaml"
    return shipped if not path.exists() and len(path.parts) == 1 and shipped.exists() else path


def read_overrides(texts: list[str]) -> dict[str, Any]:
    overrides = {}
    for text in texts:
        key, is_pair, value = text.partition("=")
        if not is_pair:
            raise InputError(f"--set {text}: write KEY=VALUE")
        with reading(f"--set {text}", yaml.YAMLError):
            overrides[key.strip()] = parse_yaml(value)
    return overrides


def recipe_of(arguments: Namespace, usual_task: str = "keypoints") -> Recipe:
    source = find_file(arguments.source)
    values: Any = {"datasets": [{"path": source}]}
    if source.suffix.lower() in (".yaml", ".yml"):
        with reading(source, yaml.YAMLError):
            tree = load_yaml(source)
            if not isinstance(tree, Mapping):
                raise ValueError("a recipe is `key: value` lines, and this is not")
        keys = {str(key).lower() for key in tree}
        if "datasets" in keys or keys.isdisjoint(_YOLO_KEYS):
            values = tree
    named = {key: getattr(arguments, option, None) for option, key in _KEYS_OF_OPTIONS.items()}
    named["use_shipped"] = False if arguments.no_shipped else None
    overrides = {key: value for key, value in named.items() if value is not None}
    return make_recipe(
        {"task": usual_task, **values}, overrides | read_overrides(arguments.set), source
    )
