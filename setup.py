"""Metadata stays here, not in pyproject.toml, because Humble's setuptools reads none there."""

from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = "vehicle_keypoints"

setup(
    name=NAME,
    version="0.1.0",
    description=(
        "Vehicle keypoints, metric 3D poses and tracks from one camera, for ROS 2. "
        "The code is Apache-2.0; the shipped weights are for research only."
    ),
    long_description=Path("README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0 (code); research use only (shipped weights)",
    python_requires=">=3.10",  # ROS 2 Humble and JetPack 6 are tied to it.
    packages=find_packages(include=[f"{NAME}*"]),
    package_data={
        NAME: ["weights/*", "py.typed", "replay/report/page.*"],
        f"{NAME}_training": ["recipes/*.yaml", "datasets/formats/*.csv"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*")),
        (f"lib/{NAME}", ["scripts/node"]),  # where `ros2 run` looks
    ],
    install_requires=[
        "av>=14.1",
        "lz4",
        "numba>=0.57",
        "numpy>=1.21,<3",
        "onnx>=1.14",
        "opencv-python-headless>=4.5,<6",
        "openvino>=2024.6",
        "pillow>=9",
        "plotly>=5.18",
        "pycocotools>=2.0.9",
        "pyyaml>=5.4",
        "rosbags>=0.11",
        "scipy>=1.8",
        "tqdm>=4.57",
        "zstandard>=0.17",
    ],
    extras_require={
        "train": [
            "cachetools",
            "lightly>=1.6",  # Earlier ones go online when imported.
            "matplotlib",
            "onnxscript",
            "pydantic>=2",
            "safetensors",
            "tensorboard",
            "timm>=1.0",
            "torch>=2.6",
            "transformers",
        ],
        "tensorrt": ["safetensors", "tensorrt-rtx", "torch>=2.3"],
        "bench": ["nncf", "timm>=1.0", "ultralytics-opencv-headless>=8.4"],
        "fleet": ["distributed"],
    },
    entry_points={
        "console_scripts": [
            f"vehicle-keypoints = {NAME}.commands.main:main",
            f"vehicle-keypoints-train = {NAME}_training.commands.main:main",
        ]
    },
)
