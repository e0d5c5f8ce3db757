"""Keeps decoded pictures in memory, since decoding one costs more than learning from it."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cachetools import LRUCache

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.images import read_image

USUAL_MEMORY_MB = 2048
_AT_ONCE = 64


class DecodedPictures:
    def __init__(self, memory_mb: int) -> None:
        self._kept = _cache_of(memory_mb)

    def limit(self, memory_mb: int) -> None:
        if self._kept.maxsize != memory_mb << 20:
            self._kept = _cache_of(memory_mb)

    def get(self, path: Path) -> Array:
        if path in self._kept:
            return self._kept[path]
        image = read_image(path)
        if image.nbytes <= self._kept.maxsize:
            self._kept[path] = image
        return image

    def fill(self, paths: Iterable[Path]) -> None:
        """As many as fit. Processes that are forked afterwards share them."""
        missing = [each for each in dict.fromkeys(paths) if each not in self._kept]
        with ThreadPoolExecutor() as pool:
            for start in range(0, len(missing), _AT_ONCE):
                part = missing[start : start + _AT_ONCE]
                for path, image in zip(part, pool.map(read_image, part), strict=True):
                    if self._kept.currsize + image.nbytes > self._kept.maxsize:
                        return
                    self._kept[path] = image


def _cache_of(memory_mb: int) -> LRUCache[Path, Array]:
    return LRUCache(memory_mb << 20, lambda image: image.nbytes)


DECODED = DecodedPictures(USUAL_MEMORY_MB)
