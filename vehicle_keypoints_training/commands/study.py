"""`study`: trains every arm with every seed. Run again, it resumes."""

import logging
from argparse import Namespace
from functools import partial
from pathlib import Path

import yaml

from vehicle_keypoints.core.errors import reading
from vehicle_keypoints.core.text_files import load_yaml
from vehicle_keypoints.replay.writers import check_free
from vehicle_keypoints_training import devices, runs
from vehicle_keypoints_training.commands.options import find_file, read_overrides
from vehicle_keypoints_training.history import History
from vehicle_keypoints_training.study import Run, Standings, Study, plan_runs
from vehicle_keypoints_training.study_results import FILES, write_results

_log = logging.getLogger(__name__)


def main(arguments: Namespace) -> int:
    path, folder = find_file(arguments.study), arguments.output
    with reading(path, yaml.YAMLError):
        study = Study.checked(load_yaml(path))
        base = study.recipe
        if isinstance(base, str):
            beside = path.parent / base
            recipe = beside if beside.is_file() else find_file(Path(base))
            with reading(recipe, yaml.YAMLError):
                base = load_yaml(recipe)
        planned = plan_runs(study, base, read_overrides(arguments.set), path)
    stages = [each for run in planned for each in (run, run.pretraining) if each]
    is_resumed = any((folder / each.folder).exists() for each in stages)
    check_free([folder / name for name in FILES], is_resumed)
    standings, table, diverged, worker = Standings(study), "", [], devices.worker()
    pretrained: set[Path] = set()
    for run in planned:
        if not worker.from_leader(partial(standings.calls_for, run)):
            continue
        try:
            history = _train(run, folder, pretrained)
        except FloatingPointError:
            diverged.append(f"{run.title}, seed {run.recipe.seed}")
            continue
        if devices.worker().leads:
            standings.add(run, history.result)
            table = write_results(study, standings, folder)
    print(table, *(f"Diverged, and left out: {each}\n" for each in diverged), sep="", end="")
    return 1 if diverged else 0


def _train(run: Run, folder: Path, pretrained: set[Path]) -> History:
    """After its pre-training, unless an earlier arm has had that."""
    recipe = run.recipe
    if run.pretraining:
        start = (folder / run.pretraining.folder).resolve()
        if start not in pretrained:
            _train(run.pretraining, folder, pretrained)
            pretrained.add(start)
        recipe = recipe.model_copy(update={"start": str(start)})
    _log.info("%s, seed %d", run.title, recipe.seed)
    return runs.fit(recipe, folder / run.folder)
