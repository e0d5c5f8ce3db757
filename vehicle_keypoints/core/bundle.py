"""A model bundle: a folder with a manifest, and each network's graph and weights."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vehicle_keypoints.core.arrays import Array, with_nulls
from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.core.schema import Schema, Shape
from vehicle_keypoints.core.text_files import read_text
from vehicle_keypoints.core.windows import Size, detector_window

VERSION = 1
MANIFEST = "manifest.json"
REFERENCE_IMAGE = "reference.png"
SHIPPED = Path(__file__).parent.parent / "weights"
NETWORKS = ("detector", "keypoints")


@dataclass(frozen=True)
class NetworkInfo:
    architecture: Mapping[str, Any] | None  # None for a graph that was brought in from elsewhere
    data: list[Mapping[str, str]]  # each training set's name, licence and credit
    licence: str
    precisions: list[str] = field(default_factory=lambda: ["fp32"])  # those that passed export
    int8_ranges: Mapping[str, list[float]] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class DetectorInfo(NetworkInfo):
    long_side_px: int = 640
    fixed_size: list[int] | None = None  # of a graph that takes one width and height alone

    def window(self, frame_size: Size) -> tuple[Array, Size]:
        """What the detector sees of a frame, and its input's size."""
        if self.fixed_size is None:
            return detector_window(frame_size, self.long_side_px)
        width, height = self.fixed_size
        return np.eye(2, 3) * max(frame_size[0] / width, frame_size[1] / height), (width, height)


@dataclass(frozen=True)
class KeypointsInfo(NetworkInfo):
    crop_size: tuple[int, int] = (96, 64)
    sigma_scale: float = 1.0
    # How far the network's log sizes err; None if it was not taught sizes.
    log_size_sigma: list[float] | None = None
    vetoes: bool = False  # whether it was taught to tell vehicles from false detections


@dataclass(frozen=True)
class Bundle:
    folder: Path
    schema: Schema
    classes: tuple[str, ...]
    shapes: Mapping[str, Shape] | None  # by class. Without them there are no poses.
    detector: DetectorInfo
    keypoints: KeypointsInfo
    hashes: Mapping[str, str]  # SHA-256 by file name
    reference: Mapping[str, Any]  # what the networks answer on REFERENCE_IMAGE

    def info(self, network: str) -> NetworkInfo:
        return self.detector if network == "detector" else self.keypoints

    def precision(self, network: str, asked: str, supported: Sequence[str]) -> str:
        """`supported` is a back end's list, fastest first."""
        usable = [each for each in supported if each in self.info(network).precisions]
        if asked != "auto" and asked not in usable:
            raise InputError(
                f"{self.folder}: this back end runs its {network} in {', '.join(usable)}, "
                f"not {asked}"
            )
        return usable[0] if asked == "auto" else asked

    def read(self, name: str) -> bytes:
        """One of the bundle's files, checked against the manifest."""
        with reading(self.folder / name):
            data = (self.folder / name).read_bytes()
            if sha256(data) != self.hashes[name]:
                raise ValueError("corrupt: its hash is not the manifest's")
            return data

    def manifest(self) -> str:
        fields = {"version": VERSION, **asdict(self)}
        del fields["folder"]
        return json.dumps(fields, indent=1, default=with_nulls) + "\n"

    @property
    def digest(self) -> str:
        return sha256(self.manifest().encode())


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def load_bundle(folder: Path | str | None = None) -> Bundle:
    """The bundle in `folder`, or the shipped one."""
    folder = Path(folder or SHIPPED).expanduser()
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: not a model bundle: there is no {MANIFEST}")
    with reading(folder / MANIFEST, AttributeError):
        manifest = json.loads(read_text(folder / MANIFEST))
        if manifest["version"] > VERSION:
            raise ValueError(f"bundle version {manifest['version']} needs a newer release")
        schema, classes = Schema.from_json(manifest["schema"]), tuple(manifest["classes"])
        shapes = manifest["shapes"] and {
            label: Shape.from_json(manifest["shapes"][label], len(schema.names))
            for label in classes
        }
        keypoints = manifest["keypoints"] | {"crop_size": tuple(manifest["keypoints"]["crop_size"])}
        if any(Path(name).name != name for name in manifest["hashes"]):
            raise ValueError("it names a file outside the bundle")
        bundle = Bundle(
            folder,
            schema,
            classes,
            shapes,
            DetectorInfo(**manifest["detector"]),
            KeypointsInfo(**keypoints),
            manifest["hashes"],
            manifest["reference"],
        )
    for name in bundle.hashes:
        bundle.read(name)
    return bundle
