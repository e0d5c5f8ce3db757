import pytest
from hypothesis import given
from hypothesis import strategies as st

from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.schema import DEFAULT_SCHEMA, Schema
from vehicle_keypoints.core.text_files import load_yaml, parse_yaml
from vehicle_keypoints_training.recipe import RECIPES, Keypoints, make_recipe
from vehicle_keypoints_training.schemas import can_flip, joint_schema, pairs_from_names
from vehicle_keypoints_training.study import Study, plan_runs

LEAST = {"datasets": ["labels.json"]}


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [
        ({"epocs": 3}, "no key 'epocs': did you mean 'epochs'"),
        ({"optimizer.learning_rat": 1}, "optimizer: .*did you mean 'learning_rate'"),
        ({"datasets.0.wieght": 1}, "datasets.0: .*did you mean 'weight'"),
        ({"datasets.3.weight": 1}, "an index from 0 to 0"),
        ({"epochs": 0}, "epochs: .*greater than or equal to 1"),
        ({"network": "hf-hub:someone/model"}, "is not one of hrnet_tiny"),
    ],
)
def test_a_mistake_is_named(overrides, complaint):
    with pytest.raises(InputError, match=f"mine.yaml: .*{complaint}"):
        make_recipe(LEAST, overrides, "mine.yaml")


def test_a_recipe_as_people_type_it():
    text = "Datasets: data\\labels.json\r\nBatch-Size: '8'\r\n"
    text += "optimizer: {name: SGD, learning_rate: 1e-3}\r\naugmentation:\r\n"
    recipe = make_recipe(parse_yaml(text), {"seed": 4}, "")
    assert str(recipe.datasets[0].path) == "data/labels.json"
    assert (recipe.batch_size, recipe.seed) == (8, 4)
    assert (recipe.optimizer.name, recipe.optimizer.learning_rate) == ("sgd", 0.001)


@pytest.mark.parametrize(
    "text",
    [
        "```yaml\ndatasets:\n  - path: a\n    weight: 2\n```\n",
        "datasets:\n\t- path: a\n\t\tweight: 2\n",
        "datasets:\n\xa0\xa0-\xa0path:\xa0a\n\xa0\xa0\xa0\xa0weight: 2\n",
    ],
)
def test_pasted_yaml_reads_as_it_looks(text):
    assert parse_yaml(text) == {"datasets": [{"path": "a", "weight": 2}]}


@given(
    st.recursive(
        st.none() | st.integers() | st.text(max_size=4),
        lambda inner: (
            st.lists(inner)
            | st.dictionaries(
                st.sampled_from(["datasets", "path", "optimizer", "name", "x"]), inner
            )
        ),
        max_leaves=6,
    )
)
def test_any_tree_is_a_recipe_or_a_clear_error(tree):
    try:
        assert make_recipe(tree, {}, "mine.yaml").datasets
    except InputError as error:
        assert str(error).startswith("mine.yaml: ")


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_recipes_are_valid(path):
    if "study" not in path.stem:
        assert make_recipe(load_yaml(path), {}, path).task in path.stem
        return
    study = Study.checked(load_yaml(path))
    planned = plan_runs(study, study.recipe, {}, path)
    assert len({run.recipe.model_dump_json() for run in planned}) == len(planned) > 1


def test_a_grid_has_every_combination():
    study = Study.checked({"recipe": LEAST, "grid": {"epochs": [1, 2], "batch_size": [4, 8]}})
    planned = plan_runs(study, LEAST, {}, "")
    assert [(run.recipe.epochs, run.recipe.batch_size) for run in planned] == [
        (1, 4),
        (1, 8),
        (2, 4),
        (2, 8),
    ]
    assert planned[0].arm == "epochs=1 batch_size=4"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("left_mirror", "right_mirror"),
        ("Wheel L", "Wheel R"),
        ("mirrorLeft", "mirrorRight"),
        ("LEFT-LAMP", "RIGHT-LAMP"),
    ],
)
def test_mirror_pairs_come_from_names(left, right):
    assert pairs_from_names([right, "logo", "rear", "bright", left]) == [(left, right)]


def test_flipping_is_off_until_pairs_are_known():
    numbered = [Schema(("1", "2"))]
    assert not can_flip(joint_schema(Keypoints(), numbered))
    assert can_flip(joint_schema(Keypoints(mirror_pairs=[("1", "2")]), numbered))


def test_the_default_points_in_any_order_are_the_default_schema():
    schema = joint_schema(Keypoints(), [Schema(DEFAULT_SCHEMA.names[::-1])])
    assert schema == DEFAULT_SCHEMA
