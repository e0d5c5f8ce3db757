import json
import subprocess
import sys

import cv2

from vehicle_keypoints.commands.main import main


def test_bench_times_every_frame_of_ours_and_keeps_earlier_figures(tmp_path, moments, capsys):
    for index, moment in enumerate(moments[:3]):
        cv2.imwrite(str(tmp_path / f"{index}.png"), moment.image)
    words = ["bench", str(tmp_path), "--fps", "10", "--json", str(tmp_path / "times.json")]
    assert main(words) == 0
    figures = json.loads((tmp_path / "times.json").read_text())
    assert (figures["frames"], figures["frame_size"], figures["has_poses"]) == (
        30,
        [640, 360],
        False,
    )
    assert figures["median_ms"]["ours"] <= figures["p95_ms"]["ours"] <= figures["p99_ms"]["ours"]
    assert {"detect", "keypoints", "fit", "track"} <= set(figures["stage_ms"]["median"])
    assert "the pose fit is not timed" in capsys.readouterr().out
    assert main(words) == 1


def test_each_peer_answers_with_the_installed_libraries(tmp_path, moments):
    """In its own process, since Ultralytics changes torch's and OpenCV's settings."""
    cv2.imwrite(str(tmp_path / "frame.png"), moments[0].image[:96])
    script = """
import json, pathlib, cv2, numpy
from vehicle_keypoints.benchmark.peers import peers
found = peers([cv2.imread("frame.png")], [numpy.array([[9.0, 9, 90, 60]])], pathlib.Path.cwd())
answers = {name: run(0) for name, run in found.items()}
shapes = [answers[f"yolo_pose_openvino{end}"][0].keypoints.shape for end in ("", "_int8")]
print(json.dumps([*shapes, answers["yolo_hrnet_w32_torch"].shape]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=600)
    assert json.loads(printed.splitlines()[-1]) == [[1, 12, 3], [1, 12, 3], [1, 12]]
