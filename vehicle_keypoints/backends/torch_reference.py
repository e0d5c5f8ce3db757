"""The reference back end: the networks as they were trained, on the CPU or on CUDA."""

import torch

from vehicle_keypoints.backends.device import DeviceBackend
from vehicle_keypoints.core.bundle import NETWORKS, Bundle
from vehicle_keypoints.core.settings import ModelSettings
from vehicle_keypoints.networks.loading import load_network


class TorchBackend(DeviceBackend):
    def __init__(self, bundle: Bundle, settings: ModelSettings) -> None:
        precision = bundle.precision("detector", settings.precision, ("fp32",))
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        if settings.threads:
            torch.set_num_threads(settings.threads)
        self.networks = {each: load_network(bundle, each).to(device) for each in NETWORKS}
        detector, keypoints = self.networks.values()
        super().__init__(bundle, device, lambda _: detector, lambda _: keypoints)
        self.description = f"torch ({device.type.upper()}, {precision})"
