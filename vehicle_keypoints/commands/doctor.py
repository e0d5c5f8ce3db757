"""`doctor`: checks this machine, and prints each fix. It opens no socket and builds no engine."""

import importlib
import os
import shutil
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from vehicle_keypoints.backends import choose_backend, engines, load_backend, why_unavailable
from vehicle_keypoints.backends.cache import cache_folder
from vehicle_keypoints.backends.self_check import disagreement
from vehicle_keypoints.core.bundle import NETWORKS, load_bundle
from vehicle_keypoints.core.errors import InputError, reading
from vehicle_keypoints.core.settings import ModelSettings
from vehicle_keypoints.core.text_files import read_text

_MESSAGE_PACKAGES = (
    "diagnostic_msgs",
    "sensor_msgs",
    "tf2_msgs",
    "vision_msgs",
    "visualization_msgs",
)
_LEAST_BUFFER_BYTES = 16 << 20  # two and a half frames of 1080p
_ADVISED_BUFFER_BYTES = 64 << 20
_UNIT_BITS = {"": 0, "k": 10, "m": 20, "g": 30}
_FAST_DDS_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


@dataclass(frozen=True)
class Finding:
    text: str
    fix: str = ""  # empty when all is well
    is_fatal: bool = False


def main(arguments: Namespace) -> int:
    findings = [*_models(ModelSettings.read(vars(arguments))), *_gpu(), *_ros()]
    for each in findings:
        print(f"{'FAIL' if each.is_fatal else 'warn' if each.fix else 'ok':5} {each.text}")
        if each.fix:
            print(f"      fix: {each.fix}")
    return any(each.is_fatal for each in findings)


def _models(settings: ModelSettings) -> Iterator[Finding]:
    fix = "pass --model a folder that `export` wrote, or reinstall the package"
    try:
        bundle = load_bundle(settings.model)
        yield Finding(f"bundle: {bundle.folder}, whole, hash {bundle.digest[:12]}")
        fix = "see docs/install.md, or leave --precision out"
        if choose_backend("auto") == "tensorrt":
            yield _cached_engines()
            return
        backend = load_backend(replace(settings, threads=1))
    except InputError as error:
        yield Finding(f"models: {error}", fix, is_fatal=True)
        return
    if fault := disagreement(backend):
        text = f"back end: {backend.description} fails the bundle's self-check: {fault}"
        yield Finding(text, "set precision to fp32", is_fatal=True)
    else:
        yield Finding(f"back end: {backend.description} passes the bundle's self-check")


def _cached_engines() -> Finding:
    folder = cache_folder()
    if all(any(folder.glob(f"{network}-*.engine")) for network in NETWORKS):
        return Finding(f"engines: some are in {folder}; `engine build` checks that they suit")
    return Finding(
        "engines: none yet, so the first start is slow", "vehicle-keypoints engine build"
    )


def _gpu() -> Iterator[Finding]:
    fix = "for a car, see TensorRT in docs/install.md; a CPU does for trials and replay"
    if reason := why_unavailable("tensorrt"):
        yield Finding(f"GPU and TensorRT: {reason}", fix)
        return
    yield Finding(f"GPU: {importlib.import_module('torch').cuda.get_device_name()}")
    trt = engines.tensorrt()
    version = tuple(int(each) for each in trt.__version__.split(".")[:2])
    is_old = trt.__name__ == "tensorrt" and version < (10, 3)
    text = f"TensorRT: {trt.__name__} {trt.__version__}"
    yield Finding(text, "install 10.3 or later" if is_old else "", is_old)


def _ros() -> Iterator[Finding]:
    if not find_spec("rclpy"):
        fix = "source /opt/ros/<distro>/setup.bash; only the node needs it"
        yield Finding("ROS: rclpy is not installed, so the middleware was not checked", fix)
        return
    try:
        middleware = importlib.import_module("rclpy.utilities").get_rmw_implementation_identifier()
    except (ImportError, RuntimeError) as error:
        fix = "make the venv from the Python that ROS was built for: see docs/install.md"
        yield Finding(f"ROS: rclpy does not load: {InputError(str(error))}", fix, is_fatal=True)
        return
    yield Finding(f"ROS: {os.environ.get('ROS_DISTRO', 'rclpy')}, on {middleware}")
    for package in _MESSAGE_PACKAGES:
        if not find_spec(package):
            fix = f"sudo apt install ros-$ROS_DISTRO-{package.replace('_', '-')}"
            yield Finding(f"ROS: {package} is not installed", fix, is_fatal=True)
    yield from middleware_findings(middleware)


def middleware_findings(middleware: str) -> Iterator[Finding]:
    try:
        if "fastrtps" in middleware:
            yield from _fast_dds()
        elif "cyclonedds" in middleware:
            yield from _cyclone()
        else:
            yield Finding(f"buffers: not checked for {middleware}", "see its own tuning guide")
    except InputError as error:
        yield Finding(f"middleware profile: {error}", f"use one from {_profiles()}", is_fatal=True)


def _fast_dds() -> Iterator[Finding]:
    path = next(filter(None, map(os.environ.get, _FAST_DDS_VARIABLES)), "")
    with reading(path, ElementTree.ParseError):
        segments = _xml(path).iterfind(".//{*}segment_size") if path else []
        size = max((int(each.text or 0) for each in segments), default=512 << 10)
    fix = f"export {_FAST_DDS_VARIABLES[0]}={_profiles() / 'fastdds.xml'}  # for the driver too"
    yield _buffer("Fast DDS's shared-memory segment", size, fix)
    fix = "enlarge /dev/shm; in Docker, pass --ipc=host"
    yield _buffer("room in /dev/shm", shutil.disk_usage("/dev/shm").free, fix, 256 << 20)
    yield _kernel_buffer("rmem_default", "  # only for a camera on another machine")


def _cyclone() -> Iterator[Finding]:
    uri, size = os.environ.get("CYCLONEDDS_URI", "").strip(), 1 << 20
    with reading("CYCLONEDDS_URI", ElementTree.ParseError):
        # It holds either the XML itself or a list of files.
        for source in [uri] if uri.startswith("<") else filter(None, uri.split(",")):
            for each in _xml(source).iterfind(".//{*}SocketReceiveBufferSize[@min]"):
                size = _bytes(each.attrib["min"], size)
    fix = f"export CYCLONEDDS_URI=file://{_profiles() / 'cyclonedds.xml'}"
    yield _buffer("Cyclone's receive buffer", size, fix)
    yield _kernel_buffer("rmem_max")


def _kernel_buffer(name: str, remark: str = "") -> Finding:
    path = Path("/proc/sys/net/core", name)
    names = dict.fromkeys(("rmem_max", name))
    fix = "sudo sysctl -w " + " ".join(f"net.core.{each}={_ADVISED_BUFFER_BYTES}" for each in names)
    if not path.exists():  # as in a container
        return Finding(f"net.core.{name}: not visible from here", f"on the host, {fix}{remark}")
    return _buffer(f"net.core.{name}", int(path.read_text()), fix + remark)


def _buffer(name: str, size: int, fix: str, least: int = _LEAST_BUFFER_BYTES) -> Finding:
    text = f"{name}: {size / 2**20:.1f} MB"
    return Finding(text) if size >= least else Finding(f"{text}, so large images get lost", fix)


def _xml(source: str) -> ElementTree.Element:
    if source.startswith("<"):
        return ElementTree.fromstring(f"<root>{source}</root>")
    path = Path(source.removeprefix("file://"))
    with reading(path):
        return ElementTree.fromstring(read_text(path))


def _bytes(text: str, default: int) -> int:
    text = text.strip().lower()
    number = text.rstrip("kmgib ")
    unit = text.removeprefix(number).strip("ib ")
    return default if text == "default" else int(float(number) * 2 ** _UNIT_BITS[unit])


def _profiles() -> Path:
    """The config folder of a checkout, a venv or a colcon workspace."""
    places = (
        parent / folder
        for parent in Path(__file__).resolve().parents
        for folder in ("config", "share/vehicle_keypoints/config")
    )
    return next((each for each in places if (each / "cyclonedds.xml").is_file()), Path("config"))
