"""The CPU back end: OpenCV cuts the windows, and OpenVINO runs the graphs."""

import os
from functools import lru_cache
from typing import Any

import numpy as np

from vehicle_keypoints.backends.openvino_graphs import compiled_network, cpu_options
from vehicle_keypoints.core import windows as window_math
from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.backend import FRAME_SHAPES_KEPT, Backend
from vehicle_keypoints.core.bundle import NETWORKS, Bundle
from vehicle_keypoints.core.settings import ModelSettings
from vehicle_keypoints.core.windows import Size

_PRECISIONS = ("int8", "fp32")
_BATCH = 2  # A graph that takes any batch pays a millisecond each time that the number changes.
_MOST_STREAMS = 4  # Each holds a copy of the graph.


class OpenVinoBackend(Backend):
    def __init__(self, bundle: Bundle, settings: ModelSettings) -> None:
        super().__init__(bundle)
        precisions = {n: bundle.precision(n, settings.precision, _PRECISIONS) for n in NETWORKS}
        self.description = f"openvino (CPU, {' and '.join(dict.fromkeys(precisions.values()))})"

        # A graph compiled for one size runs faster than one that takes any.
        def compiled(network: str, size: Size, batch: int = 1, streams: int = 1) -> Any:
            shape, options = [batch, size[1], size[0], 3], cpu_options(settings.threads, streams)
            return compiled_network(bundle, network, precisions[network], shape, options)

        self._detector = lru_cache(FRAME_SHAPES_KEPT)(lambda s: _Slot(compiled("detector", s)))
        streams = min(settings.threads or len(os.sched_getaffinity(0)), _MOST_STREAMS)
        self._keypoints = compiled("keypoints", bundle.keypoints.crop_size, _BATCH, streams)
        self._crop_slots: list[_Slot] = []

    def set_frame(self, frame: Array) -> None:
        if 1 in frame.shape[:2]:  # OpenCV 4.5 misreads the strides of such an array.
            frame = np.pad(
                frame, ((0, 1), (0, 1), (0, 0)), constant_values=window_math.PADDING_GREY
            )
        self._frame = np.ascontiguousarray(frame)

    def detect(self, window: Array, size: Size) -> Array:
        slot = self._detector(size)
        window_math.sample_whole(self._frame, window, slot.pixels[0])
        return slot.request.infer()[0]

    def describe(self, windows: Array) -> tuple[Array, Array]:
        """Each few crops run on whichever core is free, while the next are being cut."""
        starts, size = range(0, len(windows), _BATCH), self.bundle.keypoints.crop_size
        while len(self._crop_slots) < len(starts):
            self._crop_slots.append(_Slot(self._keypoints))
        slots = self._crop_slots[: len(starts)]
        for start, slot in zip(starts, slots, strict=True):
            for window, crop in zip(windows[start:], slot.pixels, strict=False):
                window_math.sample(self._frame, window, size, out=crop)
            slot.request.start_async()
        for slot in reversed(slots):  # The last ends last, so this thread is woken once.
            slot.request.wait()
        points, vehicles = zip(*(slot.outputs for slot in slots), strict=True)
        return np.concatenate(points)[: len(windows)], np.concatenate(vehicles)[: len(windows)]


class _Slot:
    """An inference request, and views of its buffers."""

    def __init__(self, compiled: Any) -> None:
        self.request = compiled.create_infer_request()
        self.pixels: Array = self.request.get_input_tensor().data
        self.outputs: list[Array] = [each.data for each in self.request.output_tensors]
