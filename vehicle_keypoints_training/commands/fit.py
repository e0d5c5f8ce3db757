"""`fit`: trains a network."""

from argparse import Namespace
from pathlib import Path

from vehicle_keypoints.core.bundle import NETWORKS
from vehicle_keypoints_training import devices, runs
from vehicle_keypoints_training.commands.options import recipe_of
from vehicle_keypoints_training.recipe import PRETRAINING_TASKS, Recipe


def main(arguments: Namespace) -> None:
    train(recipe_of(arguments), arguments.output)


def train(recipe: Recipe, run: Path) -> None:
    history = runs.fit(recipe, run)
    if not devices.worker().leads:
        return
    best = history.best
    print(f"Best: epoch {best['epoch']}, with a validation score of {best['score']:.3f}")
    for name, value in history.result.items():
        if name not in best:
            print(f"{name} {value:.3f}")
    if recipe.task in NETWORKS:
        print(f"Next: vehicle-keypoints-train export {run} --output BUNDLE")
    elif recipe.task in PRETRAINING_TASKS:
        print(f"Next: vehicle-keypoints-train fit DATASET --start {run} --output RUN")
