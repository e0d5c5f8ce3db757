"""Classification: its two label formats, balancing, and its figures."""

import json
from collections import Counter

import numpy as np
import pytest
from class_pictures import PLAIN, write_classes

from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints_training import runs
from vehicle_keypoints_training.commands.main import main
from vehicle_keypoints_training.recipe import Recipe
from vehicle_keypoints_training.scoring.confusion import Confusion
from vehicle_keypoints_training.starts import find_start


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("types")
    write_classes(root / "Train", {"bus": 4, "car": 40, "van": 12})
    write_classes(root / "test", {"bus": 2, "car": 3, "van": 4})
    return root


def recipe_for(path, images=None, **fields):
    datasets = [{"path": path, "images": images}]
    return Recipe.checked({"task": "classification", "datasets": datasets, **PLAIN, **fields})


def read_table(text, folder, tmp_path):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    (dataset,) = runs.load_datasets(recipe_for(tmp_path / "labels.csv", folder / "Train"))
    return dataset


def test_a_classifier_learns_and_is_scored_once_on_the_test_pictures(folder, tmp_path, capsys):
    settings = {"balance": True, "dropout": 0.5}
    recipe = recipe_for(
        folder, classification=settings, epochs=2, samples_per_epoch=192, batch_size=8
    )
    runs.fit(recipe, tmp_path / "run")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["val_balanced_accuracy"] == metrics["test_accuracy"] == 1
    assert metrics["test_accuracy_with_mirror"] == 1
    assert not any("test_accuracy" in epoch for epoch in metrics["history"])
    table = (tmp_path / "run/confusion.csv").read_text().splitlines()
    assert table == ["true class,bus,car,van", "bus,2,0,0", "car,0,3,0", "van,0,0,4"]

    other = write_classes(tmp_path / "other", {"van": 3})
    (other / "van").rename(other / "Car")
    assert (
        main(["evaluate", str(tmp_path / "run"), str(other), "--output", str(tmp_path / "out")])
        == 0
    )
    assert "car,0,0,3" in (tmp_path / "out/confusion.csv").read_text()
    (other / "Car").rename(other / "tram")
    assert (
        main(["evaluate", str(tmp_path / "run"), str(other), "--output", str(tmp_path / "no")]) == 1
    )
    assert "no picture of its class, 'tram'" in capsys.readouterr().err


@pytest.mark.parametrize(("balance", "share"), [(True, 1 / 3), (False, 0.06)])
def test_balancing_draws_a_rare_class_as_often_as_the_others(folder, balance, share):
    recipe = recipe_for(folder, classification={"balance": balance})
    loaded = runs.load_datasets(recipe)
    assert {each.category for each in loaded[0].validation} == {"bus", "car", "van"}
    task = runs.build_task(recipe, loaded, runs.plan(recipe, loaded, find_start(recipe, 0)))
    drawn = Counter(int(task.sample(np.random.default_rng(seed))["class"]) for seed in range(1000))
    assert drawn[0] / 1000 == pytest.approx(share, abs=0.06)


def test_balanced_accuracy_is_the_mean_recall_of_the_classes_present():
    found = Confusion.of(["a", "b", "c"], np.array([0, 0, 0, 1]), np.array([0, 0, 0, 2]))
    assert found.figures() == {"accuracy": 0.75, "balanced_accuracy": 0.5}


@pytest.mark.parametrize(
    "text",
    [
        "image,label\nbus/bus0.png,bus\ncar/car0.png,car\n",
        "\ufeffTypes\r\n\r\nClass;File Name;\r\nBus;bus\\BUS0.PNG;\r\n;;\r\n car ;car0.png;\r\n",
        '"id"\t"filename"\t"label"\r1\t"bus0.png"\t"bus"\r2\t"car0.png"\t"car"',
        "bus0.png, bus\ncar0.png, car\n",
        "image,BUS,CAR,UNK\nbus0,1.0,0.0,0.0\ncar0,0.0,1.0,0.0\n",  # as ISIC 2019 has it
    ],
)
def test_a_table_as_people_save_it(folder, tmp_path, text):
    dataset = read_table(text, folder, tmp_path)
    found = {each.source.name: each.category for each in dataset.training + dataset.validation}
    assert (found, dataset.bad_records) == ({"bus0.png": "bus", "car0.png": "car"}, [])


def test_a_tables_bad_rows_are_named_and_its_split_is_kept(folder, tmp_path):
    rows = ["car0,car,train", "car1,car,Val", "car2,car,test"]
    rows += ["car3,,train", "lost,car,train", "car0,van,train", "car4,car,later"]
    dataset = read_table("\n".join(["image,label,split", *rows]), folder, tmp_path)
    sides = (dataset.training, dataset.validation, dataset.test)
    assert [[each.source.stem for each in side] for side in sides] == [["car0"], ["car1"], ["car2"]]
    causes = ["5: car3 has 0 classes", "6: there is no", "7: car0 has a class", "8: the split is"]
    for record, cause in zip(dataset.bad_records, causes, strict=True):
        assert f"labels.csv:{cause}" in record
    with pytest.raises(InputError, match="names its columns"):
        read_table("a,b\nc,d\n", folder, tmp_path)


def test_a_group_stays_on_one_side(folder, tmp_path):
    rows = [f"car{index},car,{index // 4}" for index in range(40)]
    dataset = read_table("\n".join(["image,label,lesion_id", *rows]), folder, tmp_path)
    assert dataset.validation
    assert {each.group for each in dataset.training}.isdisjoint(p.group for p in dataset.validation)
