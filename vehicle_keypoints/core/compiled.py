"""Machine code for arrays so small that NumPy's calls cost more than their arithmetic."""

from collections.abc import Callable
from functools import wraps
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
import numpy as np

from vehicle_keypoints.core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])
# Dividing by zero gives infinity, as in NumPy. Sums may be reordered, and NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
newly_cached: list[str] = []  # what this process had to compile, and the next will only load


def helper(function: Function) -> Function:
    """For a function that only compiled ones call. Their cache watches their own file alone."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(function, **options))


def compiled(*dimensions: int) -> Callable[[Function], Function]:
    """For a function of arrays. It is compiled or loaded on import, so that no frame waits."""
    signature = tuple(numba.types.Array(numba.float64, each, "C") for each in dimensions)

    def ready(function: Function) -> Function:
        try:
            machine_code = _through_cache(function, signature)
        except (RuntimeError, OSError):  # There is nowhere to write.
            machine_code = numba.njit([signature], **_OPTIONS)(function)

        @wraps(function)
        def call(*arrays: Array) -> Any:
            return machine_code(*[np.array(each, float, order="C") for each in arrays])

        return cast(Function, call)

    return ready


def _through_cache(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    dispatcher: Any = numba.njit(function, cache=True, **_OPTIONS)
    try:
        dispatcher.compile(signature)
    except (EOFError, UnpicklingError):  # A power cut left half a file.
        dispatcher.recompile()
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    if dispatcher.stats.cache_misses:
        newly_cached.append(function.__name__)
    return dispatcher
