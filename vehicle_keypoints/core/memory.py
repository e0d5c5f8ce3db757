"""Tunes glibc's allocator. Other C libraries lack these calls, and are left alone."""

import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_large_blocks() -> None:
    """Each frame's block is otherwise mapped and zeroed anew, which is slower than receiving it."""
    _call_glibc("mallopt", _MMAP_THRESHOLD, 32 << 20)
    _call_glibc("mallopt", _TRIM_THRESHOLD, 256 << 20)


def share_one_heap() -> None:
    """`release_memory` cannot shorten the heap that a thread otherwise gets for itself."""
    _call_glibc("mallopt", _ARENA_MAX, 1)


def release_memory() -> None:
    gc.collect()
    _call_glibc("malloc_trim", 0)


def _call_glibc(function: str, *arguments: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None)[function](*arguments)
