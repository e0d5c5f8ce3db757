"""Where compiled graphs are kept between starts, safe from two processes and a power cut."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vehicle_keypoints.core.bundle import sha256
from vehicle_keypoints.core.errors import reading
from vehicle_keypoints.core.files import write_atomically

_DIGEST_BYTES = 64


def cache_folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(root) / "vehicle_keypoints" / "engines"


@contextmanager
def cache_lock(name: str) -> Iterator[None]:
    """One process builds while the others wait. The lock ends with its process."""
    with reading(cache_folder()):
        cache_folder().mkdir(parents=True, exist_ok=True)
        lock = (cache_folder() / name).open("w")
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def write_sealed(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, sha256(data).encode() + data)


def read_sealed(path: Path) -> bytes | None:
    """None for a missing or damaged file, which a runtime could crash on."""
    sealed = path.read_bytes() if path.exists() else b""
    data = sealed[_DIGEST_BYTES:]
    return data if sealed[:_DIGEST_BYTES] == sha256(data).encode() else None
