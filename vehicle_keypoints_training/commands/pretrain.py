"""`pretrain`: trains a backbone on pictures that have no labels."""

from argparse import Namespace

from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints_training.commands.fit import train
from vehicle_keypoints_training.commands.options import recipe_of
from vehicle_keypoints_training.recipe import PRETRAINING_TASKS


def main(arguments: Namespace) -> None:
    recipe = recipe_of(arguments, usual_task="rotation")
    if recipe.task not in PRETRAINING_TASKS:
        raise InputError(
            f"{arguments.source}: its task is {recipe.task}: use `fit`, or give --task"
        )
    if arguments.pairs and recipe.task != "moco":
        raise InputError("--pairs goes with --task moco")
    if arguments.model and not recipe.datasets[0].vehicles:
        raise InputError("--model goes with --vehicles")
    train(recipe, arguments.output)
