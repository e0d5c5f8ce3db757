"""What the pipeline asks of whatever runs the networks."""

from abc import ABC, abstractmethod

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.bundle import Bundle
from vehicle_keypoints.core.windows import Size

FRAME_SHAPES_KEPT = 8
BATCH_SIZES = (1, 4, 8, 16, 32, 64)  # On a device, crops are padded to one of these.


def anchors_of(points: Array) -> Array:
    """What the pose is fitted to. A network that gives no anchors has its points used."""
    return points[..., 5:] if points.shape[-1] > 5 else points[..., :2]


class Backend(ABC):
    """Holds one frame at a time, so it serves one thread. Cameras may take turns on it."""

    description: str  # such as "openvino (CPU, int8)"

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    @abstractmethod
    def set_frame(self, frame: Array) -> None:
        """Takes an (H, W, 3) BGR picture."""

    @abstractmethod
    def detect(self, window: Array, size: Size) -> Array:
        """The detector's rows for that window on the frame."""

    @abstractmethod
    def describe(self, windows: Array) -> tuple[Array, Array]:
        """The keypoint network's points and vehicles for one or more windows on the frame."""
