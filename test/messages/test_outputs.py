from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from made_up_results import result, vehicle
from scipy.spatial.transform import Rotation

from vehicle_keypoints.core.drawing import track_colour
from vehicle_keypoints.messages import autoware
from vehicle_keypoints.messages.fields import read_quaternion, read_xyz, stamp_ns
from vehicle_keypoints.messages.markers import view_transform
from vehicle_keypoints.messages.outputs import OUTPUTS, due
from vehicle_keypoints.messages.streams import Answer, Shot
from vehicle_keypoints.replay.bags.types import TYPES, BagTypes, typestore

SHOT = Shot("", np.zeros((120, 160, 3), np.uint8), 1_500_000_000, "optical", [])
TWO = result([vehicle(7, (10, 2, 0), (0, 5, 0)), vehicle(9, (20, -3, 0))])


def build(name, of=TWO):
    """As a subscriber gets it."""
    message = OUTPUTS[name].build(TYPES, of, SHOT)
    kind = message.__msgtype__
    return typestore().deserialize_cdr(typestore().serialize_cdr(message, kind), kind)


def table(cloud):
    assert (cloud.height, cloud.row_step) == (1, cloud.width * cloud.point_step)
    assert [(f.offset, f.datatype) for f in cloud.fields] == [
        (4 * index, 7) for index in range(len(cloud.fields))
    ]
    return cloud.data.view([(each.name, "<f4") for each in cloud.fields])


def test_the_cloud_has_a_row_for_each_keypoint():
    rows = table(build("keypoints"))
    assert " ".join(rows.dtype.names) == "x y z u v sigma score visible vehicle keypoint track_id"
    position_m = TWO.vehicles[1].keypoints.positions_m[2]
    assert rows[14].tolist() == pytest.approx((*position_m, 24, 25, 1.5, 0.75, 1, 1, 2, 9))
    assert len(rows) == 24


def test_what_is_unknown_is_nan():
    seen = TWO.vehicles[0]
    flat = replace(seen, track_id=None, keypoints=replace(seen.keypoints, positions_m=None))
    cloud = build("keypoints", result([flat], has_poses=False))
    assert np.isnan(table(cloud)[["x", "y", "z", "track_id"]].tolist()).all()
    assert not cloud.is_dense
    moving, new = table(build("velocities")).tolist()
    assert moving == (10, 2, 0, 0, 5, 0, 3, 7)
    assert np.isnan(new).tolist() == [False] * 3 + [True] * 4 + [False]


def test_objects_poses_and_detections_agree():
    objects, poses, detections = (build(name) for name in ("objects", "poses", "detections"))
    frames = [each.header.frame_id for each in (objects, poses, detections)]
    assert frames == ["odom", "odom", "optical"]
    assert [each.bbox.center for each in objects.detections] == poses.poses
    assert [e.id for e in objects.detections] == [e.id for e in detections.detections] == ["7", "9"]
    solid, flat = objects.detections[0], detections.detections[0]
    assert read_xyz(solid.bbox.center.position).tolist() == [10, 2, 0]
    assert read_xyz(solid.bbox.size).tolist() == [4, 2, 1.5]
    assert solid.results[0].pose.covariance[::7] == pytest.approx([0.1, 0.2, 0.3, 0.01, 0.01, 0.02])
    assert (flat.results[0].hypothesis.class_id, flat.results[0].hypothesis.score) == ("car", 0.875)
    box = flat.bbox
    assert (box.center.position.x, box.center.position.y, box.size_x, box.size_y) == (
        60,
        50,
        100,
        60,
    )


@pytest.mark.parametrize("of", [TWO, result([])])
@pytest.mark.parametrize("name", OUTPUTS)
def test_every_output_has_the_images_stamp(name, of):
    message = build(name, of)
    stamped = message.markers if name == "markers" else [message]
    assert {stamp_ns(each.header.stamp) for each in stamped} == {1_500_000_000}


def test_markers_replace_the_last_frames_and_expire():
    assert [each.action for each in build("markers", result([])).markers] == [3]
    clear, *drawn = build("markers").markers
    assert clear.action == 3
    assert all(stamp_ns(each.lifetime) > 0 for each in drawn)
    parts = {(each.ns, each.id): each for each in drawn}
    assert len(parts) == len(drawn)
    names = {"box", "keypoints", "skeleton", "heading", "label", "uncertainty"}
    assert set(parts) == {(name, index) for name in names for index in (0, 1)} | {("velocity", 0)}
    for (_, index), each in parts.items():
        colour = (each.color.r, each.color.g, each.color.b)
        assert colour == pytest.approx(track_colour((7, 9)[index]))


def test_markers_have_the_vehicles_geometry():
    parts = {each.ns: each for each in build("markers").markers if each.id == 0}
    box, heading, velocity = (
        np.array([read_xyz(point) for point in parts[name].points])
        for name in ("box", "heading", "velocity")
    )
    assert [box.min(0).tolist(), box.max(0).tolist()] == [[9, 0, -0.75], [11, 4, 0.75]]
    assert heading[1] - heading[0] == pytest.approx([0, 1.2, 0])
    assert velocity.tolist() == [[10, 2, 0], [10, 7, 0]]
    assert parts["label"].text == "car_7\n5.0m/s"
    axes = Rotation.from_quat(read_quaternion(parts["uncertainty"].pose.orientation)).as_matrix()
    spread = axes * (read_xyz(parts["uncertainty"].scale) / 2) ** 2 @ axes.T
    assert spread == pytest.approx(np.diag([0.1, 0.2, 0.3]) * 7.815, abs=0.01)


def test_the_view_frame_has_x_ahead_and_z_up():
    (link,) = view_transform(TYPES, "optical", "view").transforms
    axes = Rotation.from_quat(read_quaternion(link.transform.rotation)).as_matrix().T
    assert axes[[0, 2]] == pytest.approx(np.array([[0, 0, 1], [0, -1, 0]]))


def test_the_debug_image_is_drawn_on_a_copy():
    image = build("debug_image")
    assert image.data.reshape(120, 160, 3)[80, 60].any()
    assert not SHOT.image.any()


def test_nothing_is_sent_about_what_is_not_known():
    def topics(answer):
        return {topic for topic, _, _ in due(answer, OUTPUTS)}

    assert topics(Answer(SHOT, None)) == set()
    flat = result([], has_poses=False)
    assert topics(Answer(SHOT, flat)) == {"detections", "keypoints", "debug_image"}
    assert topics(Answer(SHOT, result([]))) == set(OUTPUTS)
    merged = topics(Answer(replace(SHOT, name="rear"), TWO, TWO))
    assert merged == {f"rear/{n}" for n in OUTPUTS} | {"objects", "poses", "velocities", "markers"}


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("Detection2DArray", "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"),
        ("Detection3DArray", "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018"),
    ],
)
def test_the_declared_fields_have_vision_msgs_type_hashes(name, digest):
    assert typestore().hash_rihs01(f"vision_msgs/msg/{name}") == f"RIHS01_{digest}"


def test_autowares_tracker_is_given_no_prediction():
    class WithAutoware(BagTypes):
        def __getitem__(self, name):
            return SimpleNamespace if autoware.PACKAGE in name else super().__getitem__(name)

    both = result([replace(TWO.vehicles[0], measured_pose=None), TWO.vehicles[1]])
    (detected,) = autoware.detected(WithAutoware(), both, SHOT).objects
    assert detected.kinematics.pose_with_covariance.pose.position.x == 20
