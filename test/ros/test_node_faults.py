"""Lifecycle, overload, a failing back end and the ways to end."""

from pathlib import Path

import pytest
import soak
from driver import Driver, flaky, set_parameter
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from live_node import ERROR, PATIENCE_S, WARN, LiveNode

from vehicle_keypoints.backends import why_unavailable


def change(node, name):
    transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
    return node.call("change_state", ChangeState, transition=transition).success


def state(node):
    return node.call("get_state", GetState).current_state.label


def test_the_lifecycle_loads_and_frees_the_models(moments, tmp_path):
    with LiveNode(program=flaky(tmp_path), autostart=False, model=str(tmp_path)) as node:
        driver = Driver(node, moments)
        assert node.status("not active").level == WARN
        assert not change(node, "activate")
        assert not change(node, "configure")
        assert node.status("not a model bundle").level == ERROR
        assert set_parameter(node, "model", "").successful
        for _ in range(2):
            assert (state(node), (tmp_path / "loaded").exists()) == ("unconfigured", False)
            assert change(node, "configure")
            node.until((tmp_path / "loaded").exists)
            assert change(node, "activate")
            assert driver.connect("objects").show(0, "objects").detections
            assert change(node, "deactivate")
            node.until(lambda: not node.publisher("image", None).get_subscription_count())
            node.unplug("image", "camera_info")
            assert change(node, "cleanup")
        assert change(node, "unconfigured_shutdown")
        assert node.interrupt() == 0


def test_a_first_start_compiles_and_then_serves_from_a_fresh_program(
    moments, tmp_path, monkeypatch
):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with LiveNode(max_vehicles=1) as node:
        assert len(Driver(node, moments).connect("objects").show(0, "objects").detections) == 1
        assert "_RESTARTED" in Path(f"/proc/{node.process.pid}/environ").read_text()
        assert node.interrupt() == 0


def test_the_node_answers_while_an_engine_builds_and_ctrl_c_ends_it(tmp_path):
    (tmp_path / "hold").touch()
    with LiveNode(program=flaky(tmp_path)) as node:
        assert node.status("building a TensorRT engine").level == ERROR
        assert state(node) == "active"
        assert set_parameter(node, "min_score", 0.5).successful
        assert node.interrupt() == 0
        assert "Traceback" not in node.log


@pytest.fixture
def driver(moments, tmp_path):
    with LiveNode(program=flaky(tmp_path), camera_timeout_s=60) as node:
        yield Driver(node, moments).connect("objects")


def test_the_newest_frame_wins_and_the_rest_are_counted(driver, tmp_path):
    node = driver.node
    before = node.status()
    (tmp_path / "stall").touch()
    first = driver.send()
    node.until((tmp_path / "stalled").exists)
    stamps = [driver.send() for _ in range(4)]
    node.until(lambda: node.status().frames("received") == before.frames("received") + 5)
    assert node.status("not answering").level == ERROR
    (tmp_path / "stall").unlink()
    driver.answer(stamps[-1], "objects")
    assert {each for each in driver.answered("objects") if each >= first} == {first, stamps[-1]}
    node.until(lambda: node.status().frames("answered") == before.frames("answered") + 2)
    assert node.statuses["camera"].frames("dropped") == before.frames("dropped") + 3


def test_a_failing_back_end_is_reloaded_and_then_given_up(driver, tmp_path):
    node = driver.node
    (tmp_path / "fail").touch()
    failed = driver.send()
    assert node.status("fallen off the bus").level == ERROR
    (tmp_path / "fail").unlink()
    assert driver.show(0, "objects").detections
    assert failed not in driver.answered("objects")
    assert node.log.count("Back end:") == 2

    (tmp_path / "fail").touch()
    node.heard["objects"].clear()
    with pytest.raises(TimeoutError, match="exit 1"):
        node.until(lambda: node.heard["objects"], driver.send)
    assert node.log.splitlines()[-1].startswith("error: the back end failed")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-p", "min_score:=9.0"], "min_score must be from"),
        (["-p", "calibration:=/no/file.yaml"], "/no/file.yaml: No such file"),
        (["-p", "qos_overrides./bad/image.subscription.reliability:=sure"], "reliability"),
        (["--", "--model", "mine"], "--model: the node takes"),
        pytest.param(
            ["-p", "backend:=tensorrt"],
            "back end tensorrt cannot run",
            marks=pytest.mark.skipif(not why_unavailable("tensorrt"), reason="TensorRT runs here"),
        ),
    ],
    ids=["range", "file", "qos", "stray", "tensorrt"],
)
def test_a_bad_start_ends_with_its_cause(words, cause):
    with LiveNode(*words, namespace="/bad") as node:
        assert node.process.wait(PATIENCE_S) == 1
        assert "Traceback" not in node.log
        assert node.log.splitlines()[-1].startswith("error: ")
        assert cause in node.log.splitlines()[-1]


def test_a_short_soak():
    figures = soak.soak(frames=300, rate_hz=30)
    assert soak.failures(figures) == [], figures
    assert figures["unreadable"] > 0
