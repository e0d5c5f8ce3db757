"""The one array type that annotations use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def with_nulls(rows: Array) -> Any:
    """Nested lists for JSON, which has no NaN: an unknown row is None."""
    if rows.ndim < 2 or not np.isnan(rows).any():
        return rows.tolist()
    return [None if np.isnan(row).any() else row.tolist() for row in rows]


def lengths(vectors: Array) -> Array:
    """Along the last axis. For a frame's few vectors, `np.linalg.norm` takes twice as long."""
    return np.sqrt(np.add.reduce(vectors * vectors, -1))
