"""The label-efficiency study: its pre-training, its tuning and its further seeds."""

import json
from pathlib import Path

import pytest
from class_pictures import PLAIN, write_classes

from vehicle_keypoints.core.text_files import load_yaml
from vehicle_keypoints_training import checkpoints, runs
from vehicle_keypoints_training.commands.main import main
from vehicle_keypoints_training.recipe import RECIPES
from vehicle_keypoints_training.study import Standings, Study, plan_runs
from vehicle_keypoints_training.study_results import write_results

ARMS = {"all": {"label_fraction": 1}, "few": {}, "good": {"start": "a"}, "poor": {"start": "b"}}
GAP = {"baseline": "few", "ceiling": "all", "methods": ["good", "poor"], "more_seeds": [1]}


def test_the_first_seed_picks_each_arms_tuning_and_who_gets_more_seeds(tmp_path):
    tune, published = {"batch_size": [8, 16]}, {"all": 0.913}
    study = Study.checked(
        {
            "recipe": {"datasets": "x"},
            "arms": ARMS,
            "tune": tune,
            "gap": GAP,
            "published": published,
        }
    )
    scores = {"all": (0.9, 0.8), "few": (0.4, 0.5), "good": (0.7, 0.6), "poor": (0.3, 0.4)}
    standings, repeated = Standings(study), []
    for run in filter(standings.calls_for, plan_runs(study, study.recipe, {}, Path())):
        standings.add(run, {"score": scores[run.arm][run.recipe.batch_size == 16]})
        repeated += [run.title] * run.recipe.seed
    assert repeated == ["few batch_size=16", "good batch_size=8"]
    assert write_results(study, standings, tmp_path).splitlines()[2:] == [
        "| all | 1 | 0.900 | 0.913 |  | batch_size=8 |",
        "| few | 2 | 0.500 ± 0.000 |  |  | batch_size=16 |",
        "| good | 2 | 0.700 ± 0.000 |  | 50% | batch_size=8 |",
        "| poor | 1 | 0.400 |  | -25% | batch_size=16 |",
    ]


def test_an_arm_that_is_not_there_is_named():
    with pytest.raises(ValueError, match="there is no arm 'some'"):
        Study.checked({"recipe": "x", "arms": ARMS, "gap": {**GAP, "baseline": "some"}})


def test_pretraining_may_not_read_a_labelled_folder_as_bare_pictures():
    pretraining = {"a": {"task": "rotation"}}
    study = Study.checked({"recipe": {"datasets": "x"}, "arms": ARMS, "pretraining": pretraining})
    with pytest.raises(ValueError, match="would see the validation pictures"):
        plan_runs(study, study.recipe, {}, Path())


def test_an_arm_starts_from_pretraining_on_its_own_share(tmp_path, capsys):
    spec = {"path": str(write_classes(tmp_path / "types", {"car": 20, "van": 20}))}
    recipe = {"task": "classification", "datasets": [{**spec, "format": "class_labels"}], **PLAIN}
    study = {
        "recipe": {**recipe, "epochs": 1, "samples_per_epoch": 4, "batch_size": 4},
        "pretraining": {"turned": {"task": "rotation", "label_fraction": 0.25}},
        "arms": {"thesis": {"start": "turned", "label_fraction": 0.25, "freeze_percent": 50}},
        "seeds": [0, 1],
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    words = ["study", str(tmp_path / "study.yaml"), "--output", str(tmp_path / "out")]
    assert main(words) == 0
    assert capsys.readouterr().out.count("epoch 1 ") == 4

    def pictures_of(run):
        recipe = runs.recipe_of(checkpoints.read(checkpoints.find(run))[1])
        return [each.source for each in runs.load_datasets(recipe)[0].training]

    pretrained, tuned = (
        [pictures_of(run) for run in sorted(tmp_path.glob(f"out/{name}*/seed*"))]
        for name in ("pretraining", "thesis")
    )
    assert pretrained == tuned
    assert tuned[0] != tuned[1]
    assert main(words) == 0
    assert "epoch 1 " not in capsys.readouterr().out


@pytest.mark.parametrize("name", ["cifar10_labels_study", "vehicle_labels_study"])
def test_shipped_arms_differ_in_labels_start_and_freezing_alone(name):
    study = Study.checked(load_yaml(RECIPES / f"{name}.yaml"))
    planned = plan_runs(study, study.recipe, {}, Path(name))
    varied = {"label_fraction", "start", "freeze_percent", "seed"}
    assert len({(run.tuning, run.recipe.model_dump_json(exclude=varied)) for run in planned}) == 1
    for run in planned:
        assert (run.recipe.start == "scratch") == (run.pretraining is None)
        if run.pretraining:  # The same split, so it never sees a validation picture.
            assert run.pretraining.recipe.datasets_as_read() == run.recipe.datasets_as_read()
