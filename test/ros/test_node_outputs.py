import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from driver import ALL_OUTPUTS, centres_m, nearest, set_parameter, stamp_of, table
from live_node import OK, image_message, info_message
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from rosbags.rosbag2 import Writer
from scipy.spatial.transform import Rotation
from std_msgs.msg import String
from vision_msgs.msg import Detection3DArray

from vehicle_keypoints.commands.main import main
from vehicle_keypoints.core.bundle import load_bundle
from vehicle_keypoints.core.settings import Configuration
from vehicle_keypoints.messages.fields import read_quaternion, read_xyz
from vehicle_keypoints.replay.bags.types import typestore
from vehicle_keypoints.ros.inputs import latched
from vehicle_keypoints.scenes.street import render


@pytest.fixture
def empty_road(moments):
    return render(moments[0].view, [], 1)


def test_a_frame_comes_back_on_every_topic(plain, moments):
    plain.forget()
    got = dict(zip(ALL_OUTPUTS, plain.show(0, *ALL_OUTPUTS), strict=True))
    row, error_m = nearest(got["objects"], moments[0].vehicles[0].cuboid.position_m)
    assert error_m < 2.5
    assert got["objects"].header.frame_id == "optical"
    assert [each.bbox.center for each in got["objects"].detections] == got["poses"].poses
    points = table(got["keypoints"])
    assert len(points) == 12 * len(got["detections"].detections)
    points, box = points[points["vehicle"] == row], got["detections"].detections[row]
    assert set(points["track_id"]) == {int(box.id)} == {table(got["velocities"])["track_id"][row]}
    assert abs(points["u"].mean() - box.bbox.center.position.x) < box.bbox.size_x / 4
    assert (got["debug_image"].width, len(got["debug_image"].data)) == (640, 640 * 360 * 3)
    assert len(got["markers"].markers) == 1 + 6 * len(got["poses"].poses)


def test_an_empty_road_gives_empty_messages_and_clears_the_markers(plain, empty_road):
    outputs = ("objects", "poses", "keypoints", "markers", "tracked_objects")
    objects, poses, keypoints, markers, tracked = plain.show(empty_road, *outputs)
    assert (objects.detections, poses.poses, keypoints.width, tracked.objects) == ([], [], 0, [])
    assert [each.action for each in markers.markers] == [markers.markers[0].DELETEALL]


def test_a_best_effort_subscriber_is_reached_too(plain):
    node = plain.node
    heard = node.collect("vehicle_keypoints/objects", Detection3DArray, qos_profile_sensor_data)
    assert node.until(lambda: heard, plain.send)[0].detections


def test_a_late_subscriber_gets_the_schema(plain):
    heard = plain.node.collect("vehicle_keypoints/schema", String, latched())
    schema = json.loads(plain.node.until(lambda: heard)[0].data)
    assert schema["keypoints"][0] == "front_left_wheel"
    assert schema["bundle_hash"] == load_bundle().digest


def test_autowares_objects(plain, moments):
    plain.forget()
    outputs = ("objects", "velocities", "tracked_objects", "detected_objects")
    answers, rows = [plain.show(index, *outputs) for index in range(12)], []
    for (objects, *_), moment in zip(answers, moments, strict=False):
        rows.append(nearest(objects, moment.vehicles[0].cuboid.position_m)[0])
    first, (objects, velocities, tracked, detected) = answers[0][2].objects[rows[0]], answers[-1]
    last, unsmoothed = tracked.objects[rows[-1]], detected.objects[rows[-1]]
    assert first.object_id == last.object_id
    assert len({bytes(each.object_id.uuid) for each in tracked.objects}) == len(tracked.objects)
    assert [each.kinematics.orientation_availability for each in (first, last)] == [1, 2]
    assert first.kinematics.twist_with_covariance.covariance[0] >= 1e4
    assert (last.classification[0].label, last.shape.type) == (1, 0)
    assert last.shape.dimensions == objects.detections[rows[-1]].bbox.size
    pose, twist = last.kinematics.pose_with_covariance.pose, last.kinematics.twist_with_covariance
    assert pose == objects.detections[rows[-1]].bbox.center
    velocity = Rotation.from_quat(read_quaternion(pose.orientation)).apply(
        read_xyz(twist.twist.linear)
    )
    assert velocity == pytest.approx(table(velocities)[rows[-1]].tolist()[3:6], abs=1e-4)
    assert 0 < twist.covariance[0] < 100
    assert unsmoothed.kinematics.pose_with_covariance.pose != pose
    assert not unsmoothed.kinematics.has_twist


def test_a_track_coasts_through_a_short_miss_alone(plain, moments, empty_road):
    def id_after(misses):
        for miss in range(misses):
            left = plain.show(empty_road, "objects").detections
            # Only a vehicle at the frame's side is predicted, and for two frames at most.
            assert miss < 2 or left == []
            assert all(abs(each.bbox.center.position.x) > 2 for each in left)
        objects = plain.show(0, "objects")
        return objects.detections[nearest(objects, moments[0].vehicles[0].cuboid.position_m)[0]].id

    plain.forget()
    assert id_after(0) == id_after(3) != id_after(8)


@pytest.mark.parametrize("stamps_s", [(0, 0, 0), (5, 5, 5), (90, 30, 0.1), (10, 70, 130)])
def test_a_broken_clock_leaves_no_ghost_and_no_velocity(plain, empty_road, stamps_s):
    for index, stamp_s in zip((19, 10, 0), stamps_s, strict=True):
        rows = table(plain.show(index, "velocities", stamp=round(stamp_s * 1e9)))
        assert len(rows) > 0
        assert np.isnan(rows["vx"]).all()
    assert plain.show(empty_road, "objects", stamp=round(stamp_s * 1e9)).detections == []


def test_replay_gives_what_the_node_gave(plain, moments, tmp_path):
    plain.forget()
    live = [plain.show(index, "objects", "velocities") for index in range(6)]
    with Writer(tmp_path / "bag", version=8) as bag:
        topics = [
            bag.add_connection(topic, f"sensor_msgs/msg/{kind}", typestore=typestore())
            for topic, kind in (("/camera_info", "CameraInfo"), ("/image", "Image"))
        ]
        for (objects, _), moment in zip(live, moments, strict=False):
            stamp = stamp_of(objects)
            messages = (info_message(moment.camera), image_message(moment.image, stamp))
            for topic, message in zip(topics, messages, strict=True):
                bag.write(topic, stamp, serialize_message(message))
    assert main(["run", str(tmp_path / "bag"), "--output", str(tmp_path / "out")]) == 0
    lines = (tmp_path / "out/vehicles.jsonl").read_text().splitlines()
    for line, (objects, velocities) in zip(map(json.loads, lines), live, strict=True):
        poses = [each["pose"] for each in line["vehicles"]]
        assert line["stamp_ns"] == stamp_of(objects)
        assert np.allclose([each["position"] for each in poses], centres_m(objects), atol=1e-3)
        replayed = [each["velocity"] or [np.nan] * 3 for each in poses]
        sent = table(velocities)[["vx", "vy", "vz"]].tolist()
        assert np.allclose(replayed, sent, atol=1e-2, equal_nan=True)


def test_the_diagnostic_gives_rates_counts_and_latencies(plain):
    for index in range(4):
        plain.show(index, "objects")
    status, _ = plain.provoke("OK")
    assert status.level == OK
    assert status.values["calibration"] == "raw, plumb_bob, from CameraInfo"
    assert status.values["backend"] in plain.node.log
    assert float(status.values["input_rate_hz"]) > 0
    for stage in ("latency", "decode", "detect", "keypoints", "fit", "track", "publish"):
        figures = [float(status.values[f"{stage}_ms_p{share}"]) for share in (50, 95, 99)]
        assert 0 < figures[0] <= figures[1] <= figures[2]


def test_parameters_are_described_and_thresholds_change_live(plain):
    names = [name for name, _, _ in Configuration().parameters()]
    described = plain.node.call("describe_parameters", DescribeParameters, names=names).descriptors
    assert len([each for each in described if each.description]) == len(names)
    assert described[names.index("min_score")].floating_point_range[0].to_value == 1
    assert set_parameter(plain.node, "max_vehicles", 1).successful
    assert len(plain.show(0, "objects").detections) == 1
    assert set_parameter(plain.node, "max_vehicles", 64).successful
    assert len(plain.show(0, "objects").detections) > 1


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("min_score", 7.0, "out of range"),
        ("min_score", "high", "must be a number"),
        ("min_score", None, "needs a value"),
        ("backend", "cuda", "must be one of"),
        ("target_frame", "map", "only while the node is unconfigured"),
    ],
)
def test_a_bad_value_is_rejected_with_its_reason(plain, name, value, reason):
    outcome = set_parameter(plain.node, name, value)
    assert not outcome.successful
    assert reason in outcome.reason


def test_the_example_tells_a_vehicle_from_silence(plain, tmp_path):
    example, log = Path(__file__).parents[2] / "examples/nearest_vehicle.py", tmp_path / "log"
    words = [sys.executable, example, "--ros-args", "-r", f"__ns:={plain.node.namespace}"]
    with log.open("w") as file, subprocess.Popen(words, stderr=file) as process:
        try:
            plain.node.until(lambda: "the road is unknown" in log.read_text())
            assert plain.node.until(lambda: "]: car " in log.read_text(), plain.send)
        finally:
            process.kill()
